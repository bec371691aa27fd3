"""The most doubtful places of one item."""

import cv2
import numpy as np
import skimage

_BLUR = 4
_APART = 16
_MIN_NATS = 0.1
_MAX_SPOTS = 50


def doubtful_spots(entropy: np.ndarray) -> list[tuple[int, int]]:
    """x and y, most doubtful first. Blurring lets a patch of doubt outrank a thin outline."""
    blurred = cv2.GaussianBlur(entropy.astype(np.float32), (0, 0), _BLUR)
    peaks = skimage.feature.peak_local_max(
        blurred, _APART, threshold_abs=_MIN_NATS, exclude_border=False, num_peaks=_MAX_SPOTS
    )
    return [(x, y) for y, x in peaks.tolist()]
