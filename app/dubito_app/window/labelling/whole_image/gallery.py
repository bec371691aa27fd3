"""A page of confident items, to confirm at once."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from time import monotonic

from PySide6.QtCore import Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QGridLayout,
    QPushButton,
    QWidget,
)

from dubito.service import queues
from dubito.service.labelling.editor import has_settled
from dubito.service.labelling.gallery import (
    ConfidentGroup,
    confident_groups,
    confirm,
    undo_confirmation,
)
from dubito.service.session import Session
from dubito.study.records import Version
from dubito_app import theme
from dubito_app.messages import counted
from dubito_app.viewer.tile_cache import Pixels, Tile, TileCache
from dubito_app.window.labelling.queues.queue_list import DHC_MEANING
from dubito_app.window.labelling.whole_image.card import Card
from dubito_app.workers import Pool, close_pools

_ROWS, _COLUMNS = 3, 6
_PICTURE_SIDE = 384
_PICTURE_BYTES = 48_000_000
_MIN_DHCS = 0.98, 0.95, 0.9, 0.8, 0.7
_DEFAULT_MIN_DHC = 0.9


class Gallery(QDialog):
    labels_changed = Signal()
    item_wanted = Signal(int)

    def __init__(
        self, parent: QWidget, session: Session, active: Callable[[], Version | None], rater: str
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Confirm confident items")
        self.resize(parent.size() * 0.94)
        self._session, self._active, self._rater = session, active, rater
        self._groups: list[ConfidentGroup] = []
        self._passed: set[int] = set()
        self._pages: list[tuple[list[int], list[int]]] = []
        """Those that were turned: what each showed, and what of that was confirmed."""
        self._complete_at: float | None = None
        self._pool, self._pictures = (
            Pool(self, threads=1),
            TileCache(self, _PICTURE_BYTES, threads=2),
        )
        self._loading: Future[list[ConfidentGroup]] | None = None
        self.group, self.least = QComboBox(), QComboBox()
        self.group.setAccessibleName("What the model says")
        self.group.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.group.setMaximumWidth(480)
        self.least.setAccessibleName("Least DHC")
        self.least.setToolTip(theme.tooltip(DHC_MEANING))
        for least in _MIN_DHCS:
            self.least.addItem(f"Confidence (DHC) {least} or more", least)
        self.least.setCurrentIndex(self.least.findData(_DEFAULT_MIN_DHC))
        self.words = theme.label(wrap=True)
        self.cards, grid = [Card() for _ in range(_ROWS * _COLUMNS)], QGridLayout()
        for k, card in enumerate(self.cards):
            grid.addWidget(card, *divmod(k, _COLUMNS))
            card.opened.connect(self.reject)
            card.opened.connect(self.item_wanted)
            card.toggled.connect(self._show_buttons)
        self.back, self.later, close = (
            QPushButton(text, autoDefault=False)
            for text in ("Undo the last page", "Leave these", "Close")
        )
        self.confirm = QPushButton(default=True)
        self.confirm.setProperty("role", "primary")
        note = theme.label(
            "What you confirm here is exported, but never teaches or measures the model.",
            "muted",
            wrap=True,
        )
        top = theme.row(theme.label("The model says", "strong"), self.group, None, self.least)
        bottom = theme.row(self.back, note, close, self.later, self.confirm, spacing=10)
        bottom.setStretchFactor(note, 1)
        layout = theme.column(top, self.words, grid, bottom, margin=16, spacing=10)
        layout.setStretchFactor(grid, 1)
        self.setLayout(layout)
        close.clicked.connect(self.reject)
        self.back.clicked.connect(self._undo)
        self.later.clicked.connect(lambda: self._turn([]))
        self.confirm.clicked.connect(self._confirm)
        self.group.activated.connect(self._show_page)
        self.least.activated.connect(self.reload)
        self._pictures.arrived.connect(self._take_pictures)
        self.finished.connect(lambda: close_pools(self))
        self.reload()

    def reload(self) -> None:
        if (version := self._active()) is not None:
            work = partial(confident_groups, self._session, version, self.least.currentData())
            self._loading = self._pool.run(work, self._loaded)
        self._show_page()

    def fill_if_empty(self) -> None:
        """After more items have been scored. A page that is being looked at never changes."""
        if self._loading is None and self.cards[0].item is None:
            self.reload()

    def _loaded(self, future: Future[list[ConfidentGroup]]) -> None:
        if future is self._loading:
            self._loading, self._groups = None, future.result()
            self._list_groups(self.group.currentData())

    def _waiting(self, group: ConfidentGroup) -> list[int]:
        return [item_id for item_id in group.item_ids if item_id not in self._passed]

    def _list_groups(self, wanted: ConfidentGroup | None) -> None:
        self.group.clear()
        for group in self._groups:
            if waiting := self._waiting(group):
                self.group.addItem(f"{self._name(group)} ({len(waiting):,})", group)
                if wanted is not None and group.present == wanted.present:
                    self.group.setCurrentIndex(self.group.count() - 1)
        self._show_page()

    def _name(self, group: ConfidentGroup) -> str:
        return (
            " + ".join(c.name for c in self._session.classes if c.id in group.present)
            or "No finding"
        )

    def _show_page(self) -> None:
        group = None if self._loading else self.group.currentData()
        items = iter(
            queues.items(self._session, self._waiting(group)[: len(self.cards)] if group else [])
        )
        self._complete_at = None
        for card in self.cards:
            card.show_item(next(items, None))
        if group is not None:
            self.words.setText(
                f"Click any image for which “{self._name(group)}” is not the whole answer."
            )
        else:
            empty = (
                "No other item is this confident. Choose a lower DHC, or label more items first."
            )
            self.words.setText("Looking for confident items…" if self._loading else empty)
        self._take_pictures()

    def _take_pictures(self) -> None:
        for card in self.cards:
            if card.item is not None and card.picture is None:
                tile = Tile.showing(card.item, card.item.level0, _PICTURE_SIDE)
                card.picture = self._pictures.get(tile, Pixels(self._session.images))
                if tile.file in self._pictures.failures:
                    card.setChecked(False)
                    card.setEnabled(False)
                card.update()
        if self._complete_at is None and all(c.picture or not c.isEnabled() for c in self.cards):
            self._complete_at = monotonic()
        self._show_buttons()

    def _ticked(self) -> list[int]:
        return [card.item.id for card in self.cards if card.item and card.isChecked()]

    def _show_buttons(self) -> None:
        ticked = self._ticked()
        self.confirm.setText(f"Confirm {counted(len(ticked), 'item')}  ⏎")
        self.confirm.setEnabled(bool(ticked) and self._complete_at is not None)
        self.later.setEnabled(self.cards[0].item is not None)
        self.back.setEnabled(bool(self._pages))

    def _confirm(self) -> None:
        """A held key must not confirm a page that nobody has seen."""
        if self._complete_at is not None and has_settled(self._complete_at):
            self._turn(
                confirm(self._session, self.group.currentData(), self._ticked(), self._rater)
            )
            self.labels_changed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.isAutoRepeat():
            super().keyPressEvent(event)

    def _turn(self, confirmed: list[int]) -> None:
        shown = [card.item.id for card in self.cards if card.item]
        self._pages.append((shown, confirmed))
        self._passed.update(shown)
        self._list_groups(self.group.currentData())

    def _undo(self) -> None:
        shown, confirmed = self._pages[-1]
        undo_confirmation(self._session, confirmed, self._rater)
        self._passed.difference_update(self._pages.pop()[0])
        self._list_groups(
            next((group for group in self._groups if shown[0] in group.item_ids), None)
        )
        self.labels_changed.emit()
