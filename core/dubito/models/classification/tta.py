"""The ways in which a backbone sees a picture."""

from functools import cache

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
    return cv2.addWeighted(rgb, 3, _blurred(rgb), -2, 0) if view else rgb


def is_grey(rgb: np.ndarray) -> bool:
    """Of one picture, or of all in a stack."""
    return bool((rgb[..., 0] == rgb[..., 1]).all() and (rgb[..., 0] == rgb[..., 2]).all())


def _blurred(rgb: np.ndarray) -> np.ndarray:
    """As `cv2.GaussianBlur` of uint8, to the bit, but in floats, which take a fifth of the time."""
    if rgb.ndim == 3 and is_grey(rgb):
        return cv2.cvtColor(_blurred(rgb[..., 0]), cv2.COLOR_GRAY2RGB)
    sums = cv2.sepFilter2D(rgb.astype(np.float32), -1, _blur_kernel(), _blur_kernel())
    return (sums + 0.5).astype(np.uint8)


@cache
def _blur_kernel() -> np.ndarray:
    """OpenCV's own for uint8, which is in 256ths."""
    point = np.zeros((1, 12 * _BLUR + 1), np.uint8)
    point[0, 6 * _BLUR] = 255
    return np.trim_zeros(cv2.GaussianBlur(point, (0, 0), _BLUR)[0]).astype(np.float32) / 256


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
