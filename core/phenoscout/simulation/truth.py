"""Collects the true leaves and lesions of a simulated field, as far as they can be seen from above."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import shapely
import shapely.affinity
from affine import Affine
from numpy.typing import NDArray

from phenoscout.classes import PixelClass
from phenoscout.raster.outlines import outlines
from phenoscout.simulation.blade import Leaf
from phenoscout.simulation.canvas import Canvas
from phenoscout.vector.schema import Layer, Row
from phenoscout.vector.styles import OUTLINE_STYLE, SEVERITY_STYLE, rule_style

TRUE_LEAVES = Layer(
    "leaves",
    "MultiPolygon",
    {"leaf_id": "int64", "plan_area_cm2": "float", "area_cm2": "float", "slope_deg": "float"}
    | {"ds_cover_pct": "float", "lesions": "int"},
    SEVERITY_STYLE,
)
TRUE_LESIONS = Layer(
    "lesions",
    "Point",
    {"leaf_id": "int64", "diameter_mm": "float"},
    rule_style([("Spot", "TRUE", "230,30,160,255")], points=True),
)
PLOTS = Layer("plots", "Polygon", {"plot_id": "int"}, OUTLINE_STYLE)


class Truth:
    """The truth adds up each leaf over the windows that show it.

    `to_map` takes field millimetres to the map.
    """

    def __init__(self, to_map: Affine, pixel_mm: float) -> None:
        self._to_map = to_map
        self._pixel_mm = pixel_mm
        self._outlines: dict[int, list[shapely.MultiPolygon]] = defaultdict(list)
        self._sums: dict[int, NDArray[np.float64]] = defaultdict(lambda: np.zeros(4))
        self._spots: dict[int, int] = defaultdict(int)

    def add_leaves(self, canvas: Canvas, at: tuple[slice, slice], supersampling: int) -> None:
        """Add the parts of leaves that show in the window `at` of the canvas.

        Areas come from every pixel of the canvas, and outlines from the mosaic's pixels, which are
        `supersampling` times as wide.
        """
        ids = canvas.leaf_ids[at]
        stretch = canvas.stretch[at]
        numbers, index = np.unique(ids, return_inverse=True)
        planes = (
            np.ones_like(stretch),
            stretch,
            np.arccos(1 / stretch),
            canvas.classes[at] == PixelClass.DISEASED,
        )
        sums = np.stack([np.bincount(index.ravel(), plane.ravel()) for plane in planes], axis=1)
        for number, row in zip(numbers.tolist(), sums * canvas.pixel_mm**2 / 100, strict=True):
            self._sums[number] += row
        # Whole pixel numbers keep the parts of a leaf exactly in touch across windows.
        corner = (
            canvas.left_mm / canvas.pixel_mm + at[1].start,
            canvas.top_mm / canvas.pixel_mm + at[0].start,
        )
        pixels = Affine.translation(*(round(side / supersampling) for side in corner))
        centres = slice(supersampling // 2, None, supersampling)
        mosaic_ids = np.ascontiguousarray(ids[centres, centres])
        for number, outline in outlines(mosaic_ids, pixels).items():
            self._outlines[number].append(outline)

    def spots(self, canvas: Canvas, at: tuple[slice, slice], leaves: Iterable[Leaf]) -> Iterator[Row]:
        """Yield the spots whose centres show in the window `at`, and count them for their leaves."""
        for leaf in leaves:
            x_mm, y_mm = leaf.to_field(leaf.spots[:, 0], leaf.spots[:, 1])
            for x, y, diameter in zip(x_mm.tolist(), y_mm.tolist(), leaf.spots[:, 2].tolist(), strict=True):
                row = int((y - canvas.top_mm) // canvas.pixel_mm)
                column = int((x - canvas.left_mm) // canvas.pixel_mm)
                inside = at[0].start <= row < at[0].stop and at[1].start <= column < at[1].stop
                if inside and canvas.leaf_ids[row, column] == leaf.leaf_id:
                    self._spots[leaf.leaf_id] += 1
                    yield (
                        shapely.Point(self._to_map @ (x, y)),
                        {"leaf_id": leaf.leaf_id, "diameter_mm": diameter},
                    )

    def leaves(self) -> Iterator[Row]:
        """Yield every beet leaf that shows in the mosaic.

        `lesions` counts its visible spots, merged or not.
        """
        for number, parts in sorted(self._outlines.items()):
            plan_cm2, area_cm2, slope, diseased_cm2 = self._sums[number].tolist()
            to_map = self._to_map @ Affine.scale(self._pixel_mm)
            outline = shapely.MultiPolygon(list(shapely.get_parts(shapely.union_all(parts))))
            yield (
                shapely.affinity.affine_transform(outline, to_map.to_shapely()),
                {
                    "leaf_id": number,
                    "plan_area_cm2": plan_cm2,
                    "area_cm2": area_cm2,
                    "slope_deg": float(np.degrees(slope / plan_cm2)),
                    "ds_cover_pct": 100 * diseased_cm2 / plan_cm2,
                    "lesions": self._spots[number],
                },
            )
