"""The day on which half of the flowering is done, from counts that come and go each day.

A count is taken to be a steady background of false detections, plus the day's level times the
share that the hour of the day has. So the hours that were seen tell of those that were not.
"""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.heading.dating import Dating, Method, raised

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]

_HOURS = np.arange(24)
_MIDDAY = range(9, 15)
_WELL_SEEN = 0.5
"""Only a day of which this much was seen can show that there was no flowering."""
_LEANING = 0.02
"""How far a day leans on its neighbours: about half, if a sixth of it was seen."""
_PAUSE_DAYS = 2
_QUIET_DAYS = 2
_USUAL_DAYS = 14
_LONGEST_DAYS = 24
"""Rain may pause flowering; a whole series has quiet days at both ends; flowering takes up to two weeks."""
_BACKGROUND_SPREAD = 0.15
_SEEN_SPREAD = 0.2
_UNSEEN_SPREAD = 0.6
"""How much light and weather move a day's false detections, its count, and the guess at an unseen one."""
_TAIL_DAYS = 4
_DRAWS = 2000
_FEWEST_DAYS = 3
_HIDING_DAYS = 5
_WIDE_DAYS = 6
_GLIMPSED = 0.1


@dataclass(frozen=True)
class _Fit:
    """Counts by day and hour, less the `background`, and what follows for each day."""

    excess: Numbers
    seen: Mask
    n_images: Numbers
    background: float
    levels: Numbers
    shares: Numbers
    known: Mask
    quiet: Mask

    def flowering(self, period: Mask) -> Numbers:
        """The levels within a period."""
        return np.where(period, np.maximum(self.levels, 0), 0)

    def stands_out(self, period: Mask) -> bool:
        """Whether a period is more than the background's own ups and downs."""
        days = (period & ~self.quiet & (self.shares > _GLIMPSED)).sum()
        return bool(
            days >= _FEWEST_DAYS and _smoothed(self.flowering(period)).max() > max(self.background, 0.25)
        )


def date_flowering(times: Sequence[datetime.datetime], counts: Sequence[float], method: Method) -> Dating:
    """With `method` "paper", the date comes from the plain sum, as in Desai et al. (2019)."""
    first = min(times).date()
    day_of, hour_of = np.array([((time.date() - first).days, time.hour) for time in times]).T
    tamed = _without_outliers(day_of, np.array(counts, float))
    fit = _fitted(day_of, hour_of, tamed)
    sums = np.bincount(day_of, counts)
    periods = [run for run in _runs(~fit.quiet, fit.known) if fit.stands_out(run)]
    period = max(periods, key=lambda run: fit.levels[run].sum(), default=np.zeros(len(sums), bool))
    totals = sums.astype(np.float64) if method == "paper" else fit.flowering(period)
    days = [
        {
            "date": first + datetime.timedelta(day),
            "n_images": n_images,
            "count": sums[day] if n_images else None,
            "seen_pct": round(100 * fit.shares[day], 2),
            "level": round(max(fit.levels[day], 0), 4),
            "progress_pct": round(100 * totals[: day + 1].sum() / totals.sum(), 2) if periods else None,
        }
        for day, n_images in enumerate(fit.n_images)
    ]
    visited = np.flatnonzero(fit.n_images)
    flags = raised(
        outliers=(tamed != counts).any(),
        no_midday=fit.seen[:, _MIDDAY].any(axis=1).sum() <= len(visited) / 2,
    )
    # A hole this long could hide the true flowering, wherever it lies.
    hole = ndimage.binary_erosion(fit.shares < _GLIMPSED, np.ones(_HIDING_DAYS)).any()
    if not periods:
        few_days = len(visited) < _FEWEST_DAYS or np.median(np.diff(visited)) > _FEWEST_DAYS
        cause = raised(few_days=few_days, no_flowering=not few_days, gaps=hole and not few_days)
        return Dating(cause + flags, days, background=fit.background)

    date_10, half, date_90 = (days[_crossing(totals, share)]["date"] for share in (0.1, 0.5, 0.9))
    doubts = _doubts(fit, period)
    low, high = _interval(fit, period, doubts["starts_late"], doubts["ends_early"])
    wide = low is not None and high is not None and high - low >= _WIDE_DAYS
    flags = raised(**doubts | {"gaps": doubts["gaps"] or hole}, wide_interval=wide) + flags
    date_low, date_high = (
        None if day is None or method == "paper" else outer(first + datetime.timedelta(day), half)
        for day, outer in ((low, min), (high, max))
    )
    return Dating(flags, days, half, date_low, date_high, date_10, date_90, fit.background)


def _without_outliers(day_of: NDArray[np.int_], counts: Numbers) -> Numbers:
    """A frame far above all others within two days, as through a wet lens, is brought down to them."""
    tamed = counts.copy()
    for day in np.unique(day_of):
        near = np.flatnonzero(np.abs(day_of - day) <= 2)
        if len(near) > 3:
            second, top = near[np.argsort(counts[near])[-2:]]
            if day_of[top] == day and counts[top] > 2.5 * counts[second] + 5:
                tamed[top] = counts[second]
    return tamed


def _fitted(day_of: NDArray[np.int_], hour_of: NDArray[np.int_], counts: Numbers) -> _Fit:
    frames, sums = np.zeros((2, day_of.max() + 1, len(_HOURS)))
    np.add.at(frames, (day_of, hour_of), 1)
    np.add.at(sums, (day_of, hour_of), counts)
    seen = frames > 0
    means = sums / np.maximum(frames, 1)
    n_images = frames.sum(axis=1)
    background = float(np.quantile(means[seen], 0.1))
    for _ in range(3):
        levels, shares = _daily_levels(means - background, seen)
        known = shares >= min(_WELL_SEEN, shares.max())
        background, quiet = _background(levels + background, known, n_images, background)
    levels, shares = _daily_levels(means - background, seen)
    return _Fit(means - background, seen, n_images, background, levels, shares, known, quiet)


def _doubts(fit: _Fit, period: Mask) -> dict[str, bool]:
    flowering = fit.flowering(period)
    start, end = np.flatnonzero(period)[[0, -1]]
    late, early = ((fit.quiet & fit.known)[part].sum() < _QUIET_DAYS for part in (np.s_[:start], np.s_[end:]))
    # Anthers are gone for a part of each day. What is there from morning to evening is something else.
    long_days = [np.ptp(_HOURS[hours]) >= 6 if hours.any() else False for hours in fit.seen]
    floors = np.where(fit.seen, fit.excess, np.inf).min(axis=1)[period & np.array(long_days)]
    edges = [flowering[at] for cut, at in ((late, start), (early, end)) if not cut]
    return {
        "starts_late": late,
        "ends_early": early,
        "gaps": flowering @ (1 - fit.shares) > 0.2 * flowering.sum(),
        "other_peaks": fit.levels[~fit.quiet & ~period].sum() > 0.25 * flowering.sum(),
        "too_long": end - start >= _LONGEST_DAYS,
        "all_day": np.maximum(floors, 0).sum() > 0.3 * flowering.sum(),
        "abrupt": max(edges, default=0) > 0.8 * flowering.max(),
    }


def _smoothed(levels: Numbers) -> Numbers:
    return np.asarray(ndimage.uniform_filter1d(levels, 3, mode="nearest"))


def _daily_levels(excess: Numbers, seen: Mask) -> tuple[Numbers, Numbers]:
    """Each day's mean over all the camera's hours, and the share of a day's flowering that was in view."""
    excess = excess * seen
    hours = seen.any(axis=0)
    # The fit starts from a midday peak, and keeps a trace of it for hours that the data say little about.
    shape = usual = hours * (0.05 + np.exp(-0.5 * ((_HOURS - 11.5) / 2) ** 2))
    for _ in range(20):
        heights = np.maximum(excess.sum(axis=1), 0) / np.maximum(seen @ shape, 1e-9)
        trace = 0.02 * heights.sum() + 1e-9
        shape = (np.maximum(excess.sum(axis=0), 0) + trace * usual / usual.sum()) / (heights @ seen + trace)
        shape /= shape.sum()
    shares = np.minimum(seen @ shape, 1)
    # The unseen hours follow a curve that keeps close to each day's own figure as far as that was seen.
    own = excess.sum(axis=1) / np.maximum(shares, 1e-9)
    weights = (shares / (1.01 - shares)) ** 2
    steps = np.diff(np.eye(len(own)), axis=0)
    guess = np.linalg.solve(np.diag(weights) + _LEANING * steps.T @ steps, weights * own)
    return (excess.sum(axis=1) + (1 - shares) * guess) / hours.sum(), shares


def _background(means: Numbers, known: Mask, n_images: Numbers, least: float) -> tuple[float, Mask]:
    """The false detections in a frame, and the days that have nothing more."""
    background = least
    peak = _smoothed(means).max()
    # Glints peak at midday too. A series that outlasts any flowering shows their level on its lowest days.
    if known.sum() > _USUAL_DAYS:
        background = max(background, float(np.quantile(means[known], 0.1)))
    for _ in range(10):
        noise = np.sqrt(background / np.maximum(n_images, 1) + (_BACKGROUND_SPREAD * background) ** 2)
        quiet = means <= background + max(0.03 * (peak - background), 1e-9) + 2.5 * noise
        if (quiet & known).sum() >= _QUIET_DAYS:
            background = max(float(np.median(means[quiet & known])), 0)
    return background, quiet


def _runs(active: Mask, known: Mask) -> list[Mask]:
    """Stretches of active days, joined over short pauses. A day that wasn't seen is no pause."""
    days = np.flatnonzero(active)
    pauses = np.cumsum(~active & known)
    groups = np.split(days, np.flatnonzero(np.diff(pauses[days]) > _PAUSE_DAYS) + 1) if days.size else []
    return [np.isin(np.arange(len(active)), np.arange(group[0], group[-1] + 1)) for group in groups]


def _crossing(totals: Numbers, share: float) -> int:
    return int(np.argmax(np.cumsum(totals) >= share * totals.sum() * (1 - 1e-12)))


def _interval(fit: _Fit, period: Mask, late: bool, early: bool) -> tuple[int | None, int | None]:
    """The middle 95 % of the dates of series that could have given these counts."""
    flowering = fit.flowering(period)
    background = fit.background
    rng = np.random.default_rng(0)
    size = (_DRAWS, len(flowering))
    spread = _SEEN_SPREAD * fit.shares + _UNSEEN_SPREAD * (1 - fit.shares)
    noise = np.sqrt(
        (flowering + background) / np.maximum(fit.n_images, 1) + (_BACKGROUND_SPREAD * background) ** 2
    )
    draws = flowering * rng.lognormal(-(spread**2) / 2, spread, size) + period * rng.normal(0, noise, size)
    inside = flowering[period]
    smooth = _smoothed(flowering)[period]
    before, after = (
        cut * edge.mean() * rng.uniform(0, 1, (_DRAWS, 1)) * np.ones(_TAIL_DAYS)
        for cut, edge in ((late, inside[:2]), (early, inside[-2:]))
    )
    sums = np.hstack([before, np.maximum(draws, 0), after]).cumsum(axis=1)
    halves = (sums >= sums[:, -1:] / 2).argmax(axis=1) - _TAIL_DAYS
    ends = np.quantile(halves, [0.025, 0.975], method="nearest")
    # A series that is at its height when it starts or stops says nothing of what lies beyond.
    low, high = (
        None if cut and smooth[at] > 0.9 * smooth.max() else int(ends[at])
        for cut, at in ((late, 0), (early, -1))
    )
    return low, high
