"""Series of counts are made up, with the faults of real cameras."""

import datetime

import numpy as np
from scipy import stats

FIRST = datetime.datetime(2026, 8, 1)
DAYS = 30
FAULTS = {
    "none": (),
    "a day missing": ("day",),
    "mornings missing": ("mornings",),
    "uneven intervals": ("uneven",),
    "steady false detections": ("trickle",),
    "false detections at midday": ("glints",),
    "the first four together": ("day", "mornings", "uneven", "trickle"),
    "starts late": ("late",),
}


def count_series(seed: int, faults=(), peak: float = 40) -> tuple[list, np.ndarray, datetime.date]:
    """Times, counts and the true date. Flowering is skewed and off-centre, and each day has its own hour."""
    rng = np.random.default_rng(seed)
    daily = stats.gamma.pdf(np.arange(DAYS), rng.uniform(2.5, 5), rng.uniform(3, 9), rng.uniform(0.9, 1.4))
    daily *= rng.lognormal(0, 0.2, DAYS) / daily.max()
    half = int(np.argmax(daily.cumsum() >= daily.sum() / 2))
    day, hour = (
        grid.ravel() for grid in np.meshgrid(np.arange(DAYS), np.arange(8, 16, 1 / 12), indexing="ij")
    )
    means = peak * daily[day] * np.exp(-0.5 * ((hour - rng.normal(11.5, 0.5, DAYS)[day]) / 1.3) ** 2)
    weather = rng.lognormal(0, 0.15, DAYS)[day]
    means += 4 * weather * ("trickle" in faults)
    means += 6 * weather * np.exp(-0.5 * ((hour - 12) / 1.5) ** 2) * ("glints" in faults)
    lost = {
        "day": day == half + rng.integers(-2, 2),
        "mornings": (hour < 12) & (half - 4 <= day) & (day < half),
        "uneven": (day <= half) & (np.arange(len(day)) % 6 > 0),
        "late": day < half - 1,
    }
    kept = ~np.any([np.zeros(len(day), bool), *(lost[name] for name in faults if name in lost)], axis=0)
    times = [FIRST + datetime.timedelta(int(d), hours=h) for d, h in zip(day[kept], hour[kept], strict=True)]
    return times, rng.poisson(means[kept]), FIRST.date() + datetime.timedelta(half)
