"""The plot results of several dates are read together, and refused if they can't be compared."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyproj
import shapely

from phenoscout.days import parse_day
from phenoscout.errors import LayerError, PictureQualityWarning, SeasonWarning, SettingError, listed, warn
from phenoscout.ground import polygons_of
from phenoscout.leaves.quality import MAX_UNREADABLE_PCT, faults_among
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.results.opening import read_result
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.schema import kept_fields
from phenoscout.vector.tables import Table, id_key, table_of

_MIN_OVERLAP = 0.2
"""Outlines of one id that share less than this have probably been numbered differently."""


@dataclass
class Plot:
    """A plot holds its id as its layer has it, the layer's own columns, and its measures on each date.

    `sources` has the result that each date came from.
    """

    id: Any
    shape: shapely.Geometry
    own: dict[str, Any]
    seen: dict[datetime.date, dict[str, Any]] = field(default_factory=dict)
    sources: dict[datetime.date, Path] = field(default_factory=dict)


@dataclass
class Flights:
    """This holds the plots of all dates, keyed by `id_key`.

    `own` gives the types of the plot layer's own fields, and `measures` those of ours. `mixed` says how the
    dates' methods differ.
    """

    crs: pyproj.CRS
    id_field: str
    own: dict[str, str] = field(default_factory=dict)
    measures: dict[str, str] = field(default_factory=dict)
    plots: dict[str, Plot] = field(default_factory=dict)
    limits: list[str] = field(default_factory=list)
    mixed: list[str] = field(default_factory=list)
    records: dict[Path, dict[str, Any]] = field(default_factory=dict)

    @property
    def days(self) -> list[datetime.date]:
        """Return the days of the flights, in order."""
        return sorted({day for plot in self.plots.values() for day in plot.seen})

    def as_table(self) -> Table:
        """Return the plot layer's own columns as text, with a row for each plot."""
        rows = [dict.fromkeys(self.own) | plot.own | {self.id_field: plot.id} for plot in self.plots.values()]
        return table_of(Path("The plot layer"), [{name: row[name] for name in self.own} for row in rows])


def read_flights(paths: Sequence[Path], allow_mixed: bool, progress: ProgressCallback) -> Flights:
    """Read the plot results, and refuse dates that weren't measured alike unless `allow_mixed`.

    Plots are matched by their id, and keep the outline of the first file that has them.
    """
    records = [read_result(path, "plots", "canopy").record for path in paths]
    mixed = _method_differences(paths, records)
    flights = None
    for done, (path, record) in enumerate(zip(paths, records, strict=True)):
        progress(Progress("Reading dates", done, len(paths)))
        features = read_features(Source(path, "plots", record["job"]))
        flights = flights or Flights(features.crs, record["id_field"], mixed=mixed)
        if lost := {record["id_field"], *record["measures"]} - features.fields.keys():
            raise LayerError(f"{path} has lost the fields {listed(sorted(lost))}. Make it again.")
        if features.crs != flights.crs and (features.crs.is_engineering or flights.crs.is_engineering):
            raise LayerError(
                f"Only one of {path} and {paths[0]} has a place on Earth. Give flights of one trial."
            )
        kinds = {name: kind for name, (_, kind) in kept_fields(features.fields, (), path).items()}
        flights.measures |= {name: kinds[name] for name in record["measures"] if name != "date"}
        own = {name: kind for name, kind in kinds.items() if name not in record["measures"]}
        own[flights.id_field] = own.pop(record["id_field"])
        flights.own |= {
            name: kind if flights.own.get(name, kind) == kind else "str" for name, kind in own.items()
        }
        flights.limits = list(dict.fromkeys(flights.limits + record["limits"]))
        flights.records[path] = record
        shapes = features.to_crs(flights.crs, str(paths[0])).shapes.tolist()
        _add_result(flights, path, record, shapes, features.rows)
    if not flights:
        raise SettingError("No plot results were given.")
    mixed += _quality_differences(flights)
    if mixed and not allow_mixed:
        raise SettingError(
            f"The dates were not measured alike, so a curve would show the change. {' '.join(mixed)} "
            "Measure them again in one way, leave a date out, or give `allow_mixed=True`."
        )
    for difference in mixed:
        warn(f"The dates were not measured alike. {difference}", SeasonWarning)
    return flights


def _add_result(
    flights: Flights,
    path: Path,
    record: dict[str, Any],
    shapes: list[shapely.Geometry],
    rows: list[dict[str, Any]],
) -> None:
    """Add one file's rows to their plots, and note the plots that lie elsewhere than before."""
    moved = []
    for shape, row in zip(shapes, rows, strict=True):
        day = parse_day(str(row["date"] or "")[:10])
        if day is None:
            raise LayerError(f"{path} has no date. Make it again with `phenoscout {record['job']} --date`.")
        name = row[record["id_field"]]
        own = {column: value for column, value in row.items() if column not in record["measures"]}
        plot = flights.plots.setdefault(id_key(name), Plot(name, polygons_of(shape), own))
        if (shape & plot.shape).area < _MIN_OVERLAP * min(shape.area, plot.shape.area):
            moved.append(name)
        if day in plot.seen and plot.seen[day]["surveyed_pct"]:
            if row["surveyed_pct"]:
                raise LayerError(
                    f"{path} measures plot {name} on {day}, as another file does. Give each date once."
                )
        else:
            plot.seen[day] = row
            plot.sources[day] = path
    if moved:
        flights.mixed.append(
            f"In {path} these plots lie elsewhere than on another date: {listed(moved, 10)}."
        )


def _quality_differences(flights: Flights) -> list[str]:
    """Return a note for each date with poor pictures among good dates, and warn of other poor pictures.

    A date whose pictures hide young spots would show as a fall, or as a late start.
    """
    faults: dict[datetime.date, dict[Any, list[str]]] = {day: {} for day in flights.days}
    for plot in flights.plots.values():
        for day, row in plot.seen.items():
            if row["surveyed_pct"]:
                faults[day][plot.id] = faults_among(row["flags"])
    poor = {day: [name for name, own in plots.items() if own] for day, plots in faults.items()}
    poor_days = [day for day in poor if 100 * len(poor[day]) > MAX_UNREADABLE_PCT * len(faults[day])]
    is_mixed = 0 < len(poor_days) < len(poor)
    differences = []
    for day in (day for day in poor if poor[day]):
        reasons = dict.fromkeys(fault for own in faults[day].values() for fault in own)
        plots = listed(poor[day], 10)
        text = f"On {day} the pictures can't show young spots ({listed(reasons)}) in the plots {plots}."
        if is_mixed and day in poor_days:
            differences.append(text)
        else:
            warn(f"{text} Their disease may read too low.", PictureQualityWarning)
    return differences


def _method_differences(paths: Sequence[Path], records: Sequence[dict[str, Any]]) -> list[str]:
    """Return a note for each model or setting that differs between files, and refuse results of two jobs."""
    other = [path for path, record in zip(paths, records, strict=True) if record["job"] != records[0]["job"]]
    if other:
        raise SettingError(
            f"{paths[0]} and {other[0]} sum up leaves and canopy, which measure different things. "
            "Give results of one kind."
        )
    differences = []
    for name in dict.fromkeys(name for record in records for name in record["method"]):
        files: dict[object, list[str]] = {}
        for path, record in zip(paths, records, strict=True):
            files.setdefault(record["method"].get(name, "unknown"), []).append(str(path))
        if len(files) > 1:
            uses = "; ".join(f"{value} in {listed(names, 3)}" for value, names in files.items())
            differences.append(f"{name}: {uses}.")
    return differences
