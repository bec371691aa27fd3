"""Predicting with the version in use: for what is on screen, and for the queues."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import inf
from time import monotonic

from dubito.cache import ByteCache
from dubito.errors import UnreadableFileError
from dubito.learning.events import Activity, Event, Predicted, Scored, Unreadable, Working
from dubito.learning.task import Model, Prediction, Task, predict_item
from dubito.steps import Clock, Steps
from dubito.study import maps
from dubito.study.queues import Filter
from dubito.study.records import Item, Problem, Score
from dubito.study.study import Study

_MAP_BYTES = 128_000_000
_HEAD = 5
_STORE_EVERY_SECONDS = 1.0


class Scorer:
    def __init__(
        self, study: Study, task: Task, emit: Callable[[Event], None], clock: Clock = monotonic
    ) -> None:
        self._clock = clock
        self._study = study
        self._task = task
        self._emit = emit
        self.version_id = study.versions.standing().active_id
        self._model: Model | None = None
        self._shown: ByteCache[tuple[object, ...], Prediction] = ByteCache(_MAP_BYTES)
        self.visible: deque[int] = deque()
        """Fields on screen that wait for their maps. They go before all else that is scored."""

    def use(self, version_id: int, model: Model) -> None:
        self.version_id, self._model = version_id, model

    def model(self) -> Model | None:
        if self._model is None and self.version_id is not None:
            self._model = self._task.restore(self._study.versions.get(self.version_id))
        return self._model

    def predict(
        self, model: Model, item: Item, with_objects: bool = False
    ) -> Steps[Prediction | None]:
        """None if the image cannot be read, which is reported and stops nothing."""
        try:
            return (yield from predict_item(self._study, model, item, with_objects))
        except UnreadableFileError as error:
            self._emit(Unreadable(Problem(item.path, str(error))))
            return None

    def show(self, item_ids: Sequence[int]) -> Steps[None]:
        """Send the maps of these items, in order."""
        model, version_id = self.model(), self.version_id
        if model is None or version_id is None:
            return
        for item in self._study.items.several(item_ids):
            key = version_id, item.id, item.image
            cached = self._shown.get(key)
            prediction = cached or (yield from self.predict(model, item, with_objects=True))
            if prediction is None:
                continue
            self._emit(Predicted(item.id, version_id, prediction))
            if cached is None or item.scored_by != version_id:
                self._shown.put(key, prediction, prediction.nbytes)
                self._store(version_id, {item.id: self._kept(item, version_id, prediction)})

    def cover(self, count: int) -> Steps[None]:
        """Compute the first few visible fields, and show each as it comes."""
        model, version_id = self.model(), self.version_id
        while model is not None and version_id is not None and self.visible and count > 0:
            count -= 1
            self._store(
                version_id, (yield from self._scored(model, version_id, self.visible.popleft()))
            )

    def score(self, seconds: float = inf) -> Steps[None]:
        """Score the heads of the queues, then what is unscored or stalest, while time lasts."""
        model, version_id = self.model(), self.version_id
        if model is None or version_id is None:
            return
        stale = self._study.queues.unscored_first(version_id)
        total = self._study.items.counts().items
        unstored: dict[int, Score] = {}
        spent = stored_at = 0.0
        for done, item_id in enumerate(self._in_order(stale), total - len(stale)):
            self._emit(Working(Activity.SCORING, min(1, max(spent / seconds, done / total))))
            began = self._clock()
            unstored |= yield from self._scored(model, version_id, item_id)
            spent += self._clock() - began
            if spent >= seconds:
                break
            if spent - stored_at >= _STORE_EVERY_SECONDS:
                self._store(version_id, unstored)
                unstored, stored_at = {}, spent
            yield
        self._store(version_id, unstored)

    def _in_order(self, stale: list[int]) -> Iterator[int]:
        heads = [
            *self._study.queues.label(Filter())[:_HEAD],
            *self._study.scores.least_confident(_HEAD),
        ]
        waiting = set(stale)
        rest = deque(dict.fromkeys([*(item_id for item_id in heads if item_id in waiting), *stale]))
        while self.visible or rest:
            yield (self.visible or rest).popleft()

    def _scored(self, model: Model, version_id: int, item_id: int) -> Steps[dict[int, Score]]:
        """Nothing if it has been done since it was asked for."""
        for item in self._study.items.several([item_id]):
            has_maps = item.image.grid is None or self._study.maps.has(item_id, version_id)
            if item.scored_by == version_id and has_maps:
                break
            if prediction := (yield from self.predict(model, item)):
                return {item_id: self._kept(item, version_id, prediction)}
        return {}

    def _kept(self, item: Item, version_id: int, prediction: Prediction) -> Score:
        """A field's maps are kept too, for the view of its whole image."""
        if item.image.grid is None or not self._study.writable:
            return prediction.score
        self._study.maps.put(item.id, version_id, maps.stacked(prediction.mask, prediction.maps))
        return replace(prediction.score, thumbnail=maps.thumbnail(prediction.mask, prediction.maps))

    def _store(self, version_id: int, scores: dict[int, Score]) -> None:
        if scores and self._study.writable:
            self._study.scores.store(version_id, scores)
            self._emit(Scored(tuple(scores)))
