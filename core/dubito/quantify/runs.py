"""A raster of numbered parts as runs of equal pixels, which are far fewer than its pixels."""

from copy import copy

import numpy as np


class PixelRuns:
    """The numbers are small and not negative. What is said of each is in an array by number."""

    def __init__(self, numbers: np.ndarray) -> None:
        is_start = np.ones(numbers.shape, bool)
        np.not_equal(numbers[:, 1:], numbers[:, :-1], out=is_start[:, 1:])
        self.shape = numbers.shape
        self.starts = np.flatnonzero(is_start)
        self.lengths = np.diff(self.starts, append=numbers.size)
        self.numbers = numbers.ravel().take(self.starts).astype(np.intp)

    @classmethod
    def of_ids(cls, ids: np.ndarray) -> tuple["PixelRuns", np.ndarray]:
        """Ids of any size, numbered in their order, and the id of each number. 0 stays 0."""
        runs = cls(ids)
        distinct, numbers = np.unique(np.append(runs.numbers, 0), return_inverse=True)
        runs.numbers = numbers[:-1]
        return runs, distinct.astype(ids.dtype)

    def of_parts(self) -> "PixelRuns":
        """Without those of 0. They no longer cover the raster, as `sums` and `painted` need."""
        kept, others = self.numbers > 0, copy(self)
        others.starts, others.lengths = self.starts[kept], self.lengths[kept]
        others.numbers = self.numbers[kept]
        return others

    @property
    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column at which each run starts."""
        rows = self.starts // self.shape[1]
        return rows, self.starts - rows * self.shape[1]

    def areas(self) -> np.ndarray:
        return np.bincount(self.numbers, self.lengths).astype(np.intp)

    def sums(self, raster: np.ndarray) -> np.ndarray:
        values = raster.astype(np.float32, copy=False).ravel()
        return np.bincount(self.numbers, np.add.reduceat(values, self.starts))

    def centroids(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean row and column. They are 0 for a number that is absent."""
        (y, x), areas = self.places, self.areas().clip(1)
        middles = x + (self.lengths - 1) / 2
        down, across = (np.bincount(self.numbers, v * self.lengths) / areas for v in (y, middles))
        return down, across

    def boxes(self) -> tuple[np.ndarray, np.ndarray]:
        """Top and left, then bottom and right, each (2, numbers). An absent number's is empty."""
        (y, x), count = self.places, self.numbers.max(initial=0) + 1
        starts, ends = np.full((2, count), max(self.shape)), np.zeros((2, count), np.intp)
        for axis, (first, last) in enumerate([(y, y + 1), (x, x + self.lengths)]):
            np.minimum.at(starts[axis], self.numbers, first)
            np.maximum.at(ends[axis], self.numbers, last)
        return np.minimum(starts, ends), ends

    def painted(self, values: np.ndarray) -> np.ndarray:
        """A raster with each number's value in its place."""
        return values.take(self.numbers).repeat(self.lengths).reshape(self.shape)
