"""A short table of names and their counts."""

from collections.abc import Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

_MOST_ROWS = 9
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class CountTable(QTreeWidget):
    """It is as high as its rows, and scrolls only if they are many."""

    def __init__(self, name: str, *headings: str, columns: int = 0) -> None:
        super().__init__(columnCount=len(headings) or columns)
        self.setRootIsDecorated(False)
        self.setAccessibleName(name)
        self.setHeaderLabels(headings)
        self.setHeaderHidden(not headings)
        self.setIconSize(QSize(11, 11))
        self.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    def fill(self, entries: Sequence[QTreeWidgetItem]) -> None:
        place = self.verticalScrollBar().value()
        self.clear()
        for entry in (self.headerItem(), *entries):
            for column in range(1, self.columnCount()):
                entry.setTextAlignment(column, _RIGHT)
        self.addTopLevelItems(entries)
        heading = 0 if self.isHeaderHidden() else self.header().sizeHint().height()
        self.setFixedHeight(heading + min(len(entries), _MOST_ROWS) * self.sizeHintForRow(0) + 2)
        self.verticalScrollBar().setValue(place)
