"""The farm job adds a week's photos, counts and sprays to a farm, and gives its list."""

import datetime
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, TableInput
from phenoscout.crops.crop import Crop
from phenoscout.days import parse_day
from phenoscout.errors import PhenoscoutError, SettingError, require_range
from phenoscout.farm.book import SHAPE, Book
from phenoscout.farm.card import Card
from phenoscout.farm.counts import add_counts, place_counts
from phenoscout.farm.grounds import add_fields, add_shapes, read_fields, settle_fields
from phenoscout.farm.layers import EXCLUSIONS, FIELDS, LISTED, SPRAYS, TRAMLINES, VISITS
from phenoscout.farm.listing import list_day, make_list
from phenoscout.farm.report import write_report
from phenoscout.farm.sprays import add_sprays
from phenoscout.farm.visits import counts_beside, follow
from phenoscout.leaves.journal import open_journal
from phenoscout.leaves.opening import Method
from phenoscout.models.loading import ModelChoice
from phenoscout.models.protocols import LeafDetector, PixelClassifier
from phenoscout.outputs import StrPath, as_paths, as_texts, require_suffix, staged
from phenoscout.photos.measurer import check_models
from phenoscout.photos.measuring import MAX_SAMPLE
from phenoscout.photos.placing import Rig
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.publishing import first_in_use
from phenoscout.spray.map_file import SprayMap
from phenoscout.vector.layers import Features, Source, sources
from phenoscout.vector.records import read_record, with_relative_path
from phenoscout.vector.spreadsheets import table_paths, write_tables
from phenoscout.vector.tables import DateOrder
from phenoscout.workers import check_workers

_USUAL_CELL_M = 6
_NEXT_VISIT = (
    "A field waits until the last day on which a fast epidemic would leave it under the threshold. "
    "That allows for neither the weather nor the variety."
)


@dataclass(frozen=True)
class FarmSummary:
    """This summary holds the list of `date`, with a row of the layer `fields` for each field.

    `photos` and `counts` are the numbers that were new, and `maps` that of the spray maps which were made.
    `strays` names the photos that are in no field's flight.
    """

    output: Path
    date: datetime.date
    fields: list[dict[str, Any]]
    photos: int
    counts: int
    maps: int
    strays: list[str]
    exports: list[Path]
    limits: list[str]


@public
def keep_farm(
    farm: StrPath,
    *,
    fields: LayerInput | None = None,
    id_field: str | None = None,
    rate_l_ha: float | None = None,
    cell_m: float | None = None,
    exclude: LayerInput | Sequence[LayerInput] | None = None,
    exclude_buffer_m: float | None = None,
    tramlines: LayerInput | None = None,
    crop: StrPath | None = None,
    threshold: float | str | None = None,
    photos: StrPath | None = None,
    counts: LayerInput | TableInput | Sequence[LayerInput | TableInput] | None = None,
    sprayed: str | Sequence[str] | None = None,
    whole_field: bool = False,
    date: datetime.date | str | None = None,
    report: StrPath | None = None,
    table: StrPath | None = None,
    height_m: float | None = None,
    sample: int = 100,
    leaf_model: StrPath | LeafDetector | None = None,
    pixel_model: StrPath | PixelClassifier | None = None,
    workers: int | None = None,
    fields_layer: str | None = None,
    fields_crs: str | None = None,
    exclude_layer: str | Sequence[str] | None = None,
    exclude_crs: str | Sequence[str] | None = None,
    tramlines_layer: str | None = None,
    tramlines_crs: str | None = None,
    counts_layer: str | None = None,
    counts_crs: str | None = None,
    date_order: DateOrder | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> FarmSummary:
    """Keep many fields through a season: add the week's photos, counts and sprays, and list what to do.

    The farm remembers its fields, exclusions and settings. Adding the same thing twice changes nothing.

    Args:
        farm: The farm's GeoPackage, which the first run makes.
        fields: The fields' boundaries. A new farm needs them, and `rate_l_ha`. Later ones are added to those.
        id_field: The column that names each field. The default is one called name or field.
        rate_l_ha: The litres of tank mix on a hectare, for the `fields` of this run, or else for all.
        cell_m: The side of a cell, such as a boom section's width. A new farm's default is 6 m.
        exclude: Ground that is never sprayed. There may be several such layers.
        exclude_buffer_m: Nothing is sprayed within this distance of `exclude` either.
        tramlines: Tramlines, and points for the entrances. They are drawn on the printed sheets.
        crop: The file of another crop than sugar beet, with its diseases and thresholds.
        threshold: Your own threshold for every treatment: a number, or steps such as 07-31:5,08-15:15,45.
        photos: A folder of geotagged photos, of any fields and days.
        counts: Ground counts with their places and days, or a folder of the scout's rounds.
        sprayed: A field and the day on which it was sprayed, as in North:2026-07-29. There may be several.
        whole_field: These sprays covered the whole field, and didn't follow its map.
        date: The day of the list, and of counts that have none. The default is today.
        report: Write the list, with each field's curve, as a page to print.
        table: Also write the list to this CSV, xlsx or GeoParquet file.
        height_m: The camera's height above the crop, as after a mission that followed the terrain.
        sample: Measure at least this many leaves in each photo.
        leaf_model: A leaf model to use instead of the starter.
        pixel_model: A pixel model to use instead of the starter.
        workers: How many processes share the work. By default a large job gets one for each core.
        fields_layer: Which layer of `fields` to read, if the file has several.
        fields_crs: The true CRS of `fields`.
        exclude_layer: Which layer to read. Give it once for all, or once for each `exclude`.
        exclude_crs: The true CRS. Give it once for all, or once for each `exclude`.
        tramlines_layer: Which layer of `tramlines` to read, if the file has several.
        tramlines_crs: The true CRS of `tramlines`.
        counts_layer: Which layer of `counts` to read, if the file has several.
        counts_crs: The true CRS of `counts`.
        date_order: Whether the day or the month comes first in a date such as 03/04/2026.
        overwrite: Replace an existing table, or a page that isn't this farm's.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. The farm is left as it was.

    Examples:
        >>> farm = phenoscout.keep_farm("mine.gpkg", fields="adviser/fields.gpkg", rate_l_ha=200)
        >>> farm = phenoscout.keep_farm("mine.gpkg", counts="adviser/counts-2026-07-21.csv")
        >>> [(field["name"], field["action"]) for field in farm.fields]
        [('Mill', 'spray'), ('Church', 'wait'), ('Heath', 'wait')]
    """
    path = Path(farm)
    require_suffix(path, ".gpkg")
    if report:
        require_suffix(Path(report), ".html")
    if exclude_buffer_m is not None and not exclude:
        raise SettingError("`exclude_buffer_m` is kept from the layers of this run. Give `exclude`.")
    require_range("`sample`", sample, 1, MAX_SAMPLE)
    given_day = parse_day(date)
    if not (fields or path.exists()):
        raise SettingError(f"There is no farm {path}. To start one, give `fields` and `rate_l_ha`.")
    tables = table_paths(table, [FIELDS.name])
    outputs = [path, *as_paths(report), *tables]
    inputs = [*as_paths(fields), *as_paths(exclude), *as_paths(tramlines), *as_paths(counts)]
    page = report and with_relative_path({"path": str(Path(report).absolute())}, path)
    page_name = page.get("relative_path", page["path"]) if page else None
    is_own_page = path.exists() and page_name in read_record(path).get("reports", ())
    amends = [path, *(as_paths(report) if is_own_page else ())]

    # The journal keeps a second run out until the farm is in place.
    with ExitStack() as outer, staged(outputs, inputs=inputs, amends=amends, overwrite=overwrite) as drafts:
        outer.enter_context(open_journal(path)).replace_drafts([draft.parent for draft in drafts.values()])
        new_fields = Source.of(fields, "fields", fields_layer, fields_crs)
        book = _opened(path, read_fields(new_fields, id_field) if new_fields else None, cell_m, rate_l_ha)
        book.crop = Crop.read(crop) if crop else book.crop
        book.settings |= {} if threshold is None else {"threshold": threshold}
        book.threshold_pct(book.last_day or datetime.date.today(), 1)
        excluded = sources(as_paths(exclude), "exclude", exclude_layer, exclude_crs)
        add_shapes(book, EXCLUSIONS, excluded, buffer_m=exclude_buffer_m)
        add_shapes(book, TRAMLINES, sources(as_paths(tramlines), "tramlines", tramlines_layer, tramlines_crs))
        settle_fields(book)
        counted = sources(as_paths(counts), "counts", counts_layer, counts_crs)
        new_counts = add_counts(book, counted, given_day, date_order)
        place_counts(book)
        add_sprays(book, as_texts(sprayed), whole_field=whole_field)

        new_photos = 0
        strays: list[str] = []
        if photos:
            choice = ModelChoice(leaf_model, pixel_model, "auto")
            check_models(choice)
            workers = check_workers(workers, None, own_models=choice.own_objects)
            rig = Rig(crop=book.crop, height_m=height_m)
            card = Card(Path(photos), rig, Method.of(choice, None), sample, workers)
            new_photos, strays = card.add_to(book, progress)

        earlier_maps = _maps_of(book)
        crop_file = drafts[path].with_name("crop.toml")
        book.crop.write(crop_file)
        maps = 0
        for done, own in enumerate(book[FIELDS]):
            progress(Progress("Making the maps", done, len(book[FIELDS])))
            maps += follow(book, own, crop_file)
        day = list_day(book, given_day)
        make_list(book, day)
        book.reports = sorted({*book.reports, *filter(None, [page_name])})
        book.write(drafts[path], day)
        limits = [*_model_limits(book), _NEXT_VISIT]
        if report:
            write_report(drafts[Path(report)], book, day, limits)
        listed = replace(FIELDS, fields=LISTED)
        write_tables(
            [drafts[one] for one in tables], [(listed, [(o[SHAPE], o) for o in book[FIELDS]])], book.crs
        )
    _remove([book.file(name) for name in earlier_maps - _maps_of(book)])
    return FarmSummary(
        output=path,
        date=day,
        fields=[{name: own[name] for name in LISTED} for own in book[FIELDS]],
        photos=new_photos,
        counts=new_counts,
        maps=maps,
        strays=strays,
        exports=outputs[1:],
        limits=limits,
    )


def _opened(path: Path, fields: Features | None, cell_m: float | None, rate_l_ha: float | None) -> Book:
    """Open the farm or start one, with these fields, and with the settings on them or else on all."""
    given = {
        name: value for name, value in (("cell_m", cell_m), ("rate_l_ha", rate_l_ha)) if value is not None
    }
    if fields and not path.exists():
        defaults = {"cell_m": _USUAL_CELL_M, "rate_l_ha": None, "threshold": None}
        book = Book(path, fields.crs, Crop.read(), defaults | given)
    else:
        book = Book.read(path)
    if not fields:
        book.settings |= given
    for own in add_fields(book, fields) if fields else book[FIELDS]:
        own |= given
    settle_fields(book)
    return book


def _maps_of(book: Book) -> set[str]:
    return {entry["map"] for entry in (*book[VISITS], *book[SPRAYS]) if entry["map"]}


def _model_limits(book: Book) -> list[str]:
    """Return the limits of the models that measured the latest photos."""
    flown = [own for own in book[FIELDS] if own["photos"] and book.file(own["photos"]).exists()]
    if not flown:
        return []
    cards = read_record(book.file(max(flown, key=lambda own: own["date"])["photos"]))["models"]
    return list(dict.fromkeys(card["limits"] for card in cards.values() if card["limits"]))


def _remove(maps: Sequence[Path]) -> None:
    """Delete the maps that newer ones have replaced, unless they were edited or are open."""
    while busy := first_in_use(maps):
        maps = [path for path in maps if path != busy]
    for path in maps:
        with suppress(PhenoscoutError, OSError):
            if not SprayMap(path).n_edited:
                path.unlink()
                counts_beside(path).unlink()
