"""The classes to paint with, with their keys, and an eye that hides each."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHeaderView, QToolButton, QTreeWidget, QTreeWidgetItem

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
    chosen, eye_clicked = Signal(int), Signal(int)

    def __init__(self, classes: Sequence[StudyClass], pen: BrushSettings, actions: Actions) -> None:
        super().__init__(columnCount=3)
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self.setAccessibleName("Classes")
        self._pen = pen
        self._values = [paint.id for paint in paints(classes)]
        self.eyes: dict[int, QToolButton] = {}
        names = [f"class_{k}" if k < 10 else "" for k in range(1, len(classes) + 1)]
        keys = [name and key_name(actions[name]) for name in (*names, "class_0", "not_sure")]
        for paint, key in zip(paints(classes), keys, strict=True):
            row = QTreeWidgetItem(self, [paint.name, key])
            row.setIcon(0, theme.swatch(paint.colour))
            row.setToolTip(0, theme.tooltip(paint.name))
            row.setTextAlignment(1, Qt.AlignmentFlag.AlignCenter)
            if paint.id > 0:
                eye = self.eyes[paint.id] = QToolButton()
                eye.setStyleSheet("padding: 0")
                eye.setAccessibleName(f"Hide or show {paint.name}")
                eye.setToolTip(actions["hide_class"].toolTip().replace("the chosen", "this"))
                eye.clicked.connect(lambda _, k=paint.id: self.eye_clicked.emit(k))
                self.setItemWidget(row, 2, eye)
        self._classes = classes
        self.show_hidden(())
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._follow_pen()
        self.itemSelectionChanged.connect(self._chosen)
        self.itemClicked.connect(self._chosen)
        pen.changed.connect(self._follow_pen)

    def show_hidden(self, hidden_ids: Collection[int]) -> None:
        icons = theme.icon("eye-outline", "muted"), theme.icon("eye-off-outline", "warning")
        for place, study_class in enumerate(self._classes):
            is_hidden, name = study_class.id in hidden_ids, study_class.name
            self.eyes[study_class.id].setIcon(icons[is_hidden])
            self.model().setData(self.model().index(place, 0), name + " (hidden)" * is_hidden)

    def showEvent(self, event: QShowEvent) -> None:
        self.resizeColumnToContents(1)
        self.setColumnWidth(2, self.sizeHintForRow(0) + 6)
        self.setFixedHeight(self.sizeHintForRow(0) * min(len(self._values), _MAX_ROWS_SHOWN) + 2)
        super().showEvent(event)

    def _chosen(self) -> None:
        self.chosen.emit(self._values[self.currentIndex().row()])

    def _follow_pen(self) -> None:
        self.blockSignals(True)
        self.setCurrentIndex(self.model().index(self._values.index(self._pen.value), 0))
        self.blockSignals(False)
