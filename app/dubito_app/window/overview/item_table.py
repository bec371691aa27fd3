"""The overview as a table, with a row for each item."""

from PySide6.QtCore import QModelIndex, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QResizeEvent
from PySide6.QtWidgets import QStyleOptionViewItem

from dubito.service.overview.browsing import Browsing
from dubito.service.overview.table import OverviewColumn, OverviewTable
from dubito.service.session import Session
from dubito.study.records import Item
from dubito_app import theme
from dubito_app.window.labelling.queues.queue_list import DHC_MEANING, SETS_MEANING
from dubito_app.window.labelling.queues.queue_model import Index
from dubito_app.window.overview.cells import (
    DIFFERS,
    TITLES,
    ItemCells,
    has_long_answers,
    shown_columns,
    write,
)
from dubito_app.window.overview.listing import ItemListing

_ROW_HEIGHT, _PADDING = 44, 6
_SHARES = {
    OverviewColumn.NAME: 17.5,
    OverviewColumn.LABEL: 12,
    OverviewColumn.PREDICTION: 13,
    OverviewColumn.DHC: 9.5,
    OverviewColumn.STATE: 12,
    OverviewColumn.RATER: 11.5,
    OverviewColumn.ORIGIN: 12.5,
    OverviewColumn.PATIENT: 9.5,
    OverviewColumn.SPLIT: 7.5,
}
_FOR_LONG_ANSWERS = {
    OverviewColumn.LABEL: 18,
    OverviewColumn.PREDICTION: 19.5,
    OverviewColumn.STATE: 9,
    OverviewColumn.RATER: 9,
    OverviewColumn.ORIGIN: 9,
    OverviewColumn.DHC: 10.5,
    OverviewColumn.SPLIT: 8.5,
}
_MEANINGS = {
    OverviewColumn.PREDICTION: f"The model’s answer. {DIFFERS} marks one unlike the label.",
    OverviewColumn.DHC: DHC_MEANING,
    OverviewColumn.ORIGIN: "How the label was given.",
    OverviewColumn.PATIENT: "An alias stands for an id that the study does not keep, for privacy. "
    "Type the real id in the Patient filter to find that patient’s images.",
    OverviewColumn.SPLIT: SETS_MEANING,
}


class ItemTable(ItemListing):
    def __init__(self, session: Session, browsing: Browsing, cells: ItemCells) -> None:
        self.columns = shown_columns()
        self._shares = _SHARES | (_FOR_LONG_ANSWERS if has_long_answers(session) else {})
        super().__init__(session, browsing, cells)
        self.setAccessibleName("Table of items")
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        header = self.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header.setHighlightSections(False)
        header.setStretchLastSection(True)
        header.sectionClicked.connect(self._sort_by)

    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def place_of(self, index: Index) -> int:
        return index.row()

    def index_of(self, place: int) -> QModelIndex:
        return self.model().index(place, 0)

    def heading(self, section: int, role: int) -> object:
        column, order = self.columns[section], self.browsing.order
        if role == Qt.ItemDataRole.DisplayRole:
            arrow = " ↑↓"[1 + order[1]] if order and order[0] is column else ""
            return f"{TITLES[column]} {arrow}".strip()
        is_explained = role == Qt.ItemDataRole.ToolTipRole and column in _MEANINGS
        return theme.tooltip(_MEANINGS[column]) if is_explained else None

    def relist(self) -> None:
        had_columns = self.model().columnCount()
        super().relist()
        if not had_columns:
            self._share_width()

    def paint_cell(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: Index,
        table: OverviewTable,
        row: int,
        item: Item,
    ) -> None:
        column, rect = self.columns[index.column()], option.rect
        if self.browsing.is_selected[row]:
            painter.fillRect(rect, QColor(theme.COLOURS["selected"]))
        is_current = self.hasFocus() and index.row() == self.currentIndex().row()
        painter.setPen(QColor(theme.COLOURS["accent" if is_current else "raised"]))
        painter.drawLine(rect.bottomLeft(), rect.bottomRight())
        box, is_name = rect.adjusted(_PADDING - 1, 0, -_PADDING, 0), column is OverviewColumn.NAME
        if is_name:
            side = _ROW_HEIGHT - _PADDING
            picture = QRect(box.x(), box.y() + _PADDING // 2 - 1, side, side)
            self.cells.paint_picture(painter, picture, item, int(table.revision_ids[row]))
            box.setLeft(picture.right() + 8)
        write(painter, box, self.cells.of(table, row, item)[column], is_name=is_name)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._share_width()

    def _share_width(self) -> None:
        unit = self.viewport().width() / sum(self._shares[column] for column in self.columns)
        for section, column in enumerate(self.columns):
            self.setColumnWidth(section, int(unit * self._shares[column]))

    def _sort_by(self, section: int) -> None:
        column = self.columns[section]
        self.browsing.sort((column, self.browsing.order == (column, False)))
