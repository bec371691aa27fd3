"""Work across each pixel's channels, for which NumPy is slow, since that axis is so short."""

from functools import reduce

import numpy as np


def darkest(pixels: np.ndarray) -> np.ndarray:
    """`pixels` has channels on its last axis."""
    return reduce(np.minimum, (pixels[..., k] for k in range(pixels.shape[-1])))


def brightest(pixels: np.ndarray) -> np.ndarray:
    return reduce(np.maximum, (pixels[..., k] for k in range(pixels.shape[-1])))


def tint(pixels: np.ndarray) -> np.ndarray:
    """From the least channel to the greatest, which is 0 for grey."""
    return np.asarray(brightest(pixels) - darkest(pixels))


def chosen(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`pixels[mask]`, for a mask with a bool for each pixel."""
    return pixels.reshape(-1, pixels.shape[-1]).compress(mask.ravel(), axis=0)
