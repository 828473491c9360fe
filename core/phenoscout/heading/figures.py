"""Draws the curves of a series, and pictures with their boxes."""

import datetime

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from phenoscout.cameras.boxes import Boxes
from phenoscout.errors import PictureError
from phenoscout.heading.dating import Signal
from phenoscout.heading.layers import Result
from phenoscout.heading.windows import ScaledPicture

_BLUE = "#0072b2"
_ORANGE = "#d55e00"
_BOX = "#ff40ff"


def curves(result: Result, signal: Signal) -> Figure | None:
    """Draw the counts by frame and by day, and the progress of heading with its date.

    These follow Figs. 4 and 7 of Desai et al. (2019). A series with no days gets no figure.
    """
    days = result.dating.days
    if not days:
        return None
    figure = Figure(figsize=(10, 3), layout="constrained")
    daily, progress = figure.subplots(1, 2, sharex=True)
    dates = date2num([day["date"] for day in days])
    levels = np.array([day["level"] for day in days], float)
    shares = np.array([day["progress_pct"] for day in days], float)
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
    progress.plot(dates, shares, "o-", color=_BLUE, markersize=3)
    progress.axhline(50, color="#999999", linewidth=0.8)
    progress.set(
        ylabel="Cumulative flowering (%)" if signal == "flowering" else "Of the height (%)", ylim=(-3, 103)
    )
    dating = result.dating
    if dating.heading_date:
        progress.axvline(date2num(dating.heading_date), color=_ORANGE)
    if dating.date_low and dating.date_high:
        progress.axvspan(
            date2num(dating.date_low) - 0.5, date2num(dating.date_high) + 0.5, color=_ORANGE, alpha=0.15
        )
    daily.xaxis.set_major_locator(AutoDateLocator(minticks=2, maxticks=6))
    daily.xaxis.set_major_formatter(DateFormatter("%d %b"))
    return figure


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
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    for axes, day in zip(figure.subplots(1, 3), (first, middle, last), strict=True):
        time, frame = min(usable, key=lambda pair: (abs(pair[0].date() - day), -(pair[1].count or 0)))
        try:
            shot = result.counter.read(frame)
        except PictureError:
            axes.set_axis_off()
            continue
        draw_boxes(axes, shot, result.counter.detect(shot)[0])
        axes.set_title(f"{time:%d %b, %H:%M}: {frame.count:g} of {frame.windows}", fontsize="medium")
    return figure


def draw_boxes(axes: Axes, shot: ScaledPicture, boxes: Boxes) -> None:
    """Draw a picture with the boxes of its detections."""
    width, height = shot.size_px
    step = max(shot.pixels.shape) // 1500 + 1
    axes.imshow(shot.pixels[::step, ::step], extent=(0, width, height, 0))
    for left, top, right, bottom in boxes:
        axes.add_patch(
            Rectangle((left, top), right - left, bottom - top, fill=False, color=_BOX, linewidth=1.3)
        )
    axes.set_axis_off()
