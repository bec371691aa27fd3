"""The most doubtful places of one item. This does not import torch."""

import cv2
import numpy as np
from skimage.feature import peak_local_max

_BLUR = 4
_APART = 16
_LEAST_NATS = 0.1
_MOST = 50


def doubtful_spots(entropy: np.ndarray) -> list[tuple[int, int]]:
    """x and y, most doubtful first. Blurring lets a patch of doubt outrank a thin outline."""
    blurred = cv2.GaussianBlur(entropy.astype(np.float32), (0, 0), _BLUR)
    peaks = peak_local_max(
        blurred, _APART, threshold_abs=_LEAST_NATS, exclude_border=False, num_peaks=_MOST
    )
    return [(x, y) for y, x in peaks.tolist()]
