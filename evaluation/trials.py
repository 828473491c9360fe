"""Trials are made up with known effects."""

import numpy as np
import pandas


def trial(varieties=12, reps=3, width=4, seed=0, **sd):
    """Randomised complete replicates, laid out row by row. Each row of `width` plots is a block."""
    random = np.random.default_rng(seed)
    place = np.arange(varieties * reps)
    variety = np.concatenate([random.permutation(varieties) for _ in range(reps)])
    factors = {"variety": variety, "rep": place // varieties, "row": place // width, "column": place % width}
    sd = {"variety": 2, "rep": 1, "row": 1, "column": 1} | sd
    effects = {name: random.normal(0, sd[name], len(place))[levels] for name, levels in factors.items()}
    frame = pandas.DataFrame({"plot": place + 101} | {name: levels + 1 for name, levels in factors.items()})
    frame["variety"] = [f"V{number:02}" for number in variety]
    frame["yield"] = 50 + sum(effects.values()) + random.normal(size=len(place))
    frame.attrs["true"] = dict(zip(frame["variety"], effects["variety"], strict=True))
    return frame


def two_factors(main, varieties=6, treatments=3, reps=3, seed=0, main_sd=1):
    """A trial with no true differences. `main` names the factors that lie on main plots or strips."""
    random = np.random.default_rng(seed)
    sizes = {"variety": varieties, "treatment": treatments}
    outer, inner = ("treatment", "variety") if main == ["treatment"] else sizes
    rows = []
    for rep in range(reps):
        ground = random.normal()
        errors = {name: random.normal(0, main_sd * (name in main), size) for name, size in sizes.items()}
        order = random.permutation(sizes[inner])
        for row, first in enumerate(random.permutation(sizes[outer]), rep * sizes[outer]):
            order = order if inner in main else random.permutation(order)
            for column, second in enumerate(order):
                value = 50 + ground + errors[outer][first] + errors[inner][second] + random.normal()
                rows.append(
                    {"rep": rep, outer: first, inner: second, "row": row, "column": column, "yield": value}
                )
    return pandas.DataFrame(rows)


def subsampled(varieties=8, reps=4, samples=4, seed=0, plot_sd=1):
    """A trial with no true differences, and several samples of each plot."""
    random = np.random.default_rng(seed)
    values = 50 + random.normal(size=(reps, 1, 1)) + random.normal(0, plot_sd, (reps, varieties, 1))
    values = values + random.normal(size=(reps, varieties, samples))
    rep, variety, plant = np.indices(values.shape).reshape(3, -1)
    return pandas.DataFrame({"rep": rep, "variety": variety, "plant": plant, "yield": values.ravel()})


def at_sites(sites=4, varieties=12, reps=3, width=4, seed=0, variety_sd=2, interaction_sd=1):
    """The same varieties at several sites, whose errors differ up to threefold."""
    random = np.random.default_rng(seed)
    effects = random.normal(0, variety_sd, varieties)
    frames = []
    for site, error in enumerate(np.linspace(1, 3, sites), 1):
        plots = trial(varieties, reps, width, random.integers(2**31), variety=0)
        own = effects + random.normal(0, interaction_sd, varieties) + random.normal(0, 5)
        plots["yield"] = 50 + error * (plots["yield"] - 50) + own[plots["variety"].str[1:].astype(int)]
        plots.attrs.clear()
        frames.append(plots.assign(site=f"S{site}"))
    return pandas.concat(frames, ignore_index=True)
