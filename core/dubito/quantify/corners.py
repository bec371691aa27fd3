"""Polygons for many objects, which are laid out apart on one sheet and traced together."""

import cv2
import numpy as np

from dubito.quantify.runs import PixelRuns

_FEWEST_POINTS = 4


def corners_of(runs: PixelRuns, count: int) -> np.ndarray:
    """(objects, count, 2): x and y, evenly along the edge of each one's largest part.

    The runs are those of the objects alone, which are numbered from 1 with no gap.
    """
    starts, ends = (corner[::-1, 1:].T for corner in runs.boxes())
    sheet, shifts = _laid_out(runs, starts, ends - starts)
    edges = _longest_edges(sheet, len(starts))
    is_thin = (ends - starts).min(1) < 2
    for k in np.flatnonzero(is_thin | [len(edge) < _FEWEST_POINTS for edge in edges]):
        (left, top), (right, bottom) = starts[k] + shifts[k] - 0.5, ends[k] + shifts[k] - 0.5
        edges[k] = np.array([(left, top), (left, bottom), (right, bottom), (right, top)])[:, None]
    return _evenly(edges, count) - shifts[:, None]


def _laid_out(
    runs: PixelRuns, starts: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A raster of their numbers in which no two touch, and each one's shift in x and y."""
    order = np.argsort(sizes[:, 1], kind="stable")
    widths, heights = sizes[order].T + 1
    shelves, lefts = np.divmod(widths.cumsum() - widths, runs.shape[1] + 1)
    shelf_heights = np.zeros(shelves[-1] + 1, np.intp)
    np.maximum.at(shelf_heights, shelves, heights)
    shifts = -starts
    shifts[order] += np.stack([lefts, (shelf_heights.cumsum() - shelf_heights)[shelves]], axis=1)
    sheet = np.zeros((shelf_heights.sum(), (lefts + widths).max()), np.int32)
    (y, x), (across, down), lengths = runs.places, shifts[runs.numbers - 1].T, runs.lengths
    firsts = (y + down) * sheet.shape[1] + x + across - (lengths.cumsum() - lengths)
    sheet.ravel()[firsts.repeat(lengths) + np.arange(lengths.sum())] = runs.numbers.repeat(lengths)
    return sheet, shifts


def _longest_edges(sheet: np.ndarray, objects: int) -> list[np.ndarray]:
    """Each as (points, 1, 2)."""
    mask, edges = (sheet > 0).view(np.uint8), [np.empty(0)] * objects
    for edge in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        owner = sheet.item(int(edge.item(1)), int(edge.item(0))) - 1
        if len(edge) > len(edges[owner]):
            edges[owner] = edge
    return edges


def _evenly(edges: list[np.ndarray], count: int) -> np.ndarray:
    lengths = np.array([*map(len, edges)])
    points, ends = np.concatenate(edges, dtype=float)[:, 0], lengths.cumsum()
    x, y = (np.insert(axis, ends, axis[ends - lengths]) for axis in points.T)
    along = np.concatenate([[0], np.sqrt(np.diff(x) ** 2 + np.diff(y) ** 2).cumsum()])
    ends += np.arange(len(edges))
    first, last = along[ends - lengths], along[ends]
    wanted = first[:, None] + np.arange(count) * (last - first)[:, None] / count
    return np.stack([np.interp(wanted, along, axis) for axis in (x, y)], axis=2)
