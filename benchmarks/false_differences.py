"""How often `rank` finds a difference where there is none: `python -m benchmarks.false_differences`.

Each kind of trial is made up 1,000 times, in several sizes, and with errors of its larger units that are 0,
small or large. A test at 5 % should be significant in 5 % of them.
"""

import tempfile
import warnings
from pathlib import Path

import phenoscout
from evaluation.trials import at_sites, subsampled, two_factors

TRIALS = 1000
_SPREADS = (0, 0.5, 1, 2)
_SIZES = ((3, 4, 6), (6, 3, 3), (12, 2, 4))


def laid_out(main, is_mapped):
    def make(seed):
        plots = two_factors(main, *_SIZES[seed % 3], seed, _SPREADS[seed % 4])
        return plots if is_mapped else plots.drop(columns=["row", "column"])

    return make


def sampled(seed):
    """A tenth of the samples are missing."""
    plots = subsampled(*_SIZES[seed % 3], seed, _SPREADS[seed % 4])
    return plots.sample(frac=0.9, random_state=seed)


def sites(interaction_sds):
    def make(seed):
        plots = at_sites(3 + seed % 3, seed=seed, variety_sd=0, interaction_sd=interaction_sds[seed % 4])
        return plots.drop(columns=["row", "column"])

    return make


def kinds():
    """Each kind's maker, its options, and the term that is tested."""
    mains = {
        "Varieties on main plots": ["variety"],
        "Treatments on main plots": ["treatment"],
        "Strip plots": ["variety", "treatment"],
    }
    for name, main in mains.items():
        yield f"{name}, with rows and columns", laid_out(main, True), {}, "variety"
        yield f"{name}, without", laid_out(main, False), {}, "variety"
    yield "Samples of plots", sampled, {"sample_column": "plant"}, "variety"
    yield "Several sites", sites(_SPREADS), {}, "variety"
    yield "Several sites, with no interaction", sites([0] * 4), {}, "variety:site"


def main() -> None:
    warnings.simplefilter("ignore", phenoscout.PhenoscoutWarning)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "r.gpkg")
        for name, make, options, term in kinds():
            significant = 0
            for seed in range(TRIALS):
                summary = phenoscout.rank_varieties(
                    make(seed), output, trait="yield", best="high", overwrite=True, **options
                )
                significant += next(t["p"] for t in summary.statistics.tests if t["term"] == term) < 0.05
            print(f"{name}: {term} is significant in {100 * significant / TRIALS:.1f} %", flush=True)


if __name__ == "__main__":
    main()
