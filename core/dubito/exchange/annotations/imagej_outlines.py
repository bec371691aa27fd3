"""The area that ImageJ gives each kind of ROI. Curves are stored only as their control points."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import scipy
import shapely
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi
from shapely import Geometry

from dubito.exchange.annotations.shapes import box, ellipse, points, polygon

_DECORATIONS = ROI_SUBTYPE.TEXT, ROI_SUBTYPE.ARROW, ROI_SUBTYPE.IMAGE
_MOVE, _CLOSE = 0, 4
_POINTS_OF_SEGMENT = {_MOVE: 1, 1: 1, 2: 2, 3: 3, _CLOSE: 0}
"""By the codes of Java's PathIterator: move, line, quadratic curve, cubic curve and close."""
_CURVE_POINTS = 64
_SPLINE_OVERLAP = 7
_MIN_SPLINE_POINTS, _MAX_SPLINE_POINTS = 100, 100_000
_NUDGE = 1e-7, 0
"""ImageJ gives a pixel whose centre is on an edge to the left side, and Dubito to the right."""


def outline_of(roi: ImagejRoi) -> Geometry:
    """Empty for what marks no area: points, lines, angles, arrows, text and pictures."""
    if roi.subtype in _DECORATIONS:
        return shapely.Polygon()
    if roi.composite:
        rings = (polygon(ring + _NUDGE) for ring in _rings(np.asarray(roi.multi_coordinates)))
        return reduce(shapely.symmetric_difference, rings, shapely.Polygon())
    corners = np.array([(roi.left, roi.top), (roi.right, roi.bottom)], float)
    if roi.subpixelrect:
        corners = points([(roi.xd, roi.yd), (roi.xd + roi.widthd, roi.yd + roi.heightd)])
    match roi.roitype:
        case ROI_TYPE.RECT:
            return _rectangle(corners, roi.rounded_rect_arc_size)
        case ROI_TYPE.OVAL:
            return ellipse(corners)
        case ROI_TYPE.POLYGON | ROI_TYPE.FREEHAND | ROI_TYPE.TRACED:
            vertices = points(np.asarray(roi.coordinates()))
            if roi.options & ROI_OPTIONS.SPLINE_FIT and len(vertices) >= 3:
                vertices = _spline(vertices)
            return polygon(vertices + _NUDGE)
    return shapely.Polygon()


def _rectangle(corners: np.ndarray, corner_diameter: int) -> Geometry:
    if corner_diameter <= 0:
        return box(corners)
    low, high = corners.min(0), corners.max(0)
    arc = np.minimum(corner_diameter, high - low)
    starts = np.array([low, (low[0], (high - arc)[1]), high - arc, ((high - arc)[0], low[1])])
    return shapely.union_all([ellipse(np.array([s, s + arc])) for s in starts]).convex_hull


def _spline(nodes: np.ndarray) -> np.ndarray:
    """A centripetal cubic spline, sampled about every two pixels.

    ImageJ closes it by going on for a few nodes past each end, which is not quite periodic.
    """
    extra = min(len(nodes), _SPLINE_OVERLAP)
    around = nodes[np.arange(-extra, len(nodes) + extra + 1) % len(nodes)]
    chords = np.linalg.norm(np.diff(around, axis=0), axis=1)
    knots = np.concatenate([[0], np.cumsum(np.sqrt(chords).clip(0.001))])
    count = np.clip(int(chords[: len(nodes)].sum() / 2), _MIN_SPLINE_POINTS, _MAX_SPLINE_POINTS)
    once_round = np.linspace(knots[extra], knots[extra + len(nodes)], count)
    return scipy.interpolate.CubicSpline(knots, around, bc_type="natural")(once_round[:-1])


def _rings(path: np.ndarray) -> Iterator[np.ndarray]:
    """The closed parts of a composite, whose path is each segment's code and then its points."""
    ring: list[np.ndarray] = []
    at = 0
    while at < len(path):
        code = int(path[at])
        count = _POINTS_OF_SEGMENT[code]
        given = points(path[at + 1 : at + 1 + 2 * count].reshape(count, 2))
        at += 1 + 2 * count
        if code in (_MOVE, _CLOSE):
            if ring:
                yield np.concatenate(ring)
            ring = [given] if code == _MOVE else [part[:1] for part in ring[:1]]
        elif count == 1:
            ring.append(given)
        else:
            controls = np.vstack([ring[-1][-1], given])
            curve = scipy.interpolate.BPoly(controls[:, None], [0, 1])
            ring.append(curve(np.linspace(0, 1, _CURVE_POINTS)))
    if ring:
        yield np.concatenate(ring)
