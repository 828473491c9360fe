"""A folder of sorted windows has a list of them, in which QGIS's review panel saves the user's verdicts."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from phenoscout.cameras.pictures import Pixels
from phenoscout.errors import LabelError
from phenoscout.ground import WGS84
from phenoscout.label_formats.patches import patches_under, require_both_kinds
from phenoscout.results.opening import read_result
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.reading import read_rows
from phenoscout.vector.records import describe_file, find_described, with_relative_path
from phenoscout.vector.schema import Layer

LIST_FILE = "windows.gpkg"
KINDS = ("flower", "other")
_UNSURE = "unsure"
_WINDOWS = Layer("windows", "None", {
    "number": "int", "verdict": "str", "file": "str", "sorted_as": "str", "chance": "float", "camera": "str",
    "picture": "str", "left": "int", "top": "int", "window_px": "int",
})  # fmt: skip
_PICTURES = Layer("pictures", "None", {"number": "int", "jpeg": "bytes"})


@dataclass(frozen=True)
class SortedWindow:
    """A sorted window has its number, the `kind` that the model gave it, and where it was cut from."""

    number: int
    kind: str
    chance: float
    camera: str
    picture: str
    box: NDArray[np.float64]
    pixels: Pixels

    @property
    def file(self) -> str:
        """Return the name of its picture's file."""
        return f"{self.number:04}.png"


@dataclass(frozen=True)
class Patch:
    """A patch is a labelled picture. Those of one `group` are from one frame."""

    path: Path
    flower: bool
    group: str


def write_list(draft: Path, windows: Sequence[SortedWindow], model: Path | None, output: Path) -> None:
    """Write the list of windows that `model` sorted. `output` is where the draft will be."""
    package = GeoPackage(draft, WGS84, [_WINDOWS, _PICTURES])
    rows = []
    for window in windows:
        jpeg = io.BytesIO()
        Image.fromarray(window.pixels).save(jpeg, "JPEG", quality=95, subsampling=0)
        left, top, right, _ = window.box
        rows.append((None, vars(window) | {
            "verdict": None, "file": window.file, "sorted_as": window.kind, "left": left, "top": top,
            "window_px": right - left, "jpeg": jpeg.getvalue(),
            "picture": window.picture.encode(errors="replace").decode(),
        }))  # fmt: skip
    for layer in (_WINDOWS, _PICTURES):
        package.append(layer, rows)
    package.record("sort", {"inputs": {"model": model and with_relative_path(describe_file(model), output)}})


def read_patches(folder: Path) -> list[Patch]:
    """Read the patches under `flower` and `other`. A verdict in the list wins over the subfolder."""
    listed = {}
    if (folder / LIST_FILE).exists():
        read_result(folder / LIST_FILE, "sort")
        listed = {row["file"]: row for _, row in read_rows(folder / LIST_FILE, _WINDOWS.name)}
    patches = []
    seen = set()
    for path, flower in patches_under(folder):
        row = listed.get(path.name, {})
        verdict = (row.get("verdict") or "").strip().casefold()
        if verdict not in ("", _UNSURE, *KINDS):
            raise LabelError(
                f"In {folder / LIST_FILE}, {path.name} is '{verdict}'. Give flower, other or unsure."
            )
        if row and path.name in seen:
            raise LabelError(f"{path.name} is in both subfolders of {folder}. Delete the wrong copy.")
        seen.add(path.name)
        if verdict != _UNSURE:
            group = f"{row['camera']}/{row['picture']}" if row else str(path)
            patches.append(Patch(path, verdict == KINDS[0] if verdict else flower, group))
    require_both_kinds(folder, [patch.flower for patch in patches])
    return patches


def sorted_by(folder: Path) -> Path | None:
    """Return the user's own model that sorted a folder's windows, if one did and it is still there."""
    path = folder / LIST_FILE
    described = read_result(path, "sort").record["inputs"]["model"] if path.exists() else None
    return model if described and (model := find_described(described, path)).is_file() else None
