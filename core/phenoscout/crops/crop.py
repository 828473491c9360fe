"""A crop is read from a TOML file. Sugar beet's comes with Phenoscout."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from phenoscout.errors import SettingError, require_range
from phenoscout.outputs import StrPath

SUGAR_BEET = Path(__file__).with_name("sugar_beet.toml")
_MOST_DISEASES = 6
_TAKEN_COLUMNS = ("point", "leaves", "counted_on", "notes", "lon", "lat", "date", "other", "fid", "geom")


@dataclass(frozen=True)
class Disease:
    """A disease has its `column` in the scout's round, a `name`, and other `headings` in counts."""

    column: str
    name: str
    headings: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z_]{0,9}", self.column) or self.column in _TAKEN_COLUMNS:
            raise ValueError(f"the column '{self.column}' must be a new name of up to ten small letters")
        _require_texts([self.name], self.headings)


@dataclass(frozen=True)
class Crop:
    """This holds a crop's file. The manual's page on crops says what each key means."""

    name: str
    diseases: Sequence[Disease]
    thresholds: Sequence[str]
    thresholds_name: str
    how_to_count: Sequence[str]
    height_m: float
    leaf_cm2: Sequence[float]
    growth_a_day: float = 0.09
    fast_growth_a_day: float = 0.23
    other_names: Sequence[str] = ()

    def __post_init__(self) -> None:
        _require_texts(
            [self.name, self.thresholds_name], self.thresholds, self.how_to_count, self.other_names
        )
        columns = {disease.column for disease in self.diseases}
        if not (self.thresholds and 0 < len(columns) == len(self.diseases) <= _MOST_DISEASES):
            raise ValueError(
                f"it needs thresholds, and 1 to {_MOST_DISEASES} diseases with columns of their own"
            )
        least_cm2, most_cm2 = self.leaf_cm2
        require_range("leaf_cm2", least_cm2, 0, most_cm2)
        require_range("height_m", self.height_m, 0, 10)
        require_range("growth_a_day", self.growth_a_day, 0, 1)
        require_range("fast_growth_a_day", self.fast_growth_a_day, 0, 1)

    @classmethod
    def read(cls, path: StrPath | None = None) -> "Crop":
        """Read a crop's file, which by default is sugar beet's."""
        path = Path(path or SUGAR_BEET)
        try:
            return cls.of(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except (OSError, ValueError, TypeError, SettingError) as error:
            cause = str(error).rpartition("__init__() ")[2].rstrip(".")
            raise SettingError(
                f"`crop` {path} is no crop's file: {cause}. {SUGAR_BEET} is an example."
            ) from error

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> "Crop":
        """Return the crop with these keys, as a file or a result's record holds them."""
        return cls(**{**keys, "diseases": [Disease(**disease) for disease in keys.get("diseases", ())]})

    def write(self, path: Path) -> None:
        """Write the crop's file. JSON's texts, numbers and lists are TOML's too."""
        keys = asdict(self)
        lines = []
        for heading, table in (("", keys), *(("[[diseases]]", disease) for disease in keys.pop("diseases"))):
            lines += [
                heading,
                *(f"{key} = {json.dumps(own, ensure_ascii=False)}" for key, own in table.items()),
            ]
        path.write_text("\n".join(lines), encoding="utf-8")

    @property
    def unseen(self) -> str:
        """Return the names of the diseases that the pictures don't show."""
        *others, last = [disease.name for disease in self.diseases[1:]] or ["any other disease"]
        return f"{', '.join(others)} or {last}" if others else last


def _require_texts(*lists: Sequence[str]) -> None:
    for texts in lists:
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise ValueError(f"{texts} must be a list of texts in quotes")
