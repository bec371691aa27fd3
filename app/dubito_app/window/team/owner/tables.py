"""Tables that are refilled while somebody looks at them."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from dubito_app import theme

_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def live_table(name: str, words: Sequence[str], figures: Sequence[str], wide: int) -> QTreeWidget:
    """Its columns of figures follow those of words. The `wide` one takes the spare room."""
    table = theme.table(name, *words, *figures)
    table.setObjectName("team")
    table.setUniformRowHeights(True)
    header = table.header()
    header.setStretchLastSection(False)
    header.setMinimumSectionSize(72)
    header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    header.setSectionResizeMode(wide, QHeaderView.ResizeMode.Stretch)
    for column in range(len(words), table.columnCount()):
        table.headerItem().setTextAlignment(column, _RIGHT)
    return table


def refill(table: QTreeWidget, rows: Sequence[Sequence[str]]) -> list[QTreeWidgetItem]:
    """In place, so that it keeps its place and does not flicker."""
    while table.topLevelItemCount() > len(rows):
        table.takeTopLevelItem(len(rows))
    filled = []
    for number, cells in enumerate(rows):
        row = table.topLevelItem(number) or _new_row(table)
        for column, text in enumerate(cells):
            row.setText(column, text)
        filled.append(row)
    return filled


def _new_row(table: QTreeWidget) -> QTreeWidgetItem:
    row, role = QTreeWidgetItem(table), Qt.ItemDataRole.TextAlignmentRole
    for column in range(table.columnCount()):
        row.setData(column, role, table.headerItem().data(column, role))
    return row
