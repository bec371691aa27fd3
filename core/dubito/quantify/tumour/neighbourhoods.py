"""Each counted nucleus with its neighbours, as the tissue model sees them.

It sees only their sizes, shapes and spacing. It is given no colour or density, so it cannot learn
that brown means tumour, and one model serves every marker. Lengths are in working pixels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from math import ceil, isqrt
from typing import TypeVar

import cv2
import numpy as np
import scipy
import shapely
from shapely import Geometry

from dubito.cache import ByteCache
from dubito.geometry import Rect
from dubito.outlines import polygons_of
from dubito.quantify.fields import Field
from dubito.quantify.nuclei import centroids, perimeters
from dubito.quantify.scored_slide import boxes_of, touching

T = TypeVar("T")
CELL = 8
"""The side of a cell of the grid on which neighbours are summed."""
RIM = 6
"""A block also describes the nuclei within so many cells of it."""
_BLOCK = 256
_SIGMAS = 14 / CELL, 28 / CELL, 80 / CELL
_REACH = ceil(2.5 * max(_SIGMAS))
"""These three are in cells."""
_LOG_WIDTHS = np.log([8, 10, 12, 15])
"""Nuclei wider than each are counted apart. A lymphocyte is about as wide as the first."""
_SAMPLED_BLOCKS = 8


@dataclass(frozen=True, eq=False)
class Block:
    """A square of a slide. It is described at once, and holds up to some thousands of nuclei."""

    xy: np.ndarray
    """(n, 2), in level-0 pixels."""
    features: np.ndarray
    """(n, features), float16."""
    is_own: np.ndarray
    """False for a nucleus in the rim."""


BlockCache = ByteCache[tuple[object, ...], Block]


class Neighbourhoods:
    """Of one slide's counted fields. Each block is described when it is first asked for."""

    def __init__(
        self,
        fields: Sequence[Field],
        downsample: float,
        cache: BlockCache,
        read: Callable[[Sequence[Field]], np.ndarray],
    ) -> None:
        """`read` gives the nuclei of some of the fields."""
        self.cell_side = CELL * downsample
        """In level-0 pixels."""
        self._downsample, self._cache, self._read = downsample, cache, read
        self._fields = [field for field in fields if field.count_id is not None]
        self._boxes = boxes_of([field.level0 for field in self._fields])

    @cached_property
    def places(self) -> list[Rect]:
        """In cells: the blocks in which something has been counted, row by row."""
        if not self._fields:
            return []
        starts = (self._boxes[:, :2] // self.cell_side).astype(int)
        ends = np.ceil(self._boxes[:, 2:] / self.cell_side).astype(int)
        span = Rect.between(*starts.min(0).tolist(), *ends.max(0).tolist()).grown(1)
        corners = np.unique(np.hstack([starts, ends - 1]) // _BLOCK, axis=0).tolist()
        touched = {
            (y, x)
            for left, top, right, bottom in corners
            for y, x in product(range(top, bottom + 1), range(left, right + 1))
        }
        return [Rect(x, y, 1, 1).enlarged(_BLOCK).clipped(span) for y, x in sorted(touched)]

    def places_under(self, shape: Geometry) -> list[Rect]:
        boxes = shapely.box(*boxes_of([self.span([place]) for place in self.places]).T)
        touched = shapely.STRtree(boxes).query(polygons_of(shape) or [None])[1]
        return [self.places[k] for k in np.unique(touched)]

    def places_about(self, view: Rect, count: int) -> list[Rect]:
        """At most so many of those in a level-0 view, in a square about its middle."""
        cells = view.reduced(self.cell_side)
        middle = Rect(cells.x + cells.width // 2, cells.y + cells.height // 2, 1, 1)
        near = middle.grown(_BLOCK * (isqrt(count) - 1) // 2).clipped(cells.grown(RIM))
        return [place for place in self.places if place.clipped(near).area]

    def span(self, places: Sequence[Rect]) -> Rect:
        """In level-0 pixels."""
        return reduce(Rect.joined, places).enlarged(self.cell_side)

    def block(self, place: Rect) -> Block:
        around = place.grown(RIM + _REACH)
        near = [self._fields[k] for k in touching(self._boxes, self.span([around]))]
        key = place, self._downsample, *(field.count_id for field in near)
        if (block := self._cache.get(key)) is None:
            block = self._described(place, near)
            self._cache.put(key, block, block.xy.nbytes + block.features.nbytes)
        return block

    def own(self, places: Sequence[Rect]) -> tuple[np.ndarray, np.ndarray]:
        """The centroids and features of the nuclei in these blocks, of which there must be one."""
        blocks = [self.block(place) for place in places]
        return (
            np.concatenate([block.xy[block.is_own] for block in blocks]),
            np.concatenate([block.features[block.is_own] for block in blocks]),
        )

    def sample(self, count: int) -> np.ndarray:
        """The features of at most so many nuclei, from all over the slide."""
        features = self.own(spread(self.places, _SAMPLED_BLOCKS))[1]
        return features[spread(range(len(features)), count)]

    def _described(self, place: Rect, near: Sequence[Field]) -> Block:
        counted = [field.level0.reduced(self.cell_side) for field in near]
        grid = place.grown(RIM + _REACH).clipped(reduce(Rect.joined, counted, place).grown(1))
        is_counted = np.zeros(grid.shape, np.float32)
        for cells in counted:
            is_counted[cells.clipped(grid).within(grid).slices] = 1
        nuclei = self._read(near)
        nuclei = nuclei[_lies_in(grid, centroids(nuclei) // self.cell_side)]
        xy = centroids(nuclei)
        cells = (xy // self.cell_side).astype(int)
        features = _features(nuclei, self._downsample, cells - (grid.x, grid.y), is_counted)
        kept = _lies_in(place.grown(RIM), cells)
        return Block(xy[kept], features[kept].astype(np.float16), _lies_in(place, cells[kept]))


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most so many, at even steps."""
    count = min(count, len(items))
    return [items[(2 * k + 1) * len(items) // (2 * count)] for k in range(count)]


def _lies_in(rect: Rect, xy: np.ndarray) -> np.ndarray:
    return np.asarray(((xy >= (rect.x, rect.y)) & (xy < (rect.right, rect.bottom))).all(1))


def summed(cells: np.ndarray, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A float32 grid with the sum of the values in each cell. `cells` are (n, 2): column, row."""
    flat = np.bincount(cells[:, 1] * shape[1] + cells[:, 0], values, shape[0] * shape[1])
    return flat.reshape(shape).astype(np.float32)


def blurred(grid: np.ndarray, sigma: float) -> np.ndarray:
    """Each cell's sum of those around it, with Gaussian weights that are 1 in the middle."""
    steps = np.arange(-ceil(2.5 * sigma), ceil(2.5 * sigma) + 1)
    weights = np.exp(-((steps / sigma) ** 2) / 2).astype(np.float32)
    return cv2.sepFilter2D(grid, -1, weights, weights, borderType=cv2.BORDER_CONSTANT)


def _features(
    nuclei: np.ndarray, downsample: float, cells: np.ndarray, is_counted: np.ndarray
) -> np.ndarray:
    area = nuclei["area"] / downsample**2
    log_area, log_elongation = np.log(area), np.log(nuclei["elongation"].astype(np.float32))
    roughness = np.log1p(perimeters(nuclei) ** 2 / (4 * np.pi * nuclei["area"]))
    is_wider = scipy.special.expit(((log_area - log_elongation) / 2 - _LOG_WIDTHS[:, None]) / 0.06)
    own = [log_area, log_elongation, roughness]
    kinds = [np.ones_like(area), area / np.pi / CELL**2, 1 - is_wider[0], *is_wider]
    grids = [summed(cells, values, is_counted.shape) for values in (*own, *kinds)]
    at, features = (cells[:, 1], cells[:, 0]), list(own)
    for sigma in _SIGMAS:
        sums = [blurred(grid, sigma)[at] for grid in grids]
        # Beyond the picture's edge, and in fields not yet counted, there are nuclei too.
        seen = (blurred(is_counted, sigma)[at] / (2 * np.pi * sigma**2)).clip(0.2)
        features += [total / sums[len(own)] for total in sums[: len(own)]]
        features += [np.log(0.5 + total / seen) for total in sums[len(own) :]]
    return np.stack(features, axis=1)
