"""Telling tissue from glass."""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from dubito.geometry import Rect
from dubito.images.source import ImageSource

_SIDE = 2048


@dataclass(frozen=True)
class Tissue:
    mask: np.ndarray
    downsample: float

    def share(self, level0: Rect) -> float:
        inside = self.mask[level0.reduced(self.downsample).slices]
        return np.count_nonzero(inside) / max(1, inside.size)


def find_tissue(source: ImageSource, frame: int, side: int = _SIDE) -> Tissue:
    """It errs towards tissue: a needless field costs little, and a lost one is not seen."""
    pixels, downsample = source.overview(frame, side)
    planes = np.moveaxis(pixels, 2, 0)
    darkest, brightest = reduce(np.minimum, planes), reduce(np.maximum, planes)
    lit = brightest > 25
    if source.info.photograph and lit.mean() > 0.2 and np.median(brightest[lit]) > 120:
        # Brightfield. What is black was not scanned, or is the edge of the coverslip.
        glass = max(200.0, float(np.percentile(darkest[lit], 90)))
        mask = lit & ((darkest < glass - 12) | (brightest - darkest > 20))
    else:
        dark, bright = np.percentile(brightest, [5, 99.9])
        mask = brightest > dark + 0.08 * (bright - dark)
    return Tissue(cv2.medianBlur(mask.astype(np.uint8), 3).astype(bool), downsample)
