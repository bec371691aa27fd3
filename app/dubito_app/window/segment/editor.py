"""The item in hand: its draft, the brush, and the answer."""

from time import monotonic

import numpy as np
from PySide6.QtCore import QPointF, Signal

from dubito.editing.brush import Point, swept
from dubito.editing.draft import Draft
from dubito.editing.raster import BACKGROUND, UNPAINTED, blank, resized
from dubito.geometry import Rect
from dubito.learning.events import Predicted
from dubito.learning.readiness import require_every_class
from dubito.learning.segment.prediction import MaskPrediction
from dubito.quantify.objects import corrected
from dubito.study.drafts import OpenDraft
from dubito.study.records import Answer, Item
from dubito.study.study import Study
from dubito.study.vocabulary import Origin
from dubito_app.window.editor import Editor
from dubito_app.window.segment.proposals import Proposals

LARGEST_BRUSH = 200


class MaskEditor(Editor):
    pixels_changed = Signal(Rect)
    brush_changed = Signal()
    stroke_began = Signal()
    stroke_ended = Signal()
    strokes_changed = Signal()
    """By a finished gesture, undo or redo; or they are another item's, or over another version."""

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self._opened: OpenDraft | None = None
        self.value = study.classes[0].id
        self.diameter = 9
        self.erasing = False
        self.proposals = Proposals(Draft(blank((1, 1))))
        self.label_objects: np.ndarray | None = None
        """Of the label that is being amended."""
        self._stroke: tuple[Point, bool] | None = None

    @property
    def item(self) -> Item | None:
        return self._opened.item if self._opened else None

    @property
    def draft(self) -> Draft | None:
        return self._opened.draft if self._opened else None

    @property
    def touched(self) -> bool:
        return bool(self.draft and self.draft.touched)

    @property
    def has_prediction(self) -> bool:
        return bool(self.shown or self.newer)

    @property
    def shown(self) -> Predicted | None:
        return self.proposals.shown

    @property
    def newer(self) -> Predicted | None:
        return self.proposals.newer

    def open(self, item: Item | None, ready: Predicted | None = None) -> None:
        self.require_saved()
        self._opened = self._study.drafts.open(item) if item else None
        self.proposals = Proposals(self.draft or Draft(blank((1, 1))))
        amends_id = self._opened.amends_id if self._opened else None
        self.label_objects = self._study.labels.objects(amends_id) if amends_id else None
        if ready is not None:
            self.proposals.take(ready)
        self._active_at = monotonic()
        self.strokes_changed.emit()
        self.changed.emit()

    def require_saved(self) -> None:
        self.end_stroke()
        super().require_saved()

    def offer(self, predicted: Predicted) -> None:
        if self.item is not None and predicted.item_id == self.item.id:
            self.proposals.take(predicted)
            self.changed.emit()

    def use_newer(self) -> None:
        if self.proposals.use_newer():
            self._save_strokes()

    def show_preview(self, version_id: int | None, preview: MaskPrediction) -> None:
        self.proposals.show_preview(version_id, preview)
        self._save(by_hand=False)

    def drop_preview(self) -> None:
        if self.proposals.drop_preview():
            self._save(by_hand=False)

    def set_brush(
        self, value: int | None = None, diameter: int | None = None, erasing: bool | None = None
    ) -> None:
        self.value = self.value if value is None else value
        self.diameter = min(max(self.diameter if diameter is None else diameter, 1), LARGEST_BRUSH)
        self.erasing = self.erasing if erasing is None else erasing
        self.brush_changed.emit()

    def to_label(self, level0: QPointF) -> Point:
        if self._opened is None:
            return -1, -1
        rect = self._opened.item.level0
        height, width = self._opened.draft.strokes.shape
        return (level0.x() - rect.x) * width / rect.width, (
            level0.y() - rect.y
        ) * height / rect.height

    def begin_stroke(self, level0: QPointF, erases: bool) -> None:
        if self._opened is not None and self._study.writable:
            self._stroke = self.to_label(level0), erases or self.erasing
            self.extend_stroke(level0)
            self.stroke_began.emit()

    def extend_stroke(self, level0: QPointF) -> None:
        if self._stroke is None or self.draft is None:
            return
        (start, erases), end = self._stroke, self.to_label(level0)
        box, where = swept(start, end, self.diameter, self.draft.bounds)
        if erases:
            self.draft.erase(box, where)
        else:
            self.draft.paint(box, where, self.value)
        self._stroke = end, erases
        self.pixels_changed.emit(box)

    def end_stroke(self) -> None:
        self._stroke = None
        if self.draft is not None and self.draft.end_gesture():
            self._save_strokes()
        else:
            self.stroke_ended.emit()

    def mark_rest_as_background(self) -> None:
        if self.draft is not None and not self.draft.in_gesture:
            self.draft.paint(self.draft.bounds, self.draft.strokes == UNPAINTED, BACKGROUND)
            self.pixels_changed.emit(self.draft.bounds)
            self.end_stroke()

    def undo(self) -> None:
        self._after_step(self.draft.undo() if self.draft else None)

    def redo(self) -> None:
        self._after_step(self.draft.redo() if self.draft else None)

    def accepting_uses_prediction(self) -> bool:
        draft = self.draft
        return bool(draft and draft.proposal and (draft.strokes == UNPAINTED).any())

    def submit(self, accept: bool, rater: str, prediction_shown: bool) -> bool:
        """Store the answer. False if it is the item's label already."""
        self.end_stroke()
        if self._opened is None:
            return False
        item, draft = self._opened.item, self._opened.draft
        accepted = self.proposals.seen() if accept and self.accepting_uses_prediction() else None
        if draft.amends_label and not draft.touched and not accepted:
            return False
        if accepted and accepted.version_id and not draft.has_strokes:
            require_every_class(self._study.versions.get(accepted.version_id), self._study.classes)
        raster = draft.corrected(accepted) if accepted else draft.strokes
        origin, version_id, objects = self._inherited(self._opened, raster)
        if accepted:
            origin, version_id = Origin.ACCEPTED, accepted.version_id
            if objects is None and (found := self.proposals.objects) is not None:
                objects = corrected(resized(found, raster.shape), raster)
        self._count_time(self._opened)
        answer = Answer(
            raster,
            rater,
            origin,
            item.choice,
            version_id,
            prediction_shown and draft.proposal is not None,
            self._opened.seconds,
            objects,
        )
        self._study.labels.submit(item.id, answer)
        self._let_go()
        return True

    def withdraw(self, rater: str) -> None:
        self.end_stroke()
        super().withdraw(rater)

    def _let_go(self) -> None:
        self._opened, self.unsaved = None, None

    def _inherited(
        self, opened: OpenDraft, raster: np.ndarray
    ) -> tuple[Origin, int | None, np.ndarray | None]:
        """An amended label still owes what it owed to a prediction, and keeps its object ids."""
        if opened.amends_id is None:
            return Origin.DRAWN, None, None
        labels = self._study.labels
        earlier = next(r for r in labels.history(opened.item.id) if r.id == opened.amends_id)
        objects, was_predicted = (
            self.label_objects,
            earlier.origin in (Origin.ACCEPTED, Origin.MODEL),
        )
        if objects is not None and was_predicted:
            objects = corrected(objects, raster)
        elif objects is not None:
            objects = objects * (raster == labels.raster(earlier.id))
        origin = Origin.ACCEPTED if was_predicted else Origin.DRAWN
        return origin, earlier.version_id, objects

    def _after_step(self, box: Rect | None) -> None:
        if box is not None:
            self.pixels_changed.emit(box)
            self._save_strokes()

    def _save_strokes(self) -> None:
        self.strokes_changed.emit()
        self._save()

    def _save(self, by_hand: bool = True) -> None:
        if (opened := self._opened) is not None:
            if by_hand:
                self._count_time(opened)
            self._store(lambda: self._study.drafts.save(opened))
