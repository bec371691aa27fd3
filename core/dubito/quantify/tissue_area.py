"""How much of a shape is tissue that can be assessed: no glass, and nothing under pen."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely import Geometry, affinity

from dubito.geometry import Rect
from dubito.outlines import fill

_LATTICE = 32, 512
"""The fewest and the most points each way at which a shape is compared with the mask."""


class TissueArea:
    def __init__(self, bounds: Rect, mask: np.ndarray | None, ink: Sequence[Geometry] = ()) -> None:
        """`mask` spans the bounds. With None, all is tissue."""
        self._bounds, self.mask, self._ink = bounds, mask, shapely.STRtree(list(ink))

    @property
    def ink(self) -> list[Geometry]:
        return list(self._ink.geometries)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, TissueArea)
            and np.array_equal(np.asarray(self.mask), np.asarray(other.mask))
            and self.ink == other.ink
        )

    def share(self, shape: Geometry) -> float:
        """Of a shape that has an area."""
        if not len(near := self._ink.query(shape)):
            return self._masked(shape)
        clean = shape.difference(shapely.union_all(self._ink.geometries[near]))
        return float(clean.area and clean.area / shape.area * self._masked(clean))

    def _masked(self, shape: Geometry) -> float:
        if self.mask is None:
            return 1
        rows, columns = np.divide(self.mask.shape, self._bounds.shape)
        left, top, right, bottom = np.multiply(shape.bounds, (columns, rows) * 2)
        down, across = _overlaps(top, bottom), _overlaps(left, right)
        part = self.mask[int(top) :, int(left) :][: len(down), : len(across)]
        if part.all() or not part.any():
            return float(part.any())
        if shape.area == shape.envelope.area:
            down, across = down[: part.shape[0]], across[: part.shape[1]]
            return float(down @ part @ across / (down.sum() * across.sum()))
        side = int(np.clip(max(part.shape), *_LATTICE))
        steps = (np.arange(side) + 0.5) / side
        y, x = (
            (top + steps * (bottom - top)).astype(int),
            (left + steps * (right - left)).astype(int),
        )
        wide, high = side / (right - left), side / (bottom - top)
        onto_lattice = [columns * wide, 0, 0, rows * high, -left * wide, -top * high]
        inside = fill(affinity.affine_transform(shape, onto_lattice), (side, side))
        found = self.mask[np.ix_(y, x)]
        return float((found[inside] if inside.any() else found).mean())


def _overlaps(start: float, end: float) -> np.ndarray:
    """How much of each pixel that it touches a span covers."""
    return np.diff(np.arange(int(start), np.ceil(end) + 1).clip(start, end))
