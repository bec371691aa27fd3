"""What the table and the grids share: a model of the listed items, and selecting among them.

Qt's own selection is a list of ranges, which is far too slow for a lasso's scattered thousands.
"""

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QTableView

from dubito.service.overview.browsing import Browsing, Picking
from dubito.service.overview.table import OverviewTable
from dubito.service.session import Session
from dubito.study.records import Item
from dubito_app import theme
from dubito_app.window.labelling.queues.queue_model import Index, QueueModel
from dubito_app.window.overview.cells import ItemCells

_CONTROL, _SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


class _Cells(QAbstractTableModel):
    """It has only a shape. The view knows what is in each cell."""

    def __init__(self, view: "ItemListing") -> None:
        super().__init__(view)
        self._view = view
        self.shape = 0, 0

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else self.shape[0]

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else self.shape[1]

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role == Qt.ItemDataRole.ToolTipRole and (words := self._view.described(index)):
            return theme.tooltip(words)
        return self._view.described(index) if role == Qt.ItemDataRole.AccessibleTextRole else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        return (
            self._view.heading(section, role) if orientation == Qt.Orientation.Horizontal else None
        )


class _Painter(QStyledItemDelegate):
    def __init__(self, view: "ItemListing") -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if found := self._view.at(index):
            self._view.paint_cell(painter, option, index, *found)


class ItemListing(QTableView):
    item_wanted = Signal(int)

    def __init__(self, session: Session, browsing: Browsing, cells: ItemCells) -> None:
        super().__init__(showGrid=False)
        self.browsing, self.cells = browsing, cells
        self.rows = np.empty(0, int)
        """Of the table, in the order in which they show."""
        self.when_empty = ""
        self._items, self._model = QueueModel(self, session), _Cells(self)
        self._ids = np.empty(0, int)
        """Of the items in `rows`."""
        self._anchor_id = self._current_id = 0
        """Where a range begins, and where the keys are. Both stay with their items as rows move."""
        self._listed_by: object = None
        self.setModel(self._model)
        self.setItemDelegate(_Painter(self))
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.selectionModel().currentChanged.connect(self._note_current)
        self.verticalScrollBar().valueChanged.connect(self._drop_unseen_pictures)
        cells.pictures.arrived.connect(self._repaint)
        browsing.listed.connect(self.relist)
        browsing.picked.connect(self._picked)

    def shape(self) -> tuple[int, int]:
        """How many rows and columns of cells it takes to show `rows`."""
        raise NotImplementedError

    def place_of(self, index: Index) -> int:
        """In `rows`. It may be past their end."""
        raise NotImplementedError

    def index_of(self, place: int) -> QModelIndex:
        raise NotImplementedError

    def paint_cell(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: Index,
        table: OverviewTable,
        row: int,
        item: Item,
    ) -> None:
        raise NotImplementedError

    def heading(self, section: int, role: int) -> object:
        return None

    def wanted_rows(self) -> np.ndarray:
        return self.browsing.rows

    def at(self, index: Index) -> tuple[OverviewTable, int, Item] | None:
        table, place = self.browsing.table, self.place_of(index)
        if table is None or not index.isValid() or place >= len(self.rows):
            return None
        item = self._items.item(place)
        return None if item is None else (table, int(self.rows[place]), item)

    def described(self, index: Index) -> str | None:
        found = self.at(index)
        return found and self.cells.described(*found)

    def relist(self) -> None:
        """It keeps its place while only the items change. One that is out of sight waits."""
        if not self.isVisible() or (table := self.browsing.table) is None:
            self.rows = self._ids = np.empty(0, int)
            self._repaint()
            return
        self.rows, bar = self.wanted_rows(), self.verticalScrollBar()
        self._ids = table.ids[self.rows]
        self._items.set_ids(self._ids.tolist())
        listed_by, place = (self.browsing.filter, self.browsing.order), bar.value()
        if self.shape() != self._model.shape or listed_by != self._listed_by:
            self._model.beginResetModel()
            self._model.shape = self.shape()
            self._model.endResetModel()
            self.updateGeometries()
            bar.setValue(place if listed_by == self._listed_by else 0)
            self._listed_by = listed_by
        current = self._place_of_item(self._current_id)
        with QSignalBlocker(self.selectionModel()):  # Or else the view would scroll to it.
            self.setCurrentIndex(QModelIndex() if current is None else self.index_of(current))
        self._drop_unseen_pictures()

    def choose(self, place: int, modifiers: Qt.KeyboardModifier) -> None:
        """As a click does: Ctrl adds or removes one item, and Shift takes a range."""
        if modifiers & _SHIFT:
            first, last = sorted((self._place_of_item(self._anchor_id) or 0, place))
            how = Picking.ADD if modifiers & _CONTROL else Picking.REPLACE
            self.browsing.pick(self.rows[first : last + 1], how)
            return
        rows, self._anchor_id = self.rows[place : place + 1], self._id_at(place)
        toggled = Picking.REMOVE if self.browsing.is_selected[rows].any() else Picking.ADD
        self.browsing.pick(rows, toggled if modifiers & _CONTROL else Picking.REPLACE)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.relist()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not len(self.rows):
            with QPainter(self.viewport()) as painter:
                painter.setPen(theme.COLOURS["muted"])
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(
                    self.viewport().rect().adjusted(12, 0, -12, 0), flags, self.when_empty
                )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        index = self.indexAt(event.position().toPoint())
        if event.button() == Qt.MouseButton.LeftButton:
            self.choose(
                self.place_of(index) if index.isValid() else len(self.rows), event.modifiers()
            )

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.modifiers() & (_CONTROL | _SHIFT):
            self.mousePressEvent(event)
        else:
            self._open(self.indexAt(event.position().toPoint()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.currentIndex()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._open(before)
        elif event.key() == Qt.Key.Key_Space and before.isValid():
            self.choose(self.place_of(before), _CONTROL)
        else:
            super().keyPressEvent(event)
            if self.currentIndex() != before and not event.modifiers() & _CONTROL:
                self.choose(self.place_of(self.currentIndex()), event.modifiers())
            self._repaint()

    def keyboardSearch(self, search: str) -> None:
        """Qt would ask every cell for its text."""

    def selectAll(self) -> None:
        self.browsing.pick(self.browsing.rows)

    def _id_at(self, place: int) -> int:
        """0 where there is no item."""
        return int(self._ids[place]) if 0 <= place < len(self._ids) else 0

    def _place_of_item(self, item_id: int) -> int | None:
        return next(iter(np.flatnonzero(self._ids == item_id).tolist()), None)

    def _note_current(self, index: QModelIndex) -> None:
        self._current_id = self._id_at(self.place_of(index))

    def _open(self, index: Index) -> None:
        if found := self.at(index):
            self.item_wanted.emit(found[2].id)

    def _picked(self) -> None:
        self._repaint()

    def _repaint(self) -> None:
        self.viewport().update()

    def _drop_unseen_pictures(self) -> None:
        """Cells that are still in view ask again when they are painted."""
        self.cells.pictures.cancel_all_but(())
        self._repaint()
