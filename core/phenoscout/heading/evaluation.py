"""Scores how well flowers are detected, and how well counts and dates agree with people's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from phenoscout.api.public import public
from phenoscout.api.types import TableInput
from phenoscout.cameras.pictures import read_pixels
from phenoscout.charts import chart_paths, save_charts
from phenoscout.errors import LabelWarning, SettingError, require_range, warn
from phenoscout.heading.agreement import DatePair, Pairs, paired_counts, paired_dates, pearson
from phenoscout.heading.detection import detect
from phenoscout.heading.scores import MIN_INTERSECTION_RATIO, Scores, score_boxes, score_patches
from phenoscout.heading.sorted_windows import read_patches
from phenoscout.heading.windows import DEFAULT_THRESHOLD, SMALLEST_WINDOW_PX, ScaledPicture, SlidingWindow
from phenoscout.label_formats.boxes import BoxedPicture, Boxes, has_boxes, read_boxes, typical_side
from phenoscout.models.card import starter_path
from phenoscout.models.flower_model import FlowerModel
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.results.opening import read_result
from phenoscout.vector.tables import DateOrder

_WINDOW_FACTORS = (0.6, 0.8, 1, 1.2)
"""A search tries windows of these multiples of the median box's side."""
_STRIDE_FACTORS = (1, 0.75, 0.5)
"""A search tries strides of these multiples of the window."""
_CHARTS = ("boxes", "counts", "changes", "dates")
_PATCHES_AT_ONCE = 64
_NOTABLE_SHARE = 0.1
"""A warning is given if more than this share of the boxes are too small to be found."""


@dataclass(frozen=True)
class FlowerEvaluation:
    """An evaluation holds those measures that the inputs allow. The others are None or empty.

    `trials` has the scores of each window and stride, best first; `scores` are those of the first.
    The stride is None where each panicle was found once.
    `correlations` has Pearson's r, and the frames behind it, for each camera.
    `errors_days` is each camera's date less the observed one, or None where it got no date. The mean error
    and the bias leave out the plots that the model has `learned` from.
    """

    scores: Scores | None = None
    trials: list[dict[str, Any]] = field(default_factory=list)
    correlations: dict[str, dict[str, float | None]] = field(default_factory=dict)
    errors_days: dict[str, int | None] = field(default_factory=dict)
    mean_error_days: float | None = None
    bias_days: float | None = None
    learned: list[str] = field(default_factory=list)


@public
def evaluate_flowers(
    source: StrPath,
    *,
    model: StrPath | None = None,
    window_px: int | None = None,
    stride_px: int | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    search: bool = False,
    label: str | None = None,
    panicles: TableInput | None = None,
    observed: TableInput | None = None,
    count_column: str | None = None,
    date_order: DateOrder | None = None,
    report: StrPath | None = None,
    charts: StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> FlowerEvaluation:
    """Score a flower model against labels, or heading dates against observations.

    Args:
        source: Patches or boxes, as for training, or a GeoPackage of heading dates.
        model: A flower model to use instead of the starter.
        window_px: The side of the sliding window, which is about a panicle's size. The default is the
            model's.
        stride_px: Score the windows of a grid with this step. By default each panicle has one window.
        threshold: The least chance that counts as flowering.
        search: Find the window and stride that do best on the boxes.
        label: The name of the flowers' class, if the boxes have several.
        panicles: A table of times, and of the panicles that were counted in those frames.
        observed: A table with each camera or plot, and its observed heading_date.
        count_column: The heading of the column that holds the counts.
        date_order: Whether the day or the month comes first in a date such as 03/04/2026.
        report: Also write the boxes, the counts or the dates beside the model's to this HTML file.
        charts: Also write each chart into this folder, as SVG and PDF.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit.

    Examples:
        >>> import pandas
        >>> days = ["2026-08-20", "2026-08-22", "2026-08-25"]
        >>> observed = pandas.DataFrame({"camera": ["early", "middle", "late"], "heading_date": days})
        >>> phenoscout.evaluate_flowers("heading.gpkg", observed=observed).mean_error_days < 1
        True
    """
    source = Path(source)
    require_range("`threshold`", threshold, 0.01, 0.999)
    is_result = source.suffix.lower() == ".gpkg"
    if is_result != bool(panicles or observed) or (is_result and (model or search or window_px or stride_px)):
        raise SettingError(
            "Give patches or boxes to score a model, or heading dates with `panicles` or `observed`."
        )
    if report:
        require_suffix(Path(report), ".html", ".htm")
    are_boxes = not is_result and has_boxes(source)
    if not (is_result or are_boxes):
        if search or window_px or stride_px or report or charts:
            raise SettingError(
                "`search=True`, `window_px`, `stride_px`, `report` and `charts` need pictures with boxes: "
                "COCO, Pascal VOC or YOLO."
            )
        return _by_patch(source, FlowerModel(Path(model or starter_path("flowers"))), threshold, progress)
    if search and (window_px or stride_px):
        raise SettingError(
            "`search=True` chooses the window and stride. Leave out `window_px` and `stride_px`."
        )
    with staged([*as_paths(report), *chart_paths(charts, _CHARTS)], overwrite=overwrite) as drafts:
        pictures: list[BoxedPicture] = []
        detected: list[Boxes] = []
        dates = {}
        counts = {}
        if are_boxes:
            flowers = FlowerModel(Path(model or starter_path("flowers")))
            sliding = None if search else SlidingWindow.for_model(flowers.card, window_px, stride_px)
            pictures = read_boxes(source, label)
            result, detected = _by_box(pictures, flowers, sliding, threshold, progress)
        else:
            record = read_result(source, "heading").record
            dates = paired_dates(source, record, Path(observed), date_order) if observed else {}
            counts = (
                paired_counts(source, record, Path(panicles), count_column, date_order) if panicles else {}
            )
            result = _against_people(dates, counts)
        if report or charts:
            from phenoscout.drawing import plain_text
            from phenoscout.heading import agreement_figures as draw
            from phenoscout.pages import embedded, write_page

            with plain_text(*counts, *dates, *(picture.path.name for picture in pictures)):
                boxes = draw.boxes(pictures, detected) if pictures else None
                drawn = (
                    boxes,
                    draw.counts(counts, changes=False),
                    draw.counts(counts, changes=True),
                    draw.dates(dates),
                )
                figures = dict(zip(_CHARTS, drawn, strict=True))
                save_charts(drafts, charts, figures)
                if report:
                    shown = {
                        name: embedded(one, "jpeg" if one is boxes else "png")
                        for name, one in figures.items()
                    }
                    write_page(drafts[Path(report)], "heading/evaluation.html", result=result, pictures=shown)
    return result


def _against_people(dates: Mapping[str, DatePair], counts: Mapping[str, Pairs]) -> FlowerEvaluation:
    errors = {name: pair.error_days for name, pair in dates.items()}
    learned = [name for name, pair in dates.items() if pair.is_learned]
    unseen = [error for name, error in errors.items() if error is not None and name not in learned]
    return FlowerEvaluation(
        correlations={name: {"r": pearson(pairs), "frames": len(pairs)} for name, pairs in counts.items()},
        errors_days=errors,
        mean_error_days=float(np.abs(unseen).mean()) if unseen else None,
        bias_days=float(np.mean(unseen)) if unseen else None,
        learned=learned,
    )


def _by_patch(
    folder: Path, model: FlowerModel, threshold: float, progress: ProgressCallback
) -> FlowerEvaluation:
    patches = read_patches(folder)
    detected = []
    for first in range(0, len(patches), _PATCHES_AT_ONCE):
        progress(Progress("Scoring", first, len(patches)))
        windows = [read_pixels(patch.path) for patch in patches[first : first + _PATCHES_AT_ONCE]]
        detected.append(model.chances(windows) >= threshold)
    return FlowerEvaluation(score_patches([patch.flower for patch in patches], np.concatenate(detected)))


def _by_box(
    pictures: Sequence[BoxedPicture],
    model: FlowerModel,
    sliding: SlidingWindow | None,
    threshold: float,
    progress: ProgressCallback,
) -> tuple[FlowerEvaluation, list[Boxes]]:
    """Score a model against boxes, with one window and stride, or with several if `sliding` is None.

    Each picture's detections with the best of them are returned too.
    """
    sides = [max(round(typical_side(pictures) * factor), SMALLEST_WINDOW_PX) for factor in _WINDOW_FACTORS]
    if sliding:
        _check_box_sizes(pictures, sliding.window_px)
        tried = [sliding]
    else:
        tried = [SlidingWindow(side, round(side * factor)) for side in sides for factor in _STRIDE_FACTORS]
        tried += [SlidingWindow(side, side, finds_panicles=True) for side in sides if model.is_dense]
    pairs: dict[SlidingWindow, list[tuple[Boxes, Boxes]]] = {trial: [] for trial in tried}
    for done, picture in enumerate(pictures):
        progress(Progress("Scoring", done, len(pictures)))
        pixels = picture.read()
        for trial, own in pairs.items():
            small = ScaledPicture(pixels, pixels.shape[:2]).shrunk(trial.scale_for(model.side_px))
            own.append((picture.boxes, detect(model, small, trial, threshold).boxes))
    ranked = [(score_boxes(own), trial) for trial, own in pairs.items()]
    ranked.sort(key=lambda pair: -(pair[0].f1 or 0))
    trials = [
        {"window_px": trial.window_px, "stride_px": None if trial.finds_panicles else trial.stride_px}
        | vars(scores)
        for scores, trial in ranked
    ]
    return FlowerEvaluation(scores=ranked[0][0], trials=trials), [boxes for _, boxes in pairs[ranked[0][1]]]


def _check_box_sizes(pictures: Sequence[BoxedPicture], window_px: int) -> None:
    """Warn of boxes that can't fill half a window. They are never found, however good the model."""
    boxes = np.concatenate([picture.boxes for picture in pictures])
    filled = np.minimum(boxes[:, 2:] - boxes[:, :2], window_px).prod(axis=1) / window_px**2
    small = int((filled < MIN_INTERSECTION_RATIO).sum())
    cure = f"Give `window_px={round(typical_side(pictures))}`, which is their size, or `search=True`."
    if small == len(boxes):
        warn(
            f"No box can fill half a window of {window_px} pixels, so no detection counts as right. {cure}",
            LabelWarning,
        )
    elif small > _NOTABLE_SHARE * len(boxes):
        warn(
            f"{small:,} of {len(boxes):,} boxes can't fill half a window, so they count as missed. {cure}",
            LabelWarning,
        )
