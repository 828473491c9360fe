"""This module draws a small line chart over dates, since not every QGIS comes with matplotlib."""

from __future__ import annotations

import math
from collections.abc import Sequence

from qgis.PyQt.QtCore import QDate, QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QWidget

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
"""These are Okabe and Ito's colours, which colour-blind readers can tell apart."""
Curves = dict[str, list[tuple[int, float]]]
"""Curves map each name in the legend to its points, as pairs of a Julian day and a value."""

_ALIGN = Qt.AlignmentFlag


class Chart(QWidget):
    """This widget draws a line for each curve, up to as many curves as there are colours."""

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumSize(240, 200)
        self.curves: Curves = {}
        self.sprays: Sequence[int] = ()

    def show_curves(self, curves: Curves, sprays: Sequence[int] = ()) -> None:
        """Draw these curves in place of the earlier ones, with an upright line on the day of each spray."""
        self.curves = curves
        self.sprays = sprays
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(self.rect(), QColor("white"))
        if any(self.curves.values()):
            self._draw(painter)
        painter.end()

    def _draw(self, painter: QPainter) -> None:
        days, values = zip(*(point for curve in self.curves.values() for point in curve))
        days += tuple(self.sprays)
        line_px = painter.fontMetrics().height()
        first = min(days)
        span = max(max(days) - min(days), 1)
        lowest = min(*values, 0)
        rough_step = (max(*values, 0) - lowest) / 4 or 1
        magnitude = 10 ** math.floor(math.log10(rough_step))
        step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= rough_step)
        bottom = math.floor(lowest / step)
        top = max(math.ceil(max(values) / step), bottom + 1)
        legend = line_px * math.ceil(len(self.curves) / 2)
        area = QRectF(
            3 * line_px, line_px, self.width() - 4.5 * line_px, self.height() - 3 * line_px - legend
        )

        def place(day: int, value: float) -> QPointF:
            up = (value / step - bottom) / (top - bottom)
            return QPointF(
                area.left() + area.width() * (day - first) / span, area.bottom() - area.height() * up
            )

        for tick in range(bottom, top + 1):
            painter.setPen(QColor("#dddddd"))
            left = place(first, tick * step)
            painter.drawLine(left, place(first + span, tick * step))
            painter.setPen(QColor("black"))
            painter.drawText(
                QRectF(0, left.y() - line_px / 2, left.x() - 6, line_px),
                _ALIGN.AlignRight,
                f"{tick * step:g}",
            )
        for day in self.sprays:
            painter.setPen(QPen(QColor("black"), 1, Qt.PenStyle.DashLine))
            painter.drawLine(place(day, bottom * step), place(day, top * step))
            painter.drawText(place(day, top * step) + QPointF(-line_px, -2), "spray")
        next_label_x = -math.inf
        for day in sorted(set(days)):
            x = place(day, 0).x()
            if x >= next_label_x:
                label = QDate.fromJulianDay(day).toString("d MMM")
                painter.drawText(
                    QRectF(x - 2 * line_px, area.bottom() + 4, 4 * line_px, line_px),
                    _ALIGN.AlignHCenter,
                    label,
                )
                next_label_x = x + 3.5 * line_px
        for number, ((name, curve), colour) in enumerate(zip(self.curves.items(), COLOURS)):
            painter.setPen(QPen(QColor(colour), 2))
            painter.setBrush(QColor(colour))
            points = [place(*point) for point in sorted(curve)]
            painter.drawPolyline(QPolygonF(points))
            row, column = divmod(number, 2)
            key = QPointF(line_px + column * self.width() / 2, area.bottom() + line_px * (2.2 + row))
            for point in (*points, key):
                painter.drawEllipse(point, 2.5, 2.5)
            painter.setPen(QColor("black"))
            painter.drawText(
                QRectF(key.x() + 8, key.y() - line_px / 2, self.width() / 2 - 1.5 * line_px, line_px),
                _ALIGN.AlignLeft,
                name,
            )
