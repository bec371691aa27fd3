"""Which prediction lies under a draft: a version's, a quick fit of it, or one from a file."""

from math import inf
from time import monotonic

import numpy as np

from dubito.editing.draft import Draft, Proposal
from dubito.editing.raster import resized
from dubito.errors import DubitoError
from dubito.learning.events import Predicted
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.service.labelling.editor import JUST_APPEARED, has_settled


class Proposals:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.shown: Predicted | None = None
        """The version's own prediction."""
        self.newer: Predicted | None = None
        """Held back because the person has begun to edit."""
        self.preview: MaskPrediction | None = None
        self.is_imported = False
        self._imported_objects: np.ndarray | None = None
        self._swapped_at = -inf
        self._seen_before: Proposal | None = None

    @property
    def maps(self) -> dict[str, np.ndarray]:
        prediction = self.preview or (self.shown.prediction if self.shown else None)
        return prediction.maps if prediction else {}

    @property
    def by_stain(self) -> tuple[int, ...]:
        """The classes that the stain has told apart in what lies under the draft."""
        prediction = self.preview or (self.shown.prediction if self.shown else None)
        return prediction.by_stain if prediction and not self.is_imported else ()

    @property
    def objects(self) -> np.ndarray | None:
        if self.is_imported:
            return self._imported_objects
        return self.shown.prediction.objects if self.shown else None

    def take_imported(
        self, version_id: int | None, mask: np.ndarray, objects: np.ndarray | None
    ) -> bool:
        """False if the person began on something else."""
        draft = self._draft
        mask = resized(mask, draft.strokes.shape)
        if draft.touched and not (draft.proposal and np.array_equal(draft.proposal.mask, mask)):
            return False
        self._swap(version_id, mask, keeps_last=False)
        self.is_imported, self._imported_objects = True, objects
        return True

    def take(self, predicted: Predicted) -> None:
        if self.is_imported:
            self.newer = predicted
            return
        draft = self._draft
        is_its = draft.proposal is not None and draft.proposal.version_id == predicted.version_id
        if not draft.touched and (not is_its or self.shown is None):
            self._propose(predicted)
        elif is_its:
            self.shown, self.newer = predicted, None
        else:
            self.newer = predicted
            # Without a heatmap, the item would look as if the model were sure of it.
            self.shown = self.shown or predicted

    def use_newer(self) -> bool:
        if self.newer is None or self._draft.in_gesture:
            return False
        self._propose(self.newer)
        return True

    def set_aside(self) -> None:
        """Leave nothing under the strokes. The prediction waits until it is asked for."""
        self.newer = self.newer or self.shown
        self.preview = self._draft.proposal = None

    def show_preview(self, version_id: int | None, preview: MaskPrediction) -> None:
        if self.newer is not None and self.newer.version_id == version_id:
            self.shown, self.newer = self.newer, None
        self._swap(version_id, preview.mask, keeps_last=True)
        self.preview = preview

    def drop_preview(self) -> bool:
        """Back to the version's own prediction, or to none. False if there was no preview."""
        proposal, shown, newer = self._draft.proposal, self.shown, self.newer
        if proposal is None or self.is_imported:
            return False
        if shown is None:
            if self.preview is None and proposal.version_id is not None:
                return False  # The version's prediction is on its way, and will replace it.
            self.preview = self._draft.proposal = None
            return True
        own = resized(shown.prediction.mask, proposal.mask.shape)
        if self.preview is None and np.array_equal(proposal.mask, own):
            return False
        self._propose(shown)
        self.newer = None if newer is shown else newer
        return True

    def seen(self) -> Proposal | None:
        """What Enter accepts. A preview that came a moment before the key was never looked at."""
        if has_settled(self._swapped_at):
            return self._draft.proposal
        if self.preview is None or self._seen_before is None:
            raise DubitoError(JUST_APPEARED)
        return self._seen_before

    def _propose(self, predicted: Predicted) -> None:
        self._swap(predicted.version_id, predicted.prediction.mask, keeps_last=False)
        self.shown, self.newer, self.preview = predicted, None, None
        self.is_imported = False

    def _swap(self, version_id: int | None, mask: np.ndarray, keeps_last: bool) -> None:
        if not keeps_last:
            self._seen_before = None
        elif has_settled(self._swapped_at):
            self._seen_before = self._draft.proposal
        self._draft.proposal = Proposal(version_id, resized(mask, self._draft.strokes.shape))
        self._swapped_at = monotonic()
