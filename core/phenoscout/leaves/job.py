"""The leaf job turns an orthomosaic into a GeoPackage of measured leaves."""

import datetime
from collections.abc import Sequence
from contextlib import ExitStack

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput
from phenoscout.days import parse_day
from phenoscout.errors import SettingError
from phenoscout.leaves.cautions import warn_of_result
from phenoscout.leaves.coverage import Coverage
from phenoscout.leaves.journal import open_journal
from phenoscout.leaves.opening import Method
from phenoscout.leaves.record import run_identity, survey_record
from phenoscout.leaves.scheduling import Schedule, SurveyFactory, worthwhile_workers
from phenoscout.leaves.scouting import Sampling
from phenoscout.leaves.settings import LeafSettings
from phenoscout.leaves.summary import LeafSummary
from phenoscout.leaves.writing import LeafOutputs, write_blocks
from phenoscout.models.engines import Engine
from phenoscout.models.loading import ModelChoice
from phenoscout.models.protocols import LeafDetector, PixelClassifier
from phenoscout.outputs import StrPath, staged
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.raster.dsm import HeightUnit
from phenoscout.raster.file import bounded_cache, tile_long_strips
from phenoscout.raster.flight import Flight
from phenoscout.raster.mosaic import Encoding
from phenoscout.vector.layers import Source
from phenoscout.workers import check_workers, open_workers


@public
def measure_leaves(
    ortho: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    dsm: StrPath | None = None,
    bands: str | Sequence[str] | None = None,
    area: LayerInput | None = None,
    outlines: LayerInput | None = None,
    resolution_mm: float | None = None,
    confidence: float = LeafSettings.confidence,
    leaf_model: StrPath | LeafDetector | None = None,
    pixel_model: StrPath | PixelClassifier | None = None,
    date: datetime.date | str | None = None,
    classes: StrPath | None = None,
    preview: StrPath | None = None,
    table: StrPath | None = None,
    min_lesion_mm2: float = LeafSettings.min_lesion_mm2,
    tile_px: int = LeafSettings.tile_px,
    overlap_px: int = LeafSettings.overlap_px,
    crs: str | None = None,
    pixel_size_mm: float | None = None,
    encoding: Encoding | None = None,
    dsm_unit: HeightUnit | None = None,
    area_layer: str | None = None,
    area_crs: str | None = None,
    outlines_layer: str | None = None,
    outlines_crs: str | None = None,
    sample: int | None = None,
    plots: LayerInput | None = None,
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
    """Outline and measure every leaf of a mosaic, or a sample. If it is interrupted, run it again to go on.

    It writes the layers `leaves`, `lesions` and `surveyed`. Memory does not grow with the size of the mosaic.

    Args:
        ortho: The orthomosaic, or one file for each band. A raster may be given by its URL.
        output: The GeoPackage to write.
        dsm: A surface model, for slopes and true leaf areas.
        bands: The bands in order, such as blue,green,red,rededge,nir; or a preset: metashape, micasense, odm,
            sequoia or rgb.
        area: Measure only inside these polygons.
        outlines: Measure these polygons as the leaves, in place of the leaf model's. Their columns are kept.
        resolution_mm: One pixel size for both outlines and lesions. By default each gets its own.
        confidence: The least confidence of a leaf.
        leaf_model: A leaf model to use instead of the starter.
        pixel_model: A pixel model to use instead of the starter.
        date: The day of the flight.
        classes: Also write the class of each pixel to this GeoTIFF.
        preview: Also draw outlines over the mosaic into this PNG file.
        table: Also write the leaves to this CSV or GeoParquet file.
        min_lesion_mm2: The area of the smallest lesion.
        tile_px: The side of a tile.
        overlap_px: How far neighbouring tiles overlap.
        crs: The mosaic's true CRS, such as EPSG:32632.
        pixel_size_mm: The side of a pixel, for a picture that has no place on the map.
        encoding: The values are linear for reflectance, and gamma for a photo. RGB is taken for gamma.
        dsm_unit: The unit of the heights.
        area_layer: Which layer of `area` to read, if the file has several.
        area_crs: The true CRS of `area`.
        outlines_layer: Which layer of `outlines` to read, if the file has several.
        outlines_crs: The true CRS of `outlines`.
        sample: Read only enough of the mosaic for this many leaves in each plot or cell.
        plots: The polygons of the plots to sample.
        cell_m: Or sample square cells of this side, which `area` is cut into.
        direction_deg: The driving direction, from true north. The default is the field's long side.
        seed: Another seed draws another sample.
        plots_layer: Which layer of `plots` to read, if the file has several.
        plots_crs: The true CRS of `plots`.
        engine: int8 runs on the processor, half on a GPU, and float in PyTorch on either.
        workers: How many processes share the work. By default a large job gets one for each core.
        scheduler: The address of a Dask scheduler, whose workers then share the work.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> found = phenoscout.measure_leaves("ortho.tif", "mine.gpkg", dsm="dsm.tif", date="2026-07-28")
        >>> round(found.surveyed_m2), 0 < found.with_lesions < found.leaves
        (6, True)
    """
    outputs = LeafOutputs.checked(output, classes, preview, table)
    flight = Flight(
        ortho=ortho,
        dsm=dsm,
        bands=bands,
        crs=crs,
        pixel_size_mm=pixel_size_mm,
        encoding=encoding,
        dsm_unit=dsm_unit,
    )
    if outlines and leaf_model:
        raise SettingError("`outlines` take the place of a leaf model's. Leave out `leaf_model`.")
    models = ModelChoice(leaf_model, pixel_model, engine)
    method = Method.of(
        models,
        resolution_mm,
        confidence=confidence,
        min_lesion_mm2=min_lesion_mm2,
        tile_px=tile_px,
        overlap_px=overlap_px,
    )
    coverage = Coverage(
        area=Source.of(area, "area", area_layer, area_crs),
        plots=Source.of(plots, "plots", plots_layer, plots_crs),
        cell_m=cell_m,
        direction_deg=direction_deg,
        sampling=None if sample is None else Sampling(sample, seed, seeks_foci=cell_m is not None),
        outlines=Source.of(outlines, "outlines", outlines_layer, outlines_crs),
    )
    coverage.check(class_map=bool(classes))
    day = parse_day(date)
    workers = check_workers(workers, scheduler, own_models=models.own_objects)
    inputs = [*flight.inputs, *coverage.inputs, *filter(None, models.files)]

    # The journal is entered into `outer`, so that it is removed only when the drafts are in place.
    with (
        bounded_cache(),
        ExitStack() as outer,
        staged(outputs.paths, inputs=inputs, overwrite=overwrite) as paths,
        ExitStack() as stack,
    ):
        # Open the flight, the workers and the models.
        drafts = outputs.among(paths)
        journal = outer.enter_context(open_journal(outputs.package))
        journal.replace_drafts([path.parent for path in drafts.paths])
        rasters = method.open_rasters(flight, stack)
        ground = coverage.on(rasters.grid)
        worthwhile = models.workers_that_fit(worthwhile_workers(ground, rasters.grid))
        pool = stack.enter_context(open_workers(workers, scheduler, worthwhile, Schedule.__module__))
        tile_long_strips(
            rasters.files, 1.5 * tile_px * rasters.pixel_mm / 1000, drafts.package.parent, progress
        )
        survey = method.open_survey(
            rasters, ground.area, class_map=bool(classes), outlines_leaves=not outlines
        )
        journal.begin(run_identity(survey, method, flight, ground))
        schedule = Schedule(survey, SurveyFactory.of(survey, flight, models), pool, journal)

        # Outline, classify, settle seams and measure. These are streams, which run as they are written.
        if ground.sampling:
            total = len(ground.cells)
            measured = schedule.scout(ground.cells, ground.sampling)
        elif ground.outlines:
            tiles = survey.tiles()
            total = len(tiles)
            measured = schedule.measure_outlines(ground.outlines.tasks(survey, tiles))
        else:
            tiles = survey.tiles()
            total = len(tiles)
            measured = schedule.settle_and_measure(schedule.outline_and_classify(tiles))

        # Write.
        summary = LeafSummary(
            outputs.package,
            survey.settings.resolution_mm,
            models.limits,
            scouted_cells=len(ground.cells),
            resumed_blocks=schedule.finished,
            lesion_resolution_mm=rasters.pixel_mm,
        )
        record = survey_record(survey, method, coverage, ground, day)
        blocks = schedule.all_blocks(measured, total, progress)
        write_blocks(drafts, blocks, survey, ground.outlines, summary, day, record)
        coverage.require_surveyed(summary.surveyed_m2)
        warn_of_result(summary, survey.judge, has_dsm=bool(rasters.dsm))
    outputs.style_class_map()
    return summary
