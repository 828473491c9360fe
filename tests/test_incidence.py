"""The estimate and the rule, on arrays. The last tests are a quick form of `benchmarks.decisions`."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from evaluation import decisions
from phenoscout.incidence import estimate, links, pattern, rule, verdict
from phenoscout.incidence.counting_places import aims_for, cells_to_count
from phenoscout.incidence.levels import SHARES, Interval, binomial_likelihood
from phenoscout.incidence.pattern import Grid
from phenoscout.incidence.posterior import Prior
from phenoscout.incidence.quadtree import Quadtree
from phenoscout.incidence.shares import needs_more_leaves


def test_the_quadtree_gives_what_trying_every_state_gives():
    """Three cells, of which the first two share a square."""
    rng = np.random.default_rng(0)
    likelihood = rng.random((3, 3)).astype(np.float32)
    steps = list(rng.dirichlet(np.ones(3), (2, 3)).astype(np.float32))
    terms = rng.random((3, 3)).astype(np.float32)
    chances = np.zeros((3, 3))
    total = np.zeros(3)
    for top, left, right, *cells in product(range(3), repeat=6):
        weight = (0.5, 0.25, 0.25)[top] * steps[1][top, left] * steps[1][top, right]
        weight *= steps[0][[left, left, right], cells].prod() * likelihood[range(3), cells].prod()
        chances[range(3), cells] += weight
        total += weight * terms[range(3), cells].sum() ** np.arange(3)
    tree = Quadtree(np.array([0, 1, 0]), np.array([0, 1, 2]))
    found = tree.posterior(np.log(likelihood), steps, terms)
    assert tree.log_evidence(np.log(likelihood), steps) == pytest.approx(np.log(total[0]), abs=1e-4)
    assert found.chances == pytest.approx(chances / total[0], abs=1e-5)
    moments = found.top @ np.column_stack([found.total, found.variance + found.total**2])
    assert moments == pytest.approx(total[1:] / total[0], rel=1e-4)


def test_draws_find_a_sharp_likelihood_far_out_in_the_prior():
    drawn = Prior((0, 0), (1, 1)).draws(2048, lambda rows: stats.norm.logpdf(rows, (6, -1), 0.05).sum(axis=1))
    assert (*drawn.mean(axis=0), *drawn.std(axis=0)) == pytest.approx((6, -1, 0.05, 0.05), abs=0.01)


def test_levels_give_the_beta_interval_of_a_count():
    found = Interval.of(binomial_likelihood(np.array([6.0]), np.array([100.0])) * np.gradient(SHARES), SHARES)
    wanted = stats.beta.ppf([0.025, 0.5, 0.95, 0.975], 7, 95)
    assert np.ravel([found.low, found.median, found.at_most, found.high]) == pytest.approx(wanted, rel=0.01)


def test_a_photo_is_read_on_until_it_tells_two_percent_from_five():
    counts = np.array([(0, 100), (0, 140), (3, 100), (12, 400), (2, 400), (10, 100)], float)
    assert needs_more_leaves(*counts.T).tolist() == [True, False, True, True, False, False]


@pytest.mark.parametrize(
    ("median", "spread", "wanted"),
    [
        (2, 0.2, "wait"),
        (8, 0.2, "spray"),
        (5, 0.05, "spray"),
        (2, 1.2, "count 500 leaves"),
        (4.5, 0.3, "count 1,500"),
    ],
)
def test_the_verdict_asks_for_more_leaves_the_nearer_the_threshold_is(median, spread, wanted):
    draws = 100 * expit(np.random.default_rng(0).normal(logit(median / 100), spread, 2048))
    assert f"threshold 5 %: {wanted}" in str(verdict.Verdict.of(draws, 5))


def test_five_counts_go_to_the_focus_and_to_clean_ground_and_keep_apart():
    rows, columns = np.indices((50, 50)).reshape(2, -1)
    grid = Grid(rows, columns, 6, np.where(columns < 3, 0, 36.0))
    true_pct = 60 * np.exp(-np.square(np.hypot(rows - 25, columns - 25) / 6))
    chosen = cells_to_count(grid, aims_for(Interval.exact(true_pct), 5), 5, rows < 0)
    assert np.sort(true_pct[chosen])[[1, 4]] == pytest.approx([0, 20], abs=3)
    assert grid.areas[chosen].all()
    assert min(grid.distances_m(np.delete(chosen, n))[cell] for n, cell in enumerate(chosen)) >= 30


QUICK = {
    "even, no counts": ("even", "photos", 0, 12, {"sprayed": (95, 100), "field held": (90, 100)}),
    "just over, no counts": (decisions.JUST_OVER, "sample", 0, 8, {"wait": (0, 2), "sprayed": (95, 100)}),
    "even, five counts": ("even", "sample", 5, 8, {"sprayed": (95, 100), "cells held": (90, 100)}),
    "clean, five counts": ("clean", "photos", 5, 6, {"skipped": (90, 100), "wait": (80, 100)}),
    "foci, five counts": ("foci", "survey", 5, 5, {"sprayed": (95, 100), "skipped": (70, 100)}),
    "Göttingen, five counts": ("Göttingen", "photos", 5, 12, {"sprayed": (92, 100), "cells held": (85, 99)}),
    "even, counts alone": ("even", "counts", None, 8, {"sprayed": (95, 100), "cells held": (94, 100)}),
    "foci, an index": ("foci", "value", 20, 12, {"sprayed": (95, 100), "cells held": (90, 100)}),
}
"""Each case has a kind, a route, counts, fields, and ranges that so few fields must keep."""


def missed(case):
    kind, route, counts, fields, targets = QUICK[case]
    (figures,) = decisions.figures(kind, route, fields, seed=3, counts=[counts]).values()
    return {
        name: figures[name] for name, (least, most) in targets.items() if not least <= figures[name] <= most
    }


@pytest.mark.parametrize("case", QUICK)
def test_the_rule_is_safe_and_thrifty(data, case):
    assert missed(case) == {}


def a_camera_that_misses_nothing():
    first = _EXPECTED(in_view=True)
    return Prior((first.centre[0], 6, *first.centre[2:]), (first.spread[0], 1e-6, *first.spread[2:]))


_EXPECTED = links.Camera.expected
SAFEGUARDS = {
    "the upper end decides": (
        "Göttingen, five counts",
        rule,
        "sprayed_up_to",
        lambda cells, *_, **__: cells.median,
    ),
    "the camera misses leaves": ("even, no counts", links.Camera, "expected", a_camera_that_misses_nothing),
    "false alarms may explain the background": (
        "clean, five counts",
        links.Camera,
        "_false_alarms",
        lambda self, parameters: 0 * parameters[:, :1],
    ),
    "a focus may lie between photos": (
        "Göttingen, five counts",
        pattern._Model,
        "_step",
        lambda self, size, side_m: pattern._walk(round(8 * np.log2(0.02 + size * (side_m > 20)))),
    ),
    "cells with one signal differ": (
        "foci, an index",
        estimate,
        "_scatter",
        lambda parameters, usual: 0 * usual,
    ),
    "a verdict must be sure": ("just over, no counts", verdict, "CERTAINTY", 0.5),
}
"""Each has the case that fails without it, and what switches it off."""


@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_it_is_not_without_any_one_safeguard(data, monkeypatch, safeguard):
    case, *patch = SAFEGUARDS[safeguard]
    monkeypatch.setattr(*patch)
    assert missed(case)
