"""The Label queue and the Review queue, and when each may change its order."""

from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Any, TypeVar

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QTabWidget

from dubito.service.queues import label_queue, review_queue
from dubito.service.session import Session
from dubito.study.vocabulary import View
from dubito_app import theme
from dubito_app.viewer.tile_cache import TileCache
from dubito_app.window.labelling.queues.queue_list import DHC_MEANING, QueueList
from dubito_app.window.preferences import Preferences
from dubito_app.window.training.loop_bridge import LoopBridge
from dubito_app.workers import Pool

T = TypeVar("T")
_NOT_BY_DHC = View.CHECKS, View.SUSPECTS, View.SECOND, View.DISPUTES
_THUMBNAIL_BYTES = 24_000_000


class QueueTabs(QTabWidget):
    chosen = Signal(int)
    loaded = Signal()
    switched = Signal()
    """To another list, which is then worked from its top."""

    def __init__(self, session: Session, loop_bridge: LoopBridge, preferences: Preferences) -> None:
        super().__init__()
        self._pool = Pool(self, threads=1)
        self._thumbnails = TileCache(self, _THUMBNAIL_BYTES)
        shared = self._pool, self._thumbnails, lambda: loop_bridge.active_id, preferences
        self.label = QueueList(session, label_queue, "in the order of asking", *shared)
        self.review = QueueList(session, review_queue, None, *shared)
        theme.fill_with_tabs(self, {"Label": self.label, "Review": self.review})
        self.setTabToolTip(0, theme.tooltip("The items that should teach the model most."))
        self.setTabToolTip(1, theme.tooltip(f"Where to find the model’s mistakes.\n{DHC_MEANING}"))
        self._reviewing = False
        """Whether somebody is working down the Review queue, which then keeps its order."""
        self._sort_soon = QTimer(self, singleShot=True, interval=1500)
        self._sort_soon.timeout.connect(self._sort_review)
        for queue in (self.label, self.review):
            queue.chosen.connect(self._chosen)
            queue.loaded.connect(self.loaded)
        self.currentChanged.connect(self._switched)
        self.currentChanged.connect(self.switched)
        self.review.view.activated.connect(self.switched)
        loop_bridge.queries_chosen.connect(self.label.reload)
        loop_bridge.scored.connect(self._scored)
        loop_bridge.version_changed.connect(self.update)
        self.label.reload()

    @property
    def current(self) -> QueueList:
        return self.review if self.currentWidget() is self.review else self.label

    def reload(self) -> None:
        self._thumbnails.failures.clear()
        self.label.reload()
        if self.current is self.review:
            self.review.reload()

    def before_loading(
        self, change: Callable[[], T], then: Callable[[Future[T]], Any] = Future.result
    ) -> None:
        """Change the queues in the background, ahead of any list that is asked for from now on."""
        self._pool.run(change, then)

    def show_view(self, view: View) -> None:
        self.setCurrentWidget(self.review)
        self.review.show_view(view)
        self.switched.emit()

    def mark_current(self, item_id: int | None) -> None:
        self.current.mark_current(item_id)

    def items_changed(self, item_ids: Collection[int] | None) -> None:
        self.label.items_changed(item_ids)
        self.review.items_changed(item_ids)

    def changed_elsewhere(self, item_ids: Collection[int] | None) -> None:
        """A Review queue that is being worked keeps its order, and passes over what is done."""
        self.items_changed(item_ids)
        if self.current is self.review and not self._sort_soon.isActive():
            self._sort_soon.start()

    def work_changed(self) -> None:
        self.label.reload()
        if self.current is self.review and self._has_run_out():
            self.review.reload()

    def show_waiting(self, in_label: int, in_review: int) -> None:
        """How many messages wait in each queue."""
        for number, (title, count) in enumerate((("Label", in_label), ("Review", in_review))):
            self.setTabText(number, f"{title} ({count:,})" if count else title)

    def note_work(self) -> None:
        self._reviewing = self.current is self.review

    def _chosen(self, item_id: int) -> None:
        self.note_work()
        self.chosen.emit(item_id)

    def _switched(self) -> None:
        self._reviewing = False
        if (focused := self.window().focusWidget()) and self.current.isAncestorOf(focused):
            self.current.table.setFocus()  # Qt chooses the search box, which would take the keys.
        self.current.reload()

    def _scored(self, item_ids: Collection[int]) -> None:
        self.items_changed(item_ids)
        has_own_order = self.review.filter().view in _NOT_BY_DHC
        if self.current is self.review and not (has_own_order or self._sort_soon.isActive()):
            self._sort_soon.start()

    def _has_run_out(self) -> bool:
        """Whether a team's list has nothing left to do, so that there is no order to keep."""
        return self.review.model.session.member is not None and not self.review.following(None, 1)

    def _sort_review(self) -> None:
        if self._reviewing and not self._has_run_out():
            self.review.sort_again.show()
        else:
            self.review.reload()
