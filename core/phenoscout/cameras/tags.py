"""Gathers a photo's tags by name, from EXIF, XMP and DJI's maker note."""

import struct
from contextlib import suppress
from fractions import Fraction
from typing import Any

from PIL import ExifTags, Image, TiffTags

_XMP_FRAME = ("xmpmeta", "RDF", "Description")
_DJI_NOTE = {9: "GimbalPitchDegree", 10: "GimbalYawDegree", 11: "GimbalRollDegree"}
"""These entries of DJI's maker note hold what its XMP has under these names. They outlast most editors."""
_NOTE_ENTRY = struct.Struct("<HHIf")


class Tags:
    """Tags go by their names in EXIF or XMP, with no namespace. One in a structure is `Structure/Name`."""

    def __init__(self, image: Image.Image) -> None:
        exif = image.getexif()
        numbered = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        self._values: dict[str, Any] = {}
        if packet := numbered.get(ExifTags.Base.XMLPacket):
            image.info.setdefault("xmp", packet)
        # The photo is still of use if only its XMP is malformed.
        with suppress(SyntaxError, ValueError, TypeError):
            self._values = _flattened(image.getxmp())
        self._values |= {ExifTags.TAGS.get(number, ""): value for number, value in numbered.items()}
        if self.text("Make") == "dji" and not self.number("GimbalPitchDegree"):
            self._values |= _dji_note(self._values.get("MakerNote"))

    def text(self, name: str) -> str:
        """Return a tag in lower case, or "" if there is none."""
        return str(self._values.get(name) or "").strip("\0 ").lower()

    def number(self, *names: str) -> float | None:
        """Return the first of these tags that is a number. XMP may write one as a fraction."""
        for name in names:
            with suppress(KeyError, TypeError, ValueError, ArithmeticError):
                value = self._values[name]
                return float(Fraction(value if isinstance(value, str) else float(value)))
        return None


def _flattened(tree: Any, path: tuple[str, ...] = ()) -> dict[str, Any]:
    if isinstance(tree, list):
        branches = [_flattened(branch, path) for branch in tree]
    elif isinstance(tree, dict):
        branches = [_flattened(branch, (*path, name)) for name, branch in tree.items()]
    else:
        return {"/".join(name for name in path if name not in _XMP_FRAME): tree}
    return {name: value for branch in branches for name, value in branch.items()}


def _dji_note(note: object) -> dict[str, float]:
    """Return the gimbal's angles, unless they are all 0. The note is a TIFF directory with no header."""
    angles = {}
    if isinstance(note, bytes):
        count = min(int.from_bytes(note[:2], "little"), (len(note) - 2) // _NOTE_ENTRY.size)
        for tag, kind, _, value in _NOTE_ENTRY.iter_unpack(note[2 : 2 + count * _NOTE_ENTRY.size]):
            if tag in _DJI_NOTE and kind == TiffTags.FLOAT:
                angles[_DJI_NOTE[tag]] = value
    return angles if any(angles.values()) else {}
