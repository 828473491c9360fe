"""How often a calibrated interval holds the truth: `python -m benchmarks.calibration [--validation]`.

Fields, flights and counts are all drawn at random. The counted cells are not scored.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from phenoscout.errors import TableError
from phenoscout.plots.incidence import wilson_pct
from phenoscout.spray.calibration import calibrate, cells_to_count

CELLS = 200


@dataclass(frozen=True)
class Case:
    """`seen` takes the true share of diseased leaves to the share that shows from above."""

    seen: Callable[[np.ndarray], np.ndarray] = lambda true: 0.01 + 0.6 * true
    leaves_seen: int = 150
    leaves_counted: int = 100
    counts: int = 20
    scatter: float = 0.1
    """How cells differ in how much of their disease shows, as a share of it."""
    beta: tuple[float, float] = (0.8, 2)
    """The distribution of the true incidence over the cells."""


CASES = {
    "usual": Case(),
    "a third shows": Case(seen=lambda true: true / 3),
    "early disease hides": Case(seen=lambda true: true**1.7),
    "late disease hides": Case(seen=lambda true: 0.5 * (1 - np.exp(-3 * true))),
    "50 leaves seen": Case(leaves_seen=50),
    "1,500 leaves seen": Case(leaves_seen=1500),
    "1,500 leaves seen, cells alike": Case(leaves_seen=1500, scatter=0),
    "cells differ widely": Case(scatter=0.3),
    "counts of 25 leaves": Case(leaves_counted=25),
    "10 counts": Case(counts=10),
    "mostly healthy": Case(beta=(0.3, 3)),
}


def one_field(case: Case, rng: np.random.Generator) -> tuple[float, float]:
    """The share of intervals that hold the truth, and their mean width."""
    true = rng.beta(*case.beta, CELLS)
    showing = (case.seen(true) * rng.lognormal(0, case.scatter, CELLS)).clip(0, 1)
    diseased = rng.binomial(case.leaves_seen, showing).astype(float)
    seen_pct = 100 * diseased / case.leaves_seen
    marked = np.flatnonzero(cells_to_count(seen_pct))
    counted = rng.choice(marked, case.counts, replace=False)
    counted_pct = 100 * rng.binomial(case.leaves_counted, true[counted]) / case.leaves_counted
    curve = calibrate(seen_pct[counted], counted_pct, case.leaves_counted)
    low, high = curve.interval(seen_pct, *wilson_pct(diseased, np.full(CELLS, case.leaves_seen)))
    holds = (low <= 100 * true) & (100 * true <= high)
    return np.delete(holds, counted).mean(), np.delete(high - low, counted).mean()


def coverage(case: Case, fields: int, seed: int) -> dict:
    """Over the fields whose counts were not refused."""
    rng = np.random.default_rng(seed)
    results = []
    for _ in range(fields):
        try:
            results.append(one_field(case, rng))
        except TableError:
            continue
    held, width = np.mean(results, axis=0)
    return {"held_pct": round(100 * float(held), 1), "width": round(float(width), 1), "fields": len(results)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true", help="use the seed that settings are chosen on")
    seed = 100 if parser.parse_args().validation else 900
    for name, case in CASES.items():
        print(f"{name}: {coverage(case, 200, seed)}", flush=True)


if __name__ == "__main__":
    main()
