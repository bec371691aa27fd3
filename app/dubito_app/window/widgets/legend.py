"""The choice of a heatmap, and its legend."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QWidget

from dubito_app import theme
from dubito_app.viewer.captions import paint_ramp
from dubito_app.viewer.heatmaps import HEATMAPS, Heatmap


def heatmap_choice(heatmaps: Sequence[Heatmap]) -> QComboBox:
    box = QComboBox()
    box.setAccessibleName("Kind of heatmap")
    for number, heatmap in enumerate(heatmaps):
        box.addItem(heatmap.title)
        box.setItemData(number, theme.tooltip(heatmap.meaning), Qt.ItemDataRole.ToolTipRole)
    return box


class Legend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._heatmap = HEATMAPS[0]
        self.setFixedHeight(14 + self.fontMetrics().height())

    def explain(self, heatmap: Heatmap) -> None:
        self._heatmap = heatmap
        self.setToolTip(theme.tooltip(f"{heatmap.meaning}\nThe scale is the same for every image."))
        self.setAccessibleName(f"Legend, from {heatmap.low} to {heatmap.high}")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        paint_ramp(painter, QRect(0, 0, self.width(), 10))
        painter.setPen(QColor(theme.COLOURS["muted"]))
        below = self.rect().adjusted(0, 13, 0, 0)
        low, high = self._heatmap.low, self._heatmap.high
        wordings = (f"{low} (0)", f"{high} ({self._heatmap.top:.2g})"), (low, high), (low, "")
        width_of = self.fontMetrics().horizontalAdvance
        left, right = next(
            (w for w in wordings if width_of("  ".join(w)) <= self.width()), ("", "")
        )
        painter.drawText(below, Qt.AlignmentFlag.AlignLeft, left)
        painter.drawText(below, Qt.AlignmentFlag.AlignRight, right)
