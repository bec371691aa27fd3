"""The item in hand: its draft, the prediction under it, and the answer."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic

import numpy as np

from dubito.editing.brush import Point
from dubito.editing.draft import Draft
from dubito.editing.object_tools import ObjectTools
from dubito.editing.raster import BACKGROUND, UNPAINTED, blank, classes_in, resized
from dubito.errors import DubitoError, StorageError
from dubito.geometry import Rect
from dubito.learning.events import Predicted
from dubito.learning.model_io.readiness import require_every_class
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.metrics.agreement import agreement
from dubito.service.labelling.answers import SessionDrafts
from dubito.service.labelling.completion import checked_answer, completed_outlines
from dubito.service.labelling.editor import CopiedLabel, Editor, began_as_model
from dubito.service.labelling.listeners import Listeners
from dubito.service.labelling.proposals import Proposals
from dubito.service.session import Session
from dubito.study.labels.drafts import Drafts, OpenDraft
from dubito.study.records import Item
from dubito.study.vocabulary import Origin


class MaskEditor(Editor):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.item_opened: Listeners[[]] = Listeners()
        self.pixels_changed: Listeners[[Rect]] = Listeners()
        self.stroke_began: Listeners[[]] = Listeners()
        self.stroke_ended: Listeners[[]] = Listeners()
        self.strokes_changed: Listeners[[]] = Listeners()
        """By a gesture, undo or redo; or they are another item's, or over another version."""
        self._drafts = Drafts(SessionDrafts(session))
        self._opened: OpenDraft | None = None
        self.proposals = Proposals(Draft(blank((1, 1))))
        self._withheld: Predicted | None = None
        self._drawn_copy_ids: set[int] = set()
        """Items that got a copy of a person's own work. Any other copy may be a model's."""

    @property
    def _in_hand(self) -> OpenDraft | None:
        return self._opened

    @property
    def draft(self) -> Draft | None:
        return self._opened.draft if self._opened else None

    @property
    def touched(self) -> bool:
        return bool(self.draft and self.draft.touched)

    @property
    def is_blind(self) -> bool:
        """Work that began on a prediction goes on with it."""
        return super().is_blind and not (self.draft and self.draft.proposal)

    @property
    def has_prediction(self) -> bool:
        return bool(self.shown or self.newer or self._withheld or self.imported)

    @property
    def is_locked(self) -> bool:
        """Whether the draft must stay as it is."""
        return self.is_closed_check or self.is_submitting or self.is_anothers

    @property
    def shown(self) -> Predicted | None:
        return self.proposals.shown

    @property
    def newer(self) -> Predicted | None:
        return self.proposals.newer

    def open(self, item: Item | None, ready: Predicted | None = None) -> None:
        self.require_saved()
        item = self._as_opened(item)
        self._opened = self._drafts.open(item) if item else None
        if item and self.draft and (item.is_second_opinion or not self.draft.touched):
            self.draft.proposal = None
        self.proposals, self._withheld = Proposals(self.draft or Draft(blank((1, 1)))), None
        self._find_revision()
        if self._opened is not None and (imported := self.imported) is not None:
            stored = self._opened.work.labels[imported.id]
            mask, objects = np.asarray(stored.marks(self._opened.work.merges)), stored.object_ids()
            if not self.proposals.take_imported(imported.version_id, mask, objects):
                self.imported = None
        if ready is not None:
            self._take(ready)
        self._active_at = monotonic()
        self.item_opened.emit()
        self.strokes_changed.emit()
        self.changed.emit()

    def require_saved(self) -> None:
        if self.is_submitting:
            raise StorageError("The label is still being saved.")
        self.end_gesture()
        super().require_saved()

    def show_prediction(self, predicted: Predicted) -> None:
        if self.item is not None and predicted.item_id == self.item.id:
            self._take(predicted)
            self.changed.emit()

    def use_newer(self) -> None:
        if self.proposals.use_newer():
            self.imported = None
            self._save_strokes()

    def show_preview(self, version_id: int | None, preview: MaskPrediction) -> None:
        self.proposals.show_preview(version_id, preview)
        self._save(by_hand=False)

    def drop_preview(self) -> None:
        if self.proposals.drop_preview():
            self._save(by_hand=False)

    def to_label(self, level0: Point) -> Point:
        if self._opened is None:
            return -1, -1
        rect, bounds = self._opened.item.level0, self._opened.draft.bounds
        x, y = (level0[0] - rect.x) / rect.width, (level0[1] - rect.y) / rect.height
        return x * bounds.width, y * bounds.height

    def to_level0(self, point: Point) -> Point:
        if self._opened is None:
            return 0, 0
        rect, bounds = self._opened.item.level0, self._opened.draft.bounds
        x, y = point[0] / bounds.width, point[1] / bounds.height
        return rect.x + x * rect.width, rect.y + y * rect.height

    def object_tools(self, draft: Draft) -> ObjectTools:
        return ObjectTools(draft, self._predicted_objects(draft), self._tidies)

    def objects(self, draft: Draft) -> np.ndarray:
        """Each pixel's object, as accepting would store it."""
        return self.object_tools(draft).ids

    def objects_later(self, draft: Draft) -> Callable[[], np.ndarray]:
        """Work for any thread, which gives what `objects` would give now."""
        now = draft.snapshot(), self._predicted_objects(draft), self._tidies
        return lambda: ObjectTools(*now).ids

    def end_gesture(self) -> None:
        if self.draft is not None and self.draft.end_gesture():
            self._save_strokes()
        else:
            self.stroke_ended.emit()

    def show_gesture(self) -> None:
        """End one that was painted at one go."""
        if self.draft is not None:
            self.pixels_changed.emit(self.draft.bounds)
            self.end_gesture()

    def mark_as_background(self, everything: bool = False) -> None:
        if (draft := self.draft) is not None and not (draft.in_gesture or self.is_locked):
            box = self._asked_box(draft)
            draft.paint(box, (draft.strokes[box.slices] == UNPAINTED) | everything, BACKGROUND)
            self.show_gesture()

    def undo(self) -> None:
        if self.draft and not self.is_locked:
            self._after_step(self.draft.undo())

    def redo(self) -> None:
        if self.draft and not self.is_locked:
            self._after_step(self.draft.redo())

    def accepting_uses_prediction(self) -> bool:
        draft = self.draft
        return bool(draft and draft.proposal and (draft.strokes == UNPAINTED).any())

    @property
    def is_outlined(self) -> bool:
        """Whether there are closed shapes, and nothing under them to say what the rest is."""
        draft = self.draft
        if draft is None or draft.proposal is not None:
            return False
        return draft.has_outlines and bool((draft.strokes == UNPAINTED).any())

    def submit_empty(self, rater: str, shows_predictions: bool = True) -> bool:
        """Say that there is nothing to find. Only so can a check be answered with nothing."""
        return self.submit(rater, False, shows_predictions, is_empty=True)

    def submit(
        self,
        rater: str,
        accept: bool = True,
        shows_predictions: bool = True,
        is_empty: bool = False,
    ) -> bool:
        """Store the strokes and, with `accept`, what lies under them. False if nothing is new."""
        if (store := self.begin_submitting(rater, accept, shows_predictions, is_empty)) is not None:
            self.end_submitting(store)
        return store is not None

    def begin_submitting(
        self, rater: str, accept: bool, shows_predictions: bool, is_empty: bool = False
    ) -> Callable[[], str] | None:
        """The quick half of `submit`. It returns the slow half, which any thread may run."""
        if is_empty:
            self.mark_as_background(everything=True)
        self.end_gesture()
        if (opened := self._opened) is None or self.is_anothers:
            return None
        self._require_answerable(opened.item, as_shown=True)
        draft = opened.draft
        accepted = self.proposals.seen() if accept and self.accepting_uses_prediction() else None
        is_new = draft.touched or accepted or opened.item.awaits_confirmation
        if draft.amends_label and not is_new:
            return None
        if accepted and accepted.version_id:
            self._require_classes_told_apart(accepted.version_id, draft)
        raster = draft.corrected(accepted) if accepted else draft.strokes
        if opened.item.is_blind and not opened.item.is_second_opinion and draft.proposal is None:
            raster = checked_answer(draft, self._asked_box(draft), is_empty)
        elif accept and draft.proposal is None and (raster == UNPAINTED).any():
            raster = completed_outlines(draft)
        if opened.item.is_second_opinion and (raster == UNPAINTED).any():
            raise DubitoError(
                "A second opinion covers the whole item. G marks the rest as background."
            )
        predicted = self._predicted_objects(draft) if accepted else None
        is_copy = draft.touched and draft.holds_copy
        is_models_copy = is_copy and opened.item.id not in self._drawn_copy_ids
        if draft.proposal is not None or is_copy:
            self._seen_ids.add(opened.item.id)
        source = accepted or self.revision
        answer = self._submission(
            opened,
            raster,
            rater,
            accepts_prediction=accepted is not None or is_models_copy,
            version_id=source.version_id if source else None,
            shows_predictions=shows_predictions or is_copy,
        )
        hidden, tidies = None if opened.item.is_blind else self._withheld, self._tidies

        def store() -> str:
            objects = draft.objects_in(raster, predicted, tidies)
            self._drafts.submit(opened, replace(answer, objects=objects))
            self._submitted = CopiedLabel(raster, objects, opened.item.level0, answer)
            if hidden is None or (dice := agreement(raster, hidden.prediction.mask)) is None:
                return ""
            return f"Your last outline and the model’s overlap at Dice {dice:.2f}."

        self.is_submitting = True
        return store

    def end_submitting(self, outcome: Callable[[], str]) -> None:
        """`outcome` is the slow half, or waits for it. If it raises, the item stays in hand."""
        try:
            self.blind_feedback = outcome()
        finally:
            self.is_submitting = False
        self._close_item()

    def label_to_copy(self) -> CopiedLabel | None:
        if (opened := self._opened) is None:
            return self._submitted
        draft = opened.draft
        objects = draft.ids if draft.has_ids else None
        return CopiedLabel(draft.strokes, objects, opened.item.level0, self.revision)

    def _paste(self, label: CopiedLabel) -> None:
        if (opened := self._opened) is not None:
            if began_as_model(label.made):
                self._drawn_copy_ids.discard(opened.item.id)
            else:
                self._drawn_copy_ids.add(opened.item.id)
            draft = opened.draft
            shape = draft.bounds.shape
            objects = None if label.objects is None else resized(label.objects, shape)
            self.stroke_began.emit()
            draft.replace_all(resized(np.asarray(label.marks), shape), objects)
            self.show_gesture()

    def _asked_box(self, draft: Draft) -> Rect:
        """The part of the draft that is to be answered."""
        if self.item is None or (crop := self.item.crop) is None:
            return draft.bounds
        return crop.in_raster(self.item.level0, draft.bounds.shape)

    def _require_classes_told_apart(self, version_id: int, draft: Draft) -> None:
        """A model of one class gives all its objects to whichever class alone has been painted."""
        version = self._session.version(version_id)
        painted = set(classes_in(draft.strokes)) - {BACKGROUND}
        has_one_class = len(version.config["class_ids"]) == 2
        told_apart = painted.union(self.proposals.by_stain)
        if not draft.has_strokes:
            require_every_class(version, self._session.classes, self.proposals.by_stain)
        elif has_one_class and len(self._session.classes) > 1 and len(told_apart) < 2:
            raise DubitoError(
                "The model cannot tell your classes apart yet. Paint at least two of them, or "
                "press Shift+Enter to submit only your strokes."
            )

    def withdraw(self, rater: str) -> None:
        self.end_gesture()
        super().withdraw(rater)

    @property
    def _tidies(self) -> bool:
        return self.revision is None or self.revision.origin is not Origin.IMPORTED

    def _predicted_objects(self, draft: Draft) -> np.ndarray | None:
        found = None if draft.amends_whole_label else self.proposals.objects
        return None if found is None else resized(found, draft.strokes.shape)

    def _take(self, predicted: Predicted) -> None:
        if self.is_blind:
            self._withheld = predicted
        else:
            self.proposals.take(predicted)
            self._seen_ids.add(predicted.item_id)

    def _close_item(self) -> None:
        self._opened, self.unsaved = None, None

    def _after_step(self, box: Rect | None) -> None:
        if box is not None:
            if self._is_back_at_outlines():
                self.proposals.set_aside()
            self.pixels_changed.emit(box)
            self._save_strokes()

    def _is_back_at_outlines(self) -> bool:
        """Whether undo has reopened a label of closed shapes, which owed nothing to a model."""
        draft, revision = self.draft, self.revision
        if draft is None or revision is None or revision.origin is not Origin.DRAWN:
            return False
        return revision.complete and not draft.amends_whole_label and draft.has_outlines

    def _save_strokes(self) -> None:
        self.strokes_changed.emit()
        self._save()

    def _save(self, by_hand: bool = True) -> None:
        if (opened := self._opened) is not None and not self.is_submitting:
            if by_hand:
                self._count_time(opened)
            self._store(lambda: self._drafts.save(opened))
