"""A label in the making: a person's strokes over a prediction, with undo."""

from dataclasses import dataclass

import numpy as np

from dubito.editing.raster import BACKGROUND, UNPAINTED, pack, unpack
from dubito.geometry import Rect


@dataclass(frozen=True)
class Patch:
    """One gesture: the packed exclusive-or of a box before and after. It is its own inverse."""

    x: int
    y: int
    change: bytes

    def toggle(self, raster: np.ndarray) -> Rect:
        change = unpack(self.change)
        box = Rect(self.x, self.y, change.shape[1], change.shape[0])
        raster[box.slices] ^= change
        return box


@dataclass(frozen=True)
class Proposal:
    """A predicted mask of class ids, and the model version behind it. A quick fit may have none."""

    version_id: int | None
    mask: np.ndarray


class Draft:
    def __init__(self, start: np.ndarray, proposal: Proposal | None = None) -> None:
        """`start` is the int16 raster being amended, or a blank one."""
        self.strokes = start.copy()
        self.proposal = proposal
        unpainted = start == UNPAINTED
        self.amends_label = not unpainted.all()
        self.amends_whole_label = not unpainted.any()
        self.patches: list[Patch] = []
        self.applied = 0
        """How many of the patches are in force; the rest can be redone."""
        self._overruled = np.zeros(start.shape, bool)
        """Where the eraser has met a prediction."""
        self._before_gesture: np.ndarray | None = None
        self._gesture_box: Rect | None = None

    @property
    def bounds(self) -> Rect:
        return Rect.of_shape(self.strokes.shape)

    @property
    def in_gesture(self) -> bool:
        return self._before_gesture is not None

    @property
    def touched(self) -> bool:
        return self.in_gesture or self.applied > 0

    @property
    def has_strokes(self) -> bool:
        return self.touched or self.amends_label

    def paint(self, box: Rect, where: np.ndarray, value: int) -> None:
        self._extend_gesture(box)
        self.strokes[box.slices][where] = value

    def erase(self, box: Rect, where: np.ndarray) -> None:
        """Leave nothing showing: take back strokes, and overrule the prediction as background."""
        self.paint(box, where, BACKGROUND if self.amends_whole_label else UNPAINTED)
        if self.proposal is not None:
            overruled = self._overruled[box.slices]
            overruled |= where & (self.proposal.mask[box.slices] != BACKGROUND)
            self.paint(box, where & overruled, BACKGROUND)

    def end_gesture(self) -> bool:
        """Close what was painted since the last gesture. False if it changed nothing."""
        before, box = self._before_gesture, self._gesture_box
        self._before_gesture = self._gesture_box = None
        if before is None or box is None:
            return False
        change = before[box.slices] ^ self.strokes[box.slices]
        if not change.any():
            return False
        self.patches[self.applied :] = [Patch(box.x, box.y, pack(change))]
        self.applied += 1
        return True

    def undo(self) -> Rect | None:
        if self.in_gesture or self.applied == 0:
            return None
        self.applied -= 1
        return self.patches[self.applied].toggle(self.strokes)

    def redo(self) -> Rect | None:
        if self.in_gesture or self.applied == len(self.patches):
            return None
        self.applied += 1
        return self.patches[self.applied - 1].toggle(self.strokes)

    def corrected(self, proposal: Proposal | None = None) -> np.ndarray:
        """The strokes, with its prediction, or another, wherever nothing is painted."""
        if (proposal := proposal or self.proposal) is None:
            return self.strokes.copy()
        return np.where(self.strokes == UNPAINTED, proposal.mask, self.strokes)

    def lessons(self) -> np.ndarray:
        """The strokes for a quick fit. The eraser's are left out: it removes only what it rubs."""
        return np.where(self._overruled & (self.strokes == BACKGROUND), UNPAINTED, self.strokes)

    def _extend_gesture(self, box: Rect) -> None:
        if self._before_gesture is None:
            self._before_gesture = self.strokes.copy()
        if box.area:
            self._gesture_box = box.joined(self._gesture_box or box)
