"""What a region looks like, in a few numbers. It needs no model, and so never goes stale."""

import cv2
import numpy as np

from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage

_LARGEST_SIDE = 512
_OCTAVES = 5
_MAX_GREY_HUE = 0.02


def appearance(image: ScaledImage, region: Rect) -> np.ndarray:
    """Brightness, hue, contrast, how much stands out, and the detail at each of five sizes.

    Each is scaled so that a difference of 1 is plain to the eye. Grey against colour counts for
    more than one tint against another.
    """
    spare_x, spare_y = (max(0, side - _LARGEST_SIDE) for side in (region.width, region.height))
    middle = Rect(
        region.x + spare_x // 2,
        region.y + spare_y // 2,
        region.width - spare_x,
        region.height - spare_y,
    )
    stored, usual = image.read(middle), image.statistics().usual
    low, high = (0, 255) if stored.dtype == np.uint8 else (usual.low, usual.high)
    pixels = ((stored[..., :3].astype(np.float32) - low) / np.float32(high - low)).clip(0, 1)
    grey = sum(np.moveaxis(pixels, 2, 0)) / np.float32(pixels.shape[2])
    hue = np.resize(cv2.mean(pixels)[: pixels.shape[2]], 3) - np.mean(grey)
    median, spread = np.median(np.asarray(grey)[::4, ::4]), np.std(grey) + 0.01
    detail, blurred = [], np.asarray(grey)
    for _ in range(_OCTAVES):
        coarser = cv2.pyrDown(blurred)
        detail.append((blurred - cv2.pyrUp(coarser, dstsize=blurred.shape[::-1])).std())
        blurred = coarser
    standing_out = np.mean(abs(grey - median) > spread)
    return np.array(
        [
            5 * median,
            *0.3 * np.arcsinh(160 * hue),
            0.8 * np.log(spread),
            4 * standing_out,
            *0.7 * np.log(np.array(detail) / spread + 0.02),
        ]
    )


def is_grey(appearances: np.ndarray) -> np.ndarray:
    """For each of some results of `appearance`."""
    return abs(appearances[..., 1:4]).max(-1) < _MAX_GREY_HUE
