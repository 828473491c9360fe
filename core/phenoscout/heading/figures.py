"""Draws the curves of a series, the dates of all series, and pictures with their boxes."""

import datetime
from collections.abc import Sequence

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from phenoscout.charts import COLOURS, WIDTH
from phenoscout.errors import PictureError
from phenoscout.heading.dating import Signal
from phenoscout.heading.layers import Result
from phenoscout.heading.windows import ScaledPicture
from phenoscout.incidence.shares import Numbers
from phenoscout.label_formats.boxes import Boxes

_BLUE, _ORANGE = COLOURS[:2]
_BOX = "#ff40ff"
_PROGRESS = {"flowering": "Flowering done (%)", "rise": "Rise of the signal done (%)"}
_MAX_NAMES = 60


def curves(result: Result, signal: Signal) -> Figure | None:
    """Draw the counts by frame and by day, and the progress of heading with its date.

    These follow Figs. 4 and 7 of Desai et al. (2019). A series with no days gets no figure.
    """
    days = result.dating.days
    if not days:
        return None
    figure = Figure(figsize=(WIDTH, 3), layout="constrained")
    daily, progress = figure.subplots(1, 2, sharex=True)
    dates = date2num([day["date"] for day in days])
    levels = np.array([day["level"] for day in days], float)
    if signal == "flowering":
        times, frames = zip(*result.series.usable, strict=True)
        seen = np.array([day["seen_pct"] >= 50 for day in days])
        for part, label, colour in (
            (seen, "Day, less background", _BLUE),
            (~seen, "Largely unseen", "#bbbbbb"),
        ):
            if part.any():
                daily.bar(dates[part], levels[part], color=colour, alpha=0.6, label=label)
        at = date2num([time - datetime.timedelta(hours=12) for time in times])
        daily.plot(at, [frame.count for frame in frames], ".", color="black", markersize=2, label="Frame")
        daily.legend(fontsize="small")
    else:
        daily.plot(dates, levels, "o-", color=_BLUE, markersize=3)
    shown = "Windows with panicles (%)" if signal == "rise" and result.counter else "Count in a frame"
    daily.set(ylabel=shown, ylim=(0, None))
    ends, shares = progress_line(result, signal)
    progress.plot(ends, shares, "o-", color=_BLUE, markersize=3)
    progress.axhline(50, color="#999999", linewidth=0.8)
    progress.set(ylabel=_PROGRESS[signal], ylim=(-3, 103))
    dating = result.dating
    if dating.heading_date:
        half = halfway(ends, shares)
        progress.plot(half, 50, "D", color=_ORANGE)
        progress.annotate(f"{dating.heading_date:%d %b}", (half, 50), (6, -12), textcoords="offset points")
    if dating.date_low or dating.date_high:
        progress.axvspan(*_interval(result), color=_ORANGE, alpha=0.15, linewidth=0)
    date_axis(daily)
    return figure


def overview(results: Sequence[Result], signal: Signal) -> Figure | None:
    """Draw every series' progress, and its date with its interval, from the earliest to the latest."""
    dated = [result for result in results if result.dating.heading_date]
    if len(results) < 2 or not dated:
        return None
    dated.sort(key=lambda result: halfway(*progress_line(result, signal)))
    figure = Figure(figsize=(WIDTH, np.clip(0.24 * len(dated) + 1, 3, 15)), layout="constrained")
    progress, dates = figure.subplots(1, 2)
    for place, result in enumerate(dated):
        colour = COLOURS[place] if len(dated) <= len(COLOURS) else _BLUE
        progress.plot(*progress_line(result, signal), color=colour, linewidth=1.3)
        dating = result.dating
        if dating.date_low or dating.date_high:
            is_open = not (dating.date_low and dating.date_high)
            dates.plot(_interval(result), [place] * 2, color=colour, linestyle=":" if is_open else "-")
        face = "white" if dating.flags else colour
        dates.plot(date2num(dating.heading_date), place, "o", color=colour, markerfacecolor=face)
    progress.axhline(50, color="#999999", linewidth=0.8)
    progress.set(ylabel=_PROGRESS[signal], ylim=(-3, 103))
    step = -(-len(dated) // _MAX_NAMES)
    dates.set_yticks(range(0, len(dated), step), [result.series.label[:36] for result in dated[::step]])
    dates.set(ylim=(len(dated) - 0.5, -0.5), xlabel="Heading date")
    dates.grid(axis="x", alpha=0.3)
    for axes in (progress, dates):
        date_axis(axes)
    return figure


def progress_line(result: Result, signal: Signal) -> tuple[Numbers, Numbers]:
    """Return the days and the shares of a series' progress. A day spans half a unit to each side of its tick.

    A share is what is done by the day's end, so the line crosses half within the heading day.
    """
    days = result.dating.days
    ends = date2num([day["date"] for day in days]) + 0.5
    shares = np.array([day["progress_pct"] for day in days], float)
    if signal == "flowering":
        return np.concatenate([ends[:1] - 1, ends]), np.concatenate([0 * shares[:1], shares])
    return ends, shares


def halfway(ends: Numbers, shares: Numbers) -> float:
    """Return where a line of progress first reaches half."""
    after = max(int(np.argmax(shares >= 50)), 1)
    return float(np.interp(50, shares[after - 1 : after + 1], ends[after - 1 : after + 1]))


def date_axis(axes: Axes) -> None:
    """Mark a few whole days along the bottom."""
    axes.xaxis.set_major_locator(AutoDateLocator(minticks=2, maxticks=6))
    axes.xaxis.set_major_formatter(DateFormatter("%d %b"))


def samples(result: Result) -> Figure | None:
    """Draw the frame with the most detections on the first day, the heading day and the last day.

    With no heading date, the middle day is shown. A series with no pictures gets no figure.
    """
    usable = result.series.usable
    if not (result.counter and usable):
        return None
    first = usable[0][0].date()
    last = usable[-1][0].date()
    middle = result.dating.heading_date or first + (last - first) / 2
    figure = Figure(figsize=(WIDTH, 2.8), layout="constrained")
    for axes, day in zip(figure.subplots(1, 3), (first, middle, last), strict=True):
        time, frame = min(usable, key=lambda pair: (abs(pair[0].date() - day), -(pair[1].count or 0)))
        try:
            shot = result.counter.read(frame)
        except PictureError:
            axes.set_axis_off()
            continue
        boxes = result.counter.detect(shot).boxes
        if frame.is_false is not None and len(frame.is_false) == len(boxes):
            add_boxes(axes, boxes[frame.is_false], "white", ":")
            boxes = boxes[~frame.is_false]
        draw_boxes(axes, shot, boxes)
        axes.set_title(f"{time:%d %b, %H:%M}: {len(boxes)} counted", fontsize="medium")
    return figure


def draw_boxes(axes: Axes, shot: ScaledPicture, boxes: Boxes, colour: str = _BOX) -> None:
    """Draw a picture with its region, and the boxes of its detections."""
    width, height = shot.size_px
    step = max(shot.pixels.shape) // 1500 + 1
    axes.imshow(shot.pixels[::step, ::step], extent=(0, width, height, 0))
    add_boxes(axes, boxes, colour)
    for ring in shapely.get_rings(shapely.get_parts(shot.region)):
        axes.plot(
            *shapely.get_coordinates(ring).T, color="#ffe600", linewidth=1.5, scalex=False, scaley=False
        )
    axes.set_axis_off()


def add_boxes(axes: Axes, boxes: Boxes, colour: str, style: str = "-") -> None:
    """Outline boxes on a picture."""
    for left, top, right, bottom in boxes:
        axes.add_patch(
            Rectangle((left, top), right - left, bottom - top, fill=False, color=colour, lw=1.3, ls=style)
        )


def _interval(result: Result) -> tuple[float, float]:
    """Return the ends of a date's interval. One that is open runs to the end of the series."""
    dating = result.dating
    low = dating.date_low or dating.days[0]["date"]
    high = dating.date_high or dating.days[-1]["date"]
    return date2num(low) - 0.5, date2num(high) + 0.5
