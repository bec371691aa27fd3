"""The overview as a grid of thumbnails. A list view would lay out every item, so it is a table."""

from math import ceil

import numpy as np
from PySide6.QtCore import QModelIndex, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyleOptionViewItem

from dubito.service.overview.browsing import Browsing, Picking
from dubito.service.overview.table import OverviewColumn, OverviewTable
from dubito.service.session import Session
from dubito.study.records import Item
from dubito_app import theme
from dubito_app.window.labelling.queues.queue_model import Index
from dubito_app.window.overview.cells import DIFFERS, ItemCells, has_long_answers, write
from dubito_app.window.overview.listing import ItemListing

_GAP, _PADDING = 3, 5
_WIDTH_IN_LINES = {1: 9, 2: 11}
"""The least width of a card, by the lines of an answer. It grows with the text."""


class ItemGrid(ItemListing):
    def __init__(self, session: Session, browsing: Browsing, cells: ItemCells) -> None:
        self._across = 1
        self._answer_lines = 2 if has_long_answers(session) else 1
        super().__init__(session, browsing, cells)
        self.setAccessibleName("Grid of items")
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().hide()

    def shape(self) -> tuple[int, int]:
        return ceil(len(self.rows) / self._across), self._across

    def place_of(self, index: Index) -> int:
        return index.row() * self._across + index.column()

    def index_of(self, place: int) -> QModelIndex:
        return self.model().index(*divmod(place, self._across))

    def paint_cell(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: Index,
        table: OverviewTable,
        row: int,
        item: Item,
    ) -> None:
        is_selected, line = self.browsing.is_selected[row], self.fontMetrics().height()
        card = option.rect.adjusted(_GAP, _GAP, -_GAP, -_GAP)
        is_current = self.hasFocus() and index == self.currentIndex()
        edge = "accent" if is_selected else "muted" if is_current else "raised"
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(theme.COLOURS[edge]), 2))
        painter.setBrush(QColor(theme.COLOURS["selected" if is_selected else "raised"]))
        painter.drawRoundedRect(card, 5, 5)
        painter.restore()
        picture = card.adjusted(_PADDING, _PADDING, -_PADDING, -self._caption_height)
        self.cells.paint_picture(painter, picture, item, int(table.revision_ids[row]))

        cells = self.cells.of(table, row, item)
        box = QRect(
            picture.x(), picture.bottom() + _PADDING, picture.width(), self._answer_lines * line
        )
        is_labelled = table.label[row].is_given
        painter.save()
        font = painter.font()
        font.setBold(is_labelled)
        painter.setFont(font)
        write(painter, box, cells[OverviewColumn.LABEL if is_labelled else OverviewColumn.STATE])
        painter.restore()
        if said := table.prediction[row].words:
            mark, colour = (f"{DIFFERS} ", "warning") if table.disagrees[row] else ("", "muted")
            words = f"{mark}Model: {said}" if table.prediction[row].is_given else said
            write(painter, box.translated(0, box.height()), (words, colour))
        last = QRect(box.x(), box.y() + 2 * box.height(), box.width(), line)
        dhc = cells[OverviewColumn.DHC]
        write(painter, last, dhc, is_right=True)
        last.setWidth(last.width() - painter.fontMetrics().horizontalAdvance(f" {dhc[0]}"))
        write(painter, last, (cells[OverviewColumn.NAME][0], "muted"), is_name=True)

    @property
    def _caption_height(self) -> int:
        """For the label, the prediction, and a line with the name."""
        return (2 * self._answer_lines + 1) * self.fontMetrics().height() + 2 * _PADDING

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        line, width = self.fontMetrics().height(), self.viewport().width()
        across = max(2, width // (_WIDTH_IN_LINES[self._answer_lines] * line))
        height = round(0.9 * width / across) + self._caption_height
        self.verticalHeader().setDefaultSectionSize(height)
        if across != self._across:
            self._across = across
            self.relist()


class SelectionGrid(ItemGrid):
    """Only the selected items. A click with Ctrl takes one out of the selection."""

    def wanted_rows(self) -> np.ndarray:
        return self.browsing.selected_rows

    def choose(self, place: int, modifiers: Qt.KeyboardModifier) -> None:
        if modifiers & Qt.KeyboardModifier.ControlModifier:
            self.browsing.pick(self.rows[place : place + 1], Picking.REMOVE)

    def _picked(self) -> None:
        self.relist()
