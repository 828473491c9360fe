"""Defines the options that say how labels are read, and the names of their classes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from phenoscout.classes import PixelClass
from phenoscout.errors import LabelError, SettingError, listed
from phenoscout.labels.areas import DAMAGED, LEAF, LabelTask
from phenoscout.outputs import StrPath
from phenoscout.raster.dsm import HeightUnit
from phenoscout.raster.flight import Flight
from phenoscout.raster.mosaic import Encoding
from phenoscout.vector.tables import id_key

SKIP = "skip"
KINDS: dict[LabelTask, tuple[str, ...]] = {
    "leaves": (LEAF, DAMAGED),
    "pixels": tuple(code.name.lower() for code in PixelClass),
}


@dataclass(frozen=True)
class LabelOptions:
    """These options say how labels are read.

    Each is the argument of the same name of a job that reads labels; see docs/labels.md.
    """

    ortho: StrPath | Sequence[StrPath] | None = None
    areas: StrPath | None = None
    whole: bool = False
    with_drafts: bool = False
    classes: str | None = None
    attributes: StrPath | None = None
    dsm: StrPath | None = None
    bands: str | Sequence[str] | None = None
    crs: str | None = None
    pixel_size_mm: float | None = None
    encoding: Encoding | None = None
    dsm_unit: HeightUnit | None = None
    labels_layer: str | None = None
    labels_crs: str | None = None
    areas_layer: str | None = None
    areas_crs: str | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "LabelOptions":
        """Pick the label options out of a job's arguments."""
        return cls(**{one.name: arguments[one.name] for one in fields(cls) if one.name in arguments})

    def flight(self, paths: Sequence[Path]) -> Flight:
        """Return the flight of these files, to be read as the options say."""
        return Flight(
            ortho=tuple(paths),
            dsm=self.dsm,
            bands=self.bands,
            crs=self.crs,
            pixel_size_mm=self.pixel_size_mm,
            encoding=self.encoding,
            dsm_unit=self.dsm_unit,
        )

    def renamed(self) -> dict[str, str]:
        """Return our class for each of the user's names, numbers or colours in `classes`."""
        pairs = [pair.rpartition("=") for pair in (self.classes or "").split(",") if pair.strip()]
        known = [*KINDS["leaves"], *KINDS["pixels"], SKIP]
        if not all(theirs.strip() and class_key(ours) in known for theirs, _, ours in pairs):
            raise SettingError(
                f"`classes` takes pairs such as 2=diseased,weed=skip. Ours are {listed(known)}."
            )
        return {class_key(theirs): class_key(ours) for theirs, _, ours in pairs}

    def kinds(self, names: Collection[object], task: LabelTask, origin: Path) -> dict[object, str]:
        """Return our class, or `SKIP`, for each of the names, and refuse those that are unknown.

        Leaves that have no class name, or that all share one, are plain leaves.
        """
        codes = {str(code.value): code.name.lower() for code in PixelClass}
        usual = {"": LEAF} if task == "leaves" else codes
        known = usual | {kind: kind for kind in KINDS[task]} | self.renamed()
        kinds = {name: known.get(class_key(name), "") for name in names}
        if task == "leaves" and list(kinds.values()) == [""]:
            return dict.fromkeys(kinds, LEAF)
        if unknown := [name for name, kind in kinds.items() if kind not in (*KINDS[task], SKIP)]:
            raise LabelError(
                f"{origin} has the classes "
                f"{listed(sorted(class_key(n) or '(empty)' for n in unknown))}. Say what "
                f"each is with `classes`, as in NAME={KINDS[task][1]}. Ours are "
                f"{listed(KINDS[task])} and {SKIP}."
            )
        return kinds


def class_key(name: object) -> str:
    """Return the form of a class's name by which it is matched."""
    return id_key(name).casefold()
