"""These algorithms go from a flight to a spray map in one dialog, which shows only what a first run needs."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from dataclasses import replace

from . import child, commands, spray_commands
from .algorithms import CommandAlgorithm, Parameters, arguments_of, call
from .commands import Command
from .options import Option, Output, Run

_FIRST_RUN = {
    "--field": {"required": True},
    "--cell": {"default": 6, "is_remembered": True, "help": "Make it as wide as a section of your boom."},
    "--rate": {"default": 200, "is_remembered": True},
    "--exclude": {},
    "--exclude-buffer": {},
}
"""Besides the input and the main outputs, a dialog shows these options, with these changes."""
_ONLY_FOR_SPRAY = ("", "--like", "--review")
_NOT_FOR_LEAVES = (
    "--area",
    "--date",
    "--preview",
    "--classes",
    "--pixel-size",
    "--plots",
    "--cell",
    "--direction",
)


def _folded(options: Iterable[Option], shown: Iterable[str]) -> list[Option]:
    """Return the options with all but the `shown` names under Advanced, and the optional outputs hidden."""
    return [
        option if option.name in shown else replace(option, advanced=True, hidden=isinstance(option, Output))
        for option in options
    ]


def _measuring_step(options: Iterable[Option], shown: Iterable[str]) -> list[Option]:
    renamed = [replace(option, name="LEAVES") if option.flag == "--output" else option for option in options]
    return _folded(renamed, ("INPUT", "LEAVES", *shown))


def _spray_step(shown: Iterable[str]) -> list[Option]:
    options = [
        replace(option, label="Day of the flight", help="It sets the threshold.")
        if option.flag == "--date"
        else replace(option, **_FIRST_RUN.get(option.flag, {}))  # type: ignore[arg-type]
        for option in spray_commands.SPRAY.options
        if option.flag not in _ONLY_FOR_SPRAY and option not in spray_commands.VALUE_OPTIONS
    ]
    return _folded(options, ("FIELD", "CELL", "RATE", "EXCLUDE", "EXCLUDE_BUFFER", "OUTPUT", *shown))


class _Chain(CommandAlgorithm):
    """A chain checks the options of `spray`, measures with its first step, and then runs `spray`."""

    MEASURING: list[Option]
    SPRAYING: list[Option]

    def work(self, run: Run) -> Parameters:
        measuring = arguments_of(self.MEASURING, run)
        spray = arguments_of(self.SPRAYING, run)
        leaves = run.outputs["LEAVES"]
        call("spray", [leaves, *self.to_check(spray, run), "--dry-run"], run)
        call(self.STEPS[1], measuring + self.shared(spray, run), run)
        try:
            return call("spray", [leaves, *spray], run)
        except child.Failed as error:
            raise child.Failed(
                f"{error}\nThe leaves are kept in {leaves}: go on from them with "
                f"'{spray_commands.SPRAY.title}'."
            ) from error

    def to_check(self, spray: list[str], run: Run) -> list[str]:
        """Return the arguments of `spray` as they can be checked before anything is measured."""
        return spray

    def shared(self, spray: list[str], run: Run) -> list[str]:
        """Return the arguments that the first step takes from those of `spray`."""
        return [argument for argument in spray if argument.startswith("--date=")]


class MosaicToSpray(_Chain):
    """This algorithm runs `leaves` inside the field, and then `spray` on its result."""

    STEPS = ("spray", "leaves")
    MEASURING = _measuring_step(
        (option for option in commands.LEAVES.options if option.flag not in _NOT_FOR_LEAVES), ()
    )
    SPRAYING = _spray_step(["DATE"])
    COMMAND = Command(
        "mosaic_to_spray",
        "From orthomosaic to spray map",
        spray_commands.GROUP,
        "Measures the leaves inside the field, and makes the spray map. That takes about half an hour a "
        "hectare. For a quicker map, give a number of leaves to sample under "
        f"Advanced.\n{spray_commands.RULES}\n{commands.LIMITS}",
        MEASURING + SPRAYING,
        spray_commands.SPRAY.numbers,
    )

    def shared(self, spray: list[str], run: Run) -> list[str]:
        flags = ("--date=", "--cell=", "--direction=") if run.is_given("SAMPLE") else ("--date=",)
        area = [
            argument.replace("--field=", "--area=", 1)
            for argument in spray
            if argument.startswith("--field=")
        ]
        return area + [argument for argument in spray if argument.startswith(flags)]


class PhotosToSpray(_Chain):
    """This algorithm runs `photos` on a folder, and then `spray` on its result."""

    STEPS = ("spray", "photos")
    MEASURING = _measuring_step(
        (option for option in spray_commands.PHOTOS.options if option.flag not in ("--date", "--crop")),
        ["HEIGHT"],
    )
    SPRAYING = _spray_step(())
    COMMAND = Command(
        "photos_to_spray",
        "From spot photos to spray map",
        spray_commands.GROUP,
        "Measures 100 to 400 leaves in each geotagged photo, and estimates the ground between them. That "
        "takes up to half an hour for 20 hectares. Ground far from a readable photo is "
        f"unknown.\n{spray_commands.RULES}\n{commands.LIMITS}",
        MEASURING + SPRAYING,
        spray_commands.SPRAY.numbers,
    )

    def shared(self, spray: list[str], run: Run) -> list[str]:
        return [argument for argument in spray if argument.startswith(("--date=", "--crop="))]

    def to_check(self, spray: list[str], run: Run) -> list[str]:
        if run.is_given("DATE"):
            return spray
        # The photos' day isn't known yet. Any day serves for the check, but counts can't be held against it.
        undated = [argument for argument in spray if not argument.startswith("--calibrate")]
        return [*undated, *["--uncalibrated"] * (undated != spray), f"--date={datetime.date.today()}"]
