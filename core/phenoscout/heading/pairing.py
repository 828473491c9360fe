"""Each series gets its station and its counter, and the names and sizes that the user gave are checked."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from phenoscout.errors import SettingError, SkippedInputWarning, listed, warn
from phenoscout.heading.series import Series
from phenoscout.heading.stations import Station, Stations
from phenoscout.heading.windows import SlidingWindow
from phenoscout.models.card import Card
from phenoscout.vector.tables import id_key


def stations_of(all_series: Sequence[Series], stations: Stations, path: Path | None) -> list[Station]:
    """Return each series' station, which is its plot's if the file at `path` lists plots, or its camera's.

    A list that names none of the series is refused, and names that don't match get a warning.
    """
    by_plot = not stations.lists_cameras and any(id_key(s.plot) in stations.by_key for s in all_series)
    names = [series.plot if by_plot and series.plot else series.name for series in all_series]
    keys = {id_key(name): name for name in names}
    if path and not keys.keys() & stations.by_key.keys():
        known = dict.fromkeys(filter(None, (*names, *(series.plot for series in all_series))))
        raise SettingError(
            f"{path} names {listed(stations.by_key, 5)}, and none is one of {listed(known, 5)}. "
            "Name each camera like its folder, or choose the field with `id_field`."
        )
    if path and (unlisted := [name for key, name in keys.items() if key not in stations.by_key]):
        warn(
            f"These {'plots' if by_plot else 'cameras'} are not in {path}: {listed(unlisted)}.",
            SkippedInputWarning,
        )
    if unused := [station.name for key, station in stations.by_key.items() if key not in keys]:
        warn(f"These rows of {path} have no pictures: {listed(unused)}.", SkippedInputWarning)
    return [stations.of(name) for name in names]


def sliding_of(
    series: Series,
    station: Station,
    card: Card,
    window_px: int | None,
    stride_px: int | None,
    *,
    on_a_grid: bool = False,
) -> SlidingWindow:
    """Choose a series' window and stride: its region's, its station's, the options', or the model's.

    One with a window of its own doesn't take the stride that was meant for another window.
    """
    for own_window_px, own_stride_px in ((station.window_px, station.stride_px), series.sizes_px):
        if own_window_px is not None:
            window_px = own_window_px
            stride_px = None
        if own_stride_px is not None:
            stride_px = own_stride_px
    sliding = SlidingWindow.for_model(card, window_px, stride_px, on_a_grid=on_a_grid)
    if series.region and not len(sliding.boxes_in(series.region)):
        left, top, right, bottom = series.region.bounds
        raise SettingError(
            f"The region of {series.label}, of {right - left:.0f} by {bottom - top:.0f} pixels, is too small "
            f"for a window of {sliding.window_px}. Enlarge it, or give it a smaller one in a column 'window'."
        )
    return sliding


def with_transplanting(station: Station, series: Series, default: datetime.date | None) -> Station:
    """Return a station with its day of transplanting, and refuse a day that can't be right."""
    day = station.transplanted or default
    usable = series.usable
    if day and usable and not 0 <= (usable[-1][0].date() - day).days <= 365:
        raise SettingError(
            f"{series.label} can't have been transplanted on {day}: its series ends on "
            f"{usable[-1][0].date()}. Check `transplanted`, or the camera's clock."
        )
    return replace(station, transplanted=day)
