"""The classes to paint with, and their keys."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from dubito.editing.raster import BACKGROUND, NOT_SURE
from dubito.study.records import StudyClass
from dubito_app import theme
from dubito_app.window.actions.actions import Actions, key_name
from dubito_app.window.labelling.segment.brush_settings import BrushSettings

_MAX_ROWS_SHOWN = 7


def paints(classes: Sequence[StudyClass]) -> list[StudyClass]:
    """Everything that the brush can paint."""
    return [
        *classes,
        StudyClass(BACKGROUND, "Background", theme.BACKGROUND_COLOUR),
        StudyClass(NOT_SURE, "Not sure", theme.NOT_SURE_COLOUR),
    ]


class ClassPanel(QTreeWidget):
    chosen = Signal(int)

    def __init__(self, classes: Sequence[StudyClass], pen: BrushSettings, actions: Actions) -> None:
        super().__init__(columnCount=2)
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self.setAccessibleName("Classes")
        self._pen = pen
        self._values = [paint.id for paint in paints(classes)]
        names = [f"class_{k}" if k < 10 else "" for k in range(1, len(classes) + 1)]
        keys = [name and key_name(actions[name]) for name in (*names, "class_0", "not_sure")]
        for paint, key in zip(paints(classes), keys, strict=True):
            row = QTreeWidgetItem(self, [paint.name, key])
            row.setIcon(0, theme.swatch(paint.colour))
            row.setToolTip(0, theme.tooltip(paint.name))
            row.setTextAlignment(1, Qt.AlignmentFlag.AlignCenter)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._follow_pen()
        self.itemSelectionChanged.connect(self._chosen)
        self.itemClicked.connect(self._chosen)
        pen.changed.connect(self._follow_pen)

    def showEvent(self, event: QShowEvent) -> None:
        self.resizeColumnToContents(1)
        self.setFixedHeight(self.sizeHintForRow(0) * min(len(self._values), _MAX_ROWS_SHOWN) + 2)
        super().showEvent(event)

    def _chosen(self) -> None:
        self.chosen.emit(self._values[self.currentIndex().row()])

    def _follow_pen(self) -> None:
        self.blockSignals(True)
        self.setCurrentIndex(self.model().index(self._values.index(self._pen.value), 0))
        self.blockSignals(False)
