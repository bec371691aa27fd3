"""Finding stained membranes, and measuring the one around each nucleus.

Lengths are in working pixels, of about 0.5 µm.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import scipy

from dubito.quantify.nuclei import CORNERS, rings_around
from dubito.quantify.objects import renumbered
from dubito.quantify.stains import Stains, density

_ORIENTATIONS = 8
_ALONG, _ACROSS = 2.5, 0.7
"""The deviations of the Gaussian by which a line is smoothed."""
_FLANKS = 3, 5
"""How far to either side of a thin line, and of a thick one, its ground is read."""
_BLURRED_COLOUR = 1.5
"""Compression blurs colour more than brightness, and so flattens a line of DAB by about this."""
_SATURATED = 0.7
"""Denser DAB turns red and black, and is no longer parted from haematoxylin."""
_BLOB_WIDTHS, _BLOB_SHARE = (11, 25), 0.7
_MAX_SPREAD = 0.5
_MOTTLE = 0.08
"""Stained cytoplasm varies by this share of its own density."""

_MAX_RADIUS = 32
_MAX_BARE_RING = 24
_MAX_CYTOPLASM = 14
_BARE_CYTOPLASM = 3
"""How far from its nucleus a membrane is sought, and where a cell with none is taken to end."""
_RAYS_EACH = 3
_BEND = 0.01
_OUTWARDS = 0.001
"""What an outline loses, in density, for each pixel that it bends or strays from a bare cell's."""

_MIN_WALL = 0.05
_MIN_ENCLOSED = 0.7
_MIN_CELL_AREA = 100
SEED_RADIUS = 3
_BROWN_NUCLEUS = 4
"""It has so many times the DAB of its surroundings. A knot lies among more membrane."""


@dataclass(frozen=True, eq=False)
class MembraneMaps:
    dab: np.ndarray
    lines: np.ndarray
    """How far DAB rises above its surroundings in thin lines. Blush and granules do not."""

    @classmethod
    def of(cls, rgb: np.ndarray, stains: Stains, downsample: float) -> "MembraneMaps":
        """A picture that had to be enlarged has spread each membrane over more pixels."""
        densities = density(rgb)
        haematoxylin, dab = np.moveaxis(stains.amounts(densities), 2, 0)
        darkness = densities.sum(2) / np.float32(sum(stains.dab))
        layers = np.dstack([dab, darkness, haematoxylin])
        dab = cv2.GaussianBlur(dab, (0, 0), _ACROSS).clip(0)
        is_saturated = (dab > _SATURATED) & (dab > haematoxylin)
        rise = np.zeros_like(darkness)
        for angle in np.arange(_ORIENTATIONS) * np.pi / _ORIENTATIONS:
            brown, dark, blue = np.moveaxis(_rise(layers, angle), 2, 0)
            # Cytoplasm between crowded nuclei is no darker than they are, and their rims are blue.
            own = np.minimum(_BLURRED_COLOUR * brown, dark) * (brown > blue / 2)
            rise = np.maximum(rise, np.where(is_saturated, dark, own))
        lines = (np.minimum(rise, dab) - _MOTTLE * dab).clip(0) * ~_in_blobs(dab)
        return cls(dab, lines / max(min(downsample, 1), _MAX_SPREAD))


@dataclass(frozen=True, eq=False)
class Membranes:
    """Of n cells, in `CORNERS` directions."""

    centres: np.ndarray
    offsets: np.ndarray
    """(n, CORNERS, 2): x and y of where each cell ends, about its centre."""
    rise: np.ndarray
    """(n, CORNERS)"""
    dab: np.ndarray
    """(n,): the median density on the cell's edge."""

    @property
    def corners(self) -> np.ndarray:
        return self.centres[:, None] + self.offsets

    @property
    def is_enclosed(self) -> np.ndarray:
        return (self.rise >= _MIN_WALL).mean(1) >= _MIN_ENCLOSED


def cell_seeds(ids: np.ndarray, maps: MembraneMaps) -> np.ndarray:
    """The ids of nuclei, less knots of membrane, and with a new one in each empty ring of it.

    Under a strong stain the nuclei are too pale to find, and such knots pass for them.
    """
    ids = renumbered(ids)
    nuclei = np.where(_are_knots(ids, maps)[ids], 0, ids).astype(np.int32)
    smooth = cv2.GaussianBlur(maps.dab, (0, 0), 2.5)
    is_walled = cv2.dilate(maps.lines, np.ones((2 * _MAX_CYTOPLASM + 1,) * 2)) > _MIN_WALL
    is_palest = (smooth == scipy.ndimage.minimum_filter(smooth, 7)) & is_walled & (nuclei == 0)
    pits, count = scipy.ndimage.label(is_palest, np.ones((3, 3)))
    if not count:
        return nuclei
    taken = np.zeros(ids.shape, np.uint8)
    for corners in _whole(trace(nuclei > 0, nuclei, maps).corners):
        cv2.fillPoly(taken, [corners], 1)
    taken[nuclei > 0] = 1
    centres = _centres(pits)[1]
    centres = centres[taken[*_whole(centres).T[::-1]] == 0]
    rings = _traced(centres, np.full(len(centres), -1), nuclei, maps)
    outlines = _whole(rings.corners)
    areas = np.array([cv2.contourArea(corners) for corners in outlines])
    sizes = np.unique(nuclei, return_counts=True)[1][1:]
    least = max(_MIN_CELL_AREA, np.median(sizes) if len(sizes) else 0)
    is_cell = rings.is_enclosed & (areas >= least)
    number = int(ids.max())
    for k in sorted(np.flatnonzero(is_cell), key=lambda k: -areas[k]):
        corners = outlines[k]
        x, y = np.clip(corners.mean(0), 0, np.subtract(ids.shape[::-1], 1)).astype(int).tolist()
        if not taken[y, x] and not taken[*centres[k, ::-1].astype(int)]:
            number += 1
            cv2.circle(nuclei, (x, y), SEED_RADIUS, number, cv2.FILLED)
            cv2.fillPoly(taken, [corners], 1)
    return nuclei


def trace(wanted: np.ndarray, ids: np.ndarray, maps: MembraneMaps) -> Membranes:
    """Along rays from the objects of `ids` that the bools cover, in the order of their ids."""
    own, centres = _centres(np.where(wanted, ids, 0))
    return _traced(centres, own, ids, maps)


def _traced(centres: np.ndarray, own: np.ndarray, ids: np.ndarray, maps: MembraneMaps) -> Membranes:
    rays = CORNERS * _RAYS_EACH
    angles = (np.arange(rays) - _RAYS_EACH // 2) * 2 * np.pi / rays
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    steps = np.arange(_MAX_RADIUS + 1, dtype=np.int8)
    offsets = (directions[:, None] * steps[:, None]).round().astype(np.int32)
    points = _whole(centres)[:, None, None] + offsets
    x, y = points[..., 0].clip(0, ids.shape[1] - 1), points[..., 1].clip(0, ids.shape[0] - 1)
    met = ids[y, x]
    is_own = met == own[:, None, None]
    edge = (is_own * steps).max(2, keepdims=True).clip(SEED_RADIUS)
    is_blocked = ((met > 0) & ~is_own & (steps > edge)).cumsum(2, np.int8) > 1
    last = np.where(edge > SEED_RADIUS, edge + _MAX_CYTOPLASM, _MAX_BARE_RING)
    is_sought = (steps >= edge) & (steps <= last) & ~is_blocked
    profile = maps.lines[y, x] * is_sought
    passed = np.zeros_like(profile)
    passed[..., 4:] = np.maximum.accumulate(profile, 2)[..., :-4]
    astray = np.float32(_OUTWARDS) * abs(steps - edge - _BARE_CYTOPLASM)
    radii = _best_ring(np.where(is_sought, profile - passed - astray, np.float32(-0.2)))
    near = (radii[..., None] + (-1, 0, 1)).clip(0, _MAX_RADIUS)
    rise, dab = (np.take_along_axis(v, near, 2).max(2) for v in (profile, maps.dab[y, x]))
    middle = slice(_RAYS_EACH // 2, None, _RAYS_EACH)
    return Membranes(
        centres,
        radii[:, middle, None] * directions[middle],
        np.median(rise.reshape(len(centres), CORNERS, _RAYS_EACH), axis=2),
        np.median(dab, axis=1),
    )


def _centres(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    y, x = np.nonzero(ids)
    own, owners, areas = np.unique(ids[y, x], return_inverse=True, return_counts=True)
    return own, np.stack([np.bincount(owners, axis) / areas for axis in (x, y)], axis=1)


def _whole(points: np.ndarray) -> np.ndarray:
    return points.round().astype(np.int32)


def _best_ring(gains: np.ndarray) -> np.ndarray:
    """The radii (n, rays) of the smooth outlines with the most `gains` (n, rays, radii).

    By dynamic programming, begun and ended a quarter turn beyond, so that the ends meet.
    """
    cells, rays, radii = gains.shape
    order, bends = np.arange(-rays // 4, rays + rays // 4) % rays, np.arange(-2, 3)
    before = (np.arange(radii)[:, None] + bends).clip(0, radii - 1)
    total, choices = np.zeros((cells, radii), np.float32), []
    for ray in order:
        options = total[:, before] - (_BEND * bends**2).astype(np.float32)
        choices.append(options.argmax(2).astype(np.int8))
        total = options.max(2) + gains[:, ray]
    path = [total.argmax(1)]
    for choice in choices[:0:-1]:
        path.append(before[path[-1], choice[np.arange(cells), path[-1]]])
    return np.stack(path[::-1], axis=1)[:, rays // 4 : rays // 4 + rays]


def _rise(layers: np.ndarray, angle: float) -> np.ndarray:
    """How far a line in this direction stands above the higher of its two flanks."""
    sine, cosine = np.sin(angle), np.cos(angle)
    y, x = np.mgrid[-5:6, -5:6]
    along, across = (x * cosine + y * sine) / _ALONG, (y * cosine - x * sine) / _ACROSS
    kernel = np.exp(-(along**2 + across**2) / 2)
    smooth = cv2.filter2D(layers, -1, kernel / kernel.sum())
    grounds = []
    for distance in _FLANKS:
        dx, dy = round(-distance * sine), round(distance * cosine)
        flanks = np.zeros((2 * distance + 1,) * 2, np.uint8)
        flanks[distance + dy, distance + dx] = flanks[distance - dy, distance - dx] = 1
        grounds.append(cv2.dilate(smooth, flanks, borderType=cv2.BORDER_REFLECT))
    return smooth - np.minimum(*grounds)


def _in_blobs(dab: np.ndarray) -> np.ndarray:
    """Brown nuclei and pigment, whose edges stand above their flanks as lines do."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_BLOB_WIDTHS[0],) * 2)
    solid = cv2.morphologyEx(dab, cv2.MORPH_OPEN, disc)
    ground = cv2.morphologyEx(dab, cv2.MORPH_OPEN, np.ones((_BLOB_WIDTHS[1],) * 2, np.uint8))
    return cv2.dilate(solid - ground, np.ones((3, 3), np.uint8)) > _BLOB_SHARE * dab


def _are_knots(ids: np.ndarray, maps: MembraneMaps) -> np.ndarray:
    """By id: whether lines of DAB run through the object's middle, and it is no brown nucleus."""

    def mean(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
        area = np.bincount(owners.ravel(), minlength=ids.max() + 1).clip(1)
        return np.bincount(owners.ravel(), values.ravel(), len(area)) / area

    inner = np.where(scipy.ndimage.minimum_filter(ids, 3) == ids, ids, 0)
    around = mean(maps.dab, rings_around(ids, ids > 0))
    is_brown_nucleus = mean(maps.dab, inner) > _BROWN_NUCLEUS * around
    return (mean(maps.lines, inner) > _MIN_WALL) & ~is_brown_nucleus
