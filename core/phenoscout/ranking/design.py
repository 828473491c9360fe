"""The model is chosen from what the plots say of their design. A design that can't be fitted is refused."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from statistics import median_low

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from phenoscout.errors import DesignError, DesignWarning, listed, warn
from phenoscout.incidence.shares import Numbers
from phenoscout.ranking.reml import Codes, ErrorContrasts, indicators

Levels = Mapping[str, Sequence[str | None]]
"""Levels give each plot's variety, treatment, rep, block, row and column, for the factors that are known."""

MAX_PLOTS = 6000
MAX_VARIETIES = 2000
_COMPLETE = {"rep": 0.5, "block": 0.9}
"""A replicate or a block is complete if most of them hold over this share of the varieties."""
_PLURALS = {"rep": "replicates", "block": "blocks", "row": "rows", "column": "columns"}


def codes_of(*factors: Iterable[Hashable]) -> Codes:
    """Number the combinations of these factors' levels, in the order in which they first occur."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in zip(*factors, strict=True)])


class Model:
    """A model holds the fixed effects and the random terms of a trial, and the `reasons` for each.

    The first columns of `fixed` stand for the `entries`, which are the varieties under each treatment.
    The replicates' effects sum to 0, so an entry's effect is its adjusted mean.
    `named` are the factors whose columns the user chose.
    """

    def __init__(self, levels: Levels, named: Collection[str] = ()) -> None:
        self._levels = levels
        self._varieties = levels["variety"]
        self._treatments = levels.get("treatment") or [None] * len(self._varieties)
        self.has_treatments = len(set(self._treatments)) > 1
        self.entries = list(dict.fromkeys(zip(self._varieties, self._treatments, strict=True)))
        self.entry_of = codes_of(self._varieties, self._treatments)
        self.reasons: list[str] = []
        self.terms: dict[str, Codes] = {}
        self.is_randomised = True
        self._check_size()
        self._complete = self._complete_factor()
        self._fixed_names = ["variety * treatment" if self.has_treatments else "variety"]
        self.replicates = self._replicate_columns()
        self.fixed = np.hstack([indicators(self.entry_of), self.replicates])
        self.contrasts = ErrorContrasts(self.fixed)
        if self.contrasts.df < 1:
            raise DesignError(
                "So few varieties are repeated that nothing is left to measure the error by. "
                "A ranking needs more replicates, or more plots of the checks."
            )
        self._add_main_plots()
        self._add_blocks()
        self._add_places(named)
        if not self.reasons:
            self.reasons.append(
                "No replicates, blocks, rows or columns are known, so the plots count as fully randomised."
            )

    @property
    def formula(self) -> str:
        """Return the model's terms as R's lme4 writes them."""
        return " + ".join([*self._fixed_names, *(f"(1|{name})" for name in self.terms)])

    @property
    def replicates_treatments(self) -> bool:
        """Return whether the treatments can be tested: they must not each lie on one piece of ground."""
        return not self._complete or "rep:treatment" in self.terms

    def _check_size(self) -> None:
        plots = len(self._varieties)
        varieties = len(set(self._varieties))
        if plots > MAX_PLOTS or varieties > MAX_VARIETIES:
            raise DesignError(
                f"{varieties:,} varieties in {plots:,} plots are over the limit of {MAX_VARIETIES:,} in "
                f"{MAX_PLOTS:,}. Rank one trial or treatment at a time."
            )
        if len(self.entries) == len(set(self._treatments)):
            raise DesignError("Only one variety has values, so there is nothing to compare it with.")
        if len(self.entries) == plots:
            under = " under each treatment" if self.has_treatments else ""
            raise DesignError(
                f"Each variety has one plot{under}, and no check is repeated, so differences between "
                "varieties can't be told from chance. A ranking needs replicates or repeated checks."
            )

    def _complete_factor(self) -> str | None:
        """Return the factor that holds complete replicates, if one does."""
        varieties = len(set(self._varieties))
        for factor, share in _COMPLETE.items():
            levels = self._levels.get(factor, ())
            if len(set(levels)) > 1:
                held = Counter(level for level, _ in set(zip(levels, self._varieties, strict=True)))
                if median_low(held.values()) > share * varieties:
                    return factor
        return None

    def _replicate_columns(self) -> Numbers:
        """Return the fixed effects of complete replicates."""
        none = np.zeros((len(self._varieties), 0))
        if not self._complete:
            return none
        reps = self._levels[self._complete]
        self._require_linked(self._complete, codes_of(reps, self._treatments))
        if len(set(_linked_groups(self.entry_of, codes_of(reps)))) > 1:
            return none
        self._fixed_names.append(self._complete)
        self.reasons.append(
            f"The {len(set(reps))} {_PLURALS[self._complete]} hold all or most varieties, so they are fixed."
        )
        columns = indicators(codes_of(reps))
        return np.asarray(columns[:, 1:] - columns[:, :1])

    def _add_main_plots(self) -> None:
        if self._complete and self.has_treatments:
            plots = codes_of(self._levels[self._complete], self._treatments)
            reason = "A treatment may cover a main plot in each replicate, so it is tested against those."
            self._add("rep:treatment", plots, reason)

    def _add_blocks(self) -> None:
        factors = [
            f for f in ("block", "rep") if f != self._complete and len(set(self._levels.get(f, ()))) > 1
        ]
        if not factors:
            return
        factor = factors[0]
        nesting = [self._complete, factor] if self._complete else [factor]
        blocks = codes_of(*(self._levels[name] for name in nesting))
        within_treatments = codes_of(blocks, self._treatments)
        # Blocks that hold each treatment once are the main plots of the varieties, and need no link.
        if not self.has_treatments or within_treatments.max() + 1 < len(blocks):
            blocks = within_treatments
            nesting += ["treatment"] * self.has_treatments
            self._require_linked(factor, blocks)
        reason = (
            f"The {blocks.max() + 1} {_PLURALS[factor]} hold only some of the varieties, so they are random."
        )
        self._add(":".join(nesting), blocks, reason)

    def _add_places(self, named: Collection[str]) -> None:
        """Add the rows and the columns, if they tell something that the other terms don't."""
        places = {f: self._levels[f] for f in ("row", "column") if f in self._levels and all(self._levels[f])}
        nesting = self._nesting_of(places)
        if nesting is None:
            warn("Several plots have the same row and column, so these are not used.", DesignWarning)
            return
        others = ErrorContrasts(np.hstack([indicators(codes_of(self._treatments)), self.replicates]))
        for factor, levels in places.items():
            lines = codes_of(levels, *(self._levels[name] for name in nesting))
            if lines.max() + 1 == len(lines):
                continue
            if self.contrasts.absorb(lines) and not others.absorb(lines):
                cause = (
                    f"Each variety keeps to one {factor}, so a variety's effect can't be told from that of "
                    "the ground. The trial was not randomised."
                )
                if factor in named:
                    raise DesignError(cause)
                self.is_randomised = False
                warn(f"{cause} The ranking holds only if the ground is even.", DesignWarning)
            reason = f"The {lines.max() + 1} {_PLURALS[factor]} are random, for trends across the field."
            if self.contrasts.df_beside([*self.terms.values(), lines]):
                self._add(":".join([*nesting, factor]), lines, reason)
            else:
                self.reasons.append(f"Too few plots are repeated to fit the {_PLURALS[factor]} as well.")

    def _nesting_of(self, places: Levels) -> list[str] | None:
        """Return the factors within which rows and columns are numbered, or None if places still repeat."""
        if len(places) < 2:
            return []
        outer = ["treatment"] * self.has_treatments + ([self._complete] if self._complete else [])
        for nesting in ([], outer[:1], outer[1:], outer):
            spots = codes_of(*places.values(), *(self._levels[name] for name in nesting))
            if spots.max() + 1 == len(spots):
                return nesting
        return None

    def _add(self, name: str, codes: Codes, reason: str) -> None:
        """Add a random term, unless it only repeats the model's others."""
        if self.contrasts.tell_apart(self.terms | {name: codes}):
            self.terms[name] = codes
            self.reasons.append(reason)

    def _require_linked(self, factor: str, blocks: Codes) -> None:
        """Refuse blocks across which the varieties of one treatment can't be compared."""
        groups = _linked_groups(self.entry_of, blocks)
        for treatment in dict.fromkeys(self._treatments):
            apart: dict[int, list[str | None]] = {}
            for (variety, own), group in zip(self.entries, groups, strict=True):
                if own == treatment:
                    apart.setdefault(group, []).append(variety)
            if len(apart) > 1:
                first, second, *_ = apart.values()
                raise DesignError(
                    f"Variety is confounded with the {_PLURALS[factor]}: nothing that was grown with "
                    f"{listed(first, 3)} was also grown with {listed(second, 3)}, so they can't be compared. "
                    f"Check `{factor}_column`, or rank each group by itself."
                )


def _linked_groups(entries: Codes, blocks: Codes) -> list[int]:
    """Return a number for each entry, which it shares with those that a chain of blocks links it to."""
    count = entries.max() + 1
    size = count + blocks.max() + 1
    links = sparse.coo_matrix((np.ones(len(entries)), (entries, count + blocks)), (size, size))
    return list(connected_components(links, directed=False)[1][:count])
