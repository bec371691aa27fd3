"""The overview as a map, with its legend and the thumbnails of what is selected."""

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QTreeWidgetItem, QWidget

from dubito.service import queues
from dubito.service.overview.browsing import Browsing
from dubito.service.overview.colouring import ColourBy, DotColours, dot_colours
from dubito.service.overview.likeness import LikenessMap
from dubito.service.overview.table import OverviewTable
from dubito.service.overview.words import nothing_found
from dubito.service.session import Session
from dubito.text import counted
from dubito_app import theme
from dubito_app.window.overview.cells import ItemCells
from dubito_app.window.overview.count_table import CountTable
from dubito_app.window.overview.item_grid import SelectionGrid
from dubito_app.window.overview.loader import MapLoader
from dubito_app.window.overview.map_canvas import MapCanvas

_SIDE_WIDTH = 300
_HOW = "Similar images lie together. Scroll to zoom, and right-drag to move."


class MapPage(QWidget):
    item_wanted = Signal(int)

    def __init__(self, session: Session, browsing: Browsing, cells: ItemCells) -> None:
        super().__init__()
        self._session, self._browsing, self._cells = session, browsing, cells
        self._table: OverviewTable | None = None
        self._placed: tuple[OverviewTable, LikenessMap] | None = None
        self._points, self._colours = np.empty((0, 2)), DotColours([], np.empty(0, int))
        self._unplaced = 0
        self.loader = MapLoader(self, session)
        self.canvas = MapCanvas(browsing, self._described)
        self.colour_by = QComboBox()
        self.colour_by.setAccessibleName("Colour of the dots")
        self.colour_by.addItems([f"Colour by {by.value}" for by in ColourBy])
        self.legend = CountTable("Legend", columns=2)
        self.selection = SelectionGrid(session, browsing, cells)
        self.selection.when_empty = "Drag around some dots to see their images here."
        self.note = theme.label(role="muted", wrap=True)
        side = QWidget()
        side.setFixedWidth(_SIDE_WIDTH)
        side.setLayout(theme.column(self.colour_by, self.legend, self.selection))
        left = theme.column(self.canvas, self.note)
        left.setStretchFactor(self.canvas, 1)
        self.setLayout(theme.row(left, side, spacing=10))
        self.colour_by.currentIndexChanged.connect(self._recolour)
        self.legend.itemClicked.connect(self._pick_colour)
        self.selection.item_wanted.connect(self.item_wanted)
        self.canvas.row_wanted.connect(self._open)
        self.loader.grown.connect(self._show)
        browsing.listed.connect(self._follow)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._follow()

    def hideEvent(self, event: QHideEvent) -> None:
        self.loader.stop()
        self._table = None

    def _follow(self) -> None:
        table = self._browsing.table
        if not self.isVisible():
            return
        if table is not None and table is not self._table:
            self._table = table
            self.loader.complete(table)
            self._recolour()
        else:
            self._show()

    def _recolour(self) -> None:
        if (table := self._browsing.table) is not None:
            by, session = list(ColourBy)[self.colour_by.currentIndex()], self._session
            self._colours = dot_colours(table, by, session.classes, nothing_found(session))
        self._show()

    def _show(self) -> None:
        if (table := self._browsing.table) is None:
            self.canvas.when_empty = ""
            self.canvas.show_dots(np.empty((0, 2)), None)
            self.legend.fill([])
            return
        if self._placed != (table, self.loader.map):
            self._placed, self._points = (table, self.loader.map), self.loader.map.points_of(table)
            self._unplaced = int(np.isin(table.ids, self.loader.map.ids, invert=True).sum())
        self.canvas.show_dots(self._points, self._colours)
        is_drawn = self._browsing.is_listed & np.isfinite(self._points[:, 0])
        counts = np.bincount(self._colours.entries[is_drawn], minlength=len(self._colours.legend))
        entries = []
        for place in np.flatnonzero(counts).tolist():
            name, colour = self._colours.legend[place]
            entries.append(entry := QTreeWidgetItem([name, f"{counts[place]:,}"]))
            entry.setIcon(0, theme.swatch(colour))
            entry.setToolTip(0, theme.tooltip(f"{name}\nClick to select these items."))
            entry.setData(0, Qt.ItemDataRole.UserRole, place)
        self.legend.fill(entries)
        missing = self._missing(self._unplaced)
        self.canvas.when_empty = missing or "There is no item to show."
        self.note.setText(f"{_HOW} {missing}" if len(self.loader.map.ids) else "")

    def _missing(self, count: int) -> str:
        if not count:
            return "Blind checks are left out." if np.isnan(self._points).any() else ""
        if self.loader.is_loading:
            return f"Finding the places of {counted(count, 'item')}…"
        if self._session.settings.spec.has_outlines:
            return f"The map lacks {counted(count, 'item')} that could not be read."
        return f"The map lacks {counted(count, 'item')} that the model has yet to read."

    def _pick_colour(self, entry: QTreeWidgetItem) -> None:
        is_theirs = self._colours.entries == entry.data(0, Qt.ItemDataRole.UserRole)
        self._browsing.pick(np.flatnonzero(is_theirs & np.isfinite(self._points[:, 0])))

    def _described(self, row: int) -> str:
        if (table := self._browsing.table) is None:
            return ""
        found = queues.items(self._session, [int(table.ids[row])])
        return self._cells.described(table, row, found[0]) if found else ""

    def _open(self, row: int) -> None:
        if (table := self._browsing.table) is not None:
            self.item_wanted.emit(int(table.ids[row]))
