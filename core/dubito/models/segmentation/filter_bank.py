"""Features of each pixel that need no training: its colour and texture at several sizes."""

import cv2
import numpy as np

SIGMAS = (1, 2, 4, 8, 16)
REACH = 4 * SIGMAS[-1]
_TEXTURES = {1: 2, 3: 6}
"""The size of an edge, and the size of the area over which its strength is averaged."""
_MAX_CHANNELS_AT_EVERY_SIZE = 4


def blur_features(pixels: np.ndarray) -> np.ndarray:
    """float32 (H, W, channels) to (H, W, features), of which the first are its colour.

    Colour is taken as brightness and each channel's difference from it, and each blur as its
    difference from the next. Features that repeat one another would slow a fit.
    """
    grey = pixels.mean(2)
    channels = pixels.shape[2]
    colours = [pixels[..., k] - grey for k in range(channels - 1)]
    features = _bands(grey, SIGMAS)
    sigmas = (1, 4, 16) if channels <= _MAX_CHANNELS_AT_EVERY_SIZE else (2,)
    for plane in colours:
        features += _bands(plane, sigmas)[1:]
    for edge, area in _TEXTURES.items():
        blurred = _blur(grey, edge)
        slope = cv2.magnitude(cv2.Sobel(blurred, -1, 1, 0), cv2.Sobel(blurred, -1, 0, 1))
        features += [np.sqrt(slope), np.sqrt(_blur(slope, area))]
    return np.dstack([_blur(grey, 1), *(_blur(plane, 1) for plane in colours), *features])


def _bands(plane: np.ndarray, sigmas: tuple[int, ...]) -> list[np.ndarray]:
    blurs = [plane, *(_blur(plane, sigma) for sigma in sigmas)]
    return [*np.diff(blurs, axis=0), blurs[-1]]


def _blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma)
