"""Telling tissue from glass."""

from dataclasses import dataclass

import cv2
import numpy as np

from dubito.geometry import Rect
from dubito.images import planes
from dubito.images.borders import NEARLY
from dubito.images.channel_choice import AUTO
from dubito.images.margins import broad, find_margins
from dubito.images.nuclear_channel import nuclear_channel
from dubito.images.quantiles import median, percentiles
from dubito.images.source import ImageSource

OVERVIEW_SIDE = 2048
_GAP_CELLS = 8
_MIN_BARE_GLASS = 0.05


@dataclass(frozen=True)
class Tissue:
    mask: np.ndarray
    downsample: float

    def share(self, level0: Rect) -> float:
        inside = self.mask[level0.reduced(self.downsample).slices]
        return np.count_nonzero(inside) / max(1, inside.size)


def tissue_outline(source: ImageSource, frame: int, cell_pixels: float) -> np.ndarray:
    """A bool mask that spans the frame, in which pale stroma between cells is tissue too.

    A cell is about `cell_pixels` across at level 0.
    """
    found = find_tissue(source, frame)
    reach = max(1, round(_GAP_CELLS * cell_pixels / found.downsample / 2))
    mask = np.pad(found.mask, reach, mode="edge").astype(np.uint8)
    grown = cv2.distanceTransform(1 - mask, cv2.DIST_L2, 5) <= reach
    closed = cv2.distanceTransform(grown.astype(np.uint8), cv2.DIST_L2, 5) > reach
    return closed[reach:-reach, reach:-reach] | found.mask


def find_tissue(
    source: ImageSource, frame: int, side: int = OVERVIEW_SIDE, with_nuclei: bool = True
) -> Tissue:
    """It errs towards tissue: a needless field costs little, and a lost one is not seen.

    `with_nuclei` adds where the nuclear stain of fluorescence is, however dim beside the others.
    """
    pixels, downsample = source.overview(frame, side)
    darkest, brightest = planes.darkest(pixels), planes.brightest(pixels)
    lit = brightest > 25
    if source.info.photograph and lit.mean() > 0.2 and median(brightest[lit]) > 120:
        # Brightfield. What is black was not scanned, or is the edge of the coverslip.
        glass = _glass(darkest, lit)
        if pixels.shape[2] == 3 and (margins := find_margins([pixels])[0]).any():
            lit &= ~margins
            # White around a section may be its glass. It is not if there is other glass.
            own = _glass(darkest, lit)
            bare = broad(lit & (darkest > own - 2 * NEARLY) & (brightest < own + 2 * NEARLY))
            glass = own if bare.sum() > _MIN_BARE_GLASS * lit.sum() else glass
        mask = lit & ((darkest < glass - 12) | (brightest - darkest > 20))
    else:
        mask = _above_background(brightest)
        if with_nuclei and (nuclear := nuclear_channel(source, AUTO)):
            mask |= _above_background(pixels[..., nuclear.index])
    return Tissue(cv2.medianBlur(mask.astype(np.uint8), 3).astype(bool), downsample)


def _above_background(plane: np.ndarray) -> np.ndarray:
    dark, bright = percentiles(plane, [5, 99.9])
    return plane > np.float64(dark + 0.08 * (bright - dark))


def _glass(darkest: np.ndarray, among: np.ndarray) -> float:
    return max(200.0, *percentiles(darkest[among], [90])) if among.any() else 200.0
