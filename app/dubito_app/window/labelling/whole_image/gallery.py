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

from dubito.learning.tasks.whole_image.gallery import ConfidentGroup, confident_piles, confirm
from dubito.study.records import Version
from dubito.study.study import Study
from dubito_app import theme
from dubito_app.messages import counted
from dubito_app.viewer.tile_cache import Pixels, Tile, TileCache
from dubito_app.window.labelling.editor import has_settled
from dubito_app.window.labelling.queues.queue_list import DHC_MEANING
from dubito_app.window.labelling.whole_image.card import Card
from dubito_app.workers import Pool, close_pools

_ROWS, _COLUMNS = 3, 6
_PICTURE_SIDE = 384
_PICTURE_BYTES = 48_000_000
_MIN_DHCS = 0.98, 0.95, 0.9, 0.8, 0.7
_DEFAULT_LEAST_DHC = 0.9


class Gallery(QDialog):
    labels_changed = Signal()
    item_wanted = Signal(int)

    def __init__(
        self, parent: QWidget, study: Study, active: Callable[[], Version | None], rater: str
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Confirm confident items")
        self.resize(parent.size() * 0.94)
        self._study, self._active, self._rater = study, active, rater
        self._piles: list[ConfidentGroup] = []
        self._passed: set[int] = set()
        self._pages: list[tuple[list[int], list[int]]] = []
        """Those that were turned: what each showed, and what of that was confirmed."""
        self._complete_at: float | None = None
        self._pool, self._pictures = (
            Pool(self, threads=1),
            TileCache(self, _PICTURE_BYTES, threads=2),
        )
        self._loading: Future[list[ConfidentGroup]] | None = None
        self.pile, self.least = QComboBox(), QComboBox()
        self.pile.setAccessibleName("What the model says")
        self.pile.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.pile.setMaximumWidth(480)
        self.least.setAccessibleName("Least DHC")
        self.least.setToolTip(theme.tooltip(DHC_MEANING))
        for least in _MIN_DHCS:
            self.least.addItem(f"DHC {least} or more", least)
        self.least.setCurrentIndex(self.least.findData(_DEFAULT_LEAST_DHC))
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
            "What you confirm here is exported, but never trains or measures the model.",
            "muted",
            wrap=True,
        )
        top = theme.row(theme.label("The model says", "strong"), self.pile, None, self.least)
        bottom = theme.row(self.back, note, close, self.later, self.confirm, spacing=10)
        bottom.setStretchFactor(note, 1)
        layout = theme.column(top, self.words, grid, bottom, margin=16, spacing=10)
        layout.setStretchFactor(grid, 1)
        self.setLayout(layout)
        close.clicked.connect(self.reject)
        self.back.clicked.connect(self._undo)
        self.later.clicked.connect(lambda: self._turn([]))
        self.confirm.clicked.connect(self._confirm)
        self.pile.activated.connect(self._show_page)
        self.least.activated.connect(self.reload)
        self._pictures.arrived.connect(self._take_pictures)
        self.finished.connect(lambda: close_pools(self))
        self.reload()

    def reload(self) -> None:
        if (version := self._active()) is not None:
            work = partial(confident_piles, self._study, version, self.least.currentData())
            self._loading = self._pool.run(work, self._loaded)
        self._show_page()

    def fill_if_empty(self) -> None:
        """After more items have been scored. A page that is being looked at never changes."""
        if self._loading is None and self.cards[0].item is None:
            self.reload()

    def _loaded(self, future: Future[list[ConfidentGroup]]) -> None:
        if future is self._loading:
            self._loading, self._piles = None, future.result()
            self._list_piles(self.pile.currentData())

    def _waiting(self, pile: ConfidentGroup) -> list[int]:
        return [item_id for item_id in pile.item_ids if item_id not in self._passed]

    def _list_piles(self, wanted: ConfidentGroup | None) -> None:
        self.pile.clear()
        for pile in self._piles:
            if waiting := self._waiting(pile):
                self.pile.addItem(f"{self._name(pile)} ({len(waiting):,})", pile)
                if wanted is not None and pile.present == wanted.present:
                    self.pile.setCurrentIndex(self.pile.count() - 1)
        self._show_page()

    def _name(self, pile: ConfidentGroup) -> str:
        return (
            " + ".join(c.name for c in self._study.classes if c.id in pile.present) or "No finding"
        )

    def _show_page(self) -> None:
        pile = None if self._loading else self.pile.currentData()
        items = iter(
            self._study.items.several(self._waiting(pile)[: len(self.cards)] if pile else [])
        )
        self._complete_at = None
        for card in self.cards:
            card.show_item(next(items, None))
        if pile is not None:
            self.words.setText(
                f"Click any image for which “{self._name(pile)}” is not the whole answer."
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
                card.picture = self._pictures.get(tile, Pixels(self._study.images))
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
            self._turn(confirm(self._study, self.pile.currentData(), self._ticked(), self._rater))
            self.labels_changed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.isAutoRepeat():
            super().keyPressEvent(event)

    def _turn(self, confirmed: list[int]) -> None:
        shown = [card.item.id for card in self.cards if card.item]
        self._pages.append((shown, confirmed))
        self._passed.update(shown)
        self._list_piles(self.pile.currentData())

    def _undo(self) -> None:
        shown, confirmed = self._pages[-1]
        for item_id in confirmed:
            self._study.labels.withdraw(item_id, self._rater)
        self._passed.difference_update(self._pages.pop()[0])
        self._list_piles(next((pile for pile in self._piles if shown[0] in pile.item_ids), None))
        self.labels_changed.emit()
