"""The model of one site is chosen from what the plots say of their design, or else refused."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from statistics import median_low

import numpy as np

from phenoscout.errors import DesignError, DesignWarning, listed, warn
from phenoscout.ranking.layout import lie_together
from phenoscout.ranking.model import Model
from phenoscout.ranking.reml import ErrorContrasts, indicators
from phenoscout.ranking.trial import Trial

MAX_PLOTS = 6000
MAX_VARIETIES = 2000
_COMPLETE = {"rep": 0.5, "block": 0.9}
"""A replicate or a block is complete if most of them hold over this share of the varieties."""
_PLURALS = {"rep": "replicates", "block": "blocks", "row": "rows", "column": "columns"}
_SHORTEST_LINE = 3
"""A row or a column within a main plot is fitted if it has this many plots, on average."""
_CLEAR_GAIN = 2
"""Rows or columns are nested in the replicates if that lowers the deviance by this."""

Term = tuple[str, ...]
"""A term is the factors whose combinations it stands for."""


class NothingToCompareError(DesignError):
    """The values of a site say nothing about the varieties."""


class UnreplicatedError(DesignError):
    """A site has too few repeated plots to measure its error."""


def model_of(trial: Trial, plots: Sequence[int]) -> Model:
    """Return the model of these plots of a trial at one site."""
    values = trial.values[list(plots)]
    if not plots:
        raise NothingToCompareError(f"No variety that can be ranked has a value of {trial.trait}.")
    if np.ptp(values) <= 1e-12 * np.abs(values).max():
        raise NothingToCompareError(f"{trial.trait} doesn't vary: it is {values[0]:g} in every plot.")
    levels = {factor: [own[plot] for plot in plots] for factor, own in trial.levels.items()}
    varieties = len(set(levels["variety"]))
    if len(plots) > MAX_PLOTS or varieties > MAX_VARIETIES:
        raise DesignError(
            f"{varieties:,} varieties in {len(plots):,} plots are over the limit of {MAX_VARIETIES:,} in "
            f"{MAX_PLOTS:,} at one site. Rank one trial or treatment at a time."
        )
    model = Model(trial.scale.forward(values), levels, trial.headings)
    _require_repeats(model)
    complete = _complete_factor(model)
    if complete:
        _fix_replicates(model, complete)
    if model.contrasts.df < 1:
        raise UnreplicatedError(
            "So few varieties are repeated that nothing is left to measure the error by. "
            "A ranking needs more replicates, or more plots of the checks."
        )
    numbering = _numbering(model, complete)
    main_plots = _add_main_plots(model, complete, numbering) if complete and model.has_treatments else ()
    _add_blocks(model, complete)
    if numbering is not None:
        _check_randomised(model, numbering, trial)
        _add_lines(model, complete, numbering, main_plots)
    if not model.reasons:
        model.reasons.append(
            "No replicates, blocks, rows or columns are known, so the plots count as fully randomised."
        )
    return model


def _require_repeats(model: Model) -> None:
    if len(model.entries) == len(set(model.levels["treatment"])):
        raise NothingToCompareError("Only one variety has values, so there is nothing to compare it with.")
    if len(model.entries) == len(model.values):
        under = " under each treatment" if model.has_treatments else ""
        raise UnreplicatedError(
            f"Each variety has one plot{under}, and no check is repeated, so differences between "
            "varieties can't be told from chance. A ranking needs replicates or repeated checks."
        )


def _complete_factor(model: Model) -> str | None:
    """Return the factor that holds complete replicates, if one does."""
    varieties = model.levels["variety"]
    for factor, share in _COMPLETE.items():
        levels = model.levels.get(factor, ())
        if len(set(levels)) > 1:
            held = Counter(level for level, _ in set(zip(levels, varieties, strict=True)))
            if median_low(held.values()) > share * len(set(varieties)):
                return factor
    return None


def _fix_replicates(model: Model, complete: str) -> None:
    """Give complete replicates fixed effects, unless each treatment has replicates of its own."""
    _require_linked(model, complete, (complete, "treatment"))
    if len(model.linked_groups(complete)) == 1:
        model.fix_grounds(complete)
        count = len(set(model.levels[complete]))
        model.reasons.append(
            f"The {count} {_PLURALS[complete]} hold all or most varieties, so they are fixed."
        )


def _places(model: Model) -> list[str]:
    """Return those of row and column that every plot has."""
    return [factor for factor in ("row", "column") if all(model.levels.get(factor, [None]))]


def _numbering(model: Model, complete: str | None) -> Term | None:
    """Return the factors within which rows and columns are numbered, or None if places still repeat."""
    if len(_places(model)) < 2:
        return ()
    outer = ("treatment",) * model.has_treatments + ((complete,) if complete else ())
    for factors in ((), outer[:1], outer[1:], outer):
        if model.codes("row", "column", *factors).max() + 1 == len(model.values):
            return factors
    warn("Several plots have the same row and column, so these are not used.", DesignWarning)
    return None


def _add_main_plots(model: Model, complete: str, numbering: Term | None) -> Term:
    """Add an error for each factor that lies on main plots or strips, or that may.

    Return the factors that the layout shows to lie so.
    """
    replicates = model.codes(complete)
    is_mapped = numbering is not None and len(_places(model)) == 2
    shown = []
    for factor, plural in (("variety", "varieties"), ("treatment", "treatments")):
        if not is_mapped:
            reason = f"The {plural} may lie on main plots or strips, so they are tested against those."
        elif (
            factor in (numbering or ())
            or not model.grounds.shape[1]
            or lie_together(
                model.codes(complete, factor), replicates, model.levels["row"], model.levels["column"]
            )
        ):
            reason = f"The {plural} lie on main plots or strips, so they are tested against those."
        else:
            continue
        is_added = model.add(complete, factor, reason=reason)
        if is_added and is_mapped:
            shown.append(factor)
        if factor == "treatment":
            model.tests_treatments = is_added
    return tuple(shown)


def _add_blocks(model: Model, complete: str | None) -> None:
    factors = [f for f in ("block", "rep") if f != complete and len(set(model.levels.get(f, ()))) > 1]
    if not factors:
        return
    factor = factors[0]
    term: Term = (complete, factor) if complete else (factor,)
    # Blocks that hold each treatment once are the main plots of the varieties, and need no link.
    if not model.has_treatments or model.codes(*term, "treatment").max() + 1 < len(model.values):
        term += ("treatment",) * model.has_treatments
        _require_linked(model, factor, term)
    count = model.codes(*term).max() + 1
    model.add(
        *term, reason=f"The {count} {_PLURALS[factor]} hold only some of the varieties, so they are random."
    )


def _check_randomised(model: Model, numbering: Term, trial: Trial) -> None:
    """Warn if each variety keeps to one row or column, or refuse that if the user named the column."""
    others = ErrorContrasts(indicators(model.codes("treatment")), model.grounds)
    for factor in _places(model):
        lines = model.codes(factor, *numbering)
        if lines.max() + 1 < len(lines) and model.contrasts.absorb(lines) and not others.absorb(lines):
            cause = (
                f"Each variety keeps to one {factor}, so a variety's effect can't be told from that of "
                "the ground. The trial was not randomised."
            )
            if factor in trial.named:
                raise DesignError(cause)
            model.is_randomised = False
            warn(f"{cause} The ranking holds only if the ground is even.", DesignWarning)


def _add_lines(model: Model, complete: str | None, numbering: Term, main_plots: Term) -> None:
    """Add the rows and the columns, if they tell something that the other terms don't.

    They are fitted within main plots, so that those keep their own error.
    """
    within = (complete, *main_plots) if complete and main_plots else numbering
    lines: list[Term] = []
    for factor in _places(model):
        term = (*within, factor)
        is_short = main_plots and len(model.values) < _SHORTEST_LINE * (model.codes(*term).max() + 1)
        if is_short or not model.can_add(*term):
            continue
        if _leave_error(model, [*lines, term]):
            lines.append(term)
        else:
            model.reasons.append(f"Too few plots are repeated to fit the {_PLURALS[factor]} as well.")
    for term in _nested_by_fit(model, complete, lines) if complete and complete not in within else lines:
        count = model.codes(*term).max() + 1
        reason = f"The {count} {_PLURALS[term[-1]]} are random, for trends across the field."
        if term[:-1] != within:
            reason += " They fit best within each replicate."
        model.add(*term, reason=reason)


def _nested_by_fit(model: Model, complete: str, lines: Sequence[Term]) -> Sequence[Term]:
    """Cut the rows, the columns or both at the borders of the replicates, where that fits clearly better."""
    choices = []
    for term in lines:
        nested = (complete, *term)
        is_cut = model.codes(*nested).max() > model.codes(*term).max() and model.can_add(*nested)
        choices.append([term, nested] if is_cut else [term])
    first, *others = product(*choices)
    candidates = [first, *(terms for terms in others if _leave_error(model, terms))]
    if len(candidates) == 1:
        return first

    def cost(terms: Sequence[Term]) -> float:
        return model.deviance_with(terms) + _CLEAR_GAIN * sum(complete in term for term in terms)

    return min(candidates, key=cost)


def _leave_error(model: Model, terms: Sequence[Term]) -> bool:
    """Return whether some contrasts would still hold only error, with these further terms."""
    return model.contrasts.df_beside([*model.terms.values(), *(model.codes(*term) for term in terms)]) > 0


def _require_linked(model: Model, factor: str, blocks: Term) -> None:
    """Refuse blocks across which the varieties of one treatment can't be compared."""
    groups = model.linked_groups(*blocks)
    for treatment in dict.fromkeys(model.levels["treatment"]):
        own = ([variety for variety, under in group if under == treatment] for group in groups)
        first, *others = filter(None, own)
        if others:
            raise DesignError(
                f"Variety is confounded with the {_PLURALS[factor]}: nothing that was grown with "
                f"{listed(first, 3)} was also grown with {listed(others[0], 3)}, so they can't be compared. "
                f"Check `{factor}_column`, or rank each group by itself."
            )
