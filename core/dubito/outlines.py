"""Between polygons and pixels. Pixel n covers n to n + 1, and is inside if its centre is."""

from collections.abc import Iterator

import numpy as np
import scipy
import shapely
from shapely import Geometry, Polygon


def polygons_of(geometry: Geometry) -> list[Polygon]:
    """The parts that have an area, however deep they are nested."""
    if isinstance(geometry, Polygon):
        return [] if geometry.is_empty else [geometry]
    if isinstance(geometry, shapely.MultiPolygon):  # It may have thousands.
        parts = shapely.get_parts(geometry)
        return list(parts[~shapely.is_empty(parts)])
    return [polygon for part in getattr(geometry, "geoms", ()) for polygon in polygons_of(part)]


def repaired(geometry: Geometry) -> Geometry:
    """A valid area. A bow-tie becomes its two halves, and a loop drawn twice is still filled."""
    if geometry.is_valid:
        return geometry
    return shapely.make_valid(geometry, method="structure", keep_collapsed=False)


def with_area(polygon: Polygon) -> Polygon:
    """One valid ring, as QuPath needs: the hull of one that crosses itself, or that is flat.

    A hull of less than a pixel is widened by half a pixel on every side.
    """
    hull = polygon if polygon.is_valid else polygon.convex_hull
    return hull if hull.area >= 1 else hull.convex_hull.buffer(0.5, 1, cap_style="square")


def fill(geometry: Geometry, shape: tuple[int, int]) -> np.ndarray:
    """The pixels inside a valid geometry, as bool. It may reach outside the array."""
    rings = shapely.get_rings(polygons_of(geometry))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    start, end = points[:-1][ring[:-1] == ring[1:]], points[1:][ring[:-1] == ring[1:]]
    # Each edge flips the rest of every row whose centre line it crosses.
    first, last = np.sort(
        np.ceil([start[:, 1] - 0.5, end[:, 1] - 0.5]).clip(0, shape[0]), 0
    ).astype(int)
    edge = np.repeat(np.arange(len(start)), last - first)
    row = np.arange(len(edge)) - np.repeat(np.cumsum(last - first) - last, last - first)
    (x0, y0), (x1, y1) = start[edge].T, end[edge].T
    column = np.ceil(x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5).clip(0, shape[1])
    flips = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(flips, (row, column.astype(int)), True)
    return np.logical_xor.accumulate(flips, axis=1)[:, :-1]


def trace(inside: np.ndarray, corner_xy: tuple[int, int] = (0, 0)) -> Geometry:
    """The exact outline of the true pixels, along their edges."""
    padded = np.zeros((len(inside), inside.shape[1] + 2), np.int8)
    padded[:, 1:-1] = inside
    changes = padded[:, 1:] - padded[:, :-1]
    (rows, starts), (_, ends) = np.nonzero(changes > 0), np.nonzero(changes < 0)
    x, y = corner_xy
    rows, starts, ends = rows + y, starts + x, ends + x
    are_stacked = (rows[1:] == rows[:-1] + 1) & (starts[1:] < ends[:-1]) & (ends[1:] > starts[:-1])
    if len(rows) and are_stacked.all():
        return _stack(rows, starts, ends)
    return shapely.simplify(shapely.union_all(shapely.box(starts, rows, ends, rows + 1)), 0)


def _stack(rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Polygon:
    """One run of pixels on each row, as most nuclei are. A union would take far longer."""
    down = np.repeat(rows, 2)
    down[1::2] += 1
    x = np.concatenate([starts, ends[::-1]]).repeat(2)
    corners = np.column_stack([x, np.concatenate([down, down[::-1]])])
    is_step = x[1:-1:2] != x[2::2]
    return shapely.polygons(corners[np.concatenate([[True], is_step.repeat(2), [True]])])


def stretched(geometry: Geometry, shape: tuple[int, ...], onto: tuple[int, ...]) -> Geometry:
    """From an array's pixels to the rectangle that it covers: x, y, width and height."""
    step = np.divide(onto[2:], np.maximum(shape[::-1], 1))
    return shapely.transform(geometry, lambda xy: xy * step + onto[:2])


def trace_objects(objects: np.ndarray) -> Iterator[tuple[int, Geometry]]:
    """Each id above 0 with its outline."""
    inside, compact = objects > 0, np.zeros(objects.shape, np.int32)
    ids, places = np.unique(objects[inside], return_inverse=True)
    compact[inside] = places + 1
    for object_id, box in zip(ids, scipy.ndimage.find_objects(compact), strict=True):
        yield int(object_id), trace(objects[box] == object_id, (box[1].start, box[0].start))


def without_holes(geometry: Geometry) -> list[Polygon]:
    """Parts with no holes that together cover the same area, for formats that have no holes."""
    done, waiting = [], polygons_of(geometry)
    while waiting:
        polygon = waiting.pop()
        if not polygon.interiors:
            done.append(polygon)
            continue
        left, top, right, bottom = polygon.bounds
        cut = np.sort(shapely.bounds(polygon.interiors)[:, 0])[len(polygon.interiors) // 2]
        for half in (shapely.box(left, top, cut, bottom), shapely.box(cut, top, right, bottom)):
            waiting += polygons_of(polygon.intersection(half))
    return done
