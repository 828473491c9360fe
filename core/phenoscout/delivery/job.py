"""The deliver job turns a spray map into the scout's round, the sprayer's files and the printed record."""

import datetime
import typing
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from phenoscout.api.public import public
from phenoscout.api.types import ResultInput
from phenoscout.delivery.backdrop import backdrop
from phenoscout.delivery.edits import Edit, checked_edits
from phenoscout.delivery.order import Order
from phenoscout.delivery.scouts_round import Round, refuse_to_lose_counts, round_files
from phenoscout.delivery.sheet import write_sheet
from phenoscout.delivery.stick import Delivered
from phenoscout.delivery.terminals import Terminal, TerminalFiles, file_stem
from phenoscout.errors import GeoreferenceError, SettingError, require_choice, require_range
from phenoscout.ground import WGS84, reprojected
from phenoscout.incidence.verdict import Verdict
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.spray.exclusions import require_current_exclusions
from phenoscout.spray.map_file import SprayMap
from phenoscout.spray.rates import MAX_RATE_L_HA, MIN_RATE_L_HA, Label, check_dose
from phenoscout.spray.zones import Zones
from phenoscout.vector.isoxml import MAX_NAME_LENGTH, USUAL_GRID_TYPE, Names, checked_name


@dataclass(frozen=True)
class DeliverySummary:
    """This summary says what was written, and what the map asks for once its edits are made.

    `product_amount` is the litres or kilograms of product in the tank mix, if the dose is known.
    `replaced` names the earlier maps of this field that were taken off the stick.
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


@public
def deliver_map(
    spray_map: ResultInput,
    *,
    round: StrPath | None = None,
    terminal: Terminal | None = None,
    to: StrPath | None = None,
    pdf: StrPath | None = None,
    customer: str | None = None,
    farm: str | None = None,
    field_name: str | None = None,
    operator: str | None = None,
    adviser: str | None = None,
    product: str | None = None,
    dose: float | None = None,
    dose_unit: Literal["l", "kg"] = "l",
    label_range: str | None = None,
    water_l_ha: float | None = None,
    grid_type: int = USUAL_GRID_TYPE,
    uncalibrated: bool = False,
    ortho: StrPath | Sequence[StrPath] | None = None,
    bands: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> DeliverySummary:
    """Take a spray map to the field: write the scout's round, the sprayer's files, or a sheet to print.

    The map may have been edited: `rate_l_ha` decides, except on excluded ground. The map's own file is not
    changed.

    Args:
        spray_map: The GeoPackage that the spray job wrote.
        round: Write the cells to count into this folder: as GPX and KML, a GeoPackage with a form, a workbook
            and a sheet to print.
        terminal: The make of the sprayer's terminal: any ISOBUS terminal, John Deere, Trimble,
            Müller-Elektronik, or a DJI Agras drone.
        to: The top folder of the USB stick or SD card, for `terminal`.
        pdf: Write one page to print and file.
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
        water_l_ha: The litres of tank mix that this sprayer puts on a hectare in place of the map's own rate,
            with the same dose. A drone needs it.
        grid_type: The type of the ISOXML grid, 1 or 2. Some terminals show colours only for type 1.
        uncalibrated: Write files for a sprayer even if the map has no ground counts.
        ortho: The mosaic to show behind the map and the round. The default is the map's own.
        bands: The bands of `ortho` in order, such as blue,green,red,rededge,nir; or a preset.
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
    require_choice("`dose_unit`", dose_unit, ("l", "kg"))
    require_range("`grid_type`", grid_type, 1, 2)
    if pdf:
        require_suffix(Path(pdf), ".pdf")
    progress(Progress("Reading the map", 0, 1))
    source = SprayMap(Path(spray_map))
    settings = source.settings
    if terminal:
        _check_for_sprayer(source, accepts_no_counts=uncalibrated or source.record["uncalibrated"])
    names = Names(
        field=checked_name("`field_name`", field_name) or source.field_name[:MAX_NAME_LENGTH],
        rate_l_ha=water_l_ha or settings["rate_l_ha"],
        customer=checked_name("`customer`", customer),
        farm=checked_name("`farm`", farm),
        operator=checked_name("`operator`", operator),
        product=checked_name("`product`", product),
        dose=settings["dose"] if dose is None else dose,
        dose_unit=dose_unit,
    )
    check_dose(names.dose, names.rate_l_ha)
    water = names.rate_l_ha / settings["rate_l_ha"]
    adviser = checked_name("`adviser`", adviser)
    # A range that the map has for its tank mix says nothing of a dose that is given only now.
    label_dose = names.dose if label_range or settings["dose"] else None
    label_range = label_range or settings["label_range"]
    label = Label.parse(label_range, settings["rate_l_ha"], label_dose)
    label = label and replace(label, water=water)
    edited = checked_edits(source, label)
    for rate_l_ha in set(edited.rates_l_ha.tolist()) - {0}:
        require_range("With `water_l_ha`, each rate", rate_l_ha * water, MIN_RATE_L_HA, MAX_RATE_L_HA)
    if terminal or pdf:
        require_current_exclusions(source)
    walk = Round.of(source, names.field) if round else None

    new = Delivered(
        names=list(dict.fromkeys([names.field, source.field_name])),
        field=None if source.crs.is_engineering else reprojected(source.ground.field, source.crs, WGS84),
        day=str(source.day or ""),
        is_calibrated=source.record["calibrated"],
    )
    for_scout = round_files(Path(round), file_stem(new), source.first_point) if round else {}
    for_sprayer = TerminalFiles(terminal, Path(to), new, overwrite=overwrite) if terminal and to else None
    outputs = [*(for_sprayer.paths if for_sprayer else ()), *as_paths(pdf), *for_scout.values()]
    if for_scout and overwrite:
        refuse_to_lose_counts(for_scout)
    inputs = [source.path, *as_paths(ortho)]
    amended = for_sprayer.amended if for_sprayer else []
    with staged(outputs, inputs=inputs, amends=amended, overwrite=overwrite) as drafts:
        progress(Progress("Writing the files", 0, 1))
        zones = Zones.of(source.ground, source.frame, source.shapes_m, edited.rates_l_ha, settings["cell_m"])
        order = Order(
            spray_map=source,
            edited=edited,
            zones=zones.scaled(water),
            names=names,
            label=label,
            adviser=adviser,
            notes=for_sprayer.notes if for_sprayer else [],
            time=datetime.datetime.now().astimezone(),
        )
        status, *limits = source.record["limits"]
        if for_sprayer:
            note = " ".join(filter(None, [status, order.edits_note, *limits]))
            for_sprayer.write(drafts, order, note, grid_type)
        picture = backdrop(source, as_paths(ortho), bands) if pdf or walk else None
        if pdf:
            write_sheet(drafts[Path(pdf)], order, picture)
        if walk:
            walk.write({suffix: drafts[path] for suffix, path in for_scout.items()}, picture)

    if for_sprayer:
        for_sprayer.tidy()
    return DeliverySummary(
        files=[*(for_sprayer.main_paths if for_sprayer else ()), *as_paths(pdf), *for_scout.values()],
        sprayed_ha=order.sprayed_ha,
        litres=order.litres,
        rates_ha=order.zones.rates_ha,
        product_amount=order.product_amount,
        dose_unit=dose_unit,
        edits=edited.edits,
        round_points=len(walk.points_m) if walk else None,
        round_m=walk.length_m if walk else None,
        verdict=source.verdict,
        replaced=for_sprayer.replaced if for_sprayer else [],
        limits=list(filter(None, [status, order.edits_note, *order.notes])),
    )


def _check_for_sprayer(spray_map: SprayMap, *, accepts_no_counts: bool) -> None:
    """Refuse a sprayer's file of a map with no place, or with no counts unless the user accepts that."""
    if spray_map.crs.is_engineering:
        raise GeoreferenceError(f"{spray_map.path} has no place on Earth, so no sprayer could follow it.")
    if not (spray_map.record["calibrated"] or accepts_no_counts):
        raise SettingError(
            "What is seen from above is not what a scout would count. For a sprayer's file, add your own "
            "ground counts to the map, or accept it as it is with `uncalibrated=True`."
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
