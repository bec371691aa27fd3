"""Gestures on whole objects. Each paints the draft, and says whether it found anything to do."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from dubito.editing import regions
from dubito.editing.brush import Point
from dubito.editing.draft import Draft
from dubito.editing.raster import BACKGROUND
from dubito.editing.regions import Region
from dubito.quantify.objects import MARGIN, fresh_id, number_objects

_SMALLEST_PIECE = 3
_BRIDGE_WIDTH = 3
_EIGHT = np.ones((3, 3))


class ObjectTools:
    """On the objects as they show at one moment."""

    def __init__(self, draft: Draft, predicted: np.ndarray | None, tidy: bool = True) -> None:
        self._draft, self._classes = draft, draft.corrected()
        known = draft.objects_in(self._classes, predicted, tidy)
        self._are_known, self._are_predicted = known is not None, predicted is not None
        self.ids = number_objects(self._classes, known)

    def under(self, point: Point) -> list[int]:
        pixel = regions.pixel_under(point, self._draft.bounds)
        return [int(self.ids[pixel])] if pixel and self.ids[pixel] else []

    def mostly_in(self, region: Region) -> list[int]:
        ids, inside = np.unique(self.ids[region[0].slices][region[1]], return_counts=True)
        inside, ids = inside[ids > 0], ids[ids > 0]
        sizes = np.unique(self.ids[np.isin(self.ids, ids)], return_counts=True)[1]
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
            self._draft.paint(box, where, value, fresh_id(self.ids), local=self._are_predicted)
        else:
            self._draft.paint(box, where, value)

    def split(self, path: Sequence[Point]) -> bool:
        """No pixel is lost: those under the line go to the nearest piece."""
        cut = regions.spread(regions.line(path, self._draft.bounds), self._draft.bounds)
        fresh, has_split = fresh_id(self.ids), False
        for object_id in np.unique(self.ids[cut & (self.ids > 0)]).tolist():
            box, whole = self._pixels([object_id])
            pieces = ndimage.label(whole & ~cut[box.slices])[0]
            sizes = np.bincount(pieces.ravel()) * (np.arange(pieces.max() + 1) > 0)
            if (sizes >= _SMALLEST_PIECE).sum() < 2:
                continue
            loose = sizes[pieces] < _SMALLEST_PIECE
            nearest = ndimage.distance_transform_edt(loose, None, False, True)
            ids = fresh + np.arange(len(sizes))
            ids[sizes.argmax()] = object_id
            classes = self._classes[box.slices]
            self._draft.paint(box, whole, classes, ids[pieces[tuple(nearest)]], local=True)
            fresh, has_split = fresh + len(sizes), True
        return has_split

    def merge(self, path: Sequence[Point]) -> bool:
        """They take the class of the largest. A gap between them is bridged along the line."""
        bounds = self._draft.bounds
        box, under = regions.line(path, bounds)
        chosen = np.setdiff1d(self.ids[box.slices][under], [0])
        if len(chosen) < 2:
            return False
        joined = np.isin(self.ids, chosen)
        ids, first, sizes = np.unique(self.ids[joined], return_index=True, return_counts=True)
        object_id, value = ids[sizes.argmax()], self._classes[joined][first[sizes.argmax()]]
        parts, count = ndimage.label(joined, _EIGHT)
        if count > 1:
            band = regions.spread(regions.line(path, bounds, _BRIDGE_WIDTH), bounds)
            gaps = ndimage.label(band & (self.ids == 0), _EIGHT)[0]
            for gap in range(1, gaps.max() + 1):
                if len(np.setdiff1d(parts[ndimage.binary_dilation(gaps == gap, _EIGHT)], [0])) > 1:
                    joined |= gaps == gap
        self._draft.paint(*regions.tight(joined), int(value), int(object_id), local=True)
        return True

    def _pixels(self, chosen: Sequence[int]) -> Region:
        return regions.tight(np.isin(self.ids, chosen))
