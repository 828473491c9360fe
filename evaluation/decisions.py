"""The rule is scored on made-up fields, by every route."""

from collections import defaultdict
from functools import partial

import numpy as np
import pandas

from evaluation.made_up_fields import KINDS, LARGE_M, SMALL_M, THRESHOLD_PCT, Field, even
from phenoscout.incidence import rule
from phenoscout.incidence.counting_places import aims_for, aims_in_doubt, aims_over, cells_to_count
from phenoscout.incidence.estimate import Estimate
from phenoscout.incidence.links import Camera, Proxy
from phenoscout.incidence.pattern import Pattern, Tally
from phenoscout.incidence.verdict import Verdict

ROUTES = {"photos": (0, 5, 20), "survey": (0, 5), "sample": (0, 5), "value": (5, 20), "counts": ()}
"""Each route is tried with so many counts. That of counts alone has one every 30 m."""
JUST_OVER = "1.3 times the threshold"
_SURVEY_LEAVES = 2000
_SAMPLE_LEAVES = 60
"""A sample of 100 leaves or more, in quadrats, tells as much as about this many independent ones."""


def made_up(kind: str, route: str, seed: int, number: int) -> Field:
    """Only photos are taken of 20 ha. All other fields have 2.4 ha."""
    rng = np.random.default_rng([seed, number])
    size_m = LARGE_M if (kind, route) == ("foci", "photos") else SMALL_M
    return Field(size_m, KINDS.get(kind, partial(even, times=1.3))(size_m, rng), rng)


def estimates(field: Field, route: str, counts: tuple[int, ...]) -> dict[int, Estimate]:
    """Return the route's estimate with each number of counts, taken where the rounds would."""
    if route == "counts":
        tally = field.counts(field.points(30)[1])
        return {len(tally.cells): Estimate.of_counts(field.grid, tally)}
    if route == "value":
        pattern = Pattern.exact(field.grid, index := field.index())
        first = Estimate.of(pattern, Proxy.of(pattern))
        aims = aims_over(index)
    else:
        leaves = {"survey": _SURVEY_LEAVES, "sample": _SAMPLE_LEAVES}.get(route)
        pattern = Pattern.of_tally(field.grid, field.survey(leaves) if leaves else field.photos())
        first = Estimate.of(pattern, Camera.of(pattern, Camera.expected()))
        aims = aims_for(first.cells_pct, THRESHOLD_PCT)
    found = {0: first}
    cells, diseased = np.zeros((2, 0), int)
    for count in sorted({5, *counts} - {0}) if any(counts) else ():
        is_counted = np.isin(np.arange(len(field.true_pct)), cells)
        more = field.counts(cells_to_count(field.grid, aims, count - len(cells), is_counted))
        cells = np.append(cells, more.cells)
        diseased = np.append(diseased, more.diseased)
        found[count] = first.with_counts(Tally(cells, diseased, np.full(len(cells), 100.0)))
        aims = aims_in_doubt(found[count].cells_pct, THRESHOLD_PCT)
    return {count: found[count] for count in counts}


def score(true_pct, is_sprayed, low_pct, high_pct, verdict: Verdict) -> dict[str, float]:
    """Hold a map against the truth. Intervals are compared as they are printed, to a tenth of a point."""
    is_over = true_pct >= THRESHOLD_PCT
    is_low = true_pct < THRESHOLD_PCT / 5

    def holds(low, true, high):
        return (np.round(low, 1) <= np.round(true, 1)) & (np.round(true, 1) <= np.round(high, 1))

    return {
        "over": is_over.mean(),
        "over and sprayed": (is_over & is_sprayed).mean(),
        "low": is_low.mean(),
        "low and skipped": (is_low & ~is_sprayed).mean(),
        "saved": 100 * (~is_sprayed).mean(),
        "cells held": 100 * holds(low_pct, true_pct, high_pct).mean(),
        "cell width": np.mean(high_pct - low_pct),
        "field held": 100.0 * holds(verdict.di_low_pct, true_pct.mean(), verdict.di_high_pct),
        "field width": verdict.di_high_pct - verdict.di_low_pct,
        "wait": 100.0 * (verdict.verdict == "wait"),
        "count": 100.0 * (verdict.verdict == "count"),
    }


def one_field(kind: str, route: str, counts: tuple[int, ...], seed: int, number: int) -> dict[int, dict]:
    field = made_up(kind, route, seed, number)
    scores = {}
    for count, estimate in estimates(field, route, counts).items():
        cells = estimate.cells_pct
        verdict = Verdict.of(estimate.field_pct, THRESHOLD_PCT, is_covered=estimate.covers_field)
        usual, laxer = (
            rule.without_lone_gaps(field.grid, rule.sprayed_up_to(cells, np.nan, upper_end=upper_end))
            >= THRESHOLD_PCT
            for upper_end in (True, False)
        )
        scores[count] = score(field.true_pct, usual, cells.low, cells.high, verdict)
        lax = score(field.true_pct, laxer, cells.low, cells.high, verdict)
        scores[count] |= {f"{name} at 95": lax[name] for name in ("over and sprayed", "low and skipped")}
    return scores


def summed_up(scores: list[dict]) -> dict[str, float]:
    """Pool the areas of all the fields, and average the other figures."""
    means = pandas.DataFrame(scores).mean().to_dict()
    figures = {}
    for part, whole in (("sprayed", "over"), ("skipped", "low")):
        area = means.pop(whole) or np.nan
        for name in [name for name in means if name.startswith(f"{whole} and")]:
            figures[part + name.partition(part)[2]] = 100 * means.pop(name) / area
    return figures | means


def figures(kind: str, route: str, fields: int, seed: int, counts=None, mapper=map) -> dict[int, dict]:
    """Return the figures of so many fields, for each number of counts."""
    by_counts = defaultdict(list)
    for scores in mapper(partial(one_field, kind, route, counts or ROUTES[route], seed), range(fields)):
        for count, own in scores.items():
            by_counts[count].append(own)
    return {count: summed_up(scores) for count, scores in by_counts.items()}
