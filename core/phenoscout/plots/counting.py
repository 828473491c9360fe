"""These rules say which leaves count for incidence, which are diseased, and when a count is too thin."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from phenoscout.errors import require_choice, require_range
from phenoscout.incidence.shares import Numbers
from phenoscout.leaves.quality import FAULTS, MAX_UNREADABLE_PCT, main_faults

Rule = Literal["lesions", "severity"]

INTERVAL_NOTE = "The 95 % interval of incidence is sampling error only, without the model's own errors."
_TRAIT_OF_RULE = {"lesions": "lesions", "severity": "ds_cover_pct"}
VARIANTS = {
    f"di_{mark}{least}_pct": (_TRAIT_OF_RULE[rule], least)
    for mark, rule in (("c", "lesions"), ("ds", "severity"))
    for least in (1, 5, 10, 25)
}
"""These are the eight definitions of incidence in Barreto et al. (2023), each a trait and its least value."""
NEARLY_ALL_PCT = 80
"""Quadrats that cover this much of a plot are a survey of it, and no sample."""
_MIN_QUADRATS = 6


@dataclass(frozen=True)
class Counting:
    """These settings say how leaves are counted, and when a count is too thin to trust."""

    rule: Rule = "lesions"
    at_least: float = 1.0
    min_leaf_cm2: float = 0.0
    min_leaves: int = 50
    min_surveyed_pct: float = 80.0
    sample: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("`rule`", self.rule, _TRAIT_OF_RULE)
        if self.rule == "lesions":
            require_range("`at_least`", self.at_least, 1, 1000)
        else:
            require_range("`at_least`", self.at_least, 0.001, 100)
        require_range("`min_leaf_cm2`", self.min_leaf_cm2, 0, 10_000)
        require_range("`min_leaves`", self.min_leaves, 1, 1e6)
        require_range("`min_surveyed_pct`", self.min_surveyed_pct, 0, 100)
        require_range("`seed`", self.seed, 0, 2**31)
        if self.sample is not None:
            require_range("`sample`", self.sample, 1, 1e6)

    @property
    def definition(self) -> str:
        """Return what makes a leaf diseased, in words such as "1 or more lesions"."""
        least = f"{self.at_least:g}"
        return f"{least} or more lesions" if self.rule == "lesions" else f"a severity of {least} % or more"

    def is_diseased(self, leaves: Mapping[str, Numbers]) -> NDArray[np.bool_]:
        """Return whether each leaf is diseased by this rule."""
        return leaves[_TRAIT_OF_RULE[self.rule]] >= self.at_least

    def flags(self, columns: Mapping[str, Numbers], index: int) -> str | None:
        """Return the flags that say why one plot's figures are not to be trusted, or None."""
        n_leaves = columns["n_leaves"][index]
        surveyed_pct = round(columns["surveyed_pct"][index], 3)
        if not columns["surveyed_pct"][index] > 0:
            return "not_surveyed"
        few = n_leaves < min(self.min_leaves, self.sample or self.min_leaves)
        unreadable_pct = columns["unreadable_pct"][index]
        faults = {}
        if unreadable_pct > MAX_UNREADABLE_PCT:
            faults = {fault: columns[fault][index] for fault in FAULTS}
        raised = dict.fromkeys(main_faults(faults, unreadable_pct), True)
        if "n_quadrats" not in columns or surveyed_pct >= max(self.min_surveyed_pct, NEARLY_ALL_PCT):
            return flag_list(few_leaves=few, partly_surveyed=surveyed_pct < self.min_surveyed_pct, **raised)
        return flag_list(
            few_leaves=few,
            few_quadrats=columns["n_quadrats"][index] < _MIN_QUADRATS,
            partly_surveyed=round(columns["represented_pct"][index], 3) < self.min_surveyed_pct,
            **raised,
        )


def flag_list(**raised: object) -> str | None:
    """Join the names of the raised flags with commas, as a `flags` field holds them, or return None."""
    return ",".join(name for name, value in raised.items() if value) or None
