"""A preset knows a drone's codes in DJI's missions, and its cameras."""

from dataclasses import dataclass
from typing import Literal

from phenoscout.cameras.optics import focal_px

DroneName = Literal["m3e", "m3m", "m30", "m4e", "litchi", "qgc"]


@dataclass(frozen=True)
class Lens:
    """A lens has its focal length as on 35 mm film, and the one by which a mission asks for it.

    A sensor of 48 megapixels has the colour detail of 12, so `columns` is that of the smaller picture.
    """

    name: str
    focal_length_mm: float
    columns: int
    asked_mm: float

    @property
    def focal_px(self) -> float:
        """Return the focal length in pixels."""
        return focal_px(self.focal_length_mm, self.columns, 3 * self.columns // 4)


@dataclass(frozen=True)
class Dji:
    """This is a drone that DJI Pilot 2 flies. `stored` names the pictures that its camera is to keep."""

    name: str
    drone_code: int
    sub_code: int
    payload_code: int
    stored: str
    lenses: tuple[Lens, ...]

    @property
    def lens(self) -> Lens:
        """Return the lens that keeps the drone highest."""
        return max(self.lenses, key=lambda lens: lens.focal_px)


_WIDE = Lens("wide", 24, 5280, 24)
PRESETS = {
    "m3e": Dji("Mavic 3E", 77, 0, 66, "zoom", (_WIDE, Lens("tele", 162, 4000, 168))),
    "m3m": Dji("Mavic 3M", 77, 2, 68, "visable", (_WIDE,)),
    "m30": Dji("Matrice 30", 67, 0, 52, "zoom", (Lens("wide", 24, 4000, 24), Lens("zoom", 384, 4000, 384))),
    "m4e": Dji(
        "Matrice 4E",
        99,
        0,
        88,
        "visable",
        (_WIDE, Lens("medium", 70, 4032, 72), Lens("tele", 168, 4096, 168)),
    ),
}
"""The spelling "visable" is DJI's."""
