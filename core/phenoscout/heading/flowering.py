"""The day on which half of the flowering is done, from counts that come and go each day.

A count is taken to be a steady background of false detections, plus the day's level times the
share that the hour of the day has. So the hours that were seen tell of those that were not.
"""

import datetime
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.heading.dating import Dating, Method, raised

Numbers = NDArray[np.float64]

_HOURS, _MIDDAY = np.arange(24), range(9, 15)
_WELL_SEEN = 0.5
"""Only a day of which this much was seen can show that there was no flowering."""
_LEANING = 0.02
"""How far a day leans on its neighbours: about half, if a sixth of it was seen."""
_PAUSE_DAYS, _QUIET_DAYS, _USUAL_DAYS, _LONGEST_DAYS = 2, 2, 14, 24
"""Rain may pause flowering; a whole series has quiet days at both ends; flowering takes up to two weeks."""
_BACKGROUND_SPREAD, _SEEN_SPREAD, _UNSEEN_SPREAD = 0.15, 0.2, 0.6
"""How much light and weather move a day's false detections, its count, and the guess at an unseen one."""
_TAIL_DAYS, _DRAWS = 4, 2000


def date_flowering(times: Sequence[datetime.datetime], counts: Sequence[float], method: Method) -> Dating:
    """With `method` "paper", the date comes from the plain sum, as in Desai et al. (2019)."""
    first = min(times).date()
    places = np.array([((time.date() - first).days, time.hour) for time in times]).T
    frames, sums = np.zeros((2, places[0].max() + 1, len(_HOURS)))
    np.add.at(frames, tuple(places), 1)
    np.add.at(sums, tuple(places), counts)
    seen, means, n_images = frames > 0, sums / np.maximum(frames, 1), frames.sum(axis=1)

    background = float(np.quantile(means[seen], 0.1))
    for _ in range(3):
        levels, shares = _daily_levels(means - background, seen)
        known = shares >= min(_WELL_SEEN, shares.max())
        background, quiet = _background(levels + background, known, n_images, background)
    levels, shares = _daily_levels(means - background, seen)
    runs = _runs(~quiet, known)
    period = max(runs, key=lambda run: levels[run].sum(), default=np.zeros(len(levels), bool))
    flowering = np.where(period, np.maximum(levels, 0), 0)
    smooth = ndimage.uniform_filter1d(flowering, 3, mode="nearest")
    few_days = np.count_nonzero(n_images) < 3
    stands_out = (period & ~quiet & (shares > 0.1)).sum() >= 3 and smooth.max() > max(background, 0.25)
    dated = stands_out and not few_days and flowering.any()

    totals = sums.sum(axis=1) if method == "paper" else flowering
    days = [
        {
            "date": first + datetime.timedelta(day),
            "n_images": n_images[day],
            "count": sums[day].sum() if n_images[day] else None,
            "seen_pct": 100 * shares[day],
            "level": max(levels[day], 0),
            "progress_pct": 100 * totals[: day + 1].sum() / totals.sum() if dated else None,
        }
        for day in range(len(levels))
    ]
    flags = raised(no_midday=not (seen[:, _MIDDAY].any(axis=1).sum() > np.count_nonzero(n_images) / 2))
    if not dated:
        return Dating(["few_days" if few_days else "no_flowering", *flags], days, background=background)

    start, end = np.flatnonzero(period)[[0, -1]]
    late, early = ((quiet & known)[part].sum() < _QUIET_DAYS for part in (np.s_[:start], np.s_[end:]))
    flags += raised(
        starts_late=late,
        ends_early=early,
        gaps=flowering @ (1 - shares) > 0.2 * flowering.sum(),
        other_peaks=levels[~quiet & ~period].sum() > 0.3 * flowering.sum(),
        too_long=end - start >= _LONGEST_DAYS,
    )
    date_10, half, date_90 = (days[_crossing(totals, share)]["date"] for share in (0.1, 0.5, 0.9))
    dating = Dating(flags, days, half, None, None, date_10, date_90, background)
    if method == "paper":
        return dating
    low, high = _interval(flowering, period, shares, n_images, background, late, early)
    # A series that is at its height when it starts or stops says nothing of what lies beyond.
    open_low, open_high = (
        cut and smooth[at] > 0.9 * smooth.max() for cut, at in ((late, start), (early, end))
    )
    return replace(
        dating,
        date_low=None if open_low else min(first + datetime.timedelta(low), half),
        date_high=None if open_high else max(first + datetime.timedelta(high), half),
    )


def _daily_levels(excess: Numbers, seen: NDArray[np.bool_]) -> tuple[Numbers, Numbers]:
    """Each day's mean over all the camera's hours, and the share of a day's flowering that was in view."""
    excess, hours = excess * seen, seen.any(axis=0)
    # The fit starts from a midday peak, and keeps a trace of it for hours that the data say little about.
    shape = usual = hours * (0.05 + np.exp(-0.5 * ((_HOURS - 11.5) / 2) ** 2))
    for _ in range(20):
        heights = np.maximum(excess.sum(axis=1), 0) / np.maximum(seen @ shape, 1e-9)
        trace = 0.02 * heights.sum() + 1e-9
        shape = (np.maximum(excess.sum(axis=0), 0) + trace * usual / usual.sum()) / (heights @ seen + trace)
        shape /= shape.sum()
    shares = np.minimum(seen @ shape, 1)
    # The unseen hours follow a curve that keeps close to each day's own figure as far as that was seen.
    own, weights = excess.sum(axis=1) / np.maximum(shares, 1e-9), (shares / (1.01 - shares)) ** 2
    steps = np.diff(np.eye(len(own)), axis=0)
    guess = np.linalg.solve(np.diag(weights) + _LEANING * steps.T @ steps, weights * own)
    return (excess.sum(axis=1) + (1 - shares) * guess) / hours.sum(), shares


def _background(
    means: Numbers, known: NDArray[np.bool_], n_images: Numbers, least: float
) -> tuple[float, NDArray[np.bool_]]:
    """The false detections in a frame, and the days that have nothing more."""
    background, peak = least, ndimage.uniform_filter1d(means, 3, mode="nearest").max()
    # Glints peak at midday too. A series that outlasts any flowering shows their level on its lowest days.
    if known.sum() > _USUAL_DAYS:
        background = max(background, float(np.quantile(means[known], 0.1)))
    for _ in range(10):
        noise = np.sqrt(background / np.maximum(n_images, 1) + (_BACKGROUND_SPREAD * background) ** 2)
        quiet = means <= background + max(0.03 * (peak - background), 1e-9) + 2.5 * noise
        if (quiet & known).sum() >= _QUIET_DAYS:
            background = max(float(np.median(means[quiet & known])), 0)
    return background, quiet


def _runs(active: NDArray[np.bool_], known: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
    """Stretches of active days, joined over short pauses. A day that wasn't seen is no pause."""
    days, pauses = np.flatnonzero(active), np.cumsum(~active & known)
    groups = np.split(days, np.flatnonzero(np.diff(pauses[days]) > _PAUSE_DAYS) + 1) if days.size else []
    return [np.isin(np.arange(len(active)), np.arange(group[0], group[-1] + 1)) for group in groups]


def _crossing(totals: Numbers, share: float) -> int:
    return int(np.argmax(np.cumsum(totals) >= share * totals.sum() * (1 - 1e-12)))


def _interval(
    flowering: Numbers,
    period: NDArray[np.bool_],
    shares: Numbers,
    n_images: Numbers,
    background: float,
    late: bool,
    early: bool,
) -> tuple[int, int]:
    """The middle 95 % of the dates of series that could have given these counts."""
    rng, size = np.random.default_rng(0), (_DRAWS, len(flowering))
    spread = _SEEN_SPREAD * shares + _UNSEEN_SPREAD * (1 - shares)
    noise = np.sqrt(
        (flowering + background) / np.maximum(n_images, 1) + (_BACKGROUND_SPREAD * background) ** 2
    )
    draws = flowering * rng.lognormal(-(spread**2) / 2, spread, size) + period * rng.normal(0, noise, size)
    inside = flowering[period]
    before, after = (
        cut * edge.mean() * rng.uniform(0, 1, (_DRAWS, 1)) * np.ones(_TAIL_DAYS)
        for cut, edge in ((late, inside[:2]), (early, inside[-2:]))
    )
    sums = np.hstack([before, np.maximum(draws, 0), after]).cumsum(axis=1)
    halves = (sums >= sums[:, -1:] / 2).argmax(axis=1) - _TAIL_DAYS
    low, high = np.quantile(halves, [0.025, 0.975], method="nearest")
    return int(low), int(high)
