"""Where to take small patches of a frame, so that they show cells rather than glass."""

from math import ceil

import cv2
import numpy as np

from dubito.geometry import Rect
from dubito.images.scaled import is_sparse
from dubito.images.source import ImageSource
from dubito.images.tissue import find_tissue

_OVERVIEW_SIDE = 256
_SLIDE_OVERVIEW_SIDE = 512
_MIN_CELLS = 4
"""Patches lie at least so many pixels of the overview apart."""


class PatchFinder:
    """It goes by an `overview`: the frame's pixels, or for a slide the mask of its tissue."""

    def __init__(self, source: ImageSource, frame: int) -> None:
        self._bounds = source.info.bounds
        if is_sparse(source):
            # A slide's overview shows most detail at folds, ink and edges, and none of its cells.
            tissue = find_tissue(source, frame, _SLIDE_OVERVIEW_SIDE)
            self.overview, self._downsample = tissue.mask, tissue.downsample
            promise = tissue.mask.astype(np.float32)
        else:
            self.overview, self._downsample = source.overview(frame, _OVERVIEW_SIDE)
            promise = _detail(self.overview)
        self._sums = cv2.integral(promise)

    def best(self, side: int, count: int) -> list[Rect]:
        """Level-0 squares that do not overlap, best first. A narrow frame gives narrower ones."""
        height, width = (min(side, length) for length in self._bounds.shape)
        tops, rows = self._spans(self._bounds.height, height, self._sums.shape[0] - 1)
        lefts, columns = self._spans(self._bounds.width, width, self._sums.shape[1] - 1)
        strips = self._sums[rows[1]] - self._sums[rows[0]]
        means = strips[:, columns[1]] - strips[:, columns[0]]
        means /= np.outer(rows[1] - rows[0], columns[1] - columns[0])
        # Equal ones are shuffled, so that they come from all over a slide.
        places = np.random.default_rng(0).permutation(means.size)
        places = places[np.argsort(-means.flat[places], kind="stable")]
        corners = (divmod(place, len(lefts)) for place in places[:count])
        return [Rect(int(lefts[column]), int(tops[row]), width, height) for row, column in corners]

    def _spans(self, length: int, side: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
        """Along one axis: where patches start, and their surroundings' ends in the overview."""
        step = min(length, max(side, ceil(_MIN_CELLS * self._downsample)))
        starts = np.arange(length % step // 2, length - step + 1, step)
        first = (starts // self._downsample).clip(max=cells - 1)
        last = np.ceil((starts + step) / self._downsample).clip(max=cells)
        return starts + (step - side) // 2, np.array([first, last], int)


def _detail(pixels: np.ndarray) -> np.ndarray:
    """The root keeps one sharp edge, such as a scale bar's, from outweighing many faint cells."""
    grey = pixels.astype(np.float32) @ np.ones(pixels.shape[2], np.float32)
    return np.sqrt(abs(cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 4)))
