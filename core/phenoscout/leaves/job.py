"""From an orthomosaic to a GeoPackage of measured leaves."""

import datetime
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import shapely

from phenoscout.days import parse_day
from phenoscout.errors import GeoreferenceError, SettingError, warn
from phenoscout.leaves.blocks import Block
from phenoscout.leaves.cells import cells_to_scout, check_scouting, open_area, plots_to_scout
from phenoscout.leaves.flight import Flight, Rasters
from phenoscout.leaves.journal import Journal, open_journal
from phenoscout.leaves.judging import Judge
from phenoscout.leaves.layers import leaf_layers
from phenoscout.leaves.quality import NOTABLE_UNREADABLE_PCT, unreadable_note
from phenoscout.leaves.scales import has_two_scales, outline_pixel_mm
from phenoscout.leaves.scouting import Sampling
from phenoscout.leaves.settings import LeafSettings, check_pixel_model, check_pixel_size
from phenoscout.leaves.sharing import engines_of, identity, kit_for, scout_cells, survey_tiles
from phenoscout.leaves.summary import LeafSummary
from phenoscout.leaves.survey import Survey
from phenoscout.models.card import Card
from phenoscout.models.loading import Engine, card_of, choose_engine, load_detector, load_pixel_classifier
from phenoscout.models.masks import MaskFinder
from phenoscout.models.protocols import LeafDetector, PixelClassifier
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.raster.dsm import HeightUnit
from phenoscout.raster.file import bounded_cache, tile_long_strips
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Encoding
from phenoscout.raster.writing import class_map
from phenoscout.vector.geopackage import GeoPackage, describe_file
from phenoscout.vector.layers import Source
from phenoscout.workers import check_workers, open_workers

_COARSEST_DSM_MM = 20
_PX_PER_WORKER, _CELLS_PER_WORKER = 4_000_000, 4
"""Less work than this doesn't repay starting a process."""
_UNREADABLE_ADVICE = (
    "Incidence may be far too low, and `spray` won't skip such ground. "
    "`phenoscout inspect` says how low to fly."
)


def measure_leaves(
    ortho: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    dsm: StrPath | None = None,
    bands: str | Sequence[str] | None = None,
    area: StrPath | None = None,
    resolution_mm: float | None = None,
    confidence: float = LeafSettings.confidence,
    leaf_model: StrPath | LeafDetector | None = None,
    pixel_model: StrPath | PixelClassifier | None = None,
    date: datetime.date | str | None = None,
    classes: StrPath | None = None,
    preview: StrPath | None = None,
    min_lesion_mm2: float = LeafSettings.min_lesion_mm2,
    tile_px: int = LeafSettings.tile_px,
    overlap_px: int = LeafSettings.overlap_px,
    crs: str | None = None,
    pixel_size_mm: float | None = None,
    encoding: Encoding | None = None,
    dsm_unit: HeightUnit | None = None,
    area_layer: str | None = None,
    area_crs: str | None = None,
    sample: int | None = None,
    plots: StrPath | None = None,
    cell_m: float | None = None,
    direction_deg: float | None = None,
    seed: int = Sampling.seed,
    plots_layer: str | None = None,
    plots_crs: str | None = None,
    engine: Engine = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> LeafSummary:
    """Outline and measure every leaf of a mosaic, or a `sample`, into the layers `leaves` and `surveyed`.

    `ortho` is one file, or one file for each band. Memory does not grow with its size, and a call that
    was interrupted goes on where it stopped. The options are those of `phenoscout leaves`, described in
    docs/leaves.md.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.
    """
    targets, models = _targets(output, classes, preview), (leaf_model, pixel_model)
    files = [Path(model) if isinstance(model, str | os.PathLike) else None for model in models]
    inputs = [*as_paths(ortho), *(Path(path) for path in (dsm, area, plots, *files) if path)]
    cards = [card_of(leaf_model, "leaves"), card_of(pixel_model, "pixels")]
    is_network = leaf_model is None or bool(files[0]) or isinstance(leaf_model, MaskFinder)
    is_chosen = has_two_scales(cards, resolution_mm, is_network=is_network)
    resolution_mm = cards[0].resolution_mm if resolution_mm is None else resolution_mm
    settings = LeafSettings(resolution_mm, confidence, min_lesion_mm2, tile_px, overlap_px)
    day = parse_day(date)
    sampling = None if sample is None else Sampling(sample, seed, seeks_foci=cell_m is not None)
    check_scouting(
        sample,
        plots=bool(plots),
        cell=cell_m is not None,
        direction=direction_deg is not None,
        classes=bool(classes),
    )
    check_workers(workers, scheduler)
    if any(model is not None and file is None for model, file in zip(models, files, strict=True)):
        if scheduler or (workers or 1) > 1:
            raise SettingError("Workers load models from files. Give files, or leave out the workers.")
        workers = 1
    heights = Path(dsm) if dsm else None
    working = cards[1] if is_chosen else resolution_mm
    flight = Flight(as_paths(ortho), heights, working, bands, crs, pixel_size_mm, encoding, dsm_unit)

    # The journal outlives the drafts: it is removed only when they are in place.
    with (
        bounded_cache(),
        ExitStack() as outer,
        staged(targets, inputs=inputs, overwrite=overwrite) as drafts,
        ExitStack() as stack,
    ):
        draft, journal = drafts[Path(output)], outer.enter_context(open_journal(Path(output)))
        journal.replace_drafts([path.parent for path in drafts.values()])
        rasters, engine = flight.open(stack), choose_engine(engine)
        _check(rasters, cards)
        grid, cells = rasters.grid, []
        outline = open_area(Source(Path(area), "--area", area_layer, area_crs), grid) if area else None
        if plots:
            cells = list(
                plots_to_scout(Source(Path(plots), "--plots", plots_layer, plots_crs), grid, outline)
            )
        elif cell_m is not None:
            cells = list(cells_to_scout(grid, outline, cell_m, direction_deg))
        pixels = int((outline or grid.footprint(grid.box)).area / abs(grid.transform.determinant))
        worthwhile = len(cells) // _CELLS_PER_WORKER if sampling else pixels // _PX_PER_WORKER
        crew = stack.enter_context(open_workers(workers, scheduler, 1 if engine == "half" else worthwhile))
        tile_long_strips(rasters.files, 1.5 * tile_px * rasters.pixel_mm / 1000, draft.parent, progress)

        detector, classifier = load_detector(leaf_model, engine), load_pixel_classifier(pixel_model, engine)
        survey = Survey(rasters, detector, classifier, settings, area=outline, class_map=bool(classes))
        _caution_coarse(survey.judge)
        if is_chosen and isinstance(detector, MaskFinder):
            survey = survey.outlining_at(outline_pixel_mm(detector, survey.view, rasters.pixel_mm))
        kit, used = kit_for(survey, flight, files, engine), _settings(survey, is_chosen)
        journal.begin(identity(survey) | {
            "rasters": [file.stamps() for file in rasters.files],
            "settings": [used, crs, pixel_size_mm, dsm_unit, bool(classes), sampling],
            "area or cells": hashlib.sha256(shapely.GeometryCollection([outline, *cells]).wkb).hexdigest(),
        })  # fmt: skip
        first, tiles = len(journal.numbers("block")), [] if sampling else survey.tiles()
        if sampling:
            fresh = scout_cells(crew, kit, cells, sampling, first)
        else:
            fresh = survey_tiles(crew, kit, journal, tiles, first)

        package = GeoPackage(draft, grid.crs, leaf_layers(scouted=bool(sampling)))
        limits = list(dict.fromkeys(card.limits for card in cards if card.limits))
        summary = LeafSummary(
            Path(output),
            survey.settings.resolution_mm,
            limits,
            scouted_cells=len(cells),
            resumed_blocks=first,
            lesion_resolution_mm=rasters.pixel_mm,
        )
        blocks = _journalled(journal, first, fresh, len(cells or tiles), progress)
        busiest = _write(blocks, survey, package, drafts[Path(classes)] if classes else None, day, summary)
        _judge(summary, area=area or plots, dsm=dsm)
        _caution_unreadable(summary, survey.judge)
        layout = {"cell_m": cell_m, "direction_deg": direction_deg, "cells": len(cells)}
        package.record("leaves", {
            "date": day,
            "inputs": {
                "ortho": [describe_file(path) for path in flight.ortho],
                "dsm": rasters.dsm and describe_file(rasters.dsm.file.path) | {"unit_m": rasters.dsm.unit_m},
                "area": _described(area, area_layer, area_crs),
                "plots": _described(plots, plots_layer, plots_crs),
            },
            "settings": used,
            "scouting": sampling and asdict(sampling) | layout,
            "models": {m.card.task: asdict(m.card) | {"fingerprint": m.fingerprint} for m in survey.models},
        })  # fmt: skip
        if preview:
            from phenoscout.leaves.preview import draw_preview

            draw_preview(drafts[Path(preview)], survey, draft, busiest, flight.ortho[0].name)
    return summary


def _journalled(
    journal: Journal, finished: int, fresh: Iterable[bytes], total: int, progress: ProgressCallback
) -> Iterator[Block]:
    """The blocks that an earlier run finished, and then the new ones, each stored before it is written."""
    for number in range(finished):
        progress(Progress("Taking up the interrupted run", number, finished))
        yield Block.from_bytes(journal.get("block", number))
    if left := total - finished:
        progress(Progress("Measuring leaves", 0, left))
    for done, data in enumerate(fresh, 1):
        journal.put("block", finished + done - 1, data)
        yield Block.from_bytes(data)
        progress(Progress("Measuring leaves", done, left))


def _write(
    blocks: Iterable[Block],
    survey: Survey,
    package: GeoPackage,
    classes: Path | None,
    day: datetime.date | None,
    summary: LeafSummary,
) -> Box:
    """Write every block, and return the core with the most leaves."""
    busiest = (-1, survey.grid.box)
    with ExitStack() as stack:
        write_classes = stack.enter_context(class_map(classes, survey.grid)) if classes else None
        appenders = [stack.enter_context(package.in_bulk(layer, date=day)) for layer in package.layers]
        for block in blocks:
            for append, rows in zip(appenders, (block.leaves, block.surveyed), strict=True):
                append(rows)
            if write_classes:
                write_classes(block.core, block.classes)
            summary.add(block)
            busiest = max(busiest, (len(block.leaves), block.core))
    return busiest[1]


def _described(path: StrPath | None, layer: str | None, crs: str | None) -> dict[str, object] | None:
    return describe_file(Path(path)) | {"layer": layer, "crs": crs} if path else None


def _settings(survey: Survey, is_chosen: bool) -> dict[str, object]:
    mosaic = survey.rasters.mosaic
    reading = {"bands": mosaic.roles, "encoding": mosaic.encoding, "white": survey.view.white}
    scales = {"lesion_resolution_mm": survey.rasters.pixel_mm, "scales_chosen": is_chosen}
    return asdict(survey.settings) | scales | reading | {"engines": engines_of(survey)}


def _check(rasters: Rasters, cards: Sequence[Card]) -> None:
    rasters.mosaic.require(cards[0].bands + cards[1].bands)
    check_pixel_size(rasters.mosaic.files, rasters.pixel_mm)
    check_pixel_model(cards[1], rasters.pixel_mm, has_dsm=bool(rasters.dsm))
    if rasters.dsm and (pixel_mm := 1000 * max(rasters.dsm.file.grid.pixel_sides_m())) > _COARSEST_DSM_MM:
        warn(
            f"The DSM has pixels of {pixel_mm:.0f} mm, so its slopes are the canopy's more than the leaves'."
        )


def _targets(output: StrPath, classes: StrPath | None, preview: StrPath | None) -> list[Path]:
    targets = []
    for path, suffixes in ((output, (".gpkg",)), (classes, (".tif", ".tiff")), (preview, (".png",))):
        if path is not None:
            require_suffix(Path(path), *suffixes)
            targets.append(Path(path))
    return targets


def _judge(summary: LeafSummary, *, area: StrPath | None, dsm: StrPath | None) -> None:
    """Say what would otherwise pass for a clean result."""
    if area and not summary.surveyed_m2:
        raise GeoreferenceError(
            f"The area {area} lies wholly in the mosaic's void. Check that they are of one field."
        )
    if not summary.leaves:
        warn("No leaves were found. If the mosaic shows some, check --bands, and look at a --preview.")
    if dsm and (without := summary.leaves - summary.with_slope) > 0.05 * summary.leaves:
        warn(
            f"The DSM gives no slope for {without:,} of {summary.leaves:,} leaves. "
            "Their slope_deg is NULL and their area_cm2 is the plan area."
        )


def _caution_coarse(judge: Judge) -> None:
    """This is known before the long run, so the user can still stop it."""
    if judge.is_coarse:
        warn(f"{judge.finest_mm:.1f} mm a pixel is too coarse to rule out young spots. {_UNREADABLE_ADVICE}")


def _caution_unreadable(summary: LeafSummary, judge: Judge) -> None:
    if not judge.is_coarse and 100 * summary.unreadable_m2 > NOTABLE_UNREADABLE_PCT * summary.surveyed_m2:
        shares_pct = {fault: 100 * m2 / summary.surveyed_m2 for fault, m2 in summary.faults_m2.items()}
        unreadable_pct = 100 * summary.unreadable_m2 / summary.surveyed_m2
        warn(f"{unreadable_note(shares_pct, unreadable_pct, judge.finest_mm)} {_UNREADABLE_ADVICE}")
