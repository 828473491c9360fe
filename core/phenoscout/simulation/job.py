"""Simulates a flight over a field, and writes its five-band mosaic, its DSM and the truth."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product
from math import ceil
from pathlib import Path

import numpy as np
import pyproj
import shapely
from affine import Affine

from phenoscout.api.public import public
from phenoscout.classes import PixelClass
from phenoscout.errors import require_range
from phenoscout.outputs import StrPath, as_paths, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.raster.file import bounded_cache
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.writing import geotiff
from phenoscout.simulation.camera import GAMMA, Camera
from phenoscout.simulation.canvas import MARGIN_MM, Canvas
from phenoscout.simulation.field import Field, Sky
from phenoscout.simulation.photo_flight import write_photo_flight
from phenoscout.simulation.spot_photos import Farm
from phenoscout.simulation.texture import Floats
from phenoscout.simulation.trial import PLOT_MM, entry
from phenoscout.simulation.truth import PLOTS, TRUE_LEAVES, TRUE_LESIONS, Truth
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.schema import Layer, Row
from phenoscout.vector.spreadsheets import write_tables

BANDS = ("blue", "green", "red", "rededge", "nir")
DEFAULT_PIXEL_MM = 2.5
_CRS = "EPSG:32632"
_TO_MAP = Affine(0.001, 0, 564_000, 0, -0.001, 5_710_000)
_FULL_REFLECTANCE = 32768
_CAMERA_WHITE = 0.45
"""A camera's JPEG clips at this reflectance."""
_FINEST_DETAIL_MM = 0.85
"""The field is drawn at least this finely, so that a 2 mm spot has a shape before it is averaged."""
_FIELD_BOOK = Layer("book", "None", {"plot_id": "int", "variety": "str", "treatment": "str", "block": "int"})
_GROUND_M = 150.0
_DSM_NOISE_M = 0.001
_SENSOR_NOISE = 0.0008


@dataclass(frozen=True)
class SimulatedField:
    """This holds the files of a simulated flight, and its numbers of true leaves and lesions.

    `truth` has the layers `leaves`, `lesions` and `plots`. Only a trial has a `field_book`. A flight of spot
    photos has the folder `photos`, and no mosaic, DSM or true leaves.
    """

    ortho: Path | None
    dsm: Path | None
    truth: Path
    leaves: int
    lesions: int
    field_book: Path | None
    photos: Path | None = None


@public
def simulate_field(
    folder: StrPath,
    *,
    width_m: float = Field.width_m,
    length_m: float = Field.length_m,
    growth: float = Field.growth,
    sky: Sky = Field.sky,
    severity_pct: float = Field.severity_pct,
    focus_radius_m: float = Field.focus_radius_m,
    weeds_per_m2: float = Field.weeds_per_m2,
    straws_per_m2: float = Field.straws_per_m2,
    resolution_mm: float = DEFAULT_PIXEL_MM,
    seed: int = Field.seed,
    foci: int = Field.foci,
    trial: bool = Field.trial,
    sun_elevation_deg: float | None = Field.sun_elevation_deg,
    camera: str | None = None,
    photos_m: float | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> SimulatedField:
    """Write a simulated beet field: a five-band mosaic, a DSM, and the true plots, leaves and lesions.

    The files are `ortho.tif`, `dsm.tif` and `truth.gpkg`.

    Args:
        folder: The folder to write into.
        width_m: The field's extent across the rows.
        length_m: The field's extent along the rows.
        growth: The stage, from 0 for seedlings to 1 for a closed canopy.
        sky: The sun gives hard shadows and glints, and cloud gives even light.
        severity_pct: The severity at the centre of a focus. With 0 the field is healthy.
        focus_radius_m: The distance at which severity has fallen to a tenth.
        weeds_per_m2: The number of weeds on a square metre.
        straws_per_m2: The number of pieces of crop residue on a square metre.
        resolution_mm: The side of a pixel.
        seed: Another seed gives another field.
        foci: The number of disease foci.
        trial: Give the plots varieties and treatments, and write their field book.
        sun_elevation_deg: The sun's height. By default the seed sets it between 45 and 60.
        camera: The camera's faults, such as jpeg=90,shift=0.5,blur=1, or random. By default it has none.
        photos_m: Write geotagged photos this far apart into a subfolder, in place of the mosaic. The
            field may then be a farm's, with an incidence of four times `severity_pct` in its foci.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> field = phenoscout.simulate_field("healthy", width_m=1, length_m=1, severity_pct=0)
        >>> field.ortho.name, field.lesions
        ('ortho.tif', 0)
    """
    field = Field(
        width_m=Field.width_m if photos_m is not None else width_m,
        length_m=Field.length_m if photos_m is not None else length_m,
        growth=growth,
        sky=sky,
        severity_pct=severity_pct,
        focus_radius_m=focus_radius_m,
        weeds_per_m2=weeds_per_m2,
        straws_per_m2=straws_per_m2,
        seed=seed,
        foci=foci,
        trial=trial,
        sun_elevation_deg=sun_elevation_deg,
    )
    require_range("`resolution_mm`", resolution_mm, 0.5, 30)
    faults = Camera.parse(camera, seed) if camera else None
    if photos_m is not None:
        peak_pct = min(4 * severity_pct, 95)
        farm = Farm(
            width_m=width_m,
            length_m=length_m,
            peak_pct=peak_pct,
            focus_radius_m=focus_radius_m,
            foci=foci,
            seed=seed,
        )
        write_photo_flight(
            Path(folder), farm, field, photos_m, faults, overwrite=overwrite, progress=progress
        )
        return SimulatedField(None, None, Path(folder, "truth.gpkg"), 0, 0, None, Path(folder, "photos"))
    extent = Box(0, 0, round(1000 * length_m / resolution_mm), round(1000 * width_m / resolution_mm))
    grid = Grid(pyproj.CRS(_CRS), _TO_MAP @ Affine.scale(resolution_mm), extent)
    supersampling = ceil(resolution_mm / _FINEST_DETAIL_MM)
    ortho, dsm, truth_path = (Path(folder) / name for name in ("ortho.tif", "dsm.tif", "truth.gpkg"))
    book = Path(folder) / "field_book.csv" if trial else None
    with (
        bounded_cache(),
        staged([ortho, dsm, truth_path, *as_paths(book)], overwrite=overwrite) as drafts,
        geotiff(drafts[ortho], grid, "uint16", BANDS, scale=1 / _FULL_REFLECTANCE) as write_bands,
        geotiff(drafts[dsm], grid, "float32", ["height"]) as write_heights,
    ):
        package = GeoPackage(drafts[truth_path], grid.crs, [TRUE_LEAVES, TRUE_LESIONS, PLOTS])
        truth = Truth(_TO_MAP, resolution_mm)
        lesions = 0
        boxes = extent.split(1536 // supersampling)
        for done, box in enumerate(boxes):
            progress(Progress("Simulating", done, len(boxes)))
            drawn = box.padded(ceil(MARGIN_MM / 2 / resolution_mm) + 2)
            top_mm, left_mm, bottom_mm, right_mm = (side * resolution_mm for side in drawn)
            canvas_shape = (drawn.shape[0] * supersampling, drawn.shape[1] * supersampling)
            canvas = field.draw(left_mm, top_mm, canvas_shape, resolution_mm / supersampling)
            rows, columns = (
                slice(side.start * supersampling, side.stop * supersampling) for side in box.within(drawn)
            )
            rng = np.random.default_rng([seed, 4, done])
            bands = _downsampled(_five_bands(canvas), supersampling)
            if faults:
                bands = _photographed(bands, faults, drawn, extent, rng)
            bands = bands[:, *box.within(drawn)]
            bands += rng.normal(0, _SENSOR_NOISE, bands.shape)
            write_bands(box, np.clip(np.rint(bands * _FULL_REFLECTANCE), 1, 65534).astype(np.uint16))
            heights_m = _downsampled(canvas.height_mm[None, rows, columns], supersampling) / 1000
            ground_m = rng.normal(_GROUND_M, _DSM_NOISE_M, heights_m.shape)
            write_heights(box, (heights_m + ground_m).astype(np.float32))
            truth.add_leaves(canvas, (rows, columns), supersampling)
            nearby = field.leaves_near(left_mm, top_mm, right_mm, bottom_mm)
            spots = list(truth.spots(canvas, (rows, columns), nearby))
            package.append(TRUE_LESIONS, spots)
            lesions += len(spots)
        leaves = list(truth.leaves())
        package.append(TRUE_LEAVES, leaves)
        plots = list(_plots(field))
        package.append(PLOTS, plots)
        if book:
            write_tables([drafts[book]], [(_FIELD_BOOK, plots)], grid.crs)
        settings = asdict(field) | {"resolution_mm": resolution_mm, "camera": faults and asdict(faults)}
        package.record("simulate", {"settings": settings, "foci": [_TO_MAP @ at for at in field.foci_mm]})
        progress(Progress("Simulating", len(boxes), len(boxes)))
    return SimulatedField(ortho, dsm, truth_path, leaves=len(leaves), lesions=lesions, field_book=book)


def _five_bands(canvas: Canvas) -> Floats:
    """Return the canvas's apparent reflectance in `BANDS`.

    Green leaves reflect about four times as much near infrared as green; the rest little more than red.
    """
    light, glint = canvas.illumination()
    red, green, blue = canvas.reflectance.transpose(2, 0, 1)
    nir = np.where(canvas.classes == PixelClass.HEALTHY, 0.35 + 1.2 * green, 0.05 + 1.25 * red)
    return np.asarray(np.stack([blue, green, red, 0.5 * (red + nir), nir]) * light + glint)


def _photographed(bands: Floats, camera: Camera, box: Box, extent: Box, rng: np.random.Generator) -> Floats:
    """Add a camera's faults to the five bands over `box`.

    A cloud's shadow lies on the field's eastern half.
    """
    red_first = [2, 1, 0, 3, 4]
    scene = (bands[red_first].transpose(1, 2, 0) / _CAMERA_WHITE) ** (1 / GAMMA)
    shaded = (np.arange(box.left, box.right) >= extent.right / 2).astype(np.float32)
    picture = camera.photograph(scene.astype(np.float32), rng, shaded[None])
    return np.asarray((_CAMERA_WHITE * picture**GAMMA).transpose(2, 0, 1)[red_first])


def _downsampled(planes: Floats, factor: int) -> Floats:
    """Average each block of `factor` by `factor` pixels."""
    bands, rows, columns = planes.shape
    blocks = planes.reshape(bands, rows // factor, factor, columns // factor, factor)
    return np.asarray(blocks.mean(axis=(2, 4)))


def _plots(field: Field) -> Iterator[Row]:
    """Yield plots of two rows each, edge to edge, numbered from the north-west."""
    width_m = min(PLOT_MM[0] / 1000, field.width_m)
    length_m = min(PLOT_MM[1] / 1000, field.length_m)
    for number, (down, across) in enumerate(product(range(field.plots[1]), range(field.plots[0])), 1):
        west, north = _TO_MAP @ (1000 * across * width_m, 1000 * down * length_m)
        values = dict(zip(_FIELD_BOOK.fields, (number, *entry(number)), strict=True))
        yield shapely.box(west, north - length_m, west + width_m, north), values
