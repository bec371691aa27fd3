"""Nuclei as rows of measurements, in level-0 pixels.

A row holds the density of each colour channel, not of each stain, so that other stain vectors or
thresholds need no new count.
"""

from enum import IntEnum

import cv2
import numpy as np
import shapely

from dubito.geometry import Rect
from dubito.quantify.corners import corners_of
from dubito.quantify.runs import PixelRuns
from dubito.quantify.stains import density

PASSES = 10
CORNERS = 16
SURE = 4.0
"""No logit counts for more, so that corrections can still outweigh it."""
_REACH_UNITS = 127
_RIM_DEPTH = 0.25
_SURROUND = 3, 11
"""The sides of the squares by which a nucleus is grown to the start and end of its surround."""

MEASURED = [
    *((name, "<f4") for name in ("x", "y", "area", "reach")),
    ("corners", "i1", (CORNERS, 2)),
    ("elongation", "<f2"),
    ("density", "<f2", 3),
    ("texture", "<f2"),
    ("presence", "<f2"),
    ("told", "i1"),
    ("surround", "<f2", 3),
    ("membrane", "<f2", CORNERS),
    ("membrane_dab", "<f2"),
    ("right", "<f2"),
    ("missed", "<f2"),
]
"""`corners` lie about the centroid, in 127ths of `reach`. `presence` is the model's belief that
there is a nucleus, and `told` is a `Verdict`. `surround` is the density just outside it.
`membrane` is how far the membrane's DAB rises above the cytoplasm in each direction, and
`membrane_dab` is its density. A row that has these is a whole cell, in its outline and area too.
`right` is the forecast chance that it is one true nucleus, and `missed` is how many true ones it
should hold or lie beside that nothing matches."""
NOT_MEASURED: dict[str, float] = {
    "surround": np.nan,
    "membrane": np.nan,
    "membrane_dab": np.nan,
    "grade_doubt": 0,
    "right": np.nan,
    "missed": np.nan,
}
"""What a row holds in a column that its count lacks. See `stored_rows.py`."""
NUCLEUS = np.dtype([*MEASURED, *((name, "<f2", PASSES) for name in ("gain", "positive", "counts"))])
"""For each pass: its outline's density over the mean one's; the logit of positive against
negative, or NaN from a model that cannot tell; and that of counting against any other class."""


class Verdict(IntEnum):
    """What a person has said of a nucleus."""

    NONE = 0
    NEGATIVE = 1
    POSITIVE = 2
    IGNORED = 3
    NO_MEMBRANE = 4
    FAINT_MEMBRANE = 5
    MODERATE_MEMBRANE = 6
    INTENSE_MEMBRANE = 7
    """These four are the patterns of `her2.py`, in their order."""


def no_nuclei() -> np.ndarray:
    return blank_rows(0)


def blank_rows(number: int, kind: np.dtype = NUCLEUS) -> np.ndarray:
    rows = np.zeros(number, kind)
    for name in NOT_MEASURED.keys() & set(kind.names or ()):
        rows[name] = NOT_MEASURED[name]
    return rows


def measure(
    numbers: np.ndarray,
    rgb: np.ndarray,
    place: Rect,
    downsample: float,
    beliefs: np.ndarray,
    others: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """A row for each object of `numbers`, which run from 1 with no gap.

    The rasters cover `place`, whose pixels each span `downsample` level-0 pixels. `beliefs` is
    (PASSES, 3, n): for the objects' pixels in row order, the probabilities of a negative nucleus,
    a positive one, and one that does not count. `others` covers every nucleus, these among them.
    With bool `groups` (3, classes), `beliefs` has classes, each of which is one of those three.
    """
    rows = blank_rows(numbers.max(initial=0))
    if not len(rows):
        return rows
    runs, places = PixelRuns(numbers).of_parts(), np.flatnonzero(numbers > 0)
    owners, lengths, area = runs.numbers - 1, runs.lengths, runs.areas()[1:]
    firsts, by_owner = lengths.cumsum() - lengths, np.argsort(owners, kind="stable")
    first_runs = np.searchsorted(owners[by_owner], np.arange(len(rows)))

    def mean_of_runs(sums: np.ndarray) -> np.ndarray:
        """(..., runs) to (objects, ...)."""
        totals = np.add.reduceat(sums.take(by_owner, -1), first_runs, axis=-1, dtype=float)
        return np.moveaxis(totals / area, -1, 0)

    def mean(values: np.ndarray) -> np.ndarray:
        """(..., pixels) to (objects, ...)."""
        return mean_of_runs(np.add.reduceat(values, firsts, axis=-1))

    centre = np.stack(runs.centroids()[::-1], axis=1)[1:]
    y, x = runs.places
    dx, dy = x + (lengths - 1) / 2 - centre[owners, 0], y - centre[owners, 1]
    moments = np.stack([dx**2 + lengths**2 / 12, dy**2 + 1 / 12, dx * dy])
    xx, yy, xy = mean_of_runs(moments * lengths).T
    middle, half_gap = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    rows["elongation"] = np.sqrt((middle + half_gap) / (middle - half_gap))
    rows["x"], rows["y"] = (downsample * (centre + 0.5 + (place.x, place.y))).T
    rows["area"] = area * downsample**2

    densities = np.ascontiguousarray(density(rgb.reshape(-1, 3).take(places, axis=0)).T)
    total = densities.sum(0)
    depth = _depth(numbers).take(places)
    rows["density"] = mean(depth * densities) / mean(depth)[:, None]
    rows["surround"] = _surround(numbers, rgb, numbers > 0 if others is None else others)
    rows["texture"] = np.sqrt(mean((total - mean(total)[owners].repeat(lengths)) ** 2)) / 3
    present = beliefs.sum(1) + 1e-6
    presence = mean(present)
    rows["presence"] = presence.mean(1)
    weighted = mean(present * total) / presence
    rows["gain"] = (abs(weighted) + 0.01) / (abs(weighted).mean(1, keepdims=True) + 0.01)
    shares = mean(beliefs) if groups is None else mean(beliefs) @ groups.T
    negative, positive, other = np.moveaxis(shares + 1e-6, 2, 0)
    rows["positive"] = np.log(positive / negative).clip(-SURE, SURE)
    rows["counts"] = np.log((negative + positive) / other).clip(-SURE, SURE)

    corners = corners_of(runs, CORNERS) - centre[:, None]
    to_true_area = np.sqrt(area / _areas(corners).clip(0.5)).clip(max=1.5)
    set_outlines(rows, corners * to_true_area[:, None, None] * downsample)
    return rows


def set_outlines(rows: np.ndarray, offsets: np.ndarray) -> None:
    """From (n, CORNERS, 2), about each centroid."""
    rows["reach"] = reach = abs(offsets).max((1, 2), initial=0.25)
    rows["corners"] = (offsets * _REACH_UNITS / reach[:, None, None]).round()


def outlines(rows: np.ndarray) -> np.ndarray:
    """(n, CORNERS, 2): x and y."""
    offsets = rows["corners"] * (rows["reach"] / _REACH_UNITS)[:, None, None]
    return offsets + centroids(rows)[:, None]


def shapes(rows: np.ndarray) -> np.ndarray:
    """The outlines as valid Shapely geometries."""
    return shapely.make_valid(shapely.polygons(outlines(rows)), method="structure")


def centroids(rows: np.ndarray) -> np.ndarray:
    return np.stack([rows["x"], rows["y"]], axis=1).astype(float)


def perimeters(rows: np.ndarray) -> np.ndarray:
    corners = outlines(rows)
    return np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).sum(1)


def stable_ids(rows: np.ndarray) -> np.ndarray:
    """The centroid's pixel, which no order of counting changes."""
    return rows["y"].astype(np.int64) << 20 | rows["x"].astype(np.int64)


def at_point(rows: np.ndarray, x: float, y: float, slack: float = 0) -> int | None:
    """The row whose outline holds a point, or misses it by least and by under `slack`."""
    away = np.hypot(rows["x"] - x, rows["y"] - y)
    if len(away) and away.min() < 0.1:
        return int(away.argmin())  # A bent nucleus does not hold its own centroid.
    near = np.flatnonzero(away < 1.5 * rows["reach"] + slack)
    depths = [
        cv2.pointPolygonTest((corners - (x, y)).astype(np.float32), (0, 0), True)
        for corners in outlines(rows[near])
    ]
    return int(near[np.argmax(depths)]) if depths and max(depths) >= -slack else None


def rings_around(numbers: np.ndarray, is_nucleus: np.ndarray) -> np.ndarray:
    """Each object's number in the pixels just outside it that lie clear of every nucleus."""
    near, far = (np.ones((side, side), np.uint8) for side in _SURROUND)
    owners = cv2.dilate(numbers.astype(np.float32), far).astype(np.int32)
    return owners * (cv2.dilate(is_nucleus.astype(np.uint8), near) == 0)


def _surround(numbers: np.ndarray, rgb: np.ndarray, is_nucleus: np.ndarray) -> np.ndarray:
    """NaN for one that other nuclei hem in."""
    owners = rings_around(numbers, is_nucleus)
    ring = np.flatnonzero(owners > 0)
    owners, count = owners.ravel()[ring].astype(np.intp) - 1, numbers.max(initial=0)
    densities = density(rgb.reshape(-1, 3).take(ring, axis=0))
    sums = np.stack([np.bincount(owners, own, count) for own in densities.T], axis=1)
    area = np.bincount(owners, minlength=count)[:, None]
    return np.where(area > 0, sums / area.clip(1), np.nan)


def _depth(numbers: np.ndarray) -> np.ndarray:
    """How far each pixel lies inside its object, as its weight in the object's density.

    The rim, which is blurred with the ground, then counts for little, however the outline runs.
    """
    exact, square = numbers.astype(np.float32), np.ones((3, 3), np.uint8)
    is_inner = cv2.dilate(exact, square) == cv2.erode(exact, square)
    inner = np.pad(is_inner & (numbers > 0), 1).astype(np.uint8)
    return cv2.distanceTransform(inner, cv2.DIST_L2, 3)[1:-1, 1:-1] + _RIM_DEPTH


def _areas(corners: np.ndarray) -> np.ndarray:
    x, y = np.moveaxis(corners, 2, 0)
    return abs((x * np.roll(y, 1, axis=1) - y * np.roll(x, 1, axis=1)).sum(1)) / 2
