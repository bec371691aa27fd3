"""The ways in which a backbone sees a picture."""

import cv2
import numpy as np

SIDES = SIDE, ENLARGED_SIDE = 224, 288
"""No view is mirrored, since a class may depend on left and right."""
_STRIDE = 32
_LONGEST = 4
_BLUR = 10


def viewed(rgb: np.ndarray, view: int) -> np.ndarray:
    """The first view is as it is. The second is enlarged, with three times the local contrast."""
    rgb = _fitted(rgb, SIDES[view])
    return cv2.addWeighted(rgb, 3, cv2.GaussianBlur(rgb, (0, 0), _BLUR), -2, 0) if view else rgb


def _fitted(rgb: np.ndarray, side: int) -> np.ndarray:
    """With about the area of a square of `side`, in its own proportions."""
    scale = side / (rgb.shape[0] * rgb.shape[1]) ** 0.5
    rows, columns = (
        min(max(_STRIDE, _STRIDE * round(length * scale / _STRIDE)), _LONGEST * side)
        for length in rgb.shape[:2]
    )
    return cv2.resize(
        rgb, (columns, rows), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
