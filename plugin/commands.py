"""A command is what one dialog shows and runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .derivation import core_commands, options_of
from .options import Option


@dataclass
class Command:
    """A command holds what a dialog shows. It `runs` the core's command of its name, unless it names another.

    `numbers` are the fields of the result that become outputs, with their labels. A command that `trains` a
    model names the parameter that later dialogs offer it in.
    """

    name: str
    title: str
    group: str
    help: str
    options: list[Option]
    numbers: dict[str, str] = field(default_factory=dict)
    trains: str = ""
    runs: str = ""


def dialog(
    name: str,
    title: str,
    group: str,
    shown: str,
    advice: str = "",
    /,
    numbers: dict[str, str] | None = None,
    trains: str = "",
    **differences: Any,
) -> Command:
    """Return a command's dialog, whose help is the core's summary and then the `advice`."""
    help_text = f"{core_commands()[name]['summary']}\n{advice}".strip()
    return Command(name, title, group, help_text, options_of(name, shown, differences), numbers or {}, trains)
