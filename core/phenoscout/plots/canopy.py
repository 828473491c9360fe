"""The canopy job gives each plot its cover, height and indices, from a mosaic too coarse to show leaves."""

import datetime
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

import numpy as np

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput
from phenoscout.cameras.times import days_in_name
from phenoscout.charts import PREVIEW_SUFFIXES
from phenoscout.crops.canopy_loss import MIN_COVER_PCT
from phenoscout.days import parse_day
from phenoscout.errors import BandError, HeightWarning, SettingError, require_range, warn
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.plots.counting import Counting, flag_list
from phenoscout.plots.pixel_means import WINDOW_PX, Canopy, pixel_means
from phenoscout.plots.plant_mask import writing_mask
from phenoscout.plots.plot_layer import PlotLayer, PlotSummary, plot_outputs
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.raster.dsm import HeightUnit
from phenoscout.raster.file import bounded_cache, tile_long_strips
from phenoscout.raster.flight import Flight
from phenoscout.raster.indices import PLANT_ABOVE, indices_for
from phenoscout.raster.mosaic import Encoding, Mosaic
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.records import describe_file, with_relative_path
from phenoscout.vector.schema import Layer
from phenoscout.vector.styles import GREENS, graduated_style

_LIMITS = (
    "Cover and diseased share come from a colour rule that is not validated on any disease. Weeds count as "
    "cover, any yellowing as disease, and brown dead tissue as soil."
)
_COVER_LIMITS = "Cover comes from a colour rule. Weeds count as cover, and brown dead tissue as soil."
_MEASURES = ("surveyed_pct", "cover_pct", "ds_cover_pct", "height_m", "plant_height_m", "elevation_m")
_PERCENTILES = {f"height_p{percentile}_m": ("height_m", percentile) for percentile in (50, 90, 99)}
_HEIGHTS = ("height_m", "plant_height_m")
_LOWEST_M = -0.1
_TALLEST_M = 6
"""A plot with less cover is bare."""


@public
def measure_canopy(
    ortho: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    plots: LayerInput,
    id_field: str,
    dsm: StrPath | None = None,
    dtm: StrPath | None = None,
    bands: str | Sequence[str] | None = None,
    date: datetime.date | str | None = None,
    table: StrPath | None = None,
    preview: StrPath | None = None,
    mask: StrPath | None = None,
    plant_above: float | None = None,
    mask_soil: bool = False,
    min_surveyed_pct: float = Counting.min_surveyed_pct,
    crs: str | None = None,
    encoding: Encoding | None = None,
    dsm_unit: HeightUnit | None = None,
    plots_layer: str | None = None,
    plots_crs: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> PlotSummary:
    """Give each plot its cover, height and vegetation indices, from a mosaic of any resolution.

    It writes the layer `canopy`, from pixels alone. Memory does not grow with the size of the mosaic.

    Args:
        ortho: The orthomosaic, or one file for each band.
        output: The GeoPackage to write.
        plots: The polygons of the plots.
        id_field: The field that names each plot.
        dsm: A surface model, for heights.
        dtm: A model of the bare ground, for heights.
        bands: The bands in order, such as blue,green,red,rededge,nir; or a preset: metashape, micasense, odm,
            sequoia or rgb.
        date: The day of the flight. The default is the day in the mosaic's name, such as 20260720.
        table: Also write the result to this CSV, xlsx or GeoParquet file.
        preview: Also draw the plots over the mosaic and over the plant mask, to this PNG, SVG or PDF file.
        mask: Also write the plant mask to this GeoTIFF, with 1 for plant and 0 for soil.
        plant_above: A pixel is plant above this value of its index. The default is an ExG of 0.1, or without
            a blue band an NDVI of 0.4.
        mask_soil: Average the indices over plant pixels only.
        min_surveyed_pct: Ground of which less than this was seen is flagged.
        crs: The mosaic's true CRS, such as EPSG:32632.
        encoding: The values are linear for reflectance, and gamma for a photo. RGB is taken for gamma.
        dsm_unit: The unit of the heights.
        plots_layer: Which layer of `plots` to read, if the file has several.
        plots_crs: The true CRS of `plots`.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> plots = phenoscout.read_layer("truth.gpkg", "plots")
        >>> canopy = phenoscout.measure_canopy("ortho.tif", "canopy.gpkg", plots=plots, id_field="plot_id")
        >>> 30 < canopy.means["cover_pct"] < 90
        True
    """
    flight = Flight(ortho=ortho, dsm=dsm, dtm=dtm, bands=bands, crs=crs, encoding=encoding, dsm_unit=dsm_unit)
    day = parse_day(date) or _day_in_name(flight.paths)
    if preview:
        require_suffix(Path(preview), *PREVIEW_SUFFIXES)
    if mask:
        require_suffix(Path(mask), ".tif", ".tiff")
    require_range("`min_surveyed_pct`", min_surveyed_pct, 0, 100)
    if dtm and not dsm:
        raise SettingError("Height is the DSM minus the DTM, so `dtm` needs `dsm`.")
    inputs = [*flight.inputs, Path(plots)]
    results = plot_outputs(output, table)
    with (
        bounded_cache(),
        staged([*results, *as_paths(preview), *as_paths(mask)], inputs=inputs, overwrite=overwrite) as drafts,
        ExitStack() as stack,
    ):
        rasters = flight.open(stack)
        grid = rasters.grid
        mosaic = rasters.mosaic
        plant_index, plant_threshold = _plant_rule(mosaic, plant_above)
        canopy = Canopy(mosaic, rasters.dsm, rasters.dtm, plant_index, plant_threshold, mask_soil)
        source = Source(Path(plots), "plots", plots_layer, plots_crs)
        layer = PlotLayer(read_features(source).to_crs(grid.crs, "the mosaic"), id_field)
        tile_long_strips(
            rasters.files, WINDOW_PX * max(grid.pixel_sides_m()), drafts[Path(output)].parent, progress
        )

        plants = drafts[Path(mask)] if mask else drafts[Path(output)].with_name("mask.tif")
        with (
            writing_mask(plants, canopy, grid, layer.shapes)
            if mask or preview
            else nullcontext(canopy) as measures
        ):
            means, known_pct = pixel_means(measures, grid, layer.shapes, progress, percentiles=_PERCENTILES)
        if not known_pct or not known_pct["cover_pct"].any():
            raise source.misplaced("the mosaic")
        if preview:
            from phenoscout.plots.preview import draw_plots

            draw_plots(drafts[Path(preview)], layer.shapes, layer.ids, grid.crs, mosaic, plants)
        means["surveyed_pct"] = known_pct["cover_pct"]
        means["ds_cover_pct"][means["cover_pct"] < MIN_COVER_PCT] = np.nan
        if dsm and not dtm:
            warn(
                "height_m is NULL, as the ground's level is unknown. Give a `dtm`, such as a bare-soil DSM.",
                HeightWarning,
            )
        fields = dict.fromkeys([*_MEASURES, *canopy.indices, *_PERCENTILES], "float")
        values = []
        for number, seen_pct in enumerate(known_pct["cover_pct"]):
            row = {name: means[name][number] if name in means else np.nan for name in fields}
            flags = flag_list(
                not_surveyed=not seen_pct,
                partly_surveyed=0 < seen_pct < min_surveyed_pct,
                little_cover=row["cover_pct"] < MIN_COVER_PCT,
                partial_height=seen_pct and dtm and known_pct["height_m"][number] < min_surveyed_pct,
                unlikely_height=any(row[n] < _LOWEST_M or row[n] > _TALLEST_M for n in _HEIGHTS),
            )
            values.append(row | {"date": day, "flags": flags})
        style = graduated_style("cover_pct", (20, 40, 60, 80), GREENS)
        result = Layer("canopy", "MultiPolygon", {"date": "date", **fields, "flags": "str"}, style, _LIMITS)
        method = {
            "plant pixel": f"{canopy.plant_index} over {canopy.plant_above:g}",
            "values": mosaic.encoding,
            "mask_soil": mask_soil,
            "DSM": "used" if dsm else "none",
            "DTM": "used" if dtm else "none",
        }
        return layer.write({path: drafts[path] for path in results}, result, values, {
            "date": day,
            "inputs": {
                "ortho": [with_relative_path(describe_file(path), Path(output)) for path in flight.paths],
                **{name: describe_file(Path(p)) if p else None for name, p in (("dsm", dsm), ("dtm", dtm))},
            },
            "settings": {"bands": mosaic.roles, "crs": crs, "min_surveyed_pct": min_surveyed_pct},
            "method": method,
            "limits": [_LIMITS],
        })  # fmt: skip


def without_disease(limits: Sequence[str]) -> list[str]:
    """Return a result's limits for a reader of its cover, height or indices."""
    return [_COVER_LIMITS if limit == _LIMITS else limit for limit in limits]


def _day_in_name(paths: Sequence[Path]) -> datetime.date | None:
    """Return the day in the mosaic's file name, if it holds just one, with the year first."""
    days = {day for path in paths for day in days_in_name(path.stem)}
    return days.pop() if len(days) == 1 else None


def _plant_rule(mosaic: Mosaic, above: float | None) -> tuple[str, float]:
    """Return the vegetation index that tells plants from soil, and the value above which a pixel is plant."""
    possible = indices_for(mosaic.bands)
    usable = [name for name in PLANT_ABOVE if name in possible]
    if not usable or "ngrdi" not in possible:
        raise BandError(f"{mosaic.name} needs red and green bands, and blue or NIR. Check `bands`.")
    if above is None:
        above = PLANT_ABOVE[usable[0]]
    require_range("`plant_above`", above, -1, 1)
    return usable[0], above
