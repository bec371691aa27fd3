"""A simulated annotator who mends objects, one gesture at a time, with the window's tools."""

from functools import partial
from math import ceil

import cv2
import numpy as np
import shapely
from PySide6.QtCore import Qt
from scipy import ndimage

from dubito.editing import regions
from dubito.editing.draft import Draft, Proposal
from dubito.editing.object_tools import ObjectTools
from dubito.editing.raster import blank
from tests.support.matching import object_f1

GOAL = 0.95
Key = Qt.Key


def gestures_from_blank(truth, goal=GOAL):
    """One flawless outline for each object, of only as many as the goal needs."""
    return ceil(len(np.unique(truth[truth > 0])) * goal / (2 - goal))


def next_gesture(ids, truth, tried, goal=GOAL):
    """The key of a tool and a path, or None if the goal is met or all has been tried."""
    if object_f1(ids, truth) >= goal:
        return None
    for what, key, path in _gestures(ids, truth):
        if what not in tried:
            tried.add(what)
            return key, [tuple(point) for point in np.asarray(path(), float).tolist()]
    return None


def gestures_to_mend(prediction, truth, goal=GOAL):
    return mended(prediction, truth, goal)[1]


def mended(prediction, truth, goal):
    """The draft and the count of its gestures, with the same tools and no window."""
    draft, tried = Draft(blank(truth.shape), Proposal(1, prediction.mask)), set()
    while gesture := next_gesture(
        (tools := ObjectTools(draft, prediction.objects)).ids, truth, tried, goal
    ):
        key, path = gesture
        shape = regions.polygon(path, draft.bounds)
        if key == Key.Key_P:
            tools.add(shape, 1, may_part=True)
        elif key == Key.Key_X:
            tools.delete(tools.mostly_in(shape) if len(path) > 1 else tools.under(path[0]))
        else:
            (tools.split if key == Key.Key_K else tools.merge)(path)
        draft.end_gesture()
    return draft, len(tried)


def _gestures(ids, truth):
    """Those that mend most come first: splits and merges, then outlines, then deletions."""
    ours, theirs = (np.unique(np.append(0, r), return_inverse=True)[1][1:] for r in (ids, truth))
    shared = np.zeros((ours.max() + 1, theirs.max() + 1), int)
    np.add.at(shared, (ours, theirs), 1)
    ours, theirs = ours.reshape(ids.shape), theirs.reshape(ids.shape)
    our_areas, their_areas = shared.sum(1, keepdims=True), shared.sum(0)
    matched = (3 * shared > our_areas + their_areas)[1:, 1:]
    false, missed = (1 + np.flatnonzero(~matched.any(axis)) for axis in (1, 0))
    for k in missed:
        host = 1 + shared[1:, k].argmax() if len(shared) > 1 else 0
        guests = np.setdiff1d(np.flatnonzero(shared[host] > 0.6 * their_areas), [0, k])
        if host and shared[host, k] > 0.6 * their_areas[k] and len(guests):
            yield ("split", k), Key.Key_K, partial(_parting, ours == host, theirs, k, guests)
        pieces = [p for p in np.flatnonzero(shared[:, k] > 0.5 * our_areas[:, 0]) if p]
        if len(pieces) > 1 and shared[pieces, k].sum() > 0.6 * their_areas[k]:
            yield ("merge", k), Key.Key_J, lambda them=pieces: [deepest(ours == p) for p in them]
    for k in missed[np.argsort(-shared[1:, missed].sum(0) / their_areas[missed])]:
        for turn in range(2):
            yield ("outline", k, turn), Key.Key_P, partial(_outline, theirs == k)
    if len(false):
        centres = np.array(ndimage.center_of_mass(ours > 0, ours, range(1, len(shared))))[:, ::-1]
        if len(group := _lassoed(centres, false - 1)) > 1:
            around = shapely.MultiPoint(np.argwhere(np.isin(ours, group + 1))[:, ::-1]).convex_hull
            yield ("lasso", around.bounds), Key.Key_X, lambda: around.buffer(1, 1).exterior.coords
    for k in false:
        point = deepest(ours == k)
        yield ("delete", point), Key.Key_X, lambda point=point: [point]


def _lassoed(centres, false):
    """The first false object and its nearest fellows, while a convex lasso keeps off the rest."""
    good, group = shapely.MultiPoint(np.delete(centres, false, 0)), []
    for k in false[np.argsort(np.linalg.norm(centres[false] - centres[false[0]], axis=1))]:
        if not shapely.dwithin(shapely.MultiPoint(centres[[*group, k]]).convex_hull, good, 15):
            group.append(k)
    return np.array(group)


def deepest(mask):
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L1, 3)
    return tuple(np.unravel_index(depth.argmax(), mask.shape)[::-1])


def _outline(mask):
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    points = max(contours, key=cv2.contourArea)[:, 0]
    return [*points, points[0], points[0]]


def _parting(host, truth, wanted, others):
    """A straight line across the host, where the wanted object meets its nearest neighbour."""
    centre, *centres = (np.argwhere(truth == k).mean(0)[::-1] for k in (wanted, *others))
    nearest = min(range(len(others)), key=lambda k: np.linalg.norm(centres[k] - centre))
    radii = [np.sqrt((truth == k).sum()) for k in (wanted, others[nearest])]
    along = centres[nearest] - centre
    middle, across = centre + along * radii[0] / sum(radii), along[::-1] * [-1, 1]
    across /= max(1e-6, np.linalg.norm(across))

    def end(point, step):
        while 0 <= point[0] < host.shape[1] and 0 <= point[1] < host.shape[0]:
            if not host[int(point[1]), int(point[0])]:
                break
            point = point + step
        return point + 2 * step

    return [end(middle, across), end(middle, -across)]
