"""The choice of a heatmap."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox

from dubito_app import theme
from dubito_app.viewer.heatmaps import Heatmap


def heatmap_choice(heatmaps: Sequence[Heatmap]) -> QComboBox:
    box, role = QComboBox(), Qt.ItemDataRole.ToolTipRole
    box.setAccessibleName("Kind of heatmap")
    for number, heatmap in enumerate(heatmaps):
        box.addItem(heatmap.title)
        meaning = f"{heatmap.meaning}\nThe scale is the same for every image."
        box.setItemData(number, theme.tooltip(meaning), role)
    box.setToolTip(box.currentData(role))
    box.currentIndexChanged.connect(lambda: box.setToolTip(box.currentData(role)))
    return box
