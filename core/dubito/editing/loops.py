"""Brush strokes as outlines. A stroke, or a run of strokes, whose ends meet is a loop."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import dist, sqrt

import cv2
import numpy as np
import scipy
import skimage

from dubito.editing import regions
from dubito.editing.brush import Point, swept
from dubito.editing.draft import Draft
from dubito.editing.raster import BACKGROUND, UNPAINTED
from dubito.geometry import Rect
from dubito.quantify.objects import MARGIN, fresh_id

_MAX_RUN = 12
"""Of strokes that wait for the rest of their loop."""
_MAX_JOINT, _MAX_GAP = 1.5, 2.5
"""In brush widths: between one stroke and the next, and between the two ends of a loop."""
_MAX_RELATIVE_GAP = 0.5
"""A large loop may have a wider gap: this share of the square root of its area."""
_MIN_INSIDE = 0.5
"""For each pixel of its paint, a loop holds at least this much. A scribble holds less."""
_MIN_SURROUNDED = 0.95
"""With so much of it inside a loop, a structure of another class is kept."""
_MIN_BAY, _MAX_MOUTH = 0.6, 1 / 3
"""An open outline holds this much of its convex hull, and lacks no more of its rim than this."""
_MAX_BREAK = 0.05
"""Of the item's longer side. Strokes nearer than this may be parts of one open outline."""


@dataclass(frozen=True, eq=False)
class Stroke:
    points: list[Point]
    value: int
    diameter: int
    before: np.ndarray
    """All that was painted when it began."""


class LoopFiller:
    """Follows the strokes on one draft."""

    def __init__(self, draft: Draft, parts_objects: bool = False) -> None:
        """With `parts_objects`, each small loop is an object, also where it touches another."""
        self.draft = draft
        self._parts_objects = parts_objects
        self._open: list[Stroke] = []

    def add(self, stroke: Stroke, spares_others: bool = False) -> bool:
        """Paint the inside of the loop that a finished stroke closes. False if it closes none."""
        self._open = [*filter(self._still_shows, self._open[-_MAX_RUN:]), stroke]
        for run, path in self._runs(stroke):
            if (shape := _shape_of(path, stroke.diameter, self.draft.bounds)) is not None:
                before = min(run, key=self._open.index).before
                self._open = [other for other in self._open if other not in run]
                return self._fill(*shape, stroke.value, None if spares_others else before)
        return False

    def _still_shows(self, stroke: Stroke) -> bool:
        box, under = regions.line(stroke.points, self.draft.bounds)
        painted = self.draft.strokes[box.slices][under] == stroke.value
        return bool(2 * painted.sum() > painted.size)

    def _runs(self, last: Stroke) -> Iterator[tuple[list[Stroke], list[Point]]]:
        """The stroke alone, and then with each further one that goes on from an end."""
        run, path = [last], last.points
        while True:
            yield run, path
            joints = [
                (dist(ours[-1], theirs[0]), other, ours + theirs)
                for other in self._open
                if other.value == last.value and other not in run
                for ours in (path, path[::-1])
                for theirs in (other.points, other.points[::-1])
            ]
            nearest = min(joints, key=lambda joint: joint[0], default=None)
            if nearest is None or nearest[0] > _MAX_JOINT * last.diameter:
                return
            run, path = [*run, nearest[1]], nearest[2]

    def _fill(
        self, inside: np.ndarray, rim: np.ndarray, value: int, before: np.ndarray | None
    ) -> bool:
        """Without `before`, other classes are left as they are."""
        draft = self.draft
        if (draft.strokes[inside & ~rim] == BACKGROUND).any():
            return False
        free = draft.strokes == UNPAINTED
        if before is not None:
            # The rim has cut what it crosses in two, so structures are taken as they were.
            others = np.where(draft.strokes == value, before, draft.strokes)
            parts = skimage.measure.label(np.where(others == value, 0, others.clip(0)))
            sizes = np.bincount(parts.ravel())
            held = np.bincount(parts[inside | rim], minlength=len(sizes))
            free |= (parts > 0) & (held < _MIN_SURROUNDED * sizes)[parts]
        draft.paint(*regions.tight(inside & free), value)
        box, where = regions.tight(inside | (rim & (draft.strokes == value)))
        draft.mark_outlined(box, where)
        if self._parts_objects and max(box.shape) < MARGIN:
            self._number(box, where & (draft.strokes[box.slices] == value), value)
        return True

    def _number(self, box: Rect, where: np.ndarray, value: int) -> None:
        """A loop that goes round most of an earlier object widens that one."""
        draft, ids = self.draft, self.draft.ids[box.slices]
        held, sizes = np.unique(ids[where & (ids > 0)], return_counts=True)
        widened = (k for k, n in zip(held, sizes, strict=True) if 2 * n > (draft.ids == k).sum())
        draft.paint(box, where & (ids == 0), value, next(widened, fresh_id(draft.ids)))


def _shape_of(
    path: list[Point], diameter: int, bounds: Rect
) -> tuple[np.ndarray, np.ndarray] | None:
    """All that a path goes round, and the brush's rim of it. None unless its ends meet."""
    loop = _without_overshoot(path)
    area = cv2.contourArea(np.array(loop, np.float32))
    if dist(loop[0], loop[-1]) > max(_MAX_GAP * diameter, _MAX_RELATIVE_GAP * sqrt(area)):
        return None
    box, within = regions.polygon(loop, bounds)
    if not box.area:
        return None
    inside = regions.spread((box, scipy.ndimage.binary_fill_holes(within)), bounds)
    gap = regions.spread(swept(loop[-1], loop[0], diameter, bounds), bounds)
    rim = gap | regions.spread(regions.line(path, bounds, diameter + 1), bounds)
    if (inside & ~rim).sum() < _MIN_INSIDE * rim.sum():
        return None
    return inside | gap, rim


def _without_overshoot(path: list[Point]) -> list[Point]:
    """A hand often runs on past where it began, or begins with a tail."""
    third = len(path) // 3 + 1
    first = min(range(third), key=lambda k: dist(path[k], path[-1]))
    last = min(range(len(path) - third, len(path)), key=lambda k: dist(path[k], path[0]))
    is_start_cut = dist(path[first], path[-1]) < dist(path[last], path[0])
    return path[first:] if is_start_cut else path[: last + 1]


def has_open_outline(draft: Draft) -> bool:
    """Whether paint that is no closed shape goes most of the way round an unpainted area."""
    loose = draft.loose_strokes()
    widest_break = round(_MAX_BREAK * max(loose.shape)) | 1
    for value in np.unique(loose[loose > 0]):
        paint = (loose == value).view(np.uint8)
        for width in (1, widest_break):
            joined = cv2.dilate(paint, np.ones((width, width), np.uint8))
            for part in skimage.measure.regionprops(skimage.measure.label(joined)):
                if _surrounds(part.image, draft.strokes[part.slice]):
                    return True
    return False


def _surrounds(paint: np.ndarray, strokes: np.ndarray) -> bool:
    corners = cv2.convexHull(np.argwhere(paint)[:, ::-1].astype(np.int32))
    hull = cv2.fillConvexPoly(np.zeros(paint.shape, np.uint8), corners, 1) > 0
    bays, count = scipy.ndimage.label(hull & ~paint)
    if not count:
        return False
    bay = bays == 1 + np.bincount(bays.ravel())[1:].argmax()
    if bay.sum() < _MIN_BAY * (hull & ~paint).sum() or bay.sum() < _MIN_INSIDE * paint.sum():
        return False
    if (strokes[bay] == BACKGROUND).any() or (strokes[bay] == UNPAINTED).mean() < _MIN_INSIDE:
        return False
    edge = bay & ~scipy.ndimage.binary_erosion(bay)
    mouth = edge & ~scipy.ndimage.binary_dilation(paint)
    return bool(mouth.sum() < _MAX_MOUTH * edge.sum())
