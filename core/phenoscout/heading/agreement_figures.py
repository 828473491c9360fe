"""Draws detections beside people's boxes, counts and dates, as Desai et al. (2019) do."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from phenoscout.cameras.pictures import read_pixels
from phenoscout.charts import COLOURS, WIDTH
from phenoscout.errors import listed
from phenoscout.heading.agreement import DatePair, Pairs
from phenoscout.heading.figures import add_boxes, date_axis, draw_boxes
from phenoscout.heading.scores import score_boxes
from phenoscout.heading.windows import ScaledPicture
from phenoscout.label_formats.boxes import BoxedPicture, Boxes

_MAX_PICTURES = 6
_MAX_SERIES = 12
_TRUE = "#ff2020"
_DETECTED = "#00b0ff"


def boxes(pictures: Sequence[BoxedPicture], detected: Sequence[Boxes]) -> Figure:
    """Draw true and detected boxes together (Fig. 3), on pictures from the worst to the best."""

    def mistakes(number: int) -> int:
        return score_boxes([(pictures[number].boxes, detected[number])]).mistakes

    order = sorted(range(len(pictures)), key=mistakes, reverse=True)
    places = np.linspace(0, len(order) - 1, min(len(order), _MAX_PICTURES)).round().astype(int)
    columns = min(len(places), 2)
    rows = ceil(len(places) / columns)
    figure = Figure(figsize=(WIDTH, rows * 7.2 / columns + 0.5), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes in panels:
        axes.set_axis_off()
    for axes, place in zip(panels, places, strict=False):
        number = order[place]
        pixels = read_pixels(pictures[number].path)
        shown = ScaledPicture(pixels, pixels.shape[:2]).shrunk(min(1000 / max(pixels.shape), 1))
        draw_boxes(axes, shown, detected[number], _DETECTED)
        add_boxes(axes, pictures[number].boxes, _TRUE, "--")
        axes.set_title(f"{pictures[number].path.name[-30:]}. Mistakes: {mistakes(number)}", fontsize="medium")
    lines = [Line2D([], [], color=_TRUE, linestyle="--"), Line2D([], [], color=_DETECTED)]
    figure.legend(lines, ["Labelled", "Detected"], loc="outside upper center", ncols=2, frameon=False)
    return figure


def counts(paired: Mapping[str, Pairs], *, changes: bool) -> Figure | None:
    """Draw each day's detections and counted panicles (Fig. 4), or their daily changes (Fig. 5).

    Both are means over the frames that have a count, so that a day with fewer frames doesn't look poorer.
    """
    if not paired:
        return None
    shown = list(paired.items())[:_MAX_SERIES]
    columns = min(len(shown), 2)
    rows = ceil(len(shown) / columns)
    figure = Figure(figsize=(WIDTH, 3 * rows + 0.3), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes in panels[len(shown) :]:
        axes.set_axis_off()
    for axes, (name, pairs) in zip(panels, shown, strict=False):
        days, means = daily_means(pairs)
        if changes:
            days = days[1:]
            means = np.diff(means, axis=1)
            axes.axhline(0, color="#999999", linewidth=0.8)
        lines = [
            axes.plot(days, own, "o-", color=colour)[0] for own, colour in zip(means, COLOURS, strict=False)
        ]
        axes.set(title=name[:40], ylabel="Change from the day before" if changes else "Mean in a frame")
        date_axis(axes)
    names = ["Detected windows", "Counted panicles"]
    figure.legend(lines, names, loc="outside upper center", ncols=2, frameon=False)
    return figure


def daily_means(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Return the days, and in two rows each day's mean detections and counted panicles."""
    days, at, frames = np.unique(
        date2num([time.date() for time, *_ in pairs]), return_inverse=True, return_counts=True
    )
    return days, np.array([np.bincount(at, own) / frames for own in np.array([pair[1:] for pair in pairs]).T])


def dates(paired: Mapping[str, DatePair]) -> Figure | None:
    """Draw the estimated heading dates against the observed ones, and name those that are furthest off."""
    names = [name for name, pair in paired.items() if pair.estimated]
    dated = [paired[name] for name in names]
    if not dated:
        return None
    figure = Figure(figsize=(WIDTH, 4.5), layout="constrained")
    axes = figure.subplots()
    points = date2num([[pair.observed, pair.estimated] for pair in dated])
    is_learned = np.array([pair.is_learned for pair in dated])
    for part, label, face in ((~is_learned, "Unseen", COLOURS[0]), (is_learned, "Learned from", "white")):
        if part.any():
            axes.scatter(*points[part].T, label=label, facecolor=face, edgecolor=COLOURS[0], zorder=3)
    furthest_first = np.argsort(-np.abs(points[:, 1] - points[:, 0]), kind="stable")[:_MAX_SERIES]
    for point in np.unique(points[furthest_first], axis=0):
        here = [names[number][:20] for number in furthest_first if (points[number] == point).all()]
        axes.annotate(listed(here, 2), point, (5, -9), textcoords="offset points", fontsize="small")
    span = (points.min() - 2, points.max() + 2)
    axes.plot(span, span, color="#999999", linestyle="--")
    axes.set(xlabel="Observed", ylabel="Estimated", xlim=span, ylim=span, aspect="equal")
    date_axis(axes)
    axes.set_yticks(axes.get_xticks(), [label.get_text() for label in axes.get_xticklabels()])
    if is_learned.any():
        axes.legend()
    return figure
