"""This module reads from pyproject.toml what each set-up installs."""

import re
import tomllib
from pathlib import Path

from plugin.systems import LIGHT

PROJECT = Path(__file__).resolve().parents[1]


def requirements() -> dict[str, list[str]]:
    """Return the requirements of the light set-up, and of the light set-up with each extra."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    light = project["dependencies"]

    def expanded(extra: str) -> list[str]:
        lines = []
        for line in extras[extra]:
            if own := re.fullmatch(r"phenoscout\[(.*)\]", line):
                lines += [inner for name in own[1].split(",") for inner in expanded(name)]
            else:
                lines.append(line)
        return lines

    return {LIGHT: light} | {extra: light + expanded(extra) for extra in extras}
