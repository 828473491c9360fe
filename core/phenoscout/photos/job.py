"""The photo job turns a folder of geotagged photos into measured leaves, and an incidence for each photo."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median_low

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, TableInput
from phenoscout.cameras.pictures import files_under
from phenoscout.crops.crop import Crop
from phenoscout.days import parse_day
from phenoscout.errors import PictureError, require_range
from phenoscout.leaves.journal import Journal, open_journal
from phenoscout.leaves.opening import Method
from phenoscout.leaves.settings import LeafSettings
from phenoscout.models.engines import Engine
from phenoscout.models.loading import ModelChoice
from phenoscout.models.protocols import LeafDetector, PixelClassifier
from phenoscout.outputs import StrPath, as_paths, file_key, require_suffix, staged
from phenoscout.photos.cautions import warn_of_doubts, warn_of_photos, warn_of_unread
from phenoscout.photos.judging import flag_counts, incidence_of_fields
from phenoscout.photos.measurer import Measurer, check_models
from phenoscout.photos.measuring import MAX_SAMPLE, Measured
from phenoscout.photos.photo import utm_crs
from phenoscout.photos.placing import Rig
from phenoscout.photos.sorting import keep_one_flight, set_twins_aside
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.raster.dsm import HeightUnit
from phenoscout.urls import as_path
from phenoscout.vector.layers import Source
from phenoscout.vector.records import describe_file, with_relative_path
from phenoscout.workers import check_workers

MAX_PHOTOS = 20_000


@dataclass(frozen=True)
class PhotoSummary:
    """This summary holds the totals of a folder of photos.

    `flagged` counts the photos under each flag. The other figures are of the `readable` photos, or None
    without any. `sites` is their number, with those that overlap counted as one. Photos that lie far apart
    are of several fields: then each has its incidence in `fields_di_pct`, and `di_pct` is None. `unread`
    names the folder's other files.
    """

    output: Path
    photos: int
    readable: int
    sites: int
    flagged: dict[str, int]
    leaves: int
    di_pct: float | None
    pixel_mm: float | None
    leaf_cm2: float | None
    resumed_photos: int
    limits: list[str]
    date: datetime.date | None
    fields_di_pct: list[float]
    unread: list[str]


@public
def measure_photos(
    folder: StrPath,
    output: StrPath,
    *,
    height_m: float | None = None,
    crop_height_m: float | None = None,
    sample: int = 100,
    crop: StrPath | None = None,
    date: datetime.date | str | None = None,
    dem: StrPath | None = None,
    take_off_m: float | None = None,
    places: LayerInput | TableInput | None = None,
    focal_length_mm: float | None = None,
    pixel_size_mm: float | None = None,
    resolution_mm: float | None = None,
    confidence: float = LeafSettings.confidence,
    min_lesion_mm2: float = LeafSettings.min_lesion_mm2,
    leaf_model: StrPath | LeafDetector | None = None,
    pixel_model: StrPath | PixelClassifier | None = None,
    dem_unit: HeightUnit | None = None,
    places_layer: str | None = None,
    places_crs: str | None = None,
    engine: Engine = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> PhotoSummary:
    """Measure a sample of leaves in each of a folder's geotagged photos. If it is interrupted, run it again.

    It writes the layers `photos`, `leaves` and `surveyed`, which the jobs for plots and for spraying take as
    they take a mosaic's. A photo that can't be used is listed with the reason, and never ends the run.

    Args:
        folder: The folder of JPEG, HEIC or TIFF photos, taken straight down. Its subfolders are read too.
        output: The GeoPackage to write.
        height_m: The camera's height above the crop, or above the ground if `crop_height_m` is given. The
            default is each photo's own record.
        crop_height_m: The crop's height. From a recorded height the usual one is taken by default, which for
            sugar beet is 0.4 m.
        sample: Measure at least this many leaves in each photo. Where too few are diseased to tell 2 % from
            5 %, up to four times as many are measured.
        crop: The file of another crop than sugar beet, with its height and the size of its leaves.
        date: The day of the flight. The default is that of the photos, and of several flights the latest.
        dem: A terrain model, to correct the recorded heights, which are above the take-off point.
        take_off_m: The level of the take-off point in `dem`. The default is that under the first photo.
        places: A table or layer that gives each picture its place, and perhaps its height.
        focal_length_mm: The lens, as its equivalent on 35 mm film. The default is each photo's own record.
        pixel_size_mm: The side of a pixel on the leaves, in place of the height and the lens.
        resolution_mm: The pixel size in which leaves are outlined. By default it is chosen to suit them.
        confidence: The least confidence of a leaf.
        min_lesion_mm2: The area of the smallest lesion.
        leaf_model: A leaf model to use instead of the starter.
        pixel_model: A pixel model to use instead of the starter.
        dem_unit: The unit of the heights in `dem`.
        places_layer: Which layer of `places` to read, if the file has several.
        places_crs: The true CRS of `places`.
        engine: int8 runs on the processor, half on a GPU, and float in PyTorch on either.
        workers: How many processes share the work. By default a large job gets one for each core.
        scheduler: The address of a Dask scheduler, whose workers then share the work.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> found = phenoscout.measure_photos("farm/photos", "mine.gpkg", sample=20)
        >>> found.photos, found.readable, found.leaves >= 20 * found.readable
        (12, 12, True)
    """
    folder = Path(folder)
    output = Path(output)
    require_suffix(output, ".gpkg")
    require_range("`sample`", sample, 1, MAX_SAMPLE)
    rig = Rig(
        crop=Crop.read(crop),
        height_m=height_m,
        crop_height_m=crop_height_m,
        focal_length_mm=focal_length_mm,
        pixel_size_mm=pixel_size_mm,
        places=Source.of(places, "places", places_layer, places_crs),
        dem=as_path(dem) if dem else None,
        dem_unit=dem_unit,
        take_off_m=take_off_m,
    )
    choice = ModelChoice(leaf_model, pixel_model, engine)
    check_models(choice)
    wanted = Method.of(choice, resolution_mm, confidence=confidence, min_lesion_mm2=min_lesion_mm2)
    day = parse_day(date)
    workers = check_workers(workers, scheduler, own_models=choice.own_objects)
    inputs = [*as_paths(dem), *as_paths(places), *filter(None, choice.files)]

    # The journal is entered into `outer`, so that it is removed only when the draft is in place.
    with (
        ExitStack() as outer,
        staged([output], inputs=inputs, overwrite=overwrite) as drafts,
        ExitStack() as stack,
    ):
        progress(Progress("Reading the photos' tags", 0, 1))
        paths, unread = photo_files(folder, [*inputs, output])
        warn_of_unread(unread, paths)
        photos = rig.place(folder, paths)
        set_twins_aside(photos)
        day = keep_one_flight(photos, day)
        warn_of_doubts(photos)
        crs = utm_crs(photos)

        journal = outer.enter_context(open_journal(output))
        journal.replace_drafts([drafts[output].parent])
        measurer = Measurer.open(
            stack, wanted, photos, sample=sample, crs=crs, workers=workers, scheduler=scheduler
        )
        identity = {
            "version of Phenoscout": version("phenoscout"),
            "models": measurer.cards,
            "settings": measurer.settings,
            "photos": [
                (file_key(photo.path), photo.degrees, photo.pixel_mm, photo.flags) for photo in photos
            ],
        }
        journal.begin(identity)
        resumed = len(journal.numbers("block"))
        results = _journalled(journal, measurer.measure(photos[resumed:]), len(photos), progress)
        described = {
            "folder": with_relative_path({"path": str(folder.absolute())}, output),
            "dem": describe_file(as_path(dem)) if dem else None,
            "places": describe_file(Path(places)) if places else None,
        }
        written = measurer.write(drafts[output], photos, results, rig, day, described)
        rows = written.rows
        warn_of_photos(rows)

    good = [values for _, values in rows if not values["flags"]]
    fields_di_pct = incidence_of_fields(rows)
    return PhotoSummary(
        output=output,
        photos=len(photos),
        readable=len(good),
        sites=len({values["site"] for values in good}),
        flagged=flag_counts(rows),
        leaves=sum(values["n_leaves"] for values in good),
        di_pct=fields_di_pct[0] if len(fields_di_pct) == 1 else None,
        pixel_mm=median_low(values["pixel_mm"] for values in good) if good else None,
        leaf_cm2=written.leaf_cm2,
        resumed_photos=resumed,
        limits=[*choice.limits, *written.notes],
        date=day,
        fields_di_pct=fields_di_pct,
        unread=[path.relative_to(folder).as_posix() for path in unread],
    )


def photo_files(folder: Path, own_files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Return the pictures in a folder, and its other files, less the job's own that lie among them."""
    own = {path.resolve() for path in own_files}
    paths, others = ([path for path in kind if path.resolve() not in own] for kind in files_under(folder))
    if not paths:
        raise PictureError(
            f"{folder} holds no JPEG or TIFF photos, nor HEIC. Raw files must be developed first."
        )
    if len(paths) > MAX_PHOTOS:
        raise PictureError(
            f"{folder} has {len(paths):,} photos, and the limit is {MAX_PHOTOS:,}. Give one field."
        )
    return paths, others


def _journalled(
    journal: Journal, fresh: Iterator[bytes], total: int, progress: ProgressCallback
) -> Iterator[Measured]:
    """Yield the photos that an earlier run finished, and then the new ones, each stored first."""
    finished = len(journal.numbers("block"))
    for number in range(finished):
        yield Measured.from_bytes(journal.get("block", number))
    progress(Progress("Measuring photos", 0, total - finished))
    for done, data in enumerate(fresh, 1):
        journal.put("block", finished + done - 1, data)
        yield Measured.from_bytes(data)
        progress(Progress("Measuring photos", done, total - finished))
