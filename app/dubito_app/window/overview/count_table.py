"""A short table of names and their counts."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

_MOST_LINES = 21
_PADDING = QSize(20, 6)
"""Around a name, on both sides together."""
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class CountTable(QTreeWidget):
    """It is as high as its rows, and scrolls only if they are many."""

    def __init__(self, name: str, *headings: str, columns: int = 0) -> None:
        super().__init__(columnCount=len(headings) or columns)
        self.setRootIsDecorated(False)
        self.setAccessibleName(name)
        self.setHeaderLabels(headings)
        self.setHeaderHidden(not headings)
        self.setWordWrap(True)
        self.setIconSize(QSize(11, 11))
        self.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.header().sectionResized.connect(self._fit)

    def fill(self, entries: Sequence[QTreeWidgetItem]) -> None:
        place = self.verticalScrollBar().value()
        self.clear()
        for entry in (self.headerItem(), *entries):
            for column in range(1, self.columnCount()):
                entry.setTextAlignment(column, _RIGHT)
        self.addTopLevelItems(entries)
        self._fit()
        self.verticalScrollBar().setValue(place)

    def _fit(self) -> None:
        """A long name takes more lines, which Qt leaves no room for by itself."""
        metrics, height = self.fontMetrics(), 0
        for row in range(self.topLevelItemCount()):
            if (entry := self.topLevelItem(row)) is not None:
                icon = 0 if entry.icon(0).isNull() else 2 * self.iconSize().width()
                room = QRect(0, 0, self.columnWidth(0) - icon - _PADDING.width(), 0)
                words = metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, entry.text(0))
                entry.setSizeHint(0, words.size() + _PADDING)
                height += self.sizeHintForRow(row)
        heading = 0 if self.isHeaderHidden() else self.header().sizeHint().height()
        self.setFixedHeight(heading + min(height, _MOST_LINES * metrics.height()) + 2)
