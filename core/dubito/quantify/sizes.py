"""How large an image's nuclei are in pixels, for an image that states no scale."""

import cv2
import numpy as np
from scipy import ndimage

_DIAMETERS = 8 * 2 ** (np.arange(14) / 3)
_MIN_CONTRAST = 0.01
_MIN_NUCLEI = 12
_SUITED = 23
"""The diameter that the starter model knows best."""
_LARGEST_LEFT_ALONE = 45


def suited_downsample(rgb: np.ndarray) -> int:
    """What brings nuclei that are plainly too large to a size that a model can find."""
    diameter = usual_diameter(rgb) or 0
    return round(diameter / _SUITED) if diameter > _LARGEST_LEFT_ALONE else 1


def usual_diameter(rgb: np.ndarray) -> float | None:
    """Of the round, dark spots in uint8 (H, W, 3) pixels. None if there are too few to tell.

    Each spot counts at the size that fits it best, by its contrast and its width. One that lies
    within a plainer one does not count.
    """
    density = -np.log10(np.maximum(rgb, 1).mean(2, dtype=np.float32) / 255)
    found = []
    for diameter in _DIAMETERS[min(density.shape) / 5 >= _DIAMETERS]:
        step = diameter / _DIAMETERS[0]
        small = cv2.resize(density, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        strength = _roundness(small, _DIAMETERS[0] / 8**0.5)
        peaks = (strength == ndimage.maximum_filter(strength, 5)) & (strength > _MIN_CONTRAST)
        found += [(strength[y, x], diameter, y * step, x * step) for y, x in np.argwhere(peaks)]
    taken, kept = np.zeros(density.shape, np.uint8), []
    for contrast, diameter, y, x in sorted(found, reverse=True):
        if not taken[int(y), int(x)]:
            cv2.circle(taken, (int(x), int(y)), int(0.7 * diameter), 1, -1)
            kept.append((diameter, contrast * diameter))
    if len(kept) < _MIN_NUCLEI:
        return None
    diameters, weights = np.transpose(kept)
    return float(np.exp(np.average(np.log(diameters), weights=weights)))


def _roundness(plane: np.ndarray, sigma: float) -> np.ndarray:
    """The lesser curvature, which an edge or a fibre lacks, in the units of the plane."""
    blurred = cv2.GaussianBlur(plane, (0, 0), sigma)
    xx, yy, xy = (cv2.Sobel(blurred, -1, *order) / 4 for order in ((2, 0), (0, 2), (1, 1)))
    return -(sigma**2) * ((xx + yy) / 2 + np.hypot((xx - yy) / 2, xy))
