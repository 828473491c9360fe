"""The trials of several inputs are joined into one, in which each input is a site or holds some."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import shapely

from phenoscout.errors import TableError
from phenoscout.ground import reprojected
from phenoscout.outputs import IN_MEMORY_PREFIX
from phenoscout.ranking.field_book import warn_of_spellings
from phenoscout.ranking.gathering import Gathered
from phenoscout.ranking.trial import Levels, Trial
from phenoscout.vector.schema import free_name


def joined(parts: Sequence[Gathered], paths: Sequence[Path]) -> Gathered:
    """Join what was read from these paths. Columns of sites that don't vary are dropped.

    Dates become days of the year.
    """
    for (first, path), (second, other) in combinations(zip(parts, paths, strict=True), 2):
        _require_joinable(first, second, f"{path} and {other}")
    first = parts[0]
    trials = [part.trial for part in parts]
    factors = dict.fromkeys(factor for trial in trials for factor in trial.levels)
    trial = replace(
        first.trial,
        ids=[name for trial in trials for name in trial.ids],
        values=np.concatenate([trial.values for trial in trials]),
        levels={
            factor: [level for trial in trials for level in trial.levels.get(factor, [None] * len(trial.ids))]
            for factor in factors
        },
        barred=[flag for trial in trials for flag in trial.barred],
        headings={factor: name for trial in reversed(trials) for factor, name in trial.headings.items()},
        checks=list(dict.fromkeys(check for trial in trials for check in trial.checks)),
        sites=_varying(_sites(trials, paths)),
    )
    of_inputs = {
        f: own for f, own in trial.levels.items() if f in ("variety", "treatment") and len(parts) > 1
    }
    for factor, levels in {**of_inputs, **trial.sites}.items():
        warn_of_spellings(factor, levels)
    year_starts = _year_starts(trial) if trial.is_date else {}
    for site, plots in trial.plots_by_site().items() if year_starts else ():
        trial.values[plots] -= year_starts[site].toordinal()
    shapes = [reprojected(part.shapes, part.crs, first.crs) for part in parts if part.shapes is not None]
    limits = [
        limit if len(parts) == 1 or all(limit in own.limits for own in parts) else f"In {name}: {limit}"
        for part, name in zip(parts, _names(paths), strict=True)
        for limit in part.limits
    ]
    return replace(
        first,
        trial=trial,
        year_starts=year_starts,
        shapes=np.concatenate(shapes) if len(shapes) == len(parts) else None,
        columns=first.columns | ({"site": " and ".join(trial.sites)} if trial.sites else {}),
        limits=list(dict.fromkeys(limits)),
    )


def _year_starts(trial: Trial) -> dict[str, datetime.date]:
    """Return the day from which each site's dates are counted, so that all fall into the first one's year."""
    days = {site: trial.values[plots] for site, plots in trial.plots_by_site().items()}
    first = np.nanmin(trial.values)
    year = datetime.date.fromordinal(int(first)).year
    starts = {}
    for site, own in days.items():
        later = round((np.nanmin(own) - first) / 365.25) if np.isfinite(own).any() else 0
        starts[site] = datetime.date(year + later - 1, 12, 31)
    return starts | {"": datetime.date(year - 1, 12, 31)}


def _sites(trials: Sequence[Trial], paths: Sequence[Path]) -> Levels:
    """Return the inputs' own columns of sites, and their files' names unless those tell them apart."""
    headings = trials[0].sites.keys()
    if all(trial.sites.keys() == headings for trial in trials):
        own = {heading: [level for trial in trials for level in trial.sites[heading]] for heading in headings}
        names = [site for trial in trials for site in trial.plots_by_site()]
        if len(set(names)) == len(names):
            return own
        files = [name for trial, name in zip(trials, _names(paths), strict=True) for _ in trial.ids]
        return {free_name("site", own): files, **own}
    sites = []
    for trial, name in zip(trials, _names(paths), strict=True):
        within = replace(trial, sites=_varying(trial.sites))
        sites += [
            None if own is None else f"{name} {own}".strip()
            for own in map(within.site_of, range(len(trial.ids)))
        ]
    return {"site": sites}


def _varying(sites: Levels) -> Levels:
    """Return the columns that vary, without any that only repeats another, as a site's number does."""
    kept: dict[str, Sequence[str | None]] = {}
    for heading, levels in sites.items():
        count = len(set(levels))
        repeats = any(
            len(set(own)) == len(set(zip(own, levels, strict=True))) == count for own in kept.values()
        )
        if count > 1 and not repeats:
            kept[heading] = levels
    return kept


def _names(paths: Sequence[Path]) -> list[str]:
    """Name the inputs by their files, or else by their folders, or else by their numbers."""
    files = [path.stem for path in paths]
    folders = [path.absolute().parent.name for path in paths]
    for names in (files, folders):
        if len(set(names)) == len(paths) and not any(name.startswith(IN_MEMORY_PREFIX) for name in names):
            return names
    return [f"input {number + 1}" for number in range(len(paths))]


def _require_joinable(first: Gathered, second: Gathered, both: str) -> None:
    one, other = first.trial, second.trial
    if ("treatment" in one.levels, one.is_date) != ("treatment" in other.levels, other.is_date):
        kind = "treatments" if one.is_date == other.is_date else "dates as its trait"
        raise TableError(f"Only one of {both} has {kind}, so they can't be ranked together.")
    if (one.ids, one.levels) != (other.ids, other.levels):
        return
    is_same_ground = (
        first.shapes is not None
        and second.shapes is not None
        and one.sites == other.sites
        and shapely.equals_exact(first.shapes, second.shapes).all()
    )
    if is_same_ground or np.array_equal(one.values, other.values, equal_nan=True):
        raise TableError(
            f"{both} hold the same plots, but each input must be a site or a year of its own. "
            "Join the dates of one trial with `phenoscout season`."
        )
