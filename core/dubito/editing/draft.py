"""A label in the making: a person's strokes over a prediction, with undo."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import skimage

from dubito.editing.corrected_objects import CorrectedObjects
from dubito.editing.raster import BACKGROUND, UNPAINTED, pack, unpack
from dubito.editing.regions import tight
from dubito.geometry import Rect

KEPT_GESTURES = 100
"""So many can still be undone after the label is submitted."""
_BLOCK = 128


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
        self._outlined = np.zeros(start.shape, bool)
        """Paint that lies inside a closed shape, and so shows where its structure ends."""
        self.proposal = proposal
        unpainted = start == UNPAINTED
        self.amends_label = not unpainted.all()
        self._began_whole = self.amends_whole_label = not unpainted.any()
        """The second ends while the step that filled the label is undone."""
        self.patches: list[Patch] = []
        self.applied = 0
        """How many of the patches are in force; the rest can be redone."""
        self.anchor = 0
        self.dropped: list[Patch] = []
        """`start` holds the first `anchor` patches, and the dropped ones, which were undone."""
        self._copies: set[Patch] = set()
        """Steps that only a `replace_all` leads to. It alone makes every pixel local."""
        self._before_gesture: dict[Rect, np.ndarray] | None = None
        """The planes of each block that it has reached."""
        self._gesture_box: Rect | None = None
        self.protected: frozenset[int] = frozenset()
        """Classes that no paint changes, wherever they show."""
        self.has_spared = False
        """Set whenever paint is kept off them."""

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

    @property
    def holds_copy(self) -> bool:
        """Whether a `replace_all` is in force, also one from before the draft was stored."""
        return bool(self._copies) and not self._copies.isdisjoint(self.patches[: self.applied])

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
        if self.protected and (spared := where & self.protected_in(box)).any():
            where, self.has_spared = where & ~spared, True
        strokes = self.strokes[box.slices]
        if ids is None:
            self.ids[box.slices][where & (strokes != value)] = 0
        else:
            np.copyto(self.ids[box.slices], ids, "unsafe", where)
            self.has_ids = True
        np.copyto(strokes, value, "unsafe", where)
        self._local[box.slices][where] = local
        self._outlined[box.slices] &= strokes > 0

    def replace_all(self, values: np.ndarray, ids: np.ndarray | None) -> None:
        """With another label, which is then amended as the item's own would be. None is spared."""
        everywhere = np.ones(self.bounds.shape, bool)
        protected, self.protected = self.protected, frozenset()
        self.paint(self.bounds, everywhere, values, ids, local=True)
        self.protected = protected
        if ids is None:
            self.ids[:] = 0

    def mark_outlined(self, box: Rect, where: np.ndarray) -> None:
        """The paint here, of the gesture under way, is a closed shape."""
        self._extend_gesture(box)
        self._outlined[box.slices] |= where & (self.strokes[box.slices] > 0)

    @property
    def has_outlines(self) -> bool:
        return bool(self._outlined.any())

    def loose_strokes(self) -> np.ndarray:
        """The paint that lies in no closed shape."""
        return np.where(self._outlined, UNPAINTED, self.strokes)

    def has_loose_strokes(self) -> bool:
        """Whether any patch of a class neither is a closed shape nor touches up one."""
        parts, count = skimage.measure.label(self.strokes.clip(0), return_num=True)
        return bool(len(np.unique(parts[self._outlined])) < count)

    def erase(self, box: Rect, where: np.ndarray) -> None:
        """Leave nothing showing: take back strokes, and overrule the prediction as background."""
        overruled = self._local[box.slices] & (self.strokes[box.slices] == BACKGROUND)
        if self.proposal is not None:
            overruled |= self.proposal.mask[box.slices] != BACKGROUND
        self.paint(box, where, BACKGROUND if self.amends_whole_label else UNPAINTED)
        self.paint(box, where & overruled, BACKGROUND, local=True)

    def end_gesture(self) -> bool:
        """Close what was painted since the last gesture. False if it changed nothing."""
        blocks, box = self._before_gesture, self._gesture_box
        self._before_gesture = self._gesture_box = None
        if blocks is None or box is None:
            return False
        before = self._planes(box)
        for block, planes in blocks.items():
            part = block.clipped(box)
            before[:, *part.within(box).slices] = planes[:, *part.within(block).slices]
        if self.proposal is None:
            self._keep_trim_local(before, box)
        if not (change := before ^ self._planes(box))[:2].any():
            self._local[box.slices], self._outlined[box.slices] = before[2:]
            return False
        if self.applied < self.anchor:
            self.dropped = [*self.dropped, *self.patches[self.applied : self.anchor]]
            self.anchor = self.applied
        self.patches[self.applied :] = [Patch(box.x, box.y, pack(change))]
        self.applied += 1
        if self._local.all():
            self._follow_wholeness(self.patches[-1])
        return True

    def undo(self) -> Rect | None:
        if self.in_gesture or self.applied == 0:
            return None
        self.applied -= 1
        return self._toggle(self.patches[self.applied])

    def redo(self) -> Rect | None:
        if self.in_gesture or self.applied == len(self.patches):
            return None
        self.applied += 1
        return self._toggle(self.patches[self.applied - 1])

    def others(self, box: Rect, value: int) -> np.ndarray:
        """Where a class other than `value` shows, painted or predicted."""
        shown = self._shown(box)
        return (shown > 0) & (shown != value)

    def protected_in(self, box: Rect) -> np.ndarray:
        return np.isin(self._shown(box), list(self.protected))

    def corrected(self, proposal: Proposal | None = None) -> np.ndarray:
        """The strokes, with its prediction, or another, wherever nothing is painted."""
        if (proposal := proposal or self.proposal) is None:
            return self.strokes.copy()
        raster = proposal.mask.astype(np.int16)
        np.copyto(raster, self.strokes, where=self.strokes != UNPAINTED)
        return raster

    def knows_objects(self, predicted: np.ndarray | None) -> bool:
        return predicted is not None or bool(self.has_ids and self.ids.any())

    def objects(
        self, raster: np.ndarray, predicted: np.ndarray | None, tidy: bool = True
    ) -> CorrectedObjects:
        """Its own ids, over those `predicted`. Imported objects, in pieces, must not be `tidy`."""
        own = [self.ids] if self.has_ids else []
        found = CorrectedObjects.of(raster, *own, *([] if predicted is None else [predicted]))
        return found.tidied() if tidy else found

    def objects_in(
        self, raster: np.ndarray, predicted: np.ndarray | None, tidy: bool = True
    ) -> np.ndarray | None:
        """The same as a raster of ids, if any are known."""
        if not self.knows_objects(predicted):
            return None
        found = self.objects(raster, predicted, tidy)
        return found.runs.raster(found.ids)

    def lessons(self) -> np.ndarray:
        """The strokes for a quick fit. Closed shapes spread only once background is painted."""
        strokes = np.where(self._local, UNPAINTED, self.strokes)
        if not (strokes == BACKGROUND).any():
            strokes[self._outlined] = UNPAINTED
        return strokes

    def history_of(self, label: "Draft") -> list[Patch]:
        """Its last gestures, as patches on the label that it has become.

        What filled the rest is a step of its own, so the first undo gives back what was drawn.
        """
        past, patches = self.snapshot(), self.patches[: self.applied][-KEPT_GESTURES:]
        if not patches:
            return []
        if np.array_equal(past.strokes, label.strokes):
            past._toggle(patches.pop())
        differences = [a != b for a, b in zip(past._arrays(), label._arrays(), strict=True)]
        if (box := tight(np.any(differences, axis=0))[0]).area:
            patches.append(Patch(box.x, box.y, pack(past._planes(box) ^ label._planes(box))))
        return patches

    def snapshot(self) -> "Draft":
        """Its pixels as they are now, which later gestures leave alone."""
        twin = copy(self)
        twin.strokes, twin.ids = self.strokes.copy(), self.ids.copy()
        twin._local, twin._outlined = self._local.copy(), self._outlined.copy()
        twin._copies = set(self._copies)
        return twin

    def _shown(self, box: Rect) -> np.ndarray:
        strokes = self.strokes[box.slices]
        if self.proposal is None:
            return strokes
        return np.where(strokes == UNPAINTED, self.proposal.mask[box.slices], strokes)

    def _follow_wholeness(self, step: Patch) -> None:
        if self._local.all():
            self._copies.add(step)
        began_whole = self._began_whole or self.holds_copy
        self.amends_whole_label = began_whole and not (self.strokes == UNPAINTED).any()

    def _arrays(self) -> Sequence[np.ndarray]:
        return self.strokes.view(np.uint16), self.ids, self._local, self._outlined

    def _planes(self, box: Rect) -> np.ndarray:
        return np.stack([array[box.slices] for array in self._arrays()])

    def _toggle(self, patch: Patch) -> Rect:
        change = unpack(patch.change)
        box = Rect(patch.x, patch.y, change.shape[2], change.shape[1])
        # A patch from a study of format 2 has no plane of outlines.
        for array, plane in zip(self._arrays(), change, strict=False):
            array[box.slices] ^= plane.astype(array.dtype)
        self.has_ids |= bool(change[1].any())
        self._follow_wholeness(patch)
        return box

    def _keep_trim_local(self, before: np.ndarray, box: Rect) -> None:
        """Background that trims a closed shape is no sample of the background at large."""
        now, earlier = self.strokes[box.slices], before[0]
        cleared = (now == BACKGROUND) & (earlier != BACKGROUND)
        if before[3][cleared].any():
            self._local[box.slices] |= cleared

    def _extend_gesture(self, box: Rect) -> None:
        if self._before_gesture is None:
            self._before_gesture = {}
        if box.area:
            # Clipped only afterwards, since blocks that overlapped would hold the gesture's paint.
            for block in (part.clipped(self.bounds) for part in box.aligned(_BLOCK).split(_BLOCK)):
                if block.area and block not in self._before_gesture:
                    self._before_gesture[block] = self._planes(block)
            self._gesture_box = box.joined(self._gesture_box or box)
