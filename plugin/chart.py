"""A small line chart over dates. Not every QGIS comes with matplotlib."""

from __future__ import annotations

import math

from qgis.PyQt.QtCore import QDate, QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QWidget

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
Curves = dict[str, list[tuple[int, float]]]
"""For each name, Julian days and values."""

_ALIGN = Qt.AlignmentFlag


class Chart(QWidget):
    """One line for each of at most as many curves as there are colours."""

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumSize(240, 200)
        self.curves: Curves = {}

    def show_curves(self, curves: Curves) -> None:
        """Replace what is drawn."""
        self.curves = curves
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
        line = painter.fontMetrics().height()
        first = min(days)
        span = max(max(days) - min(days), 1)
        lowest = min(*values, 0)
        rough = (max(*values, 0) - lowest) / 4 or 1
        step = next(s for f in (1, 2, 5, 10) if (s := f * 10 ** math.floor(math.log10(rough))) >= rough)
        bottom = math.floor(lowest / step)
        top = max(math.ceil(max(values) / step), bottom + 1)
        legend = line * math.ceil(len(self.curves) / 2)
        area = QRectF(3 * line, line, self.width() - 4.5 * line, self.height() - 3 * line - legend)

        def place(day: int, value: float) -> QPointF:
            up = (value / step - bottom) / (top - bottom)
            return QPointF(
                area.left() + area.width() * (day - first) / span, area.bottom() - area.height() * up
            )

        for tick in range(bottom, top + 1):
            painter.setPen(QColor("#dddddd"))
            painter.drawLine(left := place(first, tick * step), place(first + span, tick * step))
            painter.setPen(QColor("black"))
            painter.drawText(
                QRectF(0, left.y() - line / 2, left.x() - 6, line), _ALIGN.AlignRight, f"{tick * step:g}"
            )
        free = -math.inf
        for day in sorted(set(days)):
            if (x := place(day, 0).x()) >= free:
                label = QDate.fromJulianDay(day).toString("d MMM")
                painter.drawText(
                    QRectF(x - 2 * line, area.bottom() + 4, 4 * line, line), _ALIGN.AlignHCenter, label
                )
                free = x + 3.5 * line
        for number, ((name, curve), colour) in enumerate(zip(self.curves.items(), COLOURS)):
            painter.setPen(QPen(QColor(colour), 2))
            painter.setBrush(QColor(colour))
            points = [place(*point) for point in sorted(curve)]
            painter.drawPolyline(QPolygonF(points))
            key = QPointF(line + number % 2 * self.width() / 2, area.bottom() + line * (2.2 + number // 2))
            for point in (*points, key):
                painter.drawEllipse(point, 2.5, 2.5)
            painter.setPen(QColor("black"))
            painter.drawText(
                QRectF(key.x() + 8, key.y() - line / 2, self.width() / 2 - 1.5 * line, line),
                _ALIGN.AlignLeft,
                name,
            )
