"""These algorithms each do one user's whole step, in a dialog that shows only what that step needs."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from . import child
from .algorithms import CommandAlgorithm, Parameters, arguments_of, call
from .commands import Command
from .dialogs import DELIVER, LEAVES, MAPS, PHOTOS, PLOTS, SPRAY, SPRAYING
from .layer_options import Result
from .options import Option, Output, Run

_FIRST_RUN: dict[str, dict[str, Any]] = {
    "FIELD": {"required": True},
    "CELL": {"default": 6, "is_remembered": True, "help": "Make it as wide as a section of your boom."},
    "RATE": {"default": 200, "is_remembered": True},
    "DATE": {"label": "Day of the flight", "help": "It sets the threshold."},
}
_NOT_FOR_A_FLIGHT = "INPUT LIKE REVIEW VALUE VALUE_TYPED SPRAY_IF BANDS VALUE_LAYER VALUE_CRS"
_SAMPLING = "PLOTS CELL DIRECTION"
_EXPORTS = "PREVIEW CLASSES TABLE"
_SPRAY_HELP = SPRAY.help.splitlines()[1]


def _step(command: Command, shown: str, without: str = "", **changes: dict[str, Any]) -> list[Option]:
    """Return a command's options with the `shown` names first, and the rest under Advanced or hidden."""
    options = {
        option.name: replace(option, **changes.get(option.name, {}))
        for option in command.options
        if option.name not in without.split()
    }
    first = [replace(options.pop(name), advanced=False) for name in shown.split()]
    return first + [replace(own, advanced=True, hidden=isinstance(own, Output)) for own in options.values()]


def _only(command: Command, names: str, **changes: dict[str, Any]) -> list[Option]:
    """Return just the named options of a command."""
    options = {option.name: option for option in command.options}
    return [replace(options[name], **changes.get(name, {})) for name in names.split()]


def _starting(arguments: Iterable[str], *flags: str) -> list[str]:
    return [argument for argument in arguments if argument.partition("=")[0] in flags]


ADD_COUNTS = Command(
    "add_counts",
    "Add counts",
    SPRAYING,
    "Makes a spray map again with the scout's counts. Everything else stays as the map has it.",
    [
        *_only(SPRAY, "CALIBRATE", CALIBRATE={"required": True}),
        Result("", "Spray map", required=True),
        *_only(SPRAY, "CALIBRATE_LAYER CALIBRATE_CRS DATE_ORDER OUTPUT", OUTPUT={"label": "Calibrated map"}),
    ],
    SPRAY.numbers,
    runs="spray",
)
SCOUTS_ROUND = Command(
    "scouts_round",
    "Write the scout's round",
    SPRAYING,
    "Writes the cells to count for a phone, a GPS unit and the printer. Give the counts to 'Add counts'.",
    _only(
        DELIVER,
        "INPUT FIELD_NAME LANGUAGE OVERWRITE ROUND",
        ROUND={"required": True, "advanced": False, "lasting_name": "round"},
    ),
    runs="deliver",
)


class IncidenceMap(CommandAlgorithm):
    """This algorithm runs `leaves`, and then `plots` in square cells."""

    MEASURING = _step(
        LEAVES,
        "INPUT DSM OUTPUT",
        f"{_SAMPLING} {_EXPORTS} SAMPLE SEED",
        OUTPUT={"name": "LEAVES"},
    )
    SUMMING = _step(
        PLOTS,
        "CELL OUTPUT",
        "INPUT PLOTS ID DATE REVIEW SAMPLE SEED",
        CELL={
            "label": "Cell size (m)",
            "default": 1,
            "help": "A cell needs 50 leaves. Young crops need 2 m.",
        },
        OUTPUT={"label": "Incidence map", "lasting_name": "incidence.gpkg"},
    )
    COMMAND = Command(
        "incidence_map",
        "Incidence map",
        MAPS,
        "Measures every leaf of a mosaic, and gives each square cell its share of diseased leaves. That "
        "takes about 20 minutes a hectare. A cell with too few leaves, or too poor a picture, is grey.",
        MEASURING + SUMMING,
    )

    def work(self, run: Run) -> Parameters:
        measuring = arguments_of(self.MEASURING, run)
        summing = arguments_of(self.SUMMING, run)
        if not 0.1 <= run.get("Double", "CELL") <= 1000:
            raise child.Failed("--cell must be between 0.1 and 1000.")
        call("leaves", measuring, run)
        return _from_leaves("plots", summing, run, PLOTS)


def _from_leaves(name: str, arguments: list[str], run: Run, dialog: Command) -> Parameters:
    """Run a command on the leaves that were just measured. If it fails, say how to go on from them."""
    leaves = run.outputs["LEAVES"]
    try:
        return call(name, [leaves, *arguments], run)
    except child.Failed as error:
        raise child.Failed(
            f"{error}\nThe leaves are kept in {leaves}: go on from them with '{dialog.title}'."
        ) from error


class _ToSpray(CommandAlgorithm):
    """This algorithm checks the options of `spray`, measures with its `FIRST` command, and runs `spray`."""

    FIRST: str
    MEASURING: list[Option]
    SPRAYING: list[Option]

    def work(self, run: Run) -> Parameters:
        measuring = arguments_of(self.MEASURING, run)
        spray = arguments_of(self.SPRAYING, run)
        call("spray", [run.outputs["LEAVES"], *self.to_check(spray, run), "--dry-run"], run)
        call(self.FIRST, measuring + self.shared(spray, run), run)
        return _from_leaves("spray", spray, run, SPRAY)

    def to_check(self, spray: list[str], run: Run) -> list[str]:
        """Return the arguments of `spray` as they can be checked before anything is measured."""
        return spray

    def shared(self, spray: list[str], run: Run) -> list[str]:
        """Return the arguments that the first command takes from those of `spray`."""
        return _starting(spray, "--date", "--crop")


def _spray_step(shown: str) -> list[Option]:
    return _step(
        SPRAY, f"FIELD CELL RATE {shown} EXCLUDE EXCLUDE_BUFFER OUTPUT", _NOT_FOR_A_FLIGHT, **_FIRST_RUN
    )


class MosaicToSpray(_ToSpray):
    """This algorithm runs `leaves` inside the field, and then `spray` on its result."""

    FIRST = "leaves"
    MEASURING = _step(
        LEAVES, "INPUT OUTPUT", f"{_SAMPLING} {_EXPORTS} AREA DATE PIXEL_SIZE", OUTPUT={"name": "LEAVES"}
    )
    SPRAYING = _spray_step("DATE")
    COMMAND = Command(
        "mosaic_to_spray",
        "From orthomosaic to spray map",
        SPRAY.group,
        "Measures the leaves inside the field, and makes the spray map. That takes about 20 minutes a "
        f"hectare. For a quicker map, give a number of leaves to sample under Advanced.\n{_SPRAY_HELP}",
        MEASURING + SPRAYING,
        SPRAY.numbers,
    )

    def shared(self, spray: list[str], run: Run) -> list[str]:
        area = [argument.replace("--field", "--area", 1) for argument in _starting(spray, "--field")]
        cells = _starting(spray, "--cell", "--direction") if run.is_given("SAMPLE") else []
        return area + cells + _starting(spray, "--date")


class PhotosToSpray(_ToSpray):
    """This algorithm runs `photos` on a folder, and then `spray` on its result."""

    FIRST = "photos"
    MEASURING = _step(PHOTOS, "INPUT HEIGHT OUTPUT", "DATE CROP", OUTPUT={"name": "LEAVES"})
    SPRAYING = _spray_step("")
    COMMAND = Command(
        "photos_to_spray",
        "From spot photos to spray map",
        SPRAY.group,
        "Measures 100 to 400 leaves in each geotagged photo, and estimates the ground between them. That "
        f"takes up to half an hour for 20 hectares.\n{_SPRAY_HELP}",
        MEASURING + SPRAYING,
        SPRAY.numbers,
    )

    def to_check(self, spray: list[str], run: Run) -> list[str]:
        if run.is_given("DATE"):
            return spray
        # The photos' day isn't known yet. Any day serves for the check, but counts can't be held against it.
        undated = [argument for argument in spray if not argument.startswith("--calibrate")]
        return [*undated, f"--date={datetime.date.today()}"]
