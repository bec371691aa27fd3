"""Predicting with the version in use: for what is on screen, and for the queues."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from math import inf
from time import monotonic
from typing import Any, TypeGuard, cast

import numpy as np

from dubito.cache import ByteCache
from dubito.errors import UnreadableFileError
from dubito.learning.events import Activity, Event, ItemsScored, Predicted, Unreadable, Working
from dubito.learning.task import (
    FeatureCaching,
    Forecasting,
    Model,
    P,
    Prediction,
    Quality,
    Task,
    each_prediction,
)
from dubito.learning.tasks.segment.prediction import Grader, MaskPrediction
from dubito.steps import Clock, Steps
from dubito.study.db.database import in_chunks
from dubito.study.ranking.queues import Filter
from dubito.study.records import Item, ItemScore, Problem
from dubito.study.study import Study

_MAP_BYTES = 128_000_000
_MAX_MAPS = 16
_HEAD = 5
_UNREAD_AT_ONCE = 64
_STORED_AT_ONCE = 2000
_STORE_EVERY_SECONDS = 1.0


class ItemPredictor:
    def __init__(
        self,
        study: Study,
        task: Task,
        emit: Callable[[Event], None],
        clock: Clock = monotonic,
        grader: Grader | None = None,
    ) -> None:
        self._grader = grader
        self._clock = clock
        self._study = study
        self._task = task
        self._emit = emit
        self.version_id = study.versions.standing().active_id
        self._model: Model | None = None
        self._shown: ByteCache[tuple[object, ...], Prediction] = ByteCache(_MAP_BYTES, _MAX_MAPS)
        self.visible: deque[int] = deque()
        """Fields on screen that wait for their maps. They go before all else that is scored."""

    def use(self, version_id: int, model: Model) -> None:
        self.version_id, self._model = version_id, model

    def model(self) -> Model | None:
        if self._model is None and self.version_id is not None:
            self._model = self._task.restore(self._study.versions.get(self.version_id))
        return self._model

    def forget(self) -> None:
        """After the options that the model decides by have changed."""
        self._model, self._shown = None, ByteCache(_MAP_BYTES, _MAX_MAPS)

    def recalibrate(self, checks: Sequence[Quality]) -> None:
        """Correct the forecast of the version in use, and the forecasts that it has made."""
        model, version_id = self.model(), self.version_id
        if isinstance(model, Forecasting) and version_id is not None:
            better = model.recalibrated(checks)
            self._study.versions.shift_forecast(version_id, better.forecast_shift)
            self.forget()
            self._model = better

    def predictions(
        self, model: Model, item_ids: Sequence[int]
    ) -> Iterator[tuple[int, Any] | None]:
        """Each after its item's id, and None wherever the work may be interrupted.

        Images that cannot be read are reported, and left out.
        """
        left = set(item_ids)
        if isinstance(self._task, FeatureCaching):
            for cached in self._task.predict_cached(model, sorted(left)):
                left.difference_update(cached)
                yield from cached.items()
                yield None
        unread = [item_id for item_id in item_ids if item_id in left]
        for found in each_prediction(self._study, self._task, model, unread):
            if found is None:
                yield None
            elif self._is_readable(found[1], found[0]):
                yield found[0].id, found[1]

    def keep(self, version_id: int, scores: Mapping[int, ItemScore]) -> Steps[None]:
        """Store what a round's checks have worked out already, unless maps must go with it."""
        if isinstance(self._task, FeatureCaching):
            for some in in_chunks(sorted(scores), _STORED_AT_ONCE):
                self._store(version_id, {item_id: scores[item_id] for item_id in some})
                yield

    def graded(
        self, item: Item, version_id: int | None, found: P, strokes: np.ndarray | None = None
    ) -> P:
        """As a person is to see it."""
        if self._grader is None or not isinstance(found, MaskPrediction):
            return found
        try:
            return cast(P, self._grader.of_item(item, version_id, found, strokes))
        except UnreadableFileError:
            return found

    def show(self, item_ids: Sequence[int]) -> Steps[None]:
        """Send the maps of these items, in order."""
        model, version_id = self.model(), self.version_id
        if model is None or version_id is None:
            return
        for item in self._study.items.several(item_ids):
            key = version_id, item.id, item.image
            prediction = cached = self._shown.get(key)
            if prediction is None:
                (found,) = yield from self._task.predict_first(model, [item], in_full=True)
                if not self._is_readable(found, item):
                    continue
                prediction = found
            graded = self.graded(item, version_id, prediction)
            self._emit(Predicted(item.id, version_id, graded))
            if cached is None or item.scored_by != version_id:
                self._shown.put(key, prediction, prediction.nbytes)
                self._store(
                    version_id, {item.id: self._task.cache_prediction(item, version_id, graded)}
                )

    def cover(self, count: int) -> Steps[None]:
        """Compute the first few visible fields, and show each as it comes."""
        model, version_id = self.model(), self.version_id
        while model is not None and version_id is not None and self.visible and count > 0:
            count -= 1
            self._store(version_id, (yield from self._scored(model, version_id, self.visible)))

    def score(self, seconds: float = inf) -> Steps[None]:
        """Score the heads of the queues, then what is unscored or stalest, while time lasts.

        Items whose features are cached go before those that must be read.
        """
        model, version_id = self.model(), self.version_id
        if model is None or version_id is None:
            return
        queues, spent = self._study.queues, 0.0
        if isinstance(self._task, FeatureCaching):
            stale = self._in_order(queues.unscored_first(version_id, shuffled=False))
            batches = self._task.predict_cached(model, list(stale))
            scores = ({k: found.score for k, found in some.items()} for some in batches)
            spent = yield from self._stored(scores, version_id, len(stale), seconds)
        if spent < seconds:
            stale = self._in_order(queues.unscored_first(version_id))
            read = self._read(model, version_id, stale)
            yield from self._stored(read, version_id, len(stale), seconds - spent)

    def _read(
        self, model: Model, version_id: int, waiting: deque[int]
    ) -> Generator[dict[int, ItemScore] | None, None, None]:
        """Some scores at a time, and None wherever the work may be interrupted."""
        while self.visible or waiting:
            yield (yield from self._scored(model, version_id, self.visible or waiting))

    def _stored(
        self,
        batches: Iterable[dict[int, ItemScore] | None],
        version_id: int,
        left: int,
        seconds: float,
    ) -> Steps[float]:
        """While time lasts. `left` items lack their score. Returns the seconds that it took."""
        total, unstored = max(1, self._study.items.counts().items), dict[int, ItemScore]()
        spent = stored_at = 0.0
        if left or self.visible:
            self._emit(Working(Activity.SCORING, 1 - left / total))
        began = self._clock()
        for scores in batches:
            if scores is None:
                yield
                continue
            unstored |= scores
            left, spent = left - len(scores), spent + self._clock() - began
            if spent >= seconds:
                break
            if spent - stored_at >= _STORE_EVERY_SECONDS or len(unstored) >= _STORED_AT_ONCE:
                self._store(version_id, unstored)
                unstored, stored_at = {}, spent
            self._emit(Working(Activity.SCORING, min(1, max(spent / seconds, 1 - left / total))))
            yield
            began = self._clock()
        self._store(version_id, unstored)
        return spent

    def _in_order(self, stale: list[int]) -> deque[int]:
        """Queries that were chosen on a guess of the model's doubt are soon put to the test."""
        asked = self._study.queues.label(Filter())
        heads = [*asked[:_HEAD], *self._study.scores.least_confident(_HEAD), *asked[_HEAD:]]
        waiting = set(stale)
        return deque(dict.fromkeys([*(item_id for item_id in heads if item_id in waiting), *stale]))

    def _scored(
        self, model: Model, version_id: int, waiting: deque[int]
    ) -> Steps[dict[int, ItemScore]]:
        """Take some items off the front, and score those not done since they were asked for."""
        count = min(self._task.at_once, _UNREAD_AT_ONCE, len(waiting))
        taken = [waiting.popleft() for _ in range(count)]
        items = [
            item
            for item in self._study.items.several(taken)
            if item.scored_by != version_id
            or (item.image.grid is not None and not self._study.maps.has(item.id, version_id))
        ]
        found = (yield from self._task.predict_first(model, items)) if items else []
        waiting.extendleft(item.id for item in reversed(items[len(found) :]))
        return {
            item.id: self._task.cache_prediction(
                item,
                version_id,
                self.graded(item, version_id, prediction) if item.image.grid else prediction,
            )
            for item, prediction in zip(items, found, strict=False)
            if self._is_readable(prediction, item)
        }

    def _is_readable(self, found: object, item: Item) -> TypeGuard[Prediction]:
        """An image that cannot be read is reported, and stops nothing."""
        if isinstance(found, UnreadableFileError):
            self._emit(Unreadable(Problem(item.path, str(found))))
        return not isinstance(found, UnreadableFileError)

    def _store(self, version_id: int, scores: dict[int, ItemScore]) -> None:
        if scores and self._study.writable:
            self._study.scores.store(version_id, scores)
            self._emit(ItemsScored(tuple(scores)))
