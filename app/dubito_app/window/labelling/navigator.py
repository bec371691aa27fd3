"""Moving from item to item, with the next ones made ready ahead."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QObject, QPointF, Signal

from dubito.errors import OfflineError, StorageError
from dubito.geometry import Rect
from dubito.learning.events import Predicted
from dubito.service.labelling import navigation
from dubito.service.labelling.editor import Editor
from dubito.service.session import Session
from dubito.study.records import Check, Item, StoredImage
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.labelling.queues.queue_tabs import QueueTabs
from dubito_app.window.preferences import Place
from dubito_app.window.training.loop_bridge import LoopBridge
from dubito_app.workers import Pool

_AHEAD = 2
_MIN_WORKABLE_FIELD = 200
"""In pixels of the screen. A smaller field is zoomed to when it is opened."""
_MAX_TRAIL = 1000


class Navigator(QObject):
    moved = Signal()
    item_made = Signal()
    refused = Signal(str)

    def __init__(
        self,
        parent: QObject,
        session: Session,
        editor: Editor,
        canvas: Canvas,
        queues: QueueTabs,
        loop_bridge: LoopBridge,
        finish_answer: Callable[[], bool],
    ) -> None:
        """`finish_answer` is called before an item is opened, and says whether it may be."""
        super().__init__(parent)
        self._session = session
        self._editor = editor
        self._canvas = canvas
        self._queues = queues
        self._loop_bridge = loop_bridge
        self._finish_answer = finish_answer
        self._current_id: int | None = None
        self._as_second_opinion = False
        self._check: Check | None = None
        self._trail: deque[tuple[int, bool, Check | None]] = deque(maxlen=_MAX_TRAIL)
        """Each item that was left, whether it was open for a second opinion, and its check."""
        self._wanted: list[int] = []
        self._ready: dict[int, Predicted] = {}
        self._to_head = False
        self._resumed_id = 0
        self._visited_messages: set[int] = set()
        self._pool, self._fetcher = Pool(self, threads=1), Pool(self, threads=1)
        self._fetching: list[Future[Item | None]] = []
        queues.chosen.connect(self.go_to)
        queues.loaded.connect(self._queue_loaded)
        queues.switched.connect(self._queue_switched)
        loop_bridge.predicted.connect(self._predicted)

    @property
    def can_go_back(self) -> bool:
        return bool(self._trail)

    @property
    def place(self) -> Place:
        queue = self._queues.current
        return Place(self._current_id or 0, queue is self._queues.review, queue.filter().view)

    def resume(self, place: Place) -> None:
        if place.in_review:
            self._queues.show_view(place.view)
        self._to_head, self._resumed_id = False, place.item_id

    def begin_at(self, item_id: int) -> None:
        """In place of the head of the queue, or of where work stopped."""
        self._to_head, self._resumed_id = False, 0
        self._show(item_id)

    def ahead(self, count: int) -> list[Item]:
        return self._queues.current.following(self._current_id, count)

    def go_to(self, item_id: int | None) -> None:
        """A check that can no longer be changed gives way to its own item too."""
        if not self._may_leave():
            return
        self._resumed_id = 0
        leaving, how = self._current_id, (self._as_second_opinion, self._check)
        if (item_id == leaving and not self._editor.is_closed_check) or not self._show(item_id):
            return
        if leaving is not None and (item_id != leaving or self._check != how[1]):
            self._trail.append((leaving, *how))
            self.moved.emit()

    def advance(self) -> None:
        following = self._queues.current.following(self._current_id, 1)
        self.go_to(following[0].id if following else None)

    def answered(self, way_on: Callable[[], None] | None = None) -> None:
        """Move on from an item that has just been labelled or skipped, by default in the queue."""
        if self._current_id is not None:
            self._queues.items_changed([self._current_id])
            self._queues.review.answered.add(self._current_id)
        self._queues.note_work()
        if way_on is not None:
            with suppress(OfflineError):
                if self._current_id is not None:
                    self._trail.append((self._current_id, self._as_second_opinion, self._check))
                way_on()
                return
        spoken_of = self._queues.current.with_messages(self._current_id)
        if new := [
            i.id for i in spoken_of if i.message and i.message.id not in self._visited_messages
        ]:
            self.go_to(new[0])
        else:
            self.advance()

    def back(self) -> None:
        if self._trail:
            item_id, as_second_opinion, check = self._trail[-1]
            if self._show(item_id, as_second_opinion=as_second_opinion, check=check):
                self._trail.pop()
                self.moved.emit()

    def open_field(self, level0: QPointF) -> None:
        """The field at a point of the image on screen."""
        if not self._may_leave():
            return
        item = self._editor.item
        if item is not None and item.image.grid is not None:
            for field in item.image.grid.fields(Rect(int(level0.x()), int(level0.y()), 1, 1)):
                near = self._canvas.zoom * field.width > _MIN_WORKABLE_FIELD
                self._trail.append((item.id, self._as_second_opinion, self._check))
                self._open_place(item.image, item.frame, field, keep_view=near)

    def place_in_stack(self) -> tuple[int, int]:
        """Which of how many frames is on screen. The slices of a scan count as its frames."""
        item = self._editor.item
        if item is None:
            return 0, 1
        slices = navigation.slices(self._session, item)
        return (slices.index(item.id), len(slices)) if slices else (item.frame, item.image.frames)

    def open_frame(self, frame: int, then: Callable[[], object] = lambda: None) -> None:
        """`then` is called once it is open."""
        item = self._canvas.item
        if item is None:
            return
        if not (slices := navigation.slices(self._session, item)):
            self._open_place(item.image, frame, item.level0, keep_view=True, then=then)
        elif self._show(slices[frame], keep_view=True):
            then()

    def _open_place(
        self,
        image: StoredImage,
        frame: int,
        level0: Rect,
        keep_view: bool,
        then: Callable[[], object] = lambda: None,
    ) -> None:
        def made(future: Future[None]) -> None:
            future.result()
            self.item_made.emit()
            self._open_place(image, frame, level0, keep_view, then)

        if (found := navigation.item_at(self._session, image.id, frame, level0)) is not None:
            if self._show(found.id, keep_view):
                then()
        elif self._session.writable:
            self._pool.run(
                partial(navigation.make_item, self._session, image.id, frame, level0), made
            )

    def reopen(self) -> None:
        """After the item's label, file or scale may have changed behind the editor."""
        self._finish_answer()
        self._ready.clear()
        self._wanted = []
        self._show(self._current_id, keep_view=True, as_second_opinion=self._as_second_opinion)

    def fetch_ahead(self) -> None:
        """On a laptop, what opening the next items takes. If that fails, they open more slowly."""
        if not self._session.is_remote:
            return
        review = self._queues.review
        while self._fetching:
            self._fetching.pop().cancel()
        for item in self.ahead(_AHEAD):
            how = item.id, review.filter().rater, review.wants_second_opinion(item.id)
            work = partial(navigation.item_to_open, self._session, *how)
            self._fetching.append(self._fetcher.run(work, lambda _: None))

    def _may_leave(self) -> bool:
        if not (is_finished := self._finish_answer()):
            self._queues.mark_current(self._current_id)
        return is_finished

    def _show(
        self,
        item_id: int | None,
        keep_view: bool = False,
        as_second_opinion: bool = False,
        check: Check | None = None,
    ) -> bool:
        if not self._may_leave():
            return False
        item, review = None, self._queues.review
        try:
            if item_id:
                as_second_opinion |= review.wants_second_opinion(item_id)
                item = navigation.item_to_open(
                    self._session, item_id, review.filter().rater, as_second_opinion, check
                )
            self._editor.open(item, self._ready.get(item_id or 0))
        except OfflineError as error:
            if self._editor.item is None:
                self._show(None)  # The queue's head opens once the connection is back.
            self._queues.mark_current(self._current_id)
            self.refused.emit(str(error))
            return False
        except StorageError:
            self._queues.mark_current(self._current_id)
            if self._editor.unsaved:
                return False  # The banner says so, and the unsaved strokes stay on screen.
            raise
        if self._current_id is not None:
            self._queues.items_changed([self._current_id])
        self._current_id = item.id if item else None
        self._as_second_opinion = bool(item and item.is_second_opinion)
        if item and item.message:
            self._visited_messages.add(item.message.id)
        self._check = item.check if item and item.crop else None
        self._canvas.show_item(item, keep_view)
        self._queues.mark_current(self._current_id)
        self._look_ahead()
        self.moved.emit()
        return True

    def _is_listed_otherwise(self, item: Item) -> bool:
        """Whether the list on screen would open it for a second opinion, or no longer would."""
        review = self._queues.review
        is_wanted = review.wants_second_opinion(item.id)
        if not item.is_second_opinion:
            return is_wanted or item.second_rater == review.filter().rater
        is_given = item.revision_id is not None
        return is_given and not is_wanted and item.id in self._queues.current.model.ids

    def _look_ahead(self) -> None:
        ahead = self.ahead(_AHEAD)
        self._canvas.prepare(ahead)
        self.fetch_ahead()
        wanted = [
            item_id for item_id in (self._current_id, *(item.id for item in ahead)) if item_id
        ]
        if wanted != self._wanted:
            self._wanted = wanted
            self._ready = {key: value for key, value in self._ready.items() if key in wanted}
            self._loop_bridge.loop.predict_items(wanted)

    def _queue_switched(self) -> None:
        self._to_head = True

    def _queue_loaded(self) -> None:
        if self._queues.current.is_loading:
            return
        to_head, self._to_head = self._to_head, False
        if resumed_id := self._resumed_id:
            self._resumed_id = 0
            if not self._show(resumed_id) and self._editor.item is None:
                self._resumed_id = resumed_id  # It opens once the connection is back.
                return
        if self._editor.item is None or (to_head and not self._editor.touched):
            for head in self._queues.current.following(None, 1):
                self.go_to(head.id)
        if to_head:
            self._queues.mark_current(self._current_id)
            if (item := self._editor.item) and self._is_listed_otherwise(item):
                self._show(item.id, keep_view=True)
        self._look_ahead()
        self.moved.emit()

    def _predicted(self, predicted: Predicted) -> None:
        if predicted.item_id in self._wanted:
            self._ready[predicted.item_id] = predicted
            self._editor.on_prediction(predicted)
