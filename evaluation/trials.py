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
