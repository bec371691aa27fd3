"""Gestures on whole objects. Each paints the draft, and says whether it found anything to do."""

from collections.abc import Sequence

import cv2
import numpy as np
import scipy

from dubito.editing import regions
from dubito.editing.brush import Point
from dubito.editing.draft import Draft
from dubito.editing.raster import BACKGROUND
from dubito.editing.regions import Region
from dubito.quantify.objects import MARGIN, fresh_id

_SMALLEST_PIECE = 3
_BRIDGE_WIDTH = 3
_EIGHT = np.ones((3, 3), np.uint8)


class ObjectTools:
    """On the objects as they show at one moment."""

    def __init__(self, draft: Draft, predicted: np.ndarray | None, tidy: bool = True) -> None:
        self._draft, self._classes = draft, draft.corrected()
        self._are_known, self._are_predicted = draft.knows_objects(predicted), predicted is not None
        found = draft.objects(self._classes, predicted, tidy)
        self._runs, self._run_ids = found.runs, found.numbered()
        self.ids = self._runs.raster(self._run_ids)
        self._reachable = self.ids
        if draft.protected:
            self._reachable = self.ids * ~draft.protected_in(draft.bounds)

    def under(self, point: Point) -> list[int]:
        pixel = regions.pixel_under(point, self._draft.bounds)
        return [int(self.ids[pixel])] if pixel and self._reachable[pixel] else []

    def mostly_in(self, region: Region) -> list[int]:
        ids, inside = np.unique(self._reachable[region[0].slices][region[1]], return_counts=True)
        inside, ids = inside[ids > 0], ids[ids > 0]
        theirs = np.isin(self._run_ids, ids)
        sizes = np.bincount(np.searchsorted(ids, self._run_ids[theirs]), self._runs.lengths[theirs])
        return ids[2 * inside > sizes].tolist()

    def delete(self, chosen: Sequence[int]) -> bool:
        if chosen:
            self._draft.paint(*self._pixels(chosen), BACKGROUND, local=True)
        return bool(chosen)

    def reclassify(self, chosen: Sequence[int], value: int) -> bool:
        if chosen:
            box, where = self._pixels(chosen)
            keeps_ids = self._are_known and value > 0
            self._draft.paint(box, where, value, self.ids[box.slices] if keeps_ids else None)
        return bool(chosen)

    def add(self, region: Region, value: int, may_part: bool) -> None:
        """An object of its own, in place of any that it mostly covers, where there are objects.

        Among predicted objects it teaches the quick fit nothing, which would undo other mending.
        """
        box, where = region
        if value > 0 and (self._are_known or (may_part and max(box.shape) < MARGIN)):
            self.delete(self.mostly_in(region))
            self._draft.paint(box, where, value, self._fresh_id, local=self._are_predicted)
        else:
            self._draft.paint(box, where, value)

    def split(self, path: Sequence[Point]) -> bool:
        """No pixel is lost: those under the line go to the nearest piece."""
        line, fresh, has_split = regions.line(path, self._draft.bounds), self._fresh_id, False
        cut = regions.spread(line, self._draft.bounds)
        for object_id in self._touched_by(line):
            box, whole = self._pixels([object_id])
            pieces = scipy.ndimage.label(whole & ~cut[box.slices])[0]
            sizes = np.bincount(pieces.ravel()) * (np.arange(pieces.max() + 1) > 0)
            if (sizes >= _SMALLEST_PIECE).sum() < 2:
                continue
            loose = sizes[pieces] < _SMALLEST_PIECE
            nearest = scipy.ndimage.distance_transform_edt(loose, None, False, True)
            ids = fresh + np.arange(len(sizes))
            ids[sizes.argmax()] = object_id
            classes = self._classes[box.slices]
            self._draft.paint(box, whole, classes, ids[pieces[tuple(nearest)]], local=True)
            fresh, has_split = fresh + len(sizes), True
        return has_split

    def merge(self, path: Sequence[Point]) -> bool:
        """They take the class of the largest. A gap between them is bridged along the line."""
        bounds = self._draft.bounds
        if len(chosen := self._touched_by(regions.line(path, bounds))) < 2:
            return False
        band = regions.line(path, bounds, _BRIDGE_WIDTH)
        box = self._pixels(chosen)[0].joined(band[0])
        shown, classes = self.ids[box.slices], self._classes[box.slices]
        joined = np.isin(shown, chosen)
        ids, first, sizes = np.unique(shown[joined], return_index=True, return_counts=True)
        object_id, value = ids[sizes.argmax()], classes[joined][first[sizes.argmax()]]
        parts, count = scipy.ndimage.label(joined, _EIGHT)
        if count > 1:
            free = regions.spread(band, bounds)[box.slices] & (shown == 0)
            gaps = scipy.ndimage.label(free, _EIGHT)[0]
            for gap in range(1, gaps.max() + 1):
                beside = cv2.dilate((gaps == gap).view(np.uint8), _EIGHT) > 0
                if len(np.setdiff1d(parts[beside], [0])) > 1:
                    joined |= gaps == gap
        self._draft.paint(box, joined, int(value), int(object_id), local=True)
        return True

    @property
    def _fresh_id(self) -> int:
        return fresh_id(self._run_ids)

    def _touched_by(self, region: Region) -> list[int]:
        return np.setdiff1d(self._reachable[region[0].slices][region[1]], [0]).tolist()

    def _pixels(self, chosen: Sequence[int]) -> Region:
        is_chosen = np.isin(self._run_ids, chosen)
        box = self._runs.around(is_chosen)
        return box, self._runs.raster(is_chosen)[box.slices]
