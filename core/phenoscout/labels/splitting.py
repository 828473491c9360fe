"""Holds labels out for validation, by group or by place, so that no ground is on both sides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from phenoscout.errors import LabelError
from phenoscout.ground import WGS84, polygons_of, reprojected
from phenoscout.labels.areas import Area, within
from phenoscout.labels.reading import attribute_name


def named_groups(areas: Sequence[Area], field: str | None) -> list[str]:
    """Return each area's own group, or its value of `field` if that is given."""
    if field is None:
        return [area.group for area in areas]
    name = attribute_name(areas, field, "`group`")
    if lacking := [area.name for area in areas if area.attributes.get(name) in (None, "")]:
        raise LabelError(f"{lacking[0]} has no {name}, which `group` needs. Fill it in.")
    return [str(area.attributes[name]) for area in areas]


def groups_of(areas: Sequence[Area], field: str | None) -> list[int]:
    """Return each area's group number.

    Named groups are joined where their ground touches, even in mosaics of different days.
    """
    _, numbers = np.unique(named_groups(areas, field), return_inverse=True)
    placed = [n for n, area in enumerate(areas) if not area.grid.crs.is_engineering]
    shapes = np.array([_on_earth(areas[n]) for n in placed], object)
    touching = shapely.STRtree(shapes).query(shapes, "dwithin", distance=1e-8)
    pairs = numbers[placed][touching]
    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(numbers.max() + 1,) * 2)
    _, joined = connected_components(links, directed=False)
    return list(joined[numbers].tolist())


def hold_out(
    areas: Sequence[Area], share: float, field: str | None, rng: np.random.Generator
) -> tuple[list[Area], list[Area]]:
    """Split the areas into those to learn from and those to validate on, with about `share` of the leaves.

    A lone group is cut across its long side.
    """
    groups = np.array(groups_of(areas, field))
    leaves = np.bincount(groups, [len(area.labels) for area in areas])
    order = rng.permutation(np.flatnonzero(leaves))
    if not share:
        return list(areas), []
    if len(order) == 1:
        if field:
            raise LabelError(f"The labels make one group by {field}, so none can be held out. Drop `group`.")
        return _cut(areas, groups == order[0], share)
    shortfall = np.abs(np.cumsum(leaves[order])[:-1] - share * leaves.sum())
    held = np.isin(groups, order[: shortfall.argmin() + 1])
    learned = [area for area, is_held in zip(areas, held, strict=True) if not is_held]
    checked = [area for area, is_held in zip(areas, held, strict=True) if is_held]
    return learned, checked


def _on_earth(area: Area) -> shapely.Geometry:
    return reprojected(area.outline, area.grid.crs, WGS84)


def _cut(areas: Sequence[Area], chosen: np.ndarray, share: float) -> tuple[list[Area], list[Area]]:
    """Cut the `chosen` areas along one line, and hold out the side with `share` of their leaves.

    Each side sees nothing beyond the cut, so a leaf that lies across it gives each only its own part.
    """
    cut = [area for area, inside in zip(areas, chosen, strict=True) if inside]
    if any(area.grid.crs != cut[0].grid.crs for area in cut):
        raise LabelError("All labels lie on one piece of ground. Label another place too, to validate on.")
    bounds = shapely.total_bounds([area.outline for area in cut])
    axis = int(np.argmax(bounds[2:] - bounds[:2]))
    centres = shapely.centroid([label.shape & area.outline for area in cut for label in area.labels])
    bounds[2 + axis] = np.quantile(shapely.get_coordinates(centres)[:, axis], 1 - share)
    learned = [area for area, inside in zip(areas, chosen, strict=True) if not inside]
    checked: list[Area] = []
    for area in cut:
        for side, part in ((learned, shapely.intersection), (checked, shapely.difference)):
            outline = polygons_of(part(area.outline, shapely.box(*bounds)))
            if outline.area:
                side.append(replace(area, outline=outline, labels=within(area.labels, outline)))
    return learned, checked
