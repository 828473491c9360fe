"""Varieties are ranked by their raw means within each treatment, with intervals over blocks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from phenoscout.plots.counting import flag_list
from phenoscout.ranking.analysis import Best
from phenoscout.ranking.canopy_loss import LOST, UNRANKABLE
from phenoscout.vector.geopackage import Layer

RANKING = Layer(
    "ranking",
    "None",
    {"treatment": "str", "variety": "str", "rank": "int", "n_plots": "int", "n_blocks": "int"}
    | dict.fromkeys(("audpc", "audpc_low", "audpc_high", "leaf_area_cm2_days"), "float")
    | {"flags": "str", "adjusted_mean": "float", "se": "float", "adjusted_rank": "int"},
)


def rank(plots: Sequence[Mapping[str, Any]], score: str, best: Best) -> list[dict[str, Any]]:
    """Return the rows of the layer `ranking`, ranked by the raw means of `score`.

    A block's plots are averaged first. Without blocks, each plot is one.
    A variety has no rank if a plot of it is unrankable. The adjusted columns are left empty.
    """
    factors = [name for name in ("variety", "treatment", "block") if any(plot[name] for plot in plots)]
    if not {"variety", "treatment"} & set(factors):
        return []
    groups: dict[tuple[str, str], list[Mapping[str, Any]]] = defaultdict(list)
    for plot in plots:
        if all(plot[name] for name in factors):
            groups[plot["treatment"], plot["variety"]].append(plot)
    blocks = {plot["block"] for members in groups.values() for plot in members}
    rows: list[dict[str, Any]] = [
        dict.fromkeys(RANKING.fields)
        | {"treatment": treatment, "variety": variety}
        | _over_blocks(members, score, len(blocks))
        for (treatment, variety), members in groups.items()
    ]
    scored = [row for row in rows if row["n_plots"] and LOST not in (row["flags"] or "")]
    sign = -1 if best == "high" else 1
    for row in scored:
        rivals = [
            other for other in scored if other["treatment"] == row["treatment"] or "variety" not in factors
        ]
        row["rank"] = 1 + sum(sign * other["audpc"] < sign * row["audpc"] for other in rivals)
    return sorted(rows, key=lambda row: (row["treatment"] or "", row["rank"] or np.inf, row["variety"] or ""))


def in_adjusted_order(ranking: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Return the rows of `ranking` by their adjusted ranks, and those that have none as they were."""
    is_within_treatments = len({row["variety"] for row in ranking}) > 1
    return sorted(
        ranking,
        key=lambda row: ((row["treatment"] or "") * is_within_treatments, row["adjusted_rank"] or np.inf),
    )


def _over_blocks(members: Sequence[Mapping[str, Any]], score: str, all_blocks: int) -> dict[str, Any]:
    """Return one entry's mean over its blocks, with Student's 95 % interval, its counts and its flags."""
    means = _block_means(members, score)
    leaf_areas = _block_means(members, "leaf_area_cm2_days")
    count = len(means)
    mean = np.mean(means) if means else np.nan
    half_width = stdtrit(count - 1, 0.975) * np.std(means, ddof=1) / np.sqrt(count) if count > 1 else np.nan
    scored = sum(np.isfinite(plot[score]) for plot in members)
    raised = {flag for plot in members for flag in (plot["flags"] or "").split(",")}
    return {
        "n_plots": scored,
        "n_blocks": count,
        "audpc": mean,
        "audpc_low": mean - half_width,
        "audpc_high": mean + half_width,
        "leaf_area_cm2_days": np.mean(leaf_areas) if leaf_areas else np.nan,
        "flags": flag_list(
            **{LOST: UNRANKABLE in raised},
            missing_plots=scored < len(members) or count < all_blocks,
            **{flag: flag in raised for flag in ("falls", "flagged_dates", "mixed_methods")},
        ),
    }


def _block_means(members: Sequence[Mapping[str, Any]], name: str) -> list[float]:
    blocks: dict[object, list[float]] = defaultdict(list)
    for number, plot in enumerate(members):
        if np.isfinite(plot[name]):
            blocks[plot["block"] or number].append(plot[name])
    return [float(np.mean(values)) for values in blocks.values()]
