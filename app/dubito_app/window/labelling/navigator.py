"""Moving from item to item, with the next ones made ready ahead."""

from collections import deque
from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import QObject, QPointF, Signal

from dubito.errors import StorageError
from dubito.geometry import Rect
from dubito.learning.events import Predicted
from dubito.study.records import Item, StoredImage
from dubito.study.study import Study
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.labelling.editor import Editor
from dubito_app.window.labelling.queues.queue_tabs import QueueTabs
from dubito_app.window.preferences import Place
from dubito_app.window.training.loop_bridge import LoopBridge
from dubito_app.workers import Pool

_AHEAD = 2
_SMALLEST_WORKABLE_FIELD = 200
"""In pixels of the screen. A smaller field is zoomed to when it is opened."""
_LONGEST_TRAIL = 1000


class Navigator(QObject):
    moved = Signal()
    item_made = Signal()

    def __init__(
        self,
        parent: QObject,
        study: Study,
        editor: Editor,
        canvas: Canvas,
        queues: QueueTabs,
        loop_bridge: LoopBridge,
    ) -> None:
        super().__init__(parent)
        self._study = study
        self._editor = editor
        self._canvas = canvas
        self._queues = queues
        self._loop_bridge = loop_bridge
        self._current_id: int | None = None
        self._trail: deque[int] = deque(maxlen=_LONGEST_TRAIL)
        self._wanted: list[int] = []
        self._ready: dict[int, Predicted] = {}
        self._to_head = False
        self._resumed_id = 0
        self._pool = Pool(self, threads=1)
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

    def ahead(self, count: int) -> list[Item]:
        return self._queues.current.following(self._current_id, count)

    def go_to(self, item_id: int | None) -> None:
        leaving = self._current_id
        if item_id != leaving and self._show(item_id) and leaving is not None:
            self._trail.append(leaving)
            self.moved.emit()

    def advance(self) -> None:
        following = self._queues.current.following(self._current_id, 1)
        self.go_to(following[0].id if following else None)

    def answered(self) -> None:
        """Move on from an item that has just been labelled or skipped."""
        if self._current_id is not None:
            self._queues.items_changed([self._current_id])
            self._queues.review.answered.add(self._current_id)
        self._queues.note_work()
        self.advance()

    def back(self) -> None:
        if self._trail and self._show(self._trail[-1]):
            self._trail.pop()
            self.moved.emit()

    def open_field(self, level0: QPointF) -> None:
        """The field at a point of the image on screen."""
        item = self._editor.item
        if item is not None and item.image.grid is not None:
            for field in item.image.grid.fields(Rect(int(level0.x()), int(level0.y()), 1, 1)):
                near = self._canvas.zoom * field.width > _SMALLEST_WORKABLE_FIELD
                self._trail.append(item.id)
                self._open_place(item.image, item.frame, field, keep_view=near)

    def place_in_stack(self) -> tuple[int, int]:
        """Which of how many frames is on screen. The slices of a scan count as its frames."""
        item = self._editor.item
        if item is None:
            return 0, 1
        slices = self._study.items.slices(item)
        return (slices.index(item.id), len(slices)) if slices else (item.frame, item.image.frames)

    def open_frame(self, frame: int) -> None:
        item = self._editor.item
        if item is None:
            return
        if slices := self._study.items.slices(item):
            self._show(slices[frame], keep_view=True)
        else:
            self._open_place(item.image, frame, item.level0, keep_view=True)

    def _open_place(self, image: StoredImage, frame: int, level0: Rect, keep_view: bool) -> None:
        def made(future: Future[None]) -> None:
            future.result()
            self.item_made.emit()
            self._open_place(image, frame, level0, keep_view)

        if (found := self._study.items.at(image.id, frame, level0)) is not None:
            self._show(found.id, keep_view)
        elif self._study.writable:
            self._pool.run(partial(self._study.tiler.ensure_items, image, [(frame, level0)]), made)

    def reopen(self) -> None:
        """After the item's label, file or scale may have changed behind the editor."""
        self._ready.clear()
        self._wanted = []
        self._show(self._current_id, keep_view=True)

    def _show(self, item_id: int | None, keep_view: bool = False) -> bool:
        item = next(iter(self._study.items.several([item_id] if item_id else [])), None)
        if item is not None and self._is_for_second_opinion(item):
            item = item.for_second_opinion(self._queues.review.filter().rater)
        try:
            self._editor.open(item, self._ready.get(item_id or 0))
        except StorageError:
            self._queues.mark_current(self._current_id)
            if self._editor.unsaved:
                return False  # The banner says so, and the unsaved strokes stay on screen.
            raise
        if self._current_id is not None:
            self._queues.items_changed([self._current_id])
        self._current_id = item.id if item else None
        self._canvas.show_item(item, keep_view)
        self._queues.mark_current(self._current_id)
        self._look_ahead()
        self.moved.emit()
        return True

    def _is_for_second_opinion(self, item: Item) -> bool:
        review = self._queues.review
        return review.wants_second_opinion(item.id) or item.second_rater == review.filter().rater

    def _look_ahead(self) -> None:
        ahead = self.ahead(_AHEAD)
        self._canvas.prepare(ahead)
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
            self._show(resumed_id)
        if self._editor.item is None or (to_head and not self._editor.touched):
            for head in self._queues.current.following(None, 1):
                self.go_to(head.id)
        if to_head:
            self._queues.mark_current(self._current_id)
            if (
                (item := self._editor.item)
                and not item.is_second_opinion
                and self._is_for_second_opinion(item)
            ):
                self._show(item.id, keep_view=True)
        self._look_ahead()
        self.moved.emit()

    def _predicted(self, predicted: Predicted) -> None:
        if predicted.item_id in self._wanted:
            self._ready[predicted.item_id] = predicted
            self._editor.on_prediction(predicted)
