"""The classes to paint with, and their keys."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from dubito.editing.raster import BACKGROUND, NOT_SURE
from dubito.study.records import StudyClass
from dubito_app import look
from dubito_app.window.segment.editor import MaskEditor

_MOST_ROWS_SHOWN = 7


def paints(classes: Sequence[StudyClass]) -> list[StudyClass]:
    """Everything that the brush can paint."""
    return [
        *classes,
        StudyClass(BACKGROUND, "Background", look.BACKGROUND_COLOUR),
        StudyClass(NOT_SURE, "Not sure", look.NOT_SURE_COLOUR),
    ]


class ClassPanel(QTreeWidget):
    def __init__(self, classes: Sequence[StudyClass], editor: MaskEditor) -> None:
        super().__init__(columnCount=2)
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self.setAccessibleName("Classes")
        self._editor = editor
        self._values = [paint.id for paint in paints(classes)]
        keys = [*(str(k) if k < 10 else "" for k in range(1, len(classes) + 1)), "0", "U"]
        for paint, key in zip(paints(classes), keys, strict=True):
            row = QTreeWidgetItem(self, [paint.name, key])
            row.setIcon(0, look.swatch(paint.colour))
            row.setToolTip(0, look.tooltip(paint.name))
            row.setTextAlignment(1, Qt.AlignmentFlag.AlignCenter)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.header().resizeSection(1, 30)
        self.setFixedHeight(self.sizeHintForRow(0) * min(len(keys), _MOST_ROWS_SHOWN) + 2)
        self._follow_editor()
        self.itemSelectionChanged.connect(self._chosen)
        self.itemClicked.connect(self._chosen)
        editor.brush_changed.connect(self._follow_editor)

    def _chosen(self) -> None:
        self._editor.set_brush(value=self._values[self.currentIndex().row()], erasing=False)

    def _follow_editor(self) -> None:
        self.blockSignals(True)
        self.setCurrentIndex(self.model().index(self._values.index(self._editor.value), 0))
        self.blockSignals(False)
