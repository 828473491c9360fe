"""From an orthomosaic to a GeoPackage of measured leaves."""

import datetime
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import shapely

from phenoscout.days import parse_day
from phenoscout.errors import GeoreferenceError, warn
from phenoscout.leaves.layers import LEAVES, SURVEYED
from phenoscout.leaves.settings import LeafSettings, check_pixel_model, check_pixel_size
from phenoscout.leaves.summary import LeafSummary
from phenoscout.leaves.survey import Survey
from phenoscout.models.loading import card_of, load_detector, load_pixel_classifier
from phenoscout.models.protocols import LeafDetector, PixelClassifier
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.raster.dsm import Dsm, HeightUnit, open_heights
from phenoscout.raster.file import bounded_cache, tile_long_strips
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.mosaic import Encoding, Mosaic, open_files
from phenoscout.raster.writing import class_map
from phenoscout.vector.geopackage import GeoPackage, describe_file
from phenoscout.vector.layers import Source, read_area

_COARSEST_DSM_MM = 20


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
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> LeafSummary:
    """Outline and measure every leaf of a mosaic, and write the layers `leaves` and `surveyed`.

    `ortho` is one file, or one file for each band. Memory does not grow with its size. The options
    are those of `phenoscout leaves`, described in docs/leaves.md.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.
    """
    paths = as_paths(ortho)
    targets = _targets(output, classes, preview)
    inputs = paths + [
        Path(p) for p in (dsm, area, leaf_model, pixel_model) if isinstance(p, str | os.PathLike)
    ]
    cards = [card_of(leaf_model, "leaves"), card_of(pixel_model, "pixels")]
    resolution_mm = cards[0].resolution_mm if resolution_mm is None else resolution_mm
    settings, day = (
        LeafSettings(resolution_mm, confidence, min_lesion_mm2, tile_px, overlap_px),
        parse_day(date),
    )

    with bounded_cache(), staged(targets, inputs=inputs, overwrite=overwrite) as drafts, ExitStack() as stack:
        files = open_files(stack, paths, crs=crs, pixel_size_mm=pixel_size_mm)
        grid = files[0].grid.resampled(resolution_mm)
        mosaic = Mosaic(files, bands=bands, encoding=encoding)
        mosaic.require(cards[0].bands + cards[1].bands)
        check_pixel_size(files, resolution_mm)
        check_pixel_model(cards[1], resolution_mm, has_dsm=bool(dsm))
        heights = _open_dsm(stack, Path(dsm), grid, dsm_unit) if dsm else None
        outline = _open_area(Source(Path(area), "--area", area_layer, area_crs), grid) if area else None
        draft = drafts[Path(output)]
        window_m = 1.5 * tile_px * resolution_mm / 1000
        tile_long_strips(files + ([heights.file] if heights else []), window_m, draft.parent, progress)

        detector, classifier = load_detector(leaf_model), load_pixel_classifier(pixel_model)
        survey = Survey(
            mosaic, grid, detector, classifier, settings, dsm=heights, area=outline, scratch=draft.parent
        )
        package = GeoPackage(draft, grid.crs, [LEAVES, SURVEYED])
        summary = LeafSummary(
            Path(output), resolution_mm, list(dict.fromkeys(c.limits for c in cards if c.limits))
        )
        busiest = _write_blocks(
            survey, package, drafts[Path(classes)] if classes else None, day, summary, progress
        )
        _judge(summary, area=area, dsm=dsm)
        reading = {"bands": mosaic.roles, "encoding": mosaic.encoding, "white": survey.view.white}
        models = [asdict(model.card) | {"fingerprint": model.fingerprint} for model in (detector, classifier)]
        package.record("leaves", {
            "date": day,
            "inputs": {
                "ortho": [describe_file(path) for path in paths],
                "dsm": describe_file(Path(dsm)) | {"unit_m": heights.unit_m} if dsm and heights else None,
                "area": describe_file(Path(area)) | {"layer": area_layer, "crs": area_crs} if area else None,
            },
            "settings": asdict(settings) | reading,
            "models": {model["task"]: model for model in models},
        })  # fmt: skip
        if preview:
            from phenoscout.leaves.preview import draw_preview

            draw_preview(drafts[Path(preview)], survey, draft, busiest, paths[0].name)
    return summary


def _write_blocks(
    survey: Survey,
    package: GeoPackage,
    classes: Path | None,
    day: datetime.date | None,
    summary: LeafSummary,
    progress: ProgressCallback,
) -> Box:
    """Measure and write every tile, and return the core with the most leaves."""
    tiles, busiest = survey.tiles(), (-1, survey.grid.box)
    with ExitStack() as stack:
        write_classes = stack.enter_context(class_map(classes, survey.grid)) if classes else None
        progress(Progress("Measuring leaves", 0, len(tiles)))
        for done, tile in enumerate(tiles, 1):
            block = survey.measure(tile)
            for layer, rows in ((LEAVES, block.leaves), (SURVEYED, block.surveyed)):
                package.append(layer, ((shape, {**fields, "date": day}) for shape, fields in rows))
            if write_classes:
                write_classes(block.core, block.classes)
            summary.add(block)
            busiest = max(busiest, (len(block.leaves), block.core))
            progress(Progress("Measuring leaves", done, len(tiles)))
    return busiest[1]


def _targets(output: StrPath, classes: StrPath | None, preview: StrPath | None) -> list[Path]:
    targets = []
    for path, suffixes in ((output, (".gpkg",)), (classes, (".tif", ".tiff")), (preview, (".png",))):
        if path is not None:
            require_suffix(Path(path), *suffixes)
            targets.append(Path(path))
    return targets


def _open_dsm(stack: ExitStack, path: Path, grid: Grid, unit: HeightUnit | None) -> Dsm:
    dsm = open_heights(stack, path, grid, unit)
    if (pixel_mm := 1000 * max(dsm.file.grid.pixel_sides_m())) > _COARSEST_DSM_MM:
        warn(
            f"The DSM has pixels of {pixel_mm:.0f} mm, so its slopes are the canopy's more than the leaves'."
        )
    return dsm


def _open_area(source: Source, grid: Grid) -> shapely.Geometry:
    area = read_area(source, grid.crs, "the mosaic")
    if not (area & grid.footprint(grid.box)).area:
        raise source.misplaced("the mosaic")
    return area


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
