"""Objects as rasters of uint32 ids, with 0 for none.

An object that a model finds takes its id from the place of its centre in the image. Every field
that shows a part of it then gives it the same id, and can tell whether the centre is its own.
"""

import cv2
import numpy as np
import skimage

from dubito.geometry import Rect
from dubito.quantify.flooding import flooded
from dubito.quantify.parting import Parting
from dubito.quantify.runs import PixelRuns

MARGIN = 64
"""An object this wide is not parted from its neighbours where it crosses a field's edge."""
_FOUND = 1 << 30
_WRAP = 1 << 15


def number_objects(classes: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    """Object ids from 1. `known` ids are kept, and the rest are each class's 8-connected parts."""
    if known is None:
        return skimage.measure.label(classes.clip(0), connectivity=2).astype(np.uint32)
    kept = np.where(classes > 0, known, 0).astype(np.uint32)
    added = number_objects(np.where(kept > 0, 0, classes))
    return np.where(added > 0, added + (fresh_id(kept) - 1), kept)


def numbered_from_1(classes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """int64 numbers with no gap, for the objects of `number_objects`."""
    if ((inside := classes > 0) & (known == 0)).any():
        known = number_objects(classes, known)
    runs, distinct = PixelRuns.of_ids(known * inside)
    return runs.painted(np.arange(len(distinct), dtype=np.int64))


def fresh_id(ids: np.ndarray) -> int:
    """For an object that a person makes."""
    return int(ids.max(initial=0, where=ids < _FOUND)) + 1


def renumbered(ids: np.ndarray) -> np.ndarray:
    """From 1 upwards, if a model gave any of them. Ids that were imported stay as they are."""
    if ids.max() < _FOUND:
        return ids
    return np.searchsorted(np.union1d(0, ids[ids > 0]), ids).astype(np.uint32)


def centred_in(ids: np.ndarray, region: Rect) -> np.ndarray:
    """For each id, whether its object belongs to the region. One that no model gave always does."""
    y, x = np.divmod(ids.astype(np.int64) - _FOUND, _WRAP)
    inside = ((y - region.y) % _WRAP < region.height) & ((x - region.x) % _WRAP < region.width)
    return inside | (ids < _FOUND)


def main_classes(ids: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each id that is present, and the class that holds most of its object."""
    inside = ids > 0
    pairs, sizes = np.unique(
        ids[inside].astype(np.int64) << 16 | classes[inside], return_counts=True
    )
    pairs = pairs[np.argsort(-sizes, kind="stable")]
    present, first = np.unique(pairs >> 16, return_index=True)
    return present, pairs[first] & 0xFFFF


def touching(ids: np.ndarray) -> np.ndarray:
    """The pixels whose neighbour to the right or below is another object."""
    found = np.zeros(ids.shape, bool)
    found[:-1] = (ids[:-1] != ids[1:]) & (ids[1:] > 0)
    found[:, :-1] |= (ids[:, :-1] != ids[:, 1:]) & (ids[:, 1:] > 0)
    return found & (ids > 0)


def depth_of(ids: np.ndarray) -> np.ndarray:
    """float32: how far each pixel lies within its object, from 0.5 at the edge. 0 outside."""
    numbers, square = ids.astype(np.float64), np.ones((3, 3), np.uint8)
    inner = (ids > 0) & (cv2.dilate(numbers, square) == cv2.erode(numbers, square))
    depth = cv2.distanceTransform(inner.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return (np.minimum(depth, max(ids.shape)) + 0.5) * (ids > 0)


def boundary_target(ids: np.ndarray) -> np.ndarray:
    """float32: 1 outside and at each object's edge, falling to 0 at its deepest pixel."""
    compact = skimage.measure.label(ids, connectivity=2)
    depth = depth_of(compact)
    deepest = np.ones(compact.max() + 1, np.float32)
    np.maximum.at(deepest, compact.ravel(), depth.ravel())
    return 1 - depth / deepest[compact]


def found(
    classes: np.ndarray,
    foreground: np.ndarray,
    boundary: np.ndarray,
    around: Rect,
    region: Rect,
    parting: Parting,
    painted: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The classes and objects in `region`, from rasters over it and a `MARGIN` `around` it.

    `foreground` is the probability of any class but background. Each core grows until it meets
    another. A part of the mask with no core is one object, or background if it is too small.

    An object narrower than the margin takes one class: that of any `painted` pixels in it, else
    the one that holds most of its core. If it is too doubtful and unpainted, it is background.
    """
    inside = classes > 0
    cores = _parts(inside & (boundary < parting.core_below), 4, parting.smallest_core)
    grown = flooded(boundary, cores, inside)
    rest = _parts(inside & (grown == 0), 8, parting.smallest, cores.max())
    grown += rest
    y, x = (axis.astype(np.int64) for axis in PixelRuns(cores + rest).centroids())
    ids = (_FOUND + (y + around.y) % _WRAP * _WRAP + (x + around.x) % _WRAP).astype(np.uint32)
    runs, own = PixelRuns(grown), region.within(around)
    starts, ends = runs.boxes()
    is_small = (ends - starts).max(0) < MARGIN
    is_within = np.greater_equal(starts.T, (own.y, own.x))
    is_within &= np.less_equal(ends.T, (own.bottom, own.right))
    ids *= is_small | is_within.all(1)
    ids[0], is_small[0] = 0, False
    if parting.discounts_doubt:
        is_doubtful = is_small & (2 * runs.sums(foreground) - runs.areas() < parting.smallest)
        if painted is not None:
            is_doubtful[grown[painted]] = False
        grown = runs.painted(np.arange(len(ids), dtype=np.int32) * ~is_doubtful)
        ids[is_doubtful] = 0
    if classes.max() > 1:
        classes = _one_class_each(classes, grown, is_small, boundary, painted)
    return classes[own.slices] * (grown[own.slices] > 0), runs.painted(ids)[own.slices].copy()


def _parts(mask: np.ndarray, connectivity: int, min_area: float, after: int = 0) -> np.ndarray:
    """int32 numbers above `after` for the connected parts of a bool mask that are large enough."""
    runs = PixelRuns(cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)[1])
    is_kept = runs.areas() >= min_area
    is_kept[0] = False
    return runs.painted(((after + is_kept.cumsum()) * is_kept).astype(np.int32))


def _one_class_each(
    classes: np.ndarray,
    numbers: np.ndarray,
    chosen: np.ndarray,
    boundary: np.ndarray,
    painted: np.ndarray | None,
) -> np.ndarray:
    """For the `chosen` objects, but not one that a person has painted with two classes."""
    where = chosen[numbers]
    places = numbers[where], classes[where]
    votes = np.zeros((len(chosen), classes.max() + 1), np.float32)
    np.add.at(votes, places, (1.01 - boundary[where]) ** 2)
    if painted is not None:
        told = np.zeros(votes.shape, bool)
        np.logical_or.at(told, places, painted[where])
        votes[told] = np.inf
        where &= (told.sum(1) < 2)[numbers]
    return np.where(where, votes.argmax(1).astype(classes.dtype)[numbers], classes)
