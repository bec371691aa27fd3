"""Rasters as runs of equal pixels, of which a mask of objects has few."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from dubito.geometry import Rect


@dataclass(frozen=True, eq=False)
class Runs:
    """Stretches of rows that together cover a raster. Their values are arrays of one for each."""

    shape: tuple[int, ...]
    starts: np.ndarray
    """The flat index of each one's first pixel, in order."""

    @classmethod
    def of(cls, *rasters: np.ndarray) -> Self:
        """The longest in which none of these rasters changes."""
        begins = np.zeros(rasters[0].shape, bool)
        begins[:, 0] = True
        for raster in rasters:
            begins[:, 1:] |= raster[:, 1:] != raster[:, :-1]
        return cls(begins.shape, np.flatnonzero(begins))

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=self.shape[0] * self.shape[1])

    def values(self, raster: np.ndarray) -> np.ndarray:
        return raster[np.divmod(self.starts, self.shape[1])]

    def raster(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, self.lengths).reshape(self.shape)

    def holding(self, pixels: np.ndarray) -> np.ndarray:
        """The run of each flat index."""
        return np.searchsorted(self.starts, pixels, side="right") - 1

    def around(self, chosen: np.ndarray) -> Rect:
        """The box of the runs that are true, of which there must be one."""
        rows, columns = np.divmod(self.starts[chosen], self.shape[1])
        right = (columns + self.lengths[chosen]).max()
        return Rect.between(*map(int, (columns.min(), rows[0], right, rows[-1] + 1)))

    def into_pixels(self, chosen: np.ndarray) -> tuple["Runs", np.ndarray]:
        """With each true run cut into runs of one pixel, and the old index of each new run."""
        origins, places = _counted_out(np.where(chosen, self.lengths, 1))
        return Runs(self.shape, self.starts[origins] + places), origins

    def parts(self, values: np.ndarray) -> np.ndarray:
        """The 8-connected parts of each positive value, numbered from 1 by their first pixels."""
        own, width = np.flatnonzero(values > 0), self.shape[1]
        starts, lengths, kinds = self.starts[own], self.lengths[own], values[own]
        # With a gap between the rows, the end of one is no neighbour of the start of the next.
        starts = starts + starts // width
        ends = starts + lengths
        first = np.searchsorted(ends, starts + width + 1)
        upper, places = _counted_out(np.searchsorted(starts, ends + width + 1, "right") - first)
        left = np.flatnonzero(ends[:-1] == starts[1:])
        pairs = np.array([np.r_[upper, left], np.r_[first[upper] + places, left + 1]])
        pairs = pairs[:, kinds[pairs[0]] == kinds[pairs[1]]]
        graph = scipy.sparse.coo_array(
            (np.ones(pairs.shape[1], bool), pairs), shape=(len(own),) * 2
        )
        numbers = np.zeros(len(values), np.uint32)
        numbers[own] = 1 + scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
        return numbers

    def sizes(self, numbers: np.ndarray) -> np.ndarray:
        """How many pixels have each number."""
        return np.bincount(numbers, self.lengths)


def _counted_out(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each index as often as its count says, and beside it 0, 1, 2 and so on."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
