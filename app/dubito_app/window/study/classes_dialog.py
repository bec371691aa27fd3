"""Adding, renaming, recolouring and merging classes."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QColorDialog,
    QComboBox,
    QDialog,
    QGridLayout,
    QLineEdit,
    QPushButton,
    QToolButton,
    QWidget,
)

from dubito.errors import DubitoError
from dubito.service.classes import ClassRow, class_rows, require_valid, with_added
from dubito.service.session import Session
from dubito.study.settings import MAX_NAME_LENGTH, TaskKind
from dubito_app import theme
from dubito_app.window.widgets import dialogs

_KEPT = "No label is lost, and a merge can be undone here."
_OF_A_NEW_CLASS = {
    TaskKind.SEGMENT: "Where earlier masks call a new class something else, amend them. Its "
    "cells do not count towards a score until you give it a role under Case > Protocols.",
    TaskKind.CLASSIFY: "Amend earlier labels that belong to a new class.",
    TaskKind.MULTILABEL: "Earlier labels count as unsure of a new finding.",
}
_ENDS = "Adding or merging makes the model learn afresh, and ends a guarantee."


class ClassesDialog(QDialog):
    chosen = Signal(list)

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self.setWindowTitle("Classes")
        self.resize(620, 460)
        self._session, self.rows = session, class_rows(session)
        self.names: list[QLineEdit] = []
        self.merges: list[QComboBox] = []
        self._grid = QGridLayout()
        self._grid.setColumnStretch(1, 1)
        page = QWidget()
        self.add = QPushButton(theme.icon("plus"), "Add a class", autoDefault=False)
        self.add.clicked.connect(self._add)
        page.setLayout(theme.column(self._grid, theme.row(self.add, None), None))
        self.problem = theme.label(role="error", wrap=True)
        words = f"{_KEPT} {_OF_A_NEW_CLASS[session.settings.task]} {_ENDS}"
        parts = theme.label(words, "muted", wrap=True), theme.scrolling(page), self.problem
        self.setLayout(
            theme.column(*parts, theme.dialog_buttons(self, "Apply"), margin=16, spacing=12)
        )
        for row in self.rows:
            self._show_row(row)
        self._list_targets()

    def accept(self) -> None:
        stored = class_rows(self._session)
        kept = [row for row in self.rows if row.name or row.id <= len(stored)]
        try:
            require_valid(self._session, kept)
        except DubitoError as error:
            self.problem.setText(str(error))
            return
        super().accept()
        if kept != stored:
            self.chosen.emit(kept)

    def _add(self) -> None:
        if self.rows[-1].name:
            self.rows = with_added(self.rows, "")
            self._show_row(self.rows[-1])
            self._list_targets()
        self.names[-1].setFocus()

    def _show_row(self, row: ClassRow) -> None:
        place, colour, merge = row.id - 1, QToolButton(), QComboBox()
        name = QLineEdit(row.name, maxLength=MAX_NAME_LENGTH, placeholderText="Its name")
        colour.setIcon(theme.swatch(row.colour))
        colour.setToolTip("Choose its colour")
        merge.setFixedWidth(220)
        for column, (widget, part) in enumerate(
            {colour: "Colour", name: "Name", merge: "Merge"}.items()
        ):
            widget.setAccessibleName(f"{part} of class {row.id}")
            self._grid.addWidget(widget, place, column)
        colour.clicked.connect(partial(self._ask_colour, place, colour))
        name.textChanged.connect(lambda text: self._change(place, name=text.strip()))
        name.editingFinished.connect(self._list_targets)
        merge.currentIndexChanged.connect(
            lambda: self._change(place, merged_into=merge.currentData())
        )
        self.names.append(name)
        self.merges.append(merge)

    def _list_targets(self) -> None:
        for row, merge in zip(self.rows, self.merges, strict=True):
            with QSignalBlocker(merge):
                merge.clear()
                merge.addItem("A class of its own", None)
                for other in self.rows:
                    if other.id != row.id and other.name:
                        merge.addItem(f"Merged into {other.name}", other.id)
                merge.setCurrentIndex(max(0, merge.findData(row.merged_into)))

    def _ask_colour(self, place: int, button: QToolButton) -> None:
        def take(colour: QColor) -> None:
            self._change(place, colour=colour.name())
            button.setIcon(theme.swatch(colour.name()))

        dialog = QColorDialog(QColor(self.rows[place].colour), self)
        dialog.colorSelected.connect(take)
        dialogs.present(dialog)

    def _change(self, place: int, **values: Any) -> None:
        self.rows[place] = replace(self.rows[place], **values)
        self.problem.clear()
