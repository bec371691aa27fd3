"""The quick fit of the item that is being painted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dubito.errors import UnreadableFileError
from dubito.learning.events import Event, QuickFitDone
from dubito.learning.inference import ItemPredictor
from dubito.learning.task import Task
from dubito.learning.tasks.segment.prediction import MaskPrediction, QuickFitModel, QuickFitting
from dubito.steps import Steps
from dubito.study.records import Item
from dubito.study.study import Study


@dataclass(frozen=True)
class QuickFitRequest:
    ticket: int
    """Comes back with the answer, so that a late one can be told from the latest."""
    item: Item
    version_id: int | None
    """The version to refit. None stands for the one in use, if there is one."""
    strokes: np.ndarray | None
    """None only makes ready, while the stroke is still being drawn."""


class QuickFits(Protocol):
    """Where a quick fit gets its model and its image."""

    @property
    def version_id(self) -> int | None:
        """Of the version in use."""

    def prepared(self, item: Item, version_id: int | None) -> Steps[QuickFitModel | None]:
        """None if the task has no quick fit."""

    def graded(
        self, item: Item, version_id: int | None, found: MaskPrediction, strokes: np.ndarray
    ) -> MaskPrediction: ...


class StudyQuickFits:
    def __init__(self, study: Study, task: Task, predictor: ItemPredictor) -> None:
        self._study, self._task, self._predictor = study, task, predictor

    @property
    def version_id(self) -> int | None:
        return self._predictor.version_id

    def prepared(self, item: Item, version_id: int | None) -> Steps[QuickFitModel | None]:
        if not isinstance(self._task, QuickFitting):
            return None
        if version_id is None or version_id == self.version_id:
            model = self._predictor.model()
        else:
            model = self._task.restore(self._study.versions.get(version_id))
        return (yield from self._task.preview(model, self._study.image_of(item), item.working))

    def graded(
        self, item: Item, version_id: int | None, found: MaskPrediction, strokes: np.ndarray
    ) -> MaskPrediction:
        return self._predictor.graded(item, version_id, found, strokes)


class QuickFitRunner:
    def __init__(self, source: QuickFits, emit: Callable[[Event], None]) -> None:
        self._source = source
        self._emit = emit
        self._ready: tuple[tuple[object, ...], QuickFitModel] | None = None

    def answer(self, request: QuickFitRequest) -> Steps[None]:
        item, version_id = request.item, request.version_id or self._source.version_id
        key = item.id, item.image, version_id
        if self._ready is None or self._ready[0] != key:
            self._ready = None
            try:
                made = yield from self._source.prepared(item, version_id)
            except UnreadableFileError:
                return  # The window has said so, having failed to show it.
            if made is None:
                return
            self._ready = key, made
        if request.strokes is not None:
            prediction = yield from self._ready[1].refit(request.strokes)
            if prediction is not None:
                prediction = self._source.graded(item, version_id, prediction, request.strokes)
            self._emit(QuickFitDone(request.ticket, version_id, prediction))
