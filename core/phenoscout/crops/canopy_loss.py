"""A plot that has lost its canopy has no disease to measure, and would look healthy or drop out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenoscout.errors import FlaggedPlotWarning, SettingError, listed, warn

LOST = "lost_canopy"
"""This flags a plot that lost its canopy, and a variety that is not ranked because of such a plot."""
UNRANKABLE = "unrankable"
"""This flags a plot of a season whose curve can't stand for it, because its canopy was lost."""
DAMAGE = "damage_pct"
"""This trait of a season counts lost canopy too, so it is disease only if the user says so."""
AMOUNT_FIELDS = ("surveyed_pct", "cover_pct", "n_leaves", "ds_cover_pct")
MIN_COVER_PCT = 1
"""A plot with less cover than this has too little to be judged."""
_LEFT_SHARE = 0.1
"""A plot with under this share of its canopy left has lost it."""
_FULL_PERCENTILE = 90


def is_disease(trait: str) -> bool:
    """Return whether more of one of our traits means more disease."""
    return trait.startswith(("ds_", "di_", "diseased", "lesion"))


def require_countable(trait: str) -> None:
    """Refuse to count a lost canopy as disease in a trait that has no highest value."""
    if trait != DAMAGE and not (is_disease(trait) and trait.endswith("_pct")):
        raise SettingError(
            f"`lost_as_disease=True` counts a lost plot as 100 %, which suits damage, severity or incidence, "
            f"not {trait}."
        )


def lost_on_each_date(dates: Sequence[Mapping[str, Any]]) -> NDArray[np.bool_]:
    """Return whether one plot is without its canopy on each date, given its measures on those.

    Before it comes up, a plot has lost nothing. One that never shows a canopy is lost throughout.
    """
    amounts = _amounts(dates)
    peaks = np.fmax.accumulate(amounts)
    if not (amounts > 0).any():
        return np.isfinite(amounts)
    was_judged = np.logical_or.accumulate([row.get("ds_cover_pct") is not None for row in dates])
    return np.asarray((amounts < _LEFT_SHARE * peaks) | (was_judged & _has_no_green(dates)))


def lost_among(plots: Sequence[Mapping[str, Any]]) -> NDArray[np.bool_]:
    """Return whether each plot of one date is without its canopy, beside the trial's fullest plots."""
    amounts = _amounts(plots)
    if np.isnan(amounts).all():
        return np.zeros(len(plots), bool)
    is_thin = (amounts == 0) | (amounts < _LEFT_SHARE * np.nanpercentile(amounts, _FULL_PERCENTILE))
    is_judged = any(row.get("ds_cover_pct") is not None for row in plots)
    return np.asarray(is_thin | (is_judged & _has_no_green(plots)))


def warn_of_loss(plots: Sequence[object], varieties: Sequence[str], cure: str) -> None:
    """Warn that these plots lost their canopy, and that these varieties are therefore not ranked."""
    unranked = f" So these are not ranked: {listed(dict.fromkeys(varieties), 10)}." if varieties else ""
    warn(
        f"These plots lost their canopy: {listed(plots, 10)}.{unranked} {cure}"
        "To leave out a plot that failed for another reason, blank its variety in the field book.",
        FlaggedPlotWarning,
    )


def _has_no_green(rows: Sequence[Mapping[str, Any]]) -> NDArray[np.bool_]:
    """Return whether `canopy` saw cover, but no pixel that was green enough to judge."""
    return np.array([row.get("cover_pct") is not None and row.get("ds_cover_pct") is None for row in rows])


def _amounts(rows: Sequence[Mapping[str, Any]]) -> NDArray[np.float64]:
    """Return the cover, or else the leaves on the ground that was seen. NaN is unseen, and 0 is bare."""
    surveyed, cover, leaves = (np.array([row.get(name) for row in rows], float) for name in AMOUNT_FIELDS[:3])
    surveyed[surveyed == 0] = np.nan
    cover[cover < MIN_COVER_PCT] = 0
    return np.asarray(np.where(np.isnan(cover), leaves / surveyed, cover + 0 * surveyed))
