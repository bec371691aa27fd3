"""Words that float over the image: its legend, and the mark on a synthetic one."""

import numpy as np
from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from dubito_app.theme import COLOURS
from dubito_app.viewer.colouring import as_image
from dubito_app.viewer.heatmaps import Heatmap, colour_table, hatched

_MAX_COLOURS = 8
_PAD = 8
_GAP = 12 * " "


def _paint_ramp(painter: QPainter, bar: QRect) -> None:
    shares = np.tile(np.linspace(0, 1, bar.width(), dtype=np.float16), (bar.height(), 1))
    pixels = hatched(colour_table(1, 1).take(shares.view(np.uint16)))
    painter.fillRect(bar, QColor(COLOURS["canvas"]))
    painter.drawImage(bar, as_image(pixels))


class Caption(QWidget):
    """Lines of text, each perhaps with its colour, and perhaps a heatmap's scale below them."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.lines: dict[str, str | None] = {}
        self.heatmap: Heatmap | None = None
        self.hide()

    def say(self, lines: dict[str, str | None], heatmap: Heatmap | None = None) -> None:
        self.lines = {words[:40]: lines[words] for words in list(lines)[:_MAX_COLOURS]}
        self.heatmap = heatmap
        metrics, line = self.fontMetrics(), self.fontMetrics().height()
        widths = [metrics.horizontalAdvance(w) + line * bool(c) for w, c in self.lines.items()]
        if heatmap:
            widths += map(
                metrics.horizontalAdvance, (heatmap.title, f"{heatmap.low}{_GAP}{heatmap.high}")
            )
        rows = len(self.lines) + 2.8 * bool(heatmap)
        self.setFixedSize(QSize(max(widths, default=0), round(rows * line)) + QSize(2 * _PAD, _PAD))
        scale = [f"{heatmap.title}, from {heatmap.low} to {heatmap.high}"] if heatmap else []
        self.setAccessibleName(", ".join([*self.lines, *scale]))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, line = QPainter(self), self.fontMetrics().height()
        painter.fillRect(self.rect(), QColor(16, 19, 23, 235))
        painter.setPen(QColor(COLOURS["on_canvas"]))
        row = QRect(_PAD, _PAD // 2, self.width() - 2 * _PAD, line)
        for words, colour in self.lines.items():
            if colour:
                painter.fillRect(
                    QRect(row.x(), row.y() + line // 5, 3 * line // 5, 3 * line // 5),
                    QColor(colour),
                )
            painter.drawText(
                row.adjusted(line * bool(colour), 0, 0, 0), Qt.AlignmentFlag.AlignLeft, words
            )
            row.translate(0, line)
        if self.heatmap:
            painter.drawText(row, Qt.AlignmentFlag.AlignLeft, self.heatmap.title)
            _paint_ramp(painter, QRect(row.x(), row.bottom() + 3, row.width(), 3 * line // 5))
            row.translate(0, round(1.8 * line))
            painter.drawText(row, Qt.AlignmentFlag.AlignLeft, self.heatmap.low)
            painter.drawText(row, Qt.AlignmentFlag.AlignRight, self.heatmap.high)
