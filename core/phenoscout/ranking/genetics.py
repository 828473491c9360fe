"""Varieties are taken as a random sample, to find their genetic variance and to predict their effects."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from phenoscout.incidence.shares import Numbers
from phenoscout.ranking.model import Model, codes_of
from phenoscout.ranking.reml import ErrorContrasts, Likelihood, indicators
from phenoscout.ranking.trial import Trial

FEWEST_VARIETIES = 8
"""Fewer varieties than this are no sample from which a variance could be known."""


def genetic_effects(
    trial: Trial, model: Model, members: Mapping[str, Sequence[int]]
) -> tuple[float, Numbers] | None:
    """Return the genetic variance and each variety's predicted effect, or None where they mean nothing.

    A variety stands for the mean of its `members` among the model's entries. Checks stay fixed, and are left
    out of the result.
    """
    is_check = np.array([variety in trial.checks for variety in members])
    if (~is_check).sum() < FEWEST_VARIETIES or trial.ranks_treatments or not model.is_randomised:
        return None
    entries = np.array(list(members.values()))
    variety_of = np.full(len(model.entries), -1)
    variety_of[entries] = np.arange(len(entries))[:, None]
    plots = np.flatnonzero(variety_of[model.entry_of] >= 0)
    varieties = variety_of[model.entry_of[plots]]
    values = model.values[plots]
    if not np.ptp(values):
        return None
    of_entries = sparse.csr_array(indicators(model.entry_of))[plots]
    # How a variety's treatments differ from each other stays fixed, so its random effect is on their mean.
    responses = [of_entries[:, own] - of_entries[:, entries[:, 0]] for own in entries.T[1:]]
    groups = indicators(codes_of(np.where(is_check[varieties], varieties, -1)))
    contrasts = ErrorContrasts(groups, *responses, model.grounds[plots])
    terms = {"": np.where(is_check, -1, np.cumsum(~is_check) - 1)[varieties]}
    if not contrasts.tell_apart(terms):
        return None
    for name, codes in model.terms.items():
        own = codes_of(codes[plots])
        if own.max() + 1 < len(plots) and contrasts.tell_apart(terms | {name: own}):
            terms[name] = own
    found = Likelihood(values, contrasts, terms, model.known_error)
    return found.variances[""], found.effects[""]
