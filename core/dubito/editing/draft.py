"""A label in the making: a person's strokes over a prediction, with undo."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from dubito.editing.raster import BACKGROUND, UNPAINTED, pack, unpack
from dubito.geometry import Rect
from dubito.quantify import objects

KEPT_GESTURES = 100
"""So many can still be undone after the label is submitted."""


@dataclass(frozen=True)
class Patch:
    """One gesture: the packed exclusive-or of a box before and after. It is its own inverse."""

    x: int
    y: int
    change: bytes


@dataclass(frozen=True)
class Proposal:
    """A predicted mask of class ids, and the model version behind it. A quick fit may have none."""

    version_id: int | None
    mask: np.ndarray


class Draft:
    def __init__(
        self, start: np.ndarray, proposal: Proposal | None = None, ids: np.ndarray | None = None
    ) -> None:
        """`start` is the int16 raster being amended, or a blank one, and `ids` are its objects."""
        self.strokes = start.copy()
        self.ids = np.zeros(start.shape, np.uint32) if ids is None else ids.astype(np.uint32)
        """Of objects. 0 leaves a pixel to the prediction's object, or to its neighbours."""
        self.has_ids = ids is not None
        self._local = np.zeros(start.shape, bool)
        """Strokes that mean only their own pixels, and so teach the quick fit nothing."""
        self.proposal = proposal
        unpainted = start == UNPAINTED
        self.amends_label = not unpainted.all()
        self.amends_whole_label = not unpainted.any()
        self.patches: list[Patch] = []
        self.applied = 0
        """How many of the patches are in force; the rest can be redone."""
        self.anchor = 0
        self.dropped: list[Patch] = []
        """`start` holds the first `anchor` patches, and the dropped ones, which were undone."""
        self._before_gesture: Draft | None = None
        self._gesture_box: Rect | None = None

    @property
    def bounds(self) -> Rect:
        return Rect.of_shape(self.strokes.shape)

    @property
    def in_gesture(self) -> bool:
        return self._before_gesture is not None

    @property
    def touched(self) -> bool:
        return self.in_gesture or self.applied != self.anchor or bool(self.dropped)

    @property
    def has_strokes(self) -> bool:
        return self.touched or self.amends_label

    def resume(self, patches: list[Patch], applied: int, anchor: int, dropped: list[Patch]) -> None:
        self.patches, self.applied, self.anchor, self.dropped = patches, applied, anchor, dropped
        for patch in (*dropped, *patches[min(applied, anchor) : max(applied, anchor)]):
            self._toggle(patch)

    def paint(
        self,
        box: Rect,
        where: np.ndarray,
        value: np.ndarray | int,
        ids: np.ndarray | int | None = None,
        local: bool = False,
    ) -> None:
        """Without `ids`, a pixel leaves its object if its class changes."""
        self._extend_gesture(box)
        strokes = self.strokes[box.slices]
        if ids is None:
            self.ids[box.slices][where & (strokes != value)] = 0
        else:
            np.copyto(self.ids[box.slices], ids, "unsafe", where)
            self.has_ids = True
        np.copyto(strokes, value, "unsafe", where)
        self._local[box.slices][where] = local

    def erase(self, box: Rect, where: np.ndarray) -> None:
        """Leave nothing showing: take back strokes, and overrule the prediction as background."""
        overruled = self._local[box.slices] & (self.strokes[box.slices] == BACKGROUND)
        if self.proposal is not None:
            overruled |= self.proposal.mask[box.slices] != BACKGROUND
        self.paint(box, where, BACKGROUND if self.amends_whole_label else UNPAINTED)
        self.paint(box, where & overruled, BACKGROUND, local=True)

    def end_gesture(self) -> bool:
        """Close what was painted since the last gesture. False if it changed nothing."""
        before, box = self._before_gesture, self._gesture_box
        self._before_gesture = self._gesture_box = None
        if before is None or box is None:
            return False
        if not (change := before._planes(box) ^ self._planes(box))[:2].any():
            self._local = before._local
            return False
        if self.applied < self.anchor:
            self.dropped = [*self.dropped, *self.patches[self.applied : self.anchor]]
            self.anchor = self.applied
        self.patches[self.applied :] = [Patch(box.x, box.y, pack(change))]
        self.applied += 1
        return True

    def undo(self) -> Rect | None:
        if self.in_gesture or self.applied == 0:
            return None
        self.applied -= 1
        return self._toggle(self.patches[self.applied])[0]

    def redo(self) -> Rect | None:
        if self.in_gesture or self.applied == len(self.patches):
            return None
        self.applied += 1
        return self._toggle(self.patches[self.applied - 1])[0]

    def others(self, box: Rect, value: int) -> np.ndarray:
        """Where a class other than `value` shows, painted or predicted."""
        shown = self.strokes[box.slices]
        if self.proposal is not None:
            shown = np.where(shown == UNPAINTED, self.proposal.mask[box.slices], shown)
        return (shown > 0) & (shown != value)

    def corrected(self, proposal: Proposal | None = None) -> np.ndarray:
        """The strokes, with its prediction, or another, wherever nothing is painted."""
        if (proposal := proposal or self.proposal) is None:
            return self.strokes.copy()
        return np.where(self.strokes == UNPAINTED, proposal.mask, self.strokes)

    def objects_in(
        self, raster: np.ndarray, predicted: np.ndarray | None, tidy: bool = True
    ) -> np.ndarray | None:
        """Its own ids, over those `predicted`. Imported objects, in pieces, must not be `tidy`."""
        if predicted is None and not (self.has_ids and self.ids.any()):
            return None
        ids = self.ids if predicted is None else np.where(self.ids > 0, self.ids, predicted)
        return objects.corrected(ids, raster) if tidy else ids * (raster > 0)

    def lessons(self) -> np.ndarray:
        """The strokes for a quick fit."""
        return np.where(self._local, UNPAINTED, self.strokes)

    def history_of(
        self, label: "Draft", proposal: Proposal | None, predicted: np.ndarray | None
    ) -> list[Patch]:
        """Its last gestures, as patches on the label that it has become."""
        past, state, patches = self._copy(), label._copy(), []
        for patch in reversed(self.patches[: self.applied][-KEPT_GESTURES:]):
            box, changed = past._toggle(patch)
            after, classes, ids = state._planes(box), past.strokes[box.slices], past.ids[box.slices]
            if proposal is not None:
                classes = np.where(classes == UNPAINTED, proposal.mask[box.slices], classes)
            if predicted is not None:
                ids = np.where(ids > 0, ids, predicted[box.slices])
            np.copyto(state.strokes[box.slices], classes, where=changed)
            np.copyto(state.ids[box.slices], ids * (classes > 0), where=changed)
            if (change := after ^ state._planes(box)).any():
                patches.append(Patch(box.x, box.y, pack(change)))
        return patches[::-1]

    def _arrays(self) -> Sequence[np.ndarray]:
        return self.strokes.view(np.uint16), self.ids, self._local

    def _planes(self, box: Rect) -> np.ndarray:
        return np.stack([array[box.slices] for array in self._arrays()])

    def _toggle(self, patch: Patch) -> tuple[Rect, np.ndarray]:
        change = unpack(patch.change)
        box = Rect(patch.x, patch.y, change.shape[2], change.shape[1])
        for array, plane in zip(self._arrays(), change, strict=True):
            array[box.slices] ^= plane.astype(array.dtype)
        self.has_ids |= bool(change[1].any())
        return box, change.max(0) > 0

    def _copy(self) -> "Draft":
        twin = copy(self)
        twin.strokes, twin.ids = self.strokes.copy(), self.ids.copy()
        twin._local = self._local.copy()
        return twin

    def _extend_gesture(self, box: Rect) -> None:
        if self._before_gesture is None:
            self._before_gesture = self._copy()
        if box.area:
            self._gesture_box = box.joined(self._gesture_box or box)
