"""Objects as rasters of uint32 ids, with 0 for none.

An object that a model finds takes its id from the place of its centre in the image. Every field
that shows a part of it then gives it the same id, and can tell whether the centre is its own.
"""

import cv2
import numpy as np
import scipy
import skimage

from dubito.geometry import Rect
from dubito.quantify.parting import Parting

MARGIN = 64
"""An object this wide is not parted from its neighbours where it crosses a field's edge."""
_FOUND = 1 << 30
_WRAP = 1 << 15
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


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
    numbers = np.zeros(classes.shape, np.int64)
    numbers[inside] = ranks(known[inside]) + 1
    return numbers


def ranks(ids: np.ndarray) -> np.ndarray:
    """Each one's place among the distinct ones. Pixels come in runs, so only those are sorted."""
    starts = np.flatnonzero(np.diff(ids, prepend=ids[:1] + 1))
    return np.unique(ids[starts], return_inverse=True)[1].repeat(np.diff(starts, append=len(ids)))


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
    grown = _grown(cores, boundary, inside)
    rest = _parts(inside & (grown == 0), 8, parting.smallest)
    np.add(rest, cores.max(), out=rest, where=rest > 0)
    grown += rest
    cores += rest
    places = np.flatnonzero(cores > 0)
    y, x = np.divmod(places, around.width)
    owners, count = cores.ravel()[places], cores.max() + 1
    area = np.bincount(owners, minlength=count).clip(1)
    y, x = (np.bincount(owners, axis, count) // area for axis in (y + around.y, x + around.x))
    ids = (_FOUND + y % _WRAP * _WRAP + x % _WRAP).astype(np.uint32)
    ids[0] = 0
    own, is_small = region.within(around), np.zeros(count, bool)
    for number, box in enumerate(scipy.ndimage.find_objects(grown), 1):
        if box is not None:
            rows, columns = box
            is_small[number] = max(rows.stop - rows.start, columns.stop - columns.start) < MARGIN
            if not is_small[number]:
                extent = Rect.between(columns.start, rows.start, columns.stop, rows.stop)
                ids[number] *= extent.clipped(own) == extent
    if parting.discounts_doubt:
        worth = np.bincount(grown[inside], 2 * foreground[inside] - 1, count)
        is_doubtful = is_small & (worth < parting.smallest)
        if painted is not None:
            is_doubtful[grown[painted]] = False
        grown[is_doubtful.take(grown)] = 0
    if classes.max() > 1:
        classes = _one_class_each(classes, grown, is_small, boundary, painted)
    grown = grown[own.slices]
    return classes[own.slices] * (grown > 0), ids.take(grown)


def _parts(mask: np.ndarray, connectivity: int, min_area: float) -> np.ndarray:
    """int32 numbers for the connected parts of a bool mask, with gaps for the small ones."""
    parts = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)[1]
    numbers = parts[mask]
    parts[mask] = numbers * (np.bincount(numbers) >= min_area)[numbers]
    return parts


def _grown(cores: np.ndarray, boundary: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """A watershed from the cores. It is slow, so it gets only the rims that cores compete for."""
    count, found = cv2.connectedComponents(inside.view(np.uint8), connectivity=4)
    clumps, is_core = found.astype(np.intp), cores > 0
    clump_of = np.zeros(cores.max() + 1, np.int32)
    clump_of[cores[is_core]] = clumps[is_core]
    only_core = np.zeros(count, np.int32)
    only_core[clump_of] = np.arange(len(clump_of))
    only_core[0] = 0
    is_shared = np.bincount(clump_of, minlength=count) > 1
    is_shared[0] = False
    contested = is_shared.take(clumps) & ~is_core
    grown = np.where(is_core, cores, only_core.take(clumps))
    if contested.any():
        reached = cv2.dilate(contested.view(np.uint8), _CROSS).view(bool) & inside
        flooded = skimage.segmentation.watershed(boundary, cores * reached, mask=reached)
        grown[contested] = flooded[contested]
    return grown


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
