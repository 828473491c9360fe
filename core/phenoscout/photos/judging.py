"""Each measured photo gets its incidence and its verdict, and photos that overlap are grouped into sites."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyproj
import shapely
from scipy.spatial import KDTree

from phenoscout.ground import WGS84, reprojected
from phenoscout.incidence.clusters import Quadrats
from phenoscout.incidence.shares import wilson_pct
from phenoscout.leaves.quality import MAX_UNREADABLE_PCT, faults_among, main_faults
from phenoscout.photos.measuring import Measured
from phenoscout.photos.photo import Photo
from phenoscout.photos.sorting import SET_ASIDE, field_numbers
from phenoscout.vector.schema import Row

MIN_LEAVES = 20
_QUADRAT_M = 0.32
"""For a photo's interval, the leaves of each square of this side are a cluster, as in scouting."""
_SMALLEST_LEAF_SHARE = 0.35
"""Leaves of under this share of the flight's usual area mean a scale that is 1.7 times off."""
_SAME_PLACE_M = 1.0


@dataclass(frozen=True)
class Count:
    """This is what a photo showed. `leaf_cm2` is the area of its typical leaf."""

    area_m2: float = 0.0
    leaves: int = 0
    diseased: int = 0
    effective_leaves: float = 0.0
    leaf_cm2: float = np.nan
    colour_detail_mm: float = np.nan
    flags: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, measured: Measured, sample: int) -> "Count":
        """Add up a photo's leaves, and judge it by its ground."""
        if not measured.surveyed:
            return cls(flags=["damaged"])
        area_m2 = sum(fields["area_m2"] for _, fields in measured.surveyed)
        faults_pct: dict[str, float] = defaultdict(float)
        unreadable_pct = 0.0
        for _, fields in measured.surveyed:
            faults = faults_among(fields["quality"])
            unreadable_pct += 100 * fields["area_m2"] / area_m2 * bool(faults)
            for fault in faults:
                faults_pct[fault] += 100 * fields["area_m2"] / area_m2
        flags = main_faults(faults_pct, unreadable_pct) if unreadable_pct > MAX_UNREADABLE_PCT else []
        detail_mm = max(fields["colour_detail_mm"] or 0 for _, fields in measured.surveyed) or np.nan
        scored = [(shape, fields) for shape, fields in measured.leaves if fields["ds_cover_pct"] is not None]
        if len(scored) < min(MIN_LEAVES, sample):
            return cls(area_m2, len(scored), colour_detail_mm=detail_mm, flags=flags or ["few_leaves"])
        diseased = np.array([fields["lesions"] > 0 for _, fields in scored])
        areas_cm2 = np.array([fields["plan_area_cm2"] for _, fields in scored])
        centres = shapely.get_coordinates(shapely.centroid([shape for shape, _ in scored]))
        _, squares = np.unique(centres // _QUADRAT_M, axis=0, return_inverse=True)
        quadrats = Quadrats()
        quadrats.add(np.zeros(len(scored), int), squares.astype(float), np.ones(len(scored)), diseased)
        return cls(
            area_m2=area_m2,
            leaves=len(scored),
            diseased=int(diseased.sum()),
            effective_leaves=float(quadrats.worth(np.zeros(1))[1][0]),
            leaf_cm2=float(np.quantile(areas_cm2, 0.5, weights=areas_cm2, method="inverted_cdf")),
            colour_detail_mm=detail_mm,
            flags=flags,
        )


def usual_leaf_cm2(counts: Sequence[Count]) -> float | None:
    """Return the area of the flight's typical leaf, or None if no photo has leaves enough."""
    known = [count.leaf_cm2 for count in counts if np.isfinite(count.leaf_cm2)]
    return float(np.median(known)) if known else None


def photo_rows(
    photos: Sequence[Photo], counts: Sequence[Count], crs: pyproj.CRS, least_cm2: float
) -> list[Row]:
    """Return the rows of the layer `photos`. A flagged photo has no incidence.

    Leaves of under `least_cm2` show that a photo was taken from higher than its record says.
    """
    points = reprojected(np.array([photo.degrees for photo in photos], object), WGS84, crs)
    points[~shapely.is_valid(points)] = None
    sites = _sites(photos, points)
    smallest_cm2 = max(_SMALLEST_LEAF_SHARE * (usual_leaf_cm2(counts) or 0), least_cm2)
    rows: list[Row] = []
    for photo, count, point in zip(photos, counts, points, strict=True):
        flags = photo.flags or count.flags or ["small_leaves"] * (count.leaf_cm2 < smallest_cm2)
        share = np.array([np.nan if flags else count.diseased / count.leaves])
        low, high = wilson_pct(share * count.effective_leaves, np.array([count.effective_leaves]))
        rows.append((point, {
            "photo_id": photo.number,
            "picture": photo.name,
            "time": photo.time,
            "height_m": photo.height_m,
            "pixel_mm": photo.pixel_mm,
            "yaw_deg": photo.optics and photo.optics.yaw_deg,
            "area_m2": count.area_m2 or None,
            "n_leaves": count.leaves if count.area_m2 else None,
            "n_diseased": None if flags else count.diseased,
            "di_pct": 100 * share[0],
            "di_low_pct": low[0],
            "di_high_pct": high[0],
            "site": sites.get(photo.number),
            "flags": ",".join(flags) or None,
        }))  # fmt: skip
    return rows


def flag_counts(rows: Sequence[Row]) -> dict[str, int]:
    """Return the number of photos with each flag, the commonest first."""
    flags = Counter(flag for _, values in rows for flag in (values["flags"] or "").split(",") if flag)
    return dict(flags.most_common())


def incidence_of_fields(rows: Sequence[Row]) -> list[float]:
    """Return the mean incidence of the readable photos of each field, in the order of their names."""
    good = [(point, values["di_pct"]) for point, values in rows if point and not values["flags"]]
    if not good:
        return []
    points, incidence_pct = zip(*good, strict=True)
    fields = field_numbers(shapely.get_coordinates(points))
    return (np.bincount(fields, incidence_pct) / np.bincount(fields)).tolist()  # type: ignore[no-any-return]


def _sites(photos: Sequence[Photo], points: np.ndarray) -> dict[int, int]:
    """Return the site of each photo that has a place, by its number.

    A photo that belongs to no site yet starts one, and takes in those whose centres lie within its short
    side. Photos that can be measured come first, so that one from high up doesn't swallow the field.
    """
    placed = [n for n, photo in enumerate(photos) if points[n] and set(photo.flags).isdisjoint(SET_ASIDE)]
    if not placed:
        return {}
    tree = KDTree(shapely.get_coordinates(points[placed]))
    sites: dict[int, int] = {}
    count = 0
    for place, index in sorted(enumerate(placed), key=lambda pair: bool(photos[pair[1]].flags)):
        photo = photos[index]
        if photo.number in sites:
            continue
        count += 1
        side_m = 0.0
        if photo.optics and photo.pixel_mm and not photo.flags:
            side_m = min(photo.optics.columns, photo.optics.rows) * photo.pixel_mm / 1000
        for near in tree.query_ball_point(tree.data[place], max(side_m, _SAME_PLACE_M)):
            sites.setdefault(photos[placed[near]].number, count)
    return sites
