"""The overview's window. It keeps its filter, order and selection while it is closed."""

from collections.abc import Callable, Collection

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QPushButton,
    QStackedWidget,
    QTabBar,
    QToolButton,
    QWidget,
)

from dubito.service.overview.browsing import Browsing
from dubito.service.overview.reading import Onlooker
from dubito.service.session import Session
from dubito.text import counted
from dubito_app import theme
from dubito_app.window.overview.cells import TITLES, ItemCells, has_long_answers, shown_columns
from dubito_app.window.overview.edit_bar import EditBar
from dubito_app.window.overview.filter_panel import FilterPanel
from dubito_app.window.overview.item_grid import ItemGrid
from dubito_app.window.overview.item_table import ItemTable
from dubito_app.window.overview.loader import TableLoader
from dubito_app.window.overview.map_page import MapPage
from dubito_app.window.preferences import Preferences

_PAGES = {"Table": "table", "Grid": "view-grid-outline", "Map": "scatter-plot-outline"}
_PANEL_WIDTH_IN_LINES, _FOR_LONG_ANSWERS = 17, 20


class OverviewDialog(QDialog):
    labels_changed = Signal()
    closed_after_changes = Signal()
    item_wanted = Signal(int)
    """It has closed by then, as accepted."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        preferences: Preferences,
        seen: Callable[[list[int]], None],
    ) -> None:
        """`seen` is told of each item whose prediction shows."""
        super().__init__(parent)
        self.setWindowTitle("Overview")
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint)
        self.resize(parent.window().size())
        self._preferences = preferences
        self._has_changes = False
        self.browsing = browsing = Browsing(session)
        self.loader = TableLoader(self, session, browsing)
        self._cells = ItemCells(self, session, seen)
        views = session, browsing, self._cells
        self.table, self.grid, self.map = ItemTable(*views), ItemGrid(*views), MapPage(*views)
        self.filters = FilterPanel(session, browsing)
        self.edits = EditBar(session, browsing, preferences)
        self.summary = theme.label(role="muted")
        # In a Ki-67 study, “positive 3%” could be taken for the index.
        self._unit = theme.eliding_label("muted")
        self._unit.setText("Percentages are of area." if session.settings.spec.has_outlines else "")
        self.tabs, self._pages = QTabBar(drawBase=False, expanding=False), QStackedWidget()
        for (title, icon), page in zip(
            _PAGES.items(), (self.table, self.grid, self.map), strict=True
        ):
            self.tabs.addTab(theme.icon(icon), title)
            self._pages.addWidget(page)
        for wanted in (self.table.item_wanted, self.grid.item_wanted, self.map.item_wanted):
            wanted.connect(self._open)
        self.order, self.reverse = QComboBox(), QToolButton()
        self.reverse.setCheckable(True)
        self.order.setAccessibleName("Order")
        self.order.addItems(
            ["In the order of adding", *(f"By {TITLES[k].lower()}" for k in shown_columns())]
        )
        self.reverse.setIcon(theme.icon("sort-descending"))
        self.reverse.setToolTip("Reverse the order")
        self.reverse.setAccessibleName("Reverse the order")
        self._lay_out(_FOR_LONG_ANSWERS if has_long_answers(session) else _PANEL_WIDTH_IN_LINES)
        self.tabs.currentChanged.connect(self._pages.setCurrentIndex)
        self.order.activated.connect(self._sort)
        self.reverse.clicked.connect(self._sort)
        self.edits.changed.connect(self._edited)
        self.finished.connect(self._put_away)
        QShortcut(QKeySequence.StandardKey.SelectAll, self, self.table.selectAll)
        QShortcut(QKeySequence.StandardKey.Undo, self, self.edits.undo.click, autoRepeat=False)
        browsing.listed.connect(self._follow)
        browsing.picked.connect(self._follow)

    def present(self, second_opinion_ids: Collection[int] = ()) -> None:
        self._cells.pictures.failures.clear()
        self.loader.start(
            Onlooker(
                rater=self._preferences.rater,
                is_in_blind_mode=self._preferences.blind,
                second_opinion_ids=second_opinion_ids,
            )
        )
        self._follow()
        self.open()
        (self.table, self.grid, self.map.canvas)[self.tabs.currentIndex()].setFocus()

    def _lay_out(self, panel_width_in_lines: int) -> None:
        close = QPushButton("Close", autoDefault=False)
        close.clicked.connect(self.reject)
        panel = theme.scrolling(self.filters)
        panel.setFixedWidth(panel_width_in_lines * self.fontMetrics().height())
        top = theme.row(self.tabs, self.summary, self._unit, self.order, self.reverse, spacing=12)
        top.setStretchFactor(self._unit, 1)
        middle = theme.row(panel, theme.column(top, self._pages), spacing=16)
        bottom = theme.row(self.edits, close, spacing=12)
        bottom.setStretchFactor(self.edits, 1)
        layout = theme.column(middle, bottom, margin=12, spacing=10)
        layout.setStretchFactor(middle, 1)
        self.setLayout(layout)

    def _sort(self) -> None:
        column = [None, *shown_columns()][self.order.currentIndex()]
        self.browsing.sort(column and (column, self.reverse.isChecked()))

    def _follow(self) -> None:
        browsing = self.browsing
        column, descends = browsing.order or (None, False)
        with QSignalBlocker(self.order):
            self.order.setCurrentIndex([None, *shown_columns()].index(column))
        self.reverse.setChecked(descends)
        self.reverse.setEnabled(column is not None)
        if browsing.table is None:
            summary, when_empty = "", "Reading the study…"
        else:
            total, listed = len(browsing.table), len(browsing.rows)
            summary = ("" if listed == total else f"{listed:,} of ") + counted(total, "item")
            when_empty = (
                "No item matches the filters." if total else "This study has no images yet."
            )
            if selected := len(browsing.selected_ids):
                summary += f", {selected:,} selected"
        self.summary.setText(summary)
        self.table.when_empty = self.grid.when_empty = when_empty

    def _edited(self, item_ids: list[int]) -> None:
        self._has_changes |= bool(item_ids)
        self.loader.follow(item_ids)
        self.loader.read_now()
        self.labels_changed.emit()
        if not self.isVisible():  # It was closed while a change that had been stopped was ending.
            self._put_away()

    def _open(self, item_id: int) -> None:
        self.accept()
        self.item_wanted.emit(item_id)

    def _put_away(self) -> None:
        self.loader.stop()
        self._cells.pictures.cancel_all_but(())
        self._cells.pictures.keep_only(())
        if self._has_changes:
            self._has_changes = False
            self.closed_after_changes.emit()
