"""Finds the day on which half of the flowering is done, from counts that come and go each day.

A count is taken to be a steady background of false detections, plus the day's level times the
share that the hour of the day has. So the hours that were seen tell of those that were not.
"""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.heading.dating import Dating, Method, raised_flags

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]

_HOURS = np.arange(24)
_MIDDAY = range(9, 15)
_WELL_SEEN = 0.5
"""Only a day of which this share was seen can show that there was no flowering."""
_SMOOTHING = 0.02
"""This weighs how far a day's level leans on its neighbours: about half, if a sixth of it was seen."""
_PAUSE_DAYS = 2
"""Flowering may pause for this many days, as in rain, and still be one period."""
_QUIET_DAYS = 2
"""A whole series has at least this many quiet days at each end."""
_USUAL_DAYS = 14
"""Flowering usually takes up to this many days."""
_LONGEST_DAYS = 24
"""A period that lasts longer than this is flagged as too long to be flowering."""
_BACKGROUND_SPREAD = 0.15
"""Light and weather move a day's false detections by this share."""
_SEEN_SPREAD = 0.2
"""Light and weather move the count of a day that was seen by this share."""
_UNSEEN_SPREAD = 0.6
"""The guess at a day that wasn't seen is uncertain by this share."""
_TAIL_DAYS = 4
"""Flowering that the start or end of a series cuts off may go on for up to this many days."""
_DRAWS = 2000
"""The interval comes from this many simulated series."""
_MIN_DAYS = 3
"""A period needs at least this many days of flowering."""
_HIDING_DAYS = 5
"""This many unseen days in a row are flagged as a gap."""
_WIDE_DAYS = 6
"""An interval whose ends are at least this many days apart is flagged as wide."""
_LOW_SHARE = 0.15
"""A day under this share of the peak may have nothing but false detections."""
_FLAT_SHARE = 0.6
"""A day is flat if its quietest hour has this share of its mean. Real flowering has about 0.3 at 9 h."""
_GLIMPSED = 0.1
"""A day of which less than this share was seen counts as unseen."""


@dataclass(frozen=True)
class _Fit:
    """A fit splits a series' counts into a steady `background` and a level for each day.

    `excess` is the mean count less the background, and `seen` whether there was a frame, both by day and
    hour. The other arrays are by day: `shares` is the share of its flowering that was in view, `known`
    whether that is enough to judge it, and `quiet` whether it has no more than the background.
    """

    excess: Numbers
    seen: Mask
    n_images: Numbers
    background: float
    levels: Numbers
    shares: Numbers
    known: Mask
    quiet: Mask

    def flowering(self, period: Mask) -> Numbers:
        """Return the daily levels within a period, with zero outside it and for negative ones."""
        return np.where(period, np.maximum(self.levels, 0), 0)

    def without_strays(self, run: Mask) -> Mask:
        """Return a run of days without the low ones at its ends that a quiet day parts from the rest."""
        parts = ndimage.label(run & ~(self.quiet & self.known))[0]
        strong = parts[run & (parts > 0) & (self.levels >= _LOW_SHARE * self.levels[run].max())]
        days = np.flatnonzero(np.isin(parts, strong))
        return (
            run & (np.arange(len(run)) >= days[0]) & (np.arange(len(run)) <= days[-1]) if days.size else run
        )

    def stands_out(self, period: Mask) -> bool:
        """Return whether a period is more than the background's own ups and downs."""
        days = (period & ~self.quiet & (self.shares > _GLIMPSED)).sum()
        return bool(
            days >= _MIN_DAYS and _smoothed(self.flowering(period)).max() > max(self.background, 0.25)
        )


def date_flowering(
    times: Sequence[datetime.datetime],
    counts: Sequence[float],
    method: Method,
    no_flowers_until: datetime.date | None = None,
) -> Dating:
    """Estimate the heading date, with its interval and flags, from counts of flowers.

    With `method` "paper", the date comes from the plain sum, as in Desai et al. (2019), and has no
    interval.
    """
    first = min(times).date()
    day_of, hour_of = np.array([((time.date() - first).days, time.hour) for time in times]).T
    capped = _without_outliers(day_of, np.array(counts, float))
    fit = _fitted(day_of, hour_of, capped, (no_flowers_until - first).days + 1 if no_flowers_until else 0)
    sums = np.bincount(day_of, counts)
    periods = [run for run in map(fit.without_strays, _runs(~fit.quiet, fit.known)) if fit.stands_out(run)]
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
    flags = raised_flags(
        outliers=(capped != counts).any(),
        no_midday=fit.seen[:, _MIDDAY].any(axis=1).sum() <= len(visited) / 2,
    )
    # A hole this long could hide the true flowering, wherever it lies.
    hole = ndimage.binary_erosion(fit.shares < _GLIMPSED, np.ones(_HIDING_DAYS)).any()
    if not periods:
        few_days = len(visited) < _MIN_DAYS or np.median(np.diff(visited)) > _MIN_DAYS
        cause = raised_flags(few_days=few_days, no_flowering=not few_days, gaps=hole and not few_days)
        return Dating(cause + flags, days, background=round(fit.background, 9))

    date_10, half, date_90 = (days[_crossing(totals, share)]["date"] for share in (0.1, 0.5, 0.9))
    period_flags = _period_flags(fit, period)
    low, high = _interval(fit, period, period_flags["starts_late"], period_flags["ends_early"])
    wide = high - low >= _WIDE_DAYS
    period_flags["gaps"] = period_flags["gaps"] or bool(hole)
    flags = raised_flags(**period_flags, wide_interval=wide) + flags
    date_low = None
    date_high = None
    start = int(np.argmax(period))
    # Flowering may have begun on a day that wasn't seen.
    is_start_seen = not period_flags["starts_late"] and fit.known[start - 1]
    if method != "paper":
        if not period_flags["starts_late"]:
            date_low = min(first + datetime.timedelta(low), half)
        if not period_flags["ends_early"]:
            date_high = max(first + datetime.timedelta(high), half)
    return Dating(
        flags,
        days,
        heading_date=half,
        date_low=date_low,
        date_high=date_high,
        date_10=date_10,
        date_90=date_90,
        first_flower_date=days[start]["date"] if is_start_seen else None,
        background=round(fit.background, 9),
    )


def _without_outliers(day_of: NDArray[np.int_], counts: Numbers) -> Numbers:
    """Cap a count that is far above all others within two days, as through a wet lens, at the next one."""
    capped = counts.copy()
    for day in np.unique(day_of):
        near = np.flatnonzero(np.abs(day_of - day) <= 2)
        if len(near) > 3:
            second, top = near[np.argsort(counts[near])[-2:]]
            if day_of[top] == day and counts[top] > 2.5 * counts[second] + 5:
                capped[top] = counts[second]
    return capped


def _fitted(day_of: NDArray[np.int_], hour_of: NDArray[np.int_], counts: Numbers, bare_days: int) -> _Fit:
    """Fit the background and the daily levels, by estimating each from the other in turn.

    The first `bare_days` are known to have no flowers.
    """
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
        background, quiet = _background(levels + background, known, n_images, background, bare_days)
    levels, shares = _daily_levels(means - background, seen)
    return _Fit(
        excess=means - background,
        seen=seen,
        n_images=n_images,
        background=background,
        levels=levels,
        shares=shares,
        known=known,
        quiet=quiet,
    )


def _period_flags(fit: _Fit, period: Mask) -> dict[str, bool]:
    """Return, for each flag that concerns the main period, whether it applies."""
    flowering = fit.flowering(period)
    start, end = np.flatnonzero(period)[[0, -1]]
    seen_quiet = fit.quiet & fit.known
    late = seen_quiet[:start].sum() < _QUIET_DAYS
    early = seen_quiet[end:].sum() < _QUIET_DAYS
    # Anthers are gone for a part of each day. What is there from morning to evening is something else.
    long_days = [np.ptp(_HOURS[hours]) >= 6 if hours.any() else False for hours in fit.seen]
    floors = np.where(fit.seen, fit.excess, np.inf).min(axis=1)
    is_flat = np.array(long_days) & (floors > _FLAT_SHARE * flowering)
    edges = [flowering[at] for cut, at in ((late, start), (early, end)) if not cut]
    return {
        "starts_late": late,
        "ends_early": early,
        "gaps": flowering @ (1 - fit.shares) > 0.2 * flowering.sum(),
        "other_peaks": fit.levels[~fit.quiet & ~period].sum() > 0.25 * flowering.sum(),
        "too_long": end - start >= _LONGEST_DAYS,
        "all_day": flowering[is_flat].sum() > 0.3 * flowering.sum(),
        "abrupt": max(edges, default=0) > 0.8 * flowering.max(),
    }


def _smoothed(levels: Numbers) -> Numbers:
    """Return the three-day moving average."""
    return np.asarray(ndimage.uniform_filter1d(levels, 3, mode="nearest"))


def _daily_levels(excess: Numbers, seen: Mask) -> tuple[Numbers, Numbers]:
    """Return each day's mean over all the camera's hours, and the share of its flowering that was seen."""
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
    guess = np.linalg.solve(np.diag(weights) + _SMOOTHING * steps.T @ steps, weights * own)
    return (excess.sum(axis=1) + (1 - shares) * guess) / hours.sum(), shares


def _background(
    means: Numbers, known: Mask, n_images: Numbers, least: float, bare_days: int
) -> tuple[float, Mask]:
    """Estimate the false detections in a frame, and find the quiet days, which have nothing more."""
    background = least
    peak = _smoothed(means).max()
    # Glints peak at midday too. A series that outlasts any flowering shows their level on its lowest days.
    if known.sum() > _USUAL_DAYS:
        background = max(background, float(np.quantile(means[known], 0.1)))
    is_bare = np.arange(len(means)) < bare_days
    if (is_bare & known).any():
        background = float(np.median(means[is_bare & known]))
    for _ in range(10):
        beside = _levels_beside(means, known, background, peak)
        usual = np.where(beside > (1 + 2 * _BACKGROUND_SPREAD) * background, beside, background)
        noise = np.sqrt(usual / np.maximum(n_images, 1) + (_BACKGROUND_SPREAD * usual) ** 2)
        quiet = is_bare | (means <= usual + max(0.03 * (peak - background), 1e-9) + 2.5 * noise)
        if (quiet & known).sum() >= _QUIET_DAYS:
            background = max(float(np.median(means[quiet & known])), 0)
    return background, quiet


def _levels_beside(means: Numbers, known: Mask, background: float, peak: float) -> Numbers:
    """Return for each day the mean of the low days on its side of the flowering, or 0 if there are too few.

    False detections may come only now and then, and old panicles add to them afterwards.
    """
    is_high = means > background + _LOW_SHARE * (peak - background)
    is_apart = known & ~ndimage.binary_dilation(is_high, iterations=_PAUSE_DAYS)
    is_after = np.arange(len(means)) > np.argmax(_smoothed(means))
    levels = np.zeros(len(means))
    for side in (is_after, ~is_after):
        if (side & is_apart).sum() >= _MIN_DAYS:
            levels[side] = means[side & is_apart].mean()
    return levels


def _runs(active: Mask, known: Mask) -> list[Mask]:
    """Return a mask for each run of active days, joined over short pauses. An unseen day is no pause."""
    days = np.flatnonzero(active)
    if not days.size:
        return []
    pauses = np.cumsum(~active & known)
    groups = np.split(days, np.flatnonzero(np.diff(pauses[days]) > _PAUSE_DAYS) + 1)
    return [np.isin(np.arange(len(active)), np.arange(group[0], group[-1] + 1)) for group in groups]


def _crossing(totals: Numbers, share: float) -> int:
    """Return the index of the first day on which the cumulative sum reaches `share` of the total."""
    return int(np.argmax(np.cumsum(totals) >= share * totals.sum() * (1 - 1e-12)))


def _interval(fit: _Fit, period: Mask, late: bool, early: bool) -> tuple[int, int]:
    """Return the 95 % interval of the heading day, by simulating series that could give these counts.

    Its ends are indices of days. A series that is cut off `late` or `early` may go on beyond that end.
    """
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
    # Both tails are always drawn, but a tail is zero unless the series is cut off at that end.
    before = late * inside[:2].mean() * rng.uniform(0, 1, (_DRAWS, 1)) * np.ones(_TAIL_DAYS)
    after = early * inside[-2:].mean() * rng.uniform(0, 1, (_DRAWS, 1)) * np.ones(_TAIL_DAYS)
    sums = np.hstack([before, np.maximum(draws, 0), after]).cumsum(axis=1)
    halves = (sums >= sums[:, -1:] / 2).argmax(axis=1) - _TAIL_DAYS
    ends = np.quantile(halves, [0.025, 0.975], method="nearest")
    return int(ends[0]), int(ends[-1])
