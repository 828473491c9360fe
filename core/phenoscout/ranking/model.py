"""A model holds the fixed effects and the random terms of a trial, and the reasons for each."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from phenoscout.errors import DesignError
from phenoscout.incidence.shares import Numbers
from phenoscout.ranking.reml import (
    Codes,
    ErrorContrasts,
    KnownError,
    Likelihood,
    MixedFit,
    departures,
    indicators,
)
from phenoscout.ranking.trial import Entry, Levels

MAX_LEVELS = 6500
"""The random terms may have this many levels between them."""


def codes_of(*factors: Iterable[Hashable]) -> Codes:
    """Number the combinations of these factors' levels, in the order in which they first occur."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in zip(*factors, strict=True)])


def as_in_r(heading: str) -> str:
    """Return a heading as a formula of R writes it."""
    return heading if re.fullmatch(r"[^\W\d_][\w.]*", heading) else f"`{heading}`"


class Model:
    """A model has `values`, with their `levels` of each factor. `headings` names the factors in its formula.

    The first fixed effects stand for the `entries`. The effects of the `grounds`, which are the replicates
    or the sites, sum to 0, so an entry's effect is its adjusted mean.
    """

    def __init__(self, values: Numbers, levels: Levels, headings: Mapping[str, str]) -> None:
        self.values = values
        self.levels = {"treatment": [None] * len(values), **levels}
        self._headings = headings
        pairs = zip(map(str, levels["variety"]), self.levels["treatment"], strict=True)
        self.entries: list[Entry] = list(dict.fromkeys(pairs))
        self.entry_of = self.codes("variety", "treatment")
        self.has_treatments = len(set(self.levels["treatment"])) > 1
        self.grounds = sparse.csc_array((len(values), 0))
        self.contrasts = ErrorContrasts(indicators(self.entry_of))
        self.terms: dict[str, Codes] = {}
        self.reasons: list[str] = []
        self.tests_treatments = True
        """Treatments can't be tested if each lies on one piece of ground."""
        self.is_randomised = True
        self.known_error = KnownError()
        self._fixed = [" * ".join(map(self.name_of, ["variety", *["treatment"] * self.has_treatments]))]

    @property
    def formula(self) -> str:
        """Return the model's terms as R's lme4 writes them."""
        return " + ".join([*self._fixed, *(f"(1|{name})" for name in self.terms)])

    def codes(self, *factors: str) -> Codes:
        """Number the combinations of these factors' levels."""
        return codes_of(*(self.levels[factor] for factor in factors))

    def name_of(self, *factors: str) -> str:
        """Return the formula's name for the combinations of these factors."""
        return ":".join(as_in_r(self._headings[factor]) for factor in factors)

    def fix_grounds(self, *factors: str) -> None:
        """Give each combination of these factors a fixed effect."""
        self.grounds = departures(self.codes(*factors))
        self.contrasts = ErrorContrasts(indicators(self.entry_of), self.grounds)
        self._fixed.append(self.name_of(*factors))

    def can_add(self, *factors: str) -> bool:
        """Return whether a random term would tell something that the model's others don't."""
        codes = self.codes(*factors)
        if codes.max() + 1 == len(codes) or self.name_of(*factors) in self.terms:
            return False
        if (count := sum(own.max() + 1 for own in (codes, *self.terms.values()))) > MAX_LEVELS:
            raise DesignError(
                f"The model would have {count:,} random effects, over the limit of {MAX_LEVELS:,}. "
                "Rank one treatment or year at a time."
            )
        return self.contrasts.tell_apart(self.terms | {"": codes})

    def add(self, *factors: str, reason: str) -> bool:
        """Add a random term if it can be added, and return whether it was."""
        if is_new := self.can_add(*factors):
            self.terms[self.name_of(*factors)] = self.codes(*factors)
            if reason not in self.reasons:
                self.reasons.append(reason)
        return is_new

    def deviance_with(self, terms: Sequence[Sequence[str]]) -> float:
        """Return the deviance that the model would have with these further random terms."""
        further = {self.name_of(*factors): self.codes(*factors) for factors in terms}
        return Likelihood(self.values, self.contrasts, self.terms | further, self.known_error).deviance

    def fit(self) -> MixedFit:
        """Fit the model by REML."""
        return MixedFit(self.values, self.contrasts, self.terms, self.known_error)

    def linked_groups(self, *factors: str) -> list[list[Entry]]:
        """Return the entries in groups, within which a chain of these factors' levels links them."""
        blocks = self.codes(*factors)
        count = len(self.entries)
        size = count + blocks.max() + 1
        links = sparse.coo_array((np.ones(len(blocks)), (self.entry_of, count + blocks)), (size, size))
        groups: dict[int, list[Entry]] = {}
        for entry, group in zip(self.entries, connected_components(links, directed=False)[1], strict=False):
            groups.setdefault(group, []).append(entry)
        return list(groups.values())
