"""Predicting with the version in use: for the items on screen, and for the queues."""

from collections.abc import Callable, Iterable, Sequence
from time import monotonic

from dubito.cache import ByteCache
from dubito.errors import UnreadableFileError
from dubito.learning.events import Activity, Event, Predicted, Scored, Unreadable, Working
from dubito.learning.task import Model, Prediction, Task, predict_item
from dubito.steps import Steps
from dubito.study.queues import Filter
from dubito.study.records import Problem, Score
from dubito.study.study import Study

_MAP_BYTES = 128_000_000
_REVIEW_HEAD = 5
_STORE_EVERY_SECONDS = 1.0


class Scorer:
    def __init__(self, study: Study, task: Task, emit: Callable[[Event], None]) -> None:
        self._study = study
        self._task = task
        self._emit = emit
        self.version_id = study.versions.standing().active_id
        self._model: Model | None = None
        self._maps: ByteCache[tuple[int, int], Prediction] = ByteCache(_MAP_BYTES)

    def use(self, version_id: int, model: Model) -> None:
        self.version_id, self._model = version_id, model

    def model(self) -> Model | None:
        if self._model is None and self.version_id is not None:
            self._model = self._task.restore(self._study.versions.get(self.version_id))
        return self._model

    def predict(self, model: Model, item_id: int) -> Steps[Prediction | None]:
        """None if the image cannot be read, which is reported and stops nothing."""
        item = self._study.items.get(item_id)
        try:
            return (yield from predict_item(self._study, model, item))
        except UnreadableFileError as error:
            self._emit(Unreadable(Problem(item.path, str(error))))
            return None

    def show(self, item_ids: Sequence[int]) -> Steps[None]:
        """Send the maps of these items, in order."""
        model, version_id = self.model(), self.version_id
        if model is None or version_id is None:
            return
        for item_id in item_ids:
            cached = self._maps.get((version_id, item_id))
            prediction = cached or (yield from self.predict(model, item_id))
            if prediction is None:
                continue
            self._emit(Predicted(item_id, version_id, prediction))
            if cached is None:
                self._maps.put((version_id, item_id), prediction, prediction.nbytes)
                self._store(version_id, {item_id: prediction.score})

    def score(self, seconds: float = float("inf")) -> Steps[None]:
        """Score the heads of the queues, then what is unscored or stalest, while time lasts."""
        model, version_id = self.model(), self.version_id
        if model is None or version_id is None:
            return
        stale = self._study.queues.unscored_first(version_id)
        total = self._study.items.counts().items
        unstored: dict[int, Score] = {}
        spent = stored_at = 0.0
        for done, item_id in enumerate(self._heads_first(stale), total - len(stale)):
            if spent >= seconds:
                break
            self._emit(Working(Activity.SCORING, max(spent / seconds, done / total)))
            began = monotonic()
            if prediction := (yield from self.predict(model, item_id)):
                unstored[item_id] = prediction.score
            spent += monotonic() - began
            if spent - stored_at >= _STORE_EVERY_SECONDS:
                self._store(version_id, unstored)
                unstored, stored_at = {}, spent
            yield
        self._store(version_id, unstored)

    def _heads_first(self, stale: list[int]) -> Iterable[int]:
        heads = [
            *self._study.queues.label(Filter())[:_REVIEW_HEAD],
            *self._study.scores.least_confident(_REVIEW_HEAD),
        ]
        waiting = set(stale)
        return dict.fromkeys([*(item_id for item_id in heads if item_id in waiting), *stale])

    def _store(self, version_id: int, scores: dict[int, Score]) -> None:
        if scores and self._study.writable:
            self._study.scores.store(version_id, scores)
            self._emit(Scored(tuple(scores)))
