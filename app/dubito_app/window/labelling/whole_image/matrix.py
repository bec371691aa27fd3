"""A square table with named axes: the truth down the side, and the decision along the top."""

import textwrap
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QDoubleSpinBox,
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from dubito.study.options import MAX_COST
from dubito_app import theme
from dubito_app.window.labelling.queues.queue_model import Index

Role = Qt.ItemDataRole
_MAX_OPEN_EDITORS = 10
_LETTERS_IN_A_LINE = 14
_LEAST_CELL = 56, 30


class _Cells(QAbstractTableModel):
    edited = Signal(int, int, float)

    def __init__(self, parent: QWidget, editable: bool) -> None:
        super().__init__(parent)
        self._editable = editable
        self.names: Sequence[str] = ()
        self.values = np.zeros((0, 0))
        self.before: np.ndarray | None = None

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.names)

    columnCount = rowCount

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> object:
        name = self.names[section]
        lines = textwrap.fill(name, _LETTERS_IN_A_LINE, max_lines=3, placeholder="…")
        roles: dict[int, object] = {Role.DisplayRole: lines, Role.ToolTipRole: theme.tooltip(name)}
        return roles.get(role)

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = Qt.ItemFlag.ItemIsEnabled
        if self._editable and index.row() != index.column():
            flags |= Qt.ItemFlag.ItemIsEditable | Qt.ItemFlag.ItemIsSelectable
        return flags

    def data(self, index: Index, role: int = Role.DisplayRole) -> object:
        cell = truth, said = index.row(), index.column()
        value = float(self.values[cell])
        change = 0 if self.before is None else value - self.before[cell]
        shade = QColor(theme.COLOURS["accent" if truth == said else "warning"])
        shade.setAlphaF(
            0.5 * (value / max(1, self.values[truth].sum())) ** 0.5 * (not self._editable)
        )
        meaning = f"It is “{self.names[truth]}”, and the model says “{self.names[said]}”."
        roles: dict[int, object] = {
            Role.EditRole: value,
            Role.DisplayRole: f"{value:g} ({change:+g})" if change else f"{value:g}",
            Role.TextAlignmentRole: Qt.AlignmentFlag.AlignCenter,
            Role.BackgroundRole: shade,
            Role.ToolTipRole: theme.tooltip(meaning),
            Role.AccessibleDescriptionRole: meaning,
        }
        return roles.get(role)

    def setData(self, index: Index, value: float, role: int = Role.EditRole) -> bool:
        self.values[index.row(), index.column()] = value
        self.edited.emit(index.row(), index.column(), value)
        return True


class _CostBox(QDoubleSpinBox):
    def focusInEvent(self, event: QFocusEvent) -> None:
        """Typing then replaces the cost, once the click has put the cursor down."""
        super().focusInEvent(event)
        QTimer.singleShot(0, self, self.selectAll)

    def textFromValue(self, value: float) -> str:
        return self.locale().toString(value, "g", 10).replace(self.locale().groupSeparator(), "")


class _CostCell(QStyledItemDelegate):
    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        box = _CostBox(parent)
        box.setRange(0, MAX_COST)
        box.setDecimals(4)
        box.setAlignment(Qt.AlignmentFlag.AlignCenter)
        box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        box.setToolTip(index.data(Role.ToolTipRole))
        box.setAccessibleName(index.data(Role.AccessibleDescriptionRole))
        box.setValue(index.data(Role.EditRole))
        box.valueChanged.connect(lambda: self.commitData.emit(box))
        return box

    def eventFilter(self, editor: QObject, event: QEvent) -> bool:
        """Escape and Enter are the dialog's."""
        keys = Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter
        is_dialog_s = isinstance(event, QKeyEvent) and event.key() in keys
        return not is_dialog_s and super().eventFilter(editor, event)

    def setEditorData(self, editor: QWidget, index: Index) -> None:
        """It was given its value when it was made. Setting it again would disturb the typing."""


class Matrix(QWidget):
    def __init__(self, title: str, editable: bool) -> None:
        super().__init__()
        self._editable = editable
        self.cells = _Cells(self, editable)
        self.table = QTableView(cornerButtonEnabled=False)
        self.table.setObjectName("matrix")
        self.table.setAccessibleName(title)
        self.table.setModel(self.cells)
        self._headers = self.table.horizontalHeader(), self.table.verticalHeader()
        for header in self._headers:
            header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        if editable:
            self.table.setItemDelegate(_CostCell(self))
            self.table.setEditTriggers(QTableView.EditTrigger.AllEditTriggers)
        else:
            self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        axes = theme.row(
            theme.label("↓ It truly is", "muted"),
            None,
            theme.label("The model says →", "muted"),
            None,
        )
        self.setLayout(theme.column(theme.label(title, "strong"), axes, self.table))

    def show_values(
        self, names: Sequence[str], values: np.ndarray, before: np.ndarray | None = None
    ) -> None:
        """Each cell also gives its change from `before`."""
        self.cells.beginResetModel()
        self.cells.names, self.cells.values, self.cells.before = names, values.copy(), before
        self.cells.endResetModel()
        for header, least in zip(self._headers, _LEAST_CELL, strict=True):
            header.setMinimumSectionSize(
                max([least, *map(header.sectionSizeHint, range(len(names)))])
            )
        if self._editable and len(names) <= _MAX_OPEN_EDITORS:
            for truth, said in np.argwhere(~np.eye(len(names), dtype=bool)).tolist():
                self.table.openPersistentEditor(self.cells.index(truth, said))
