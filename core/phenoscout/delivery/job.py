"""The deliver job turns a spray map into the scout's round, the sprayer's files and the printed record."""

import datetime
import typing
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, ResultInput
from phenoscout.delivery.backdrop import backdrop
from phenoscout.delivery.choosing import choose
from phenoscout.delivery.edits import Edit
from phenoscout.delivery.language import Language
from phenoscout.delivery.order import Order
from phenoscout.delivery.scouts_round import Round, refuse_to_lose_counts, round_files
from phenoscout.delivery.sheet import write_sheets
from phenoscout.delivery.tank import Tank
from phenoscout.delivery.terminals import Stick, Terminal, TerminalFiles, file_stem
from phenoscout.errors import SettingError, require_choice, require_range
from phenoscout.incidence.verdict import Verdict
from phenoscout.outputs import StrPath, as_paths, as_texts, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.spray.exclusions import require_current_exclusions
from phenoscout.spray.rates import MAX_RATE_L_HA, MIN_RATE_L_HA
from phenoscout.vector.isoxml import USUAL_GRID_TYPE, checked_name
from phenoscout.vector.layers import Source


@dataclass(frozen=True)
class DeliverySummary:
    """This summary says what was written, and what the map asks for once its edits are made.

    `product_amount` is the litres or kilograms of product in the tank mix, if the dose is known.
    `replaced` names the earlier maps of this field that were taken off the stick. Of a farm, the figures are
    the sums over its `fields` that are sprayed.
    """

    files: list[Path]
    sprayed_ha: float
    litres: float
    rates_ha: dict[float, float]
    product_amount: float | None
    dose_unit: str
    edits: list[Edit]
    round_points: int | None
    round_m: float | None
    limits: list[str]
    verdict: Verdict | None
    replaced: list[str]
    second_amount: float | None
    second_unit: str
    fields: list[str]


@dataclass(frozen=True)
class _Parcel:
    """This is all that is delivered of one field."""

    order: Order
    is_sprayed: bool
    for_sprayer: TerminalFiles | None
    walk: Round | None
    for_scout: dict[str, Path]


@public
def deliver_map(
    spray_map: ResultInput,
    *,
    round: StrPath | None = None,
    terminal: Terminal | None = None,
    to: StrPath | None = None,
    pdf: StrPath | None = None,
    only: str | Sequence[str] | None = None,
    language: Literal["en", "de"] = "en",
    customer: str | None = None,
    farm: str | None = None,
    field_name: str | None = None,
    operator: str | None = None,
    adviser: str | None = None,
    product: str | None = None,
    dose: float | None = None,
    dose_unit: Literal["l", "kg"] = "l",
    label_range: str | None = None,
    second_product: str | None = None,
    second_dose: float | None = None,
    second_dose_unit: Literal["l", "kg"] = "l",
    second_label_range: str | None = None,
    water_l_ha: float | None = None,
    grid_type: int = USUAL_GRID_TYPE,
    uncalibrated: bool = False,
    ortho: StrPath | Sequence[StrPath] | None = None,
    bands: str | None = None,
    tramlines: LayerInput | None = None,
    tramlines_layer: str | None = None,
    tramlines_crs: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> DeliverySummary:
    """Take a spray map to the field: write the scout's round, the sprayer's files, or a sheet to print.

    The map may have been edited: `rate_l_ha` decides, except on excluded ground. The map's own file is not
    changed. Of a farm, it delivers the fields that are due, and the rounds of those that need counts.

    Args:
        spray_map: The GeoPackage that the spray job wrote, or a farm.
        round: Write the cells to count into this folder: as GPX and KML, a GeoPackage with a form, a workbook
            and a sheet to print.
        terminal: The make of the sprayer's terminal: any ISOBUS terminal, John Deere, Trimble,
            Müller-Elektronik, or a DJI Agras drone.
        to: The top folder of the USB stick or SD card, for `terminal`.
        pdf: Write one page for each field, to print and file.
        only: Of a farm, deliver this field, whether it is due or not. There may be several.
        language: The language of the printed sheets: English or German.
        customer: The customer's name.
        farm: The farm's name.
        field_name: The field's name. The default is that of the boundary's file.
        operator: Who sprays.
        adviser: Who made the map.
        product: The product's name.
        dose: The product that a hectare gets at the map's own rate. The default is the map's.
        dose_unit: The dose is in litres or in kilograms.
        label_range: The least and the most that the label allows, as in 0.8-1.2. It is of the product if
            there is a `dose`, and else of the tank mix. The default is the map's.
        second_product: The name of a second product in the same tank.
        second_dose: The dose of the second product.
        second_dose_unit: The second dose is in litres or in kilograms.
        second_label_range: The least and the most of the second product that its label allows.
        water_l_ha: The litres of tank mix that this sprayer puts on a hectare in place of the map's own rate,
            with the same dose. A drone needs it.
        grid_type: The type of the ISOXML grid, 1 or 2. Some terminals show colours only for type 1.
        uncalibrated: Write files for a sprayer even if the map has no ground counts.
        ortho: The mosaic to show behind the map and the round. The default is the map's own.
        bands: The bands of `ortho` in order, such as blue,green,red,rededge,nir; or a preset.
        tramlines: Tramlines, and points for the entrances, to draw on the sheet. The default is the farm's.
        tramlines_layer: Which layer of `tramlines` to read, if the file has several.
        tramlines_crs: The true CRS of `tramlines`.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input, an option or an edit doesn't suit. Nothing is written.

    Examples:
        >>> delivery = phenoscout.deliver_map(
        ...     "spray.gpkg", terminal="deere", to="usb", pdf="north.pdf", field_name="North"
        ... )
        >>> delivery.files[0].as_posix(), round(delivery.litres / delivery.sprayed_ha)
        ('usb/Rx/UNCAL_North_20260728.shp', 200)
    """
    _check_request(terminal, to, water_l_ha, has_output=bool(round or pdf or terminal))
    require_range("`grid_type`", grid_type, 1, 2)
    if pdf:
        require_suffix(Path(pdf), ".pdf")
    say = Language(language)
    tank = Tank.of(
        [
            (product, dose, dose_unit, label_range),
            (second_product, second_dose, second_dose_unit, second_label_range),
        ],
        water_l_ha,
    )
    people = {"customer": customer, "farm": farm, "operator": operator}
    people = {name: checked_name(f"`{name}`", text) for name, text in people.items()}
    adviser = checked_name("`adviser`", adviser)
    progress(Progress("Reading the map", 0, 1))
    chosen = choose(
        Path(spray_map), as_texts(only), field_name, to_spray=bool(terminal or pdf), to_count=bool(round)
    )
    if terminal:
        chosen.require_fit_for_sprayer(accepts_no_counts=uncalibrated)
    lines = Source.of(tramlines, "tramlines", tramlines_layer, tramlines_crs)
    stick = Stick(terminal, Path(to)) if terminal and to else None
    parcels = []
    for one in chosen.maps:
        names, labels, edited = tank.applied_to(one.spray_map, one.name, people)
        if one.is_sprayed:
            require_current_exclusions(one.spray_map)
        for_sprayer = (
            TerminalFiles(stick, one.delivered, overwrite=overwrite) if stick and one.is_sprayed else None
        )
        walk = Round.of(one.spray_map, one.name) if one.is_counted else None
        stem = file_stem(one.delivered)
        for_scout = round_files(Path(round), stem, one.spray_map.first_point) if round and walk else {}
        if for_scout and overwrite:
            refuse_to_lose_counts(for_scout)
        order = Order(
            spray_map=one.spray_map,
            edited=edited,
            zones=one.zones(edited.rates_l_ha).scaled(names.rate_l_ha / one.spray_map.settings["rate_l_ha"]),
            names=names,
            labels=labels,
            adviser=adviser,
            notes=for_sprayer.notes if for_sprayer else [],
            time=datetime.datetime.now().astimezone(),
            tramlines_m=chosen.tramlines_m(one.spray_map, lines),
        )
        parcels.append(_Parcel(order, one.is_sprayed, for_sprayer, walk, for_scout))

    on_stick = [parcel.for_sprayer for parcel in parcels if parcel.for_sprayer]
    for_scouts = [path for parcel in parcels for path in parcel.for_scout.values()]
    outputs = [
        *dict.fromkeys(path for files in on_stick for path in files.paths),
        *as_paths(pdf),
        *for_scouts,
    ]
    inputs = [Path(spray_map), *as_paths(ortho), *as_paths(tramlines)]
    amended = on_stick[0].amended if on_stick else []
    with staged(outputs, inputs=inputs, amends=amended, overwrite=overwrite) as drafts:
        sheets = []
        for done, parcel in enumerate(parcels):
            progress(Progress("Writing the files", done, len(parcels)))
            order = parcel.order
            if parcel.for_sprayer:
                status, *limits = order.spray_map.record["limits"]
                note = " ".join(filter(None, [status, order.edits_note, *limits]))
                parcel.for_sprayer.write(drafts, order, note, grid_type)
            picture = backdrop(order.spray_map, as_paths(ortho), bands) if pdf or parcel.walk else None
            sheets += [(order, picture)] * parcel.is_sprayed
            if parcel.walk:
                paths = {suffix: drafts[path] for suffix, path in parcel.for_scout.items()}
                parcel.walk.write(paths, picture, say)
        if pdf:
            write_sheets(drafts[Path(pdf)], sheets, say)

    for files in on_stick:
        files.tidy()
    main = [
        *dict.fromkeys(path for files in on_stick for path in files.main_paths),
        *as_paths(pdf),
        *for_scouts,
    ]
    return _summary(main, parcels, is_farm=chosen.is_farm)


def _summary(files: list[Path], parcels: Sequence[_Parcel], *, is_farm: bool) -> DeliverySummary:
    """Add up the fields that are sprayed. A lone map counts even if only its round was asked for."""
    orders = [parcel.order for parcel in parcels if parcel.is_sprayed or not is_farm]
    walks = [parcel.walk for parcel in parcels if parcel.walk]
    rates_ha: dict[float, float] = defaultdict(float)
    limits = []
    for order in orders:
        for rate, hectares in order.zones.rates_ha.items():
            rates_ha[rate] += hectares
        status = order.spray_map.record["limits"][0]
        if is_farm:
            own = [None if order.spray_map.record["calibrated"] else "It is uncalibrated.", order.edits_note]
            limits += [f"{order.names.field}: {note}" for note in own if note]
        else:
            limits += filter(None, [status, order.edits_note])
    products = parcels[0].order.names.products
    amounts = [own.dose and sum(order.amounts[n] or 0 for order in orders) for n, own in enumerate(products)]
    return DeliverySummary(
        files=files,
        sprayed_ha=sum(order.sprayed_ha for order in orders),
        litres=sum(order.litres for order in orders),
        rates_ha=dict(rates_ha),
        product_amount=amounts[0],
        dose_unit=products[0].unit,
        second_amount=amounts[1] if amounts[1:] else None,
        second_unit=products[-1].unit,
        edits=[edit for order in orders for edit in order.edited.edits],
        round_points=sum(len(walk.points_m) for walk in walks) or None,
        round_m=sum(walk.length_m for walk in walks) if walks else None,
        verdict=None if is_farm else orders[0].spray_map.verdict,
        replaced=[name for parcel in parcels if parcel.for_sprayer for name in parcel.for_sprayer.replaced],
        limits=[*limits, *(orders[0].notes if orders else ())],
        fields=[parcel.order.names.field for parcel in parcels] if is_farm else [],
    )


def _check_request(
    terminal: Terminal | None, to: StrPath | None, water_l_ha: float | None, *, has_output: bool
) -> None:
    """Refuse options that ask for nothing, or for half of something."""
    if bool(terminal) != bool(to):
        raise SettingError("A sprayer's files need both `terminal` and the folder to write them to, `to`.")
    if not has_output:
        raise SettingError("Say what to deliver: `round`, `terminal` or `pdf`.")
    if terminal:
        require_choice("`terminal`", terminal, typing.get_args(Terminal))
    if water_l_ha is not None:
        require_range("`water_l_ha`", water_l_ha, MIN_RATE_L_HA, MAX_RATE_L_HA)
    elif terminal == "agras":
        raise SettingError(
            "A drone carries far less water than a boom. Give its litres a hectare with `water_l_ha`."
        )
