"""`rank` against lme4, and its time on large trials: `python -m benchmarks.ranking [--rscript PROGRAM]`.

With R's Rscript, and its packages lme4 and lmerTest, made-up trials are compared too. Needs Linux.
"""

import argparse
import io
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas

import phenoscout
from benchmarks.memory import watch_phenoscout
from evaluation.pictures import DATA
from evaluation.trials import at_sites, trial

_IN_R = """
for (file in commandArgs(TRUE)) {
  plots <- read.csv(file)
  terms <- sub("yield ~", "yield ~ 0 +", readLines(paste0(file, ".formula")))
  plots$rep <- factor(plots$rep)
  contrasts(plots$rep) <- contr.sum(3)
  model <- lmerTest::lmer(as.formula(terms), plots)
  count <- length(unique(plots$variety))
  p <- lmerTest::contestMD(model, cbind(t(contr.helmert(count)), 0, 0))[, 6]
  write.table(cbind(file, coef(summary(model))[1:count, 1:2], p), sep=",", col.names=FALSE)
}
"""


def ranked(table: Path, folder: Path, **options) -> tuple[pandas.DataFrame, phenoscout.RankingSummary]:
    summary = phenoscout.rank_varieties(
        table, folder / "r.gpkg", trait="yield", best="high", overwrite=True, **options
    )
    return pandas.DataFrame(summary.ranking).set_index("variety"), summary


def differences_pct(ours: pandas.DataFrame, theirs: pandas.DataFrame) -> list[float]:
    return [100 * (ours[name] / theirs[name] - 1).abs().max() for name in ("adjusted_mean", "se")]


def real_trials(folder: Path) -> None:
    for name in ("john.alpha", "gilmour.serpentine", "kempton.slatehall", "besag.met"):
        site = "county" if name == "besag.met" else None
        ours, summary = ranked(DATA / f"trials/{name}.csv", folder, site_column=site)
        means, errors = differences_pct(
            ours, pandas.read_csv(DATA / f"trials/{name}_lme4.csv", index_col="gen")
        )
        print(
            f"{name}: means within {means:.4f} %, standard errors within {errors:.3f} %, "
            f"heritability {summary.statistics.heritability['']:.3f}"
        )


def made_up_trials(folder: Path, rscript: str) -> None:
    """Rows and columns whose variances are 0, small or large, with a twentieth of the plots missing."""
    files = [folder / f"{seed}.csv" for seed in range(100)]
    fitted = {}
    for seed, file in enumerate(files):
        sizes = {"row": [0, 0.5, 3][seed % 3], "column": [0, 0.5, 1, 10][seed % 4]}
        trial(20, 3, 5, seed, **sizes).sample(frac=0.95, random_state=seed).to_csv(file, index=False)
        fitted[str(file)] = ranked(file, folder)
        Path(f"{file}.formula").write_text(f"{fitted[str(file)][1].statistics.model}\n")
    (folder / "fit.R").write_text(_IN_R)
    printed = subprocess.run(
        [rscript, folder / "fit.R", *files], capture_output=True, text=True, check=True
    ).stdout
    fits = pandas.read_csv(io.StringIO(printed), names=["variety", "file", "adjusted_mean", "se", "p"])
    worst = []
    for file, theirs in fits.groupby("file"):
        ours, summary = fitted[file]
        theirs.index = theirs["variety"].str.removeprefix("variety")
        worst.append(
            [*differences_pct(ours, theirs), abs(summary.statistics.tests[0]["p"] - theirs["p"].iloc[0])]
        )
    means, errors, p_values = np.max(worst, axis=0)
    print(
        f"{len(worst)} trials: means within {means:.3f} %, errors within {errors:.2f} %, "
        f"p within {p_values:.4f}"
    )


def large_trials(folder: Path) -> None:
    plots = trial(1000, 3, 50)
    sites = at_sites(20, 300, 3, 30)
    numbers = sites["site"].str[1:].astype(int)
    designs = {
        "1,000 varieties in rows and columns": plots,
        "1,000 varieties in 300 incomplete blocks, rows and columns": plots.assign(block=plots.index // 10),
        "300 varieties at 20 sites, in rows and columns": sites,
        "300 varieties at 10 sites in 2 years": sites.assign(site=numbers % 10, year=2025 + numbers // 11),
    }
    for name, design in designs.items():
        design.to_csv(folder / "large.csv", index=False)
        options = [
            "--trait=yield",
            "--best=high",
            "-o",
            folder / "large.gpkg",
            "--report",
            folder / "large.html",
        ]
        seconds, (peak_mb, *_) = watch_phenoscout("rank", folder / "large.csv", *options)
        print(f"{name}, {len(design):,} plots: {seconds:.0f} s, {peak_mb:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript")
    rscript = parser.parse_args().rscript
    warnings.simplefilter("ignore", phenoscout.PhenoscoutWarning)
    with tempfile.TemporaryDirectory() as name:
        real_trials(Path(name))
        if rscript:
            made_up_trials(Path(name), rscript)
        large_trials(Path(name))


if __name__ == "__main__":
    main()
