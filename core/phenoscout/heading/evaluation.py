"""Scores how well flowers are detected, and how well counts and dates agree with people's."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from phenoscout.api.public import public
from phenoscout.api.types import TableInput
from phenoscout.cameras.boxes import BoxedPicture, Boxes, has_boxes, read_boxes, typical_side
from phenoscout.cameras.patches import read_patch_folders
from phenoscout.cameras.pictures import read_pixels, resized
from phenoscout.errors import LabelWarning, SettingError, SkippedInputWarning, TableError, require_range, warn
from phenoscout.heading.counting import FlowerCounter
from phenoscout.heading.scores import MIN_INTERSECTION_RATIO, Scores, score_boxes, score_patches
from phenoscout.heading.tables import read_counts, read_observed
from phenoscout.heading.windows import DEFAULT_THRESHOLD, SMALLEST_WINDOW_PX, ScaledPicture, SlidingWindow
from phenoscout.models.card import starter_path
from phenoscout.models.flower_model import FlowerModel
from phenoscout.outputs import StrPath
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.vector.geopackage import read_result, read_rows
from phenoscout.vector.tables import DateOrder, id_key

_WINDOW_FACTORS = (0.6, 0.8, 1, 1.2)
"""A search tries windows of these multiples of the median box's side."""
_STRIDE_FACTORS = (1, 0.75, 0.5)
"""A search tries strides of these multiples of the window."""
_PATCHES_AT_ONCE = 64
_NOTABLE_SHARE = 0.1
"""A warning is given if more than this share of the boxes are too small to be found."""


@dataclass(frozen=True)
class FlowerEvaluation:
    """An evaluation holds those measures that the inputs allow. The others are None or empty.

    `trials` has the scores of each window and stride, best first; `scores` are those of the first.
    `correlations` has Pearson's r, and the frames behind it, for each camera.
    `errors_days` is each camera's date less the observed one, or None where it got no date.
    """

    scores: Scores | None = None
    trials: list[dict[str, Any]] = field(default_factory=list)
    correlations: dict[str, dict[str, float | None]] = field(default_factory=dict)
    errors_days: dict[str, int | None] = field(default_factory=dict)
    mean_error_days: float | None = None
    bias_days: float | None = None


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
    progress: ProgressCallback = ignore_progress,
) -> FlowerEvaluation:
    """Score a flower model against labels, or heading dates against observations.

    Args:
        source: Patches or boxes, as for training, or a GeoPackage of heading dates.
        model: A flower model to use instead of the starter.
        window_px: The side of the sliding window, which is about a panicle's size. The default is the
            model's.
        stride_px: The window's step. The default is its side, or half of that for a rising signal.
        threshold: The least chance that counts as flowering.
        search: Find the window and stride that do best on the boxes.
        label: The name of the flowers' class, if the boxes have several.
        panicles: A table of times, and of the panicles that were counted in those frames.
        observed: A table with each camera or plot, and its observed heading_date.
        count_column: The heading of the column that holds the counts.
        date_order: Whether the day or the month comes first in a date such as 03/04/2026.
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
    require_range("--threshold", threshold, 0.01, 0.999)
    is_result = source.suffix.lower() == ".gpkg"
    if is_result != bool(panicles or observed) or (is_result and (model or search or window_px or stride_px)):
        raise SettingError(
            "Give patches or boxes to score a model, or a result of `heading` with --panicles or --observed."
        )
    if is_result:
        read_result(source, "heading")
        errors = _errors(source, Path(observed), date_order) if observed else {}
        known = [error for error in errors.values() if error is not None]
        return FlowerEvaluation(
            correlations=_correlations(source, Path(panicles), count_column, date_order) if panicles else {},
            errors_days=errors,
            mean_error_days=float(np.abs(known).mean()) if known else None,
            bias_days=float(np.mean(known)) if known else None,
        )
    flowers = FlowerModel(Path(model or starter_path("flowers")))
    if has_boxes(source):
        if search and (window_px or stride_px):
            raise SettingError("--search chooses the window and stride. Leave out --window and --stride.")
        sliding = None if search else SlidingWindow.for_model(flowers.card, window_px, stride_px)
        return _by_box(source, label, flowers, sliding, threshold, progress)
    if search or window_px or stride_px:
        raise SettingError("--search, --window and --stride need pictures with boxes: COCO or Pascal VOC.")
    patches = read_patch_folders(source)
    detected = []
    for first in range(0, len(patches), _PATCHES_AT_ONCE):
        progress(Progress("Scoring", first, len(patches)))
        windows = [read_pixels(path) for path, _ in patches[first : first + _PATCHES_AT_ONCE]]
        detected.append(flowers.chances(windows) >= threshold)
    return FlowerEvaluation(score_patches([flower for _, flower in patches], np.concatenate(detected)))


def _by_box(
    source: Path,
    label: str | None,
    model: FlowerModel,
    sliding: SlidingWindow | None,
    threshold: float,
    progress: ProgressCallback,
) -> FlowerEvaluation:
    """Score a model against boxes, with one window and stride, or with several if `sliding` is None."""
    pictures = read_boxes(source, label)
    sides = [max(round(typical_side(pictures) * factor), SMALLEST_WINDOW_PX) for factor in _WINDOW_FACTORS]
    if sliding:
        _check_box_sizes(pictures, sliding.window_px)
        tried = [sliding]
    else:
        tried = [SlidingWindow(side, round(side * factor)) for side in sides for factor in _STRIDE_FACTORS]
    pairs: dict[SlidingWindow, list[tuple[Boxes, Boxes]]] = {trial: [] for trial in tried}
    for done, picture in enumerate(pictures):
        progress(Progress("Scoring", done, len(pictures)))
        pixels = picture.read()
        rows, columns = pixels.shape[:2]
        for trial, own in pairs.items():
            scale = trial.scale_for(model.side_px)
            small = resized(pixels, max(round(columns * scale), 1), max(round(rows * scale), 1))
            detected, _ = FlowerCounter(model, trial, threshold).detect(ScaledPicture(small, (rows, columns)))
            own.append((picture.boxes, detected))
    ranked = [(score_boxes(own), trial) for trial, own in pairs.items()]
    ranked.sort(key=lambda pair: -(pair[0].f1 or 0))
    trials = [vars(trial) | vars(scores) for scores, trial in ranked]
    return FlowerEvaluation(scores=ranked[0][0], trials=trials)


def _check_box_sizes(pictures: Sequence[BoxedPicture], window_px: int) -> None:
    """Warn of boxes that can't fill half a window. They are never found, however good the model."""
    boxes = np.concatenate([picture.boxes for picture in pictures])
    filled = np.minimum(boxes[:, 2:] - boxes[:, :2], window_px).prod(axis=1) / window_px**2
    small = int((filled < MIN_INTERSECTION_RATIO).sum())
    cure = f"Give --window {round(typical_side(pictures))}, which is their size, or --search."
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


def _errors(result: Path, observed: Path, order: DateOrder | None) -> dict[str, int | None]:
    """Return each observed camera's heading date less the observed one in days, or None if it has none."""
    dates = {row["camera"]: row["heading_date"] for _, row in read_rows(result, "heading")}
    return {
        name: (datetime.date.fromisoformat(str(dates[name])) - day).days if dates[name] else None
        for name, day in read_observed(observed, list(dates), order).items()
    }


def _correlations(
    result: Path, panicles: Path, column: str | None, order: DateOrder | None
) -> dict[str, dict[str, float | None]]:
    """Correlate each camera's counts with counted panicles. Frames and rows are paired by their minute."""
    ours: dict[str, dict[str, float]] = defaultdict(dict)
    for _, row in read_rows(result, "frames"):
        if row["count"] is not None:
            ours[row["camera"]][row["time"][:16]] = row["count"]
    theirs = read_counts(panicles, column, order)
    names = {id_key(name): name for name in ours}
    if len(ours) == len(theirs) == 1 and theirs[0].name == panicles.stem:
        names = {id_key(panicles.stem): next(iter(ours))}
    correlations: dict[str, dict[str, float | None]] = {}
    for series in theirs:
        name = names.get(id_key(series.name), "")
        frames = ours.get(name, {})
        pairs = []
        for time, frame in series.usable:
            minute = str(time)[:16]
            if minute in frames:
                pairs.append((frames[minute], frame.count))
        if pairs:
            correlations[name] = {"r": _pearson(pairs), "frames": len(pairs)}
        if lost := len(series.usable) - len(pairs):
            warn(f"{lost:,} counts of {series.name} in {panicles} match no frame.", SkippedInputWarning)
    if not correlations:
        raise TableError(f"No row of {panicles} has the camera and minute of a frame. Check both columns.")
    return correlations


def _pearson(pairs: Sequence[tuple[float, float | None]]) -> float | None:
    """Return Pearson's r, or None if there are under three pairs or either side is constant."""
    values = np.array(pairs, float).T
    return float(np.corrcoef(values)[0, 1]) if len(pairs) > 2 and values.std(axis=1).all() else None
