"""One queue on screen, with its filters."""

from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile

from PySide6.QtCore import QEvent, QModelIndex, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QComboBox,
    QHeaderView,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QTableView,
    QWidget,
)

from dubito.service.checks import check_progress
from dubito.service.queues import Filter, as_listed, folder_depths, items
from dubito.service.session import Session
from dubito.study.records import Item
from dubito.study.vocabulary import SET_NAMES, MessageKind, Status, View
from dubito_app import theme
from dubito_app.messages import DHC_IN_SHORT, counted
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.tile_cache import TileCache
from dubito_app.window.labelling.queues.queue_model import PAGE, QueueModel
from dubito_app.window.labelling.queues.queue_row import ROW_HEIGHT, QueueRow
from dubito_app.window.preferences import Preferences
from dubito_app.workers import Pool

DHC_MEANING = (
    "The DeepHistoClass (DHC) score says how confident the model is in an item, from 0 to 1. It "
    "orders items, and is not a probability. “~” marks a score from an earlier model version."
)
SETS_MEANING = (
    "Each patient belongs to one set. The model learns from the teaching set, the selection set "
    "decides whether a new version is used, and the test set measures it."
)
_STATUSES = {
    "To do": Status.OPEN,
    "Labelled": Status.LABELLED,
    "Skipped": Status.SKIPPED,
    "Unusable": Status.UNUSABLE,
    "All": None,
}
_VIEWS = {
    "All items": (View.ALL, "least sure first"),
    "Questions for a pathologist": (View.QUESTIONS, "waiting"),
    "Second opinions to give": (View.SECOND, "in random order"),
    "Disagreements": (View.DISPUTES, "widest first"),
    "Labels to approve": (View.TO_APPROVE, "least sure first"),
    "Labels that were sent back": (View.SENT_BACK, "to be amended"),
    "Random checks": (View.RANDOM_CHECKS, "to answer in this order"),
    "Spot checks": (View.CHECKS, "in random order"),
    "Left for a person": (View.LEFT, "least sure first"),
    "Accepted from the model": (View.ACCEPTED, "least sure first"),
    "Labels that the model disputes": (View.SUSPECTS, "most firmly first"),
    "Unfamiliar images": (View.UNFAMILIAR, "strangest first"),
}
_SPLITS = {"Any set": None, **{name.capitalize(): split for split, name in SET_NAMES.items()}}
_DHC_LIMITS = {
    "Any DHC": None,
    **{f"< {limit}": limit for limit in (0.95, 0.9, 0.8, 0.7, 0.6, 0.5)},
}


def _is_told_of(item: Item) -> bool:
    return item.message is not None and item.message.kind is not MessageKind.QUESTION


def _views_for(session: Session) -> list[str]:
    left_out = set() if session.member and session.member.may_review else {View.TO_APPROVE}
    left_out |= set() if session.member else {View.SENT_BACK}
    return [title for title, (view, _) in _VIEWS.items() if view not in left_out]


class _SearchBox(QLineEdit):
    def event(self, event: QEvent) -> bool:
        """Enter ends the typing here. It must not accept a label."""
        if isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            event.accept()
            if event.type() == QEvent.Type.ShortcutOverride:
                return True
        return super().event(event)


class QueueList(QWidget):
    chosen = Signal(int)
    loaded = Signal()

    def __init__(
        self,
        session: Session,
        ordering: Callable[[Session, Filter], list[int]],
        caption: str | None,
        pool: Pool,
        thumbnails: TileCache,
        active_id: Callable[[], int | None],
        preferences: Preferences,
    ) -> None:
        """With no `caption`, it has views, and each has its own."""
        super().__init__()
        self._ordering = ordering
        self._caption = caption
        self._preferences = preferences
        self._pool = pool
        self._thumbnails = thumbnails
        self._loading: Future[list[int]] | None = None
        self._current_id: int | None = None
        self._marking = False
        self.answered: set[int] = set()
        """Since the list was made."""
        self._answered_before: set[int] = set()
        self._checked: set[int] = set()
        """In a list of checks, those that are answered, whatever its filter of status."""
        self._progress = 0, 0
        """How many random checks are answered, and how many are to do."""
        self.model = QueueModel(self, session)
        self.table = self._table(QueueRow(self, self.model, thumbnails, active_id, self._as_shown))
        self.search = _SearchBox(placeholderText="Find by file or folder", clearButtonEnabled=True)
        self.search.setAccessibleName("Find by file or folder")
        typing = QTimer(self, singleShot=True, interval=200)
        typing.timeout.connect(self.reload)
        self.search.textChanged.connect(lambda: typing.start())
        self.search.returnPressed.connect(self.table.setFocus)
        self.view = self._choice("Part of the queue", _views_for(session))
        self.status = self._choice("Status", _STATUSES)
        self.split = self._choice("Set of patients", _SPLITS)
        self.split.setToolTip(theme.tooltip(SETS_MEANING))
        self.dhc = self._choice("DHC", _DHC_LIMITS)
        self.sort_again = QPushButton("New scores: sort again")
        self.sort_again.clicked.connect(self.reload)
        self.sort_again.hide()
        self._summary = theme.label(role="muted")
        dhc_heading = theme.label(DHC_IN_SHORT, "note")
        dhc_heading.setAlignment(Qt.AlignmentFlag.AlignRight)
        dhc_heading.setToolTip(theme.tooltip(DHC_MEANING))
        top = theme.column(
            self.view,
            self.search,
            theme.row(self.status, self.split, self.dhc, spacing=4),
            self.sort_again,
            theme.column(self._summary, dhc_heading, spacing=2),
            margin=8,
        )
        self.setLayout(theme.column(top, self.table, spacing=0))
        self.view.setVisible(caption is None)
        self.view.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        for part in (self.search, self.status, self.split, self.dhc, dhc_heading):
            part.setVisible(not PRIVACY_MODE.is_on)
        self._summary.setWordWrap(PRIVACY_MODE.is_on)
        thumbnails.arrived.connect(self._repaint_rows)

    @property
    def is_loading(self) -> bool:
        return self._loading is not None

    def filter(self) -> Filter:
        return Filter(
            _STATUSES[self.status.currentText()],
            _SPLITS[self.split.currentText()],
            self.search.text().strip(),
            _DHC_LIMITS[self.dhc.currentText()],
            _VIEWS[self.view.currentText()][0],
            self._preferences.rater,
        )

    def show_view(self, view: View) -> None:
        """With no other filter."""
        for box in (self.status, self.split, self.dhc):
            box.setCurrentIndex(0)
        self.search.clear()
        self.view.setCurrentText(next(k for k, (shown, _) in _VIEWS.items() if shown == view))
        self.reload()

    def reload(self) -> None:
        if self._loading is not None:
            self._loading.cancel()
        self._answered_before = set(self.answered)
        self._loading = self._pool.run(partial(self._load, self.filter()), self._show)

    def following(self, item_id: int | None, count: int) -> list[Item]:
        """What comes after an item, less those answered since the list was made."""
        wanted = self.filter()
        to_do = wanted.status is Status.OPEN and not wanted.view.of_labels
        later = self.model.after(item_id, wrap=to_do)
        waiting = (Status.OPEN,) if self._caption else (Status.OPEN, Status.REFERRED)
        later = (
            item
            for item in later
            if item.id not in self.answered or wanted.status is not Status.OPEN
        )
        later = (item for item in later if not (item.is_unsent and wanted.status is Status.OPEN))
        due = (i for i in later if not to_do or i.as_check().status in waiting or _is_told_of(i))
        return list(islice(due, count))

    def with_messages(self, but_id: int | None) -> list[Item]:
        """The head of the list, where a team's messages to the member stand."""
        head = takewhile(lambda item: item.message, self.model.after(None, wrap=False))
        return [item for item in head if item.id != but_id and not item.is_unsent]

    def wants_second_opinion(self, item_id: int) -> bool:
        return self.filter().view is View.SECOND and item_id in self.model.ids

    def mark_current(self, item_id: int | None) -> None:
        self._current_id, self._marking = item_id, True
        row = self.model.row_of(item_id)
        self.table.setCurrentIndex(QModelIndex() if row is None else self.model.index(row))
        self._marking = False

    def items_changed(self, item_ids: Collection[int] | None) -> None:
        self.model.forget(item_ids)

    def _as_shown(self, item: Item) -> Item:
        rater = self._preferences.rater if self.wants_second_opinion(item.id) else None
        shown = as_listed(item, rater, self._preferences.blind)
        if self.filter().view.of_checks and item.id in self._checked and not shown.check:
            return replace(shown, status=Status.LABELLED)
        is_stale = item.id in self.answered and item.check is None
        return replace(shown, status=item.status) if is_stale else shown

    def _load(self, wanted: Filter) -> list[int]:
        """On the pool."""
        self.model.namesake_depths = folder_depths(self.model.session)
        if wanted.view.of_checks:
            answered = replace(wanted, status=Status.LABELLED)
            self._checked = set(self._ordering(self.model.session, answered))
        if wanted.view is View.RANDOM_CHECKS:
            self._progress = check_progress(self.model.session)
        ids = self._ordering(self.model.session, wanted)
        if self.model.session.is_remote:
            items(self.model.session, ids[:PAGE])  # So that the first rows need no request.
        return ids

    def _show(self, future: Future[list[int]]) -> None:
        if future is not self._loading:
            return
        self._loading, self._marking = None, True
        self.answered -= self._answered_before
        self.model.set_ids(future.result())
        self.table.setAutoScroll(False)
        self.mark_current(self._current_id)
        self.table.setAutoScroll(True)
        self.sort_again.hide()
        count, wanted = len(self.model.ids), self.filter()
        caption = (
            f", {self._caption or _VIEWS[self.view.currentText()][1]}"
            if count > 1 and wanted.status is Status.OPEN and not wanted.name
            else ""
        )
        summary = counted(count, "item") + caption
        done, to_do = len(self._checked), count
        if wanted.view is View.RANDOM_CHECKS:
            done, to_do = self._progress
        is_whole_list = wanted == Filter(view=wanted.view, rater=wanted.rater)
        if wanted.view.of_checks and is_whole_list and done:
            summary = f"{done:,} answered, {to_do:,} to do"
        self._summary.setText(summary)
        self.loaded.emit()

    def _table(self, delegate: QueueRow) -> QTableView:
        """A table, since a list view would lay out every row before showing any."""
        table = QTableView(showGrid=False)
        table.setTabKeyNavigation(False)
        table.setAccessibleName("Items")
        table.setModel(self.model)
        table.setItemDelegate(delegate)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        table.horizontalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        table.verticalHeader().hide()
        table.selectionModel().selectionChanged.connect(self._selected)
        table.clicked.connect(self._clicked)
        table.verticalScrollBar().valueChanged.connect(self._drop_unseen_thumbnails)
        return table

    def _choice(self, name: str, options: Collection[str]) -> QComboBox:
        box = QComboBox()
        box.setAccessibleName(name)
        box.addItems(list(options))
        box.currentIndexChanged.connect(self.reload)
        return box

    def _selected(self) -> None:
        rows = self.table.selectionModel().selectedIndexes()
        if rows and not self._marking:
            self.chosen.emit(self.model.ids[rows[0].row()])

    def _clicked(self, index: QModelIndex) -> None:
        """A click on the highlighted row changes no selection."""
        if self.model.ids[index.row()] == self._current_id:
            self.chosen.emit(self._current_id)

    def _repaint_rows(self) -> None:
        self.table.viewport().update()

    def _drop_unseen_thumbnails(self) -> None:
        """Rows that are still in view ask again when they are painted."""
        self._thumbnails.cancel_all_but(())
        self._repaint_rows()
