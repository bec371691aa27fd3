"""The outlines that a stroke makes of nuclei, by splitting or merging them."""

import numpy as np
import shapely
from shapely import Geometry, LineString, ops

from dubito.errors import DubitoError
from dubito.outlines import polygons_of
from dubito.quantify.nuclei import shapes

_SLIVER = 0.12
"""A part with less of its nucleus was only grazed."""
_MAX_MERGED = 6


def split(rows: np.ndarray, stroke: LineString) -> list[Geometry]:
    """The parts of each nucleus that it crosses, or else of the one that it runs most through."""
    touched = [shape for shape in shapes(rows) if shape.intersects(stroke)]
    parts = [part for shape in touched for part in _parts(shape, stroke)]
    if touched and not parts:
        shape = max(touched, key=lambda shape: shape.intersection(stroke).length)
        parts = _parts(shape, _lengthened(stroke, shape.length))
    if not parts:
        raise DubitoError("Draw the line right across a nucleus that is counted.")
    return parts


def merged(rows: np.ndarray, stroke: LineString) -> list[Geometry]:
    """One outline around all the nuclei that it runs through, with the gaps between them."""
    touched = [shape for shape in shapes(rows) if shape.intersects(stroke)]
    if not 2 <= len(touched) <= _MAX_MERGED:
        raise DubitoError("Draw the line from one part of a nucleus into the other.")
    radius = float(np.sqrt(shapely.area(touched).mean() / np.pi))
    closed = shapely.union_all(touched).buffer(radius).buffer(-radius)
    pieces = polygons_of(shapely.union_all([closed, *touched]))
    if len(pieces) > 1:
        raise DubitoError("Those nuclei are too far apart to be one.")
    return [shapely.Polygon(pieces[0].exterior)]


def _parts(shape: Geometry, stroke: LineString) -> list[Geometry]:
    pieces = [piece for part in polygons_of(shape) for piece in ops.split(part, stroke).geoms]
    parts = [piece for piece in pieces if piece.area >= _SLIVER * shape.area]
    return parts if len(parts) > 1 else []


def _lengthened(stroke: LineString, by: float) -> LineString:
    points = np.array(stroke.coords)
    step = (points[-1] - points[0]) * by / max(1e-6, np.hypot(*(points[-1] - points[0])))
    return LineString([points[0] - step, *points, points[-1] + step])
