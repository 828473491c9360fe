"""The layer `surveyed` holds the ground that was seen, divided by the quality of its picture."""

from collections.abc import Mapping

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.ground import polygons_of
from phenoscout.leaves.quality import Quality, median_mm
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.outlines import outlines
from phenoscout.vector.schema import Row


def surveyed_rows(
    grid: Grid,
    box: Box,
    seen: NDArray[np.bool_],
    qualities: Mapping[Box, Quality],
    source_mm: float,
    within: shapely.Geometry | None,
) -> list[Row]:
    """Return the `seen` pixels of `box` as polygons, in one row for each verdict on its pieces."""
    verdicts = list(dict.fromkeys(quality.verdict for quality in qualities.values()))
    grounds = {1: shapely.MultiPolygon([grid.footprint(box)])}
    if len(verdicts) > 1 or not seen.all():
        numbers = np.zeros(box.shape, np.int32)
        for piece, quality in qualities.items():
            numbers[piece.within(box)] = verdicts.index(quality.verdict) + 1
        grounds = outlines(numbers * seen, grid.transform_of(box))
    rows: list[Row] = []
    for number, whole in sorted(grounds.items()):
        own = [quality for quality in qualities.values() if quality.verdict == verdicts[number - 1]]
        ground = whole if within is None else polygons_of(whole & within)
        if ground:
            fields = {
                "area_m2": ground.area * grid.pixel_area_m2() / abs(grid.transform.determinant),
                "pixel_mm": source_mm,
                "detail_mm": median_mm(quality.detail_mm for quality in own),
                "colour_detail_mm": median_mm(quality.colour_detail_mm for quality in own),
                "quality": own[0].verdict,
            }
            rows.append((ground, fields))
    return rows
