"""HBNet's hand-crafted features (Ghoshal, section 5.5)."""

import cv2
import numpy as np
from skimage.color import rgb2hed
from skimage.feature import graycomatrix, graycoprops

_GREY_LEVELS = 32
_DISTANCES = 1, 4
_HARALICK = "contrast", "dissimilarity", "homogeneity", "energy", "correlation", "entropy"
_PERCENTILES = 2, 10, 25, 50, 75, 90, 98
_SMALL_SIDE = 96
_CELL_SIDE = 12
_DIRECTIONS = 9
_HU_MOMENTS = 7
_ALONG = np.arange(_SMALL_SIDE) // _CELL_SIDE
_CELLS = _ALONG[:, None] * (_SMALL_SIDE // _CELL_SIDE) + _ALONG
"""The number of each pixel's cell."""

HOG_SIZE = (_SMALL_SIDE // _CELL_SIDE) ** 2 * _DIRECTIONS
SIZE = len(_DISTANCES) * len(_HARALICK) + 5 * len(_PERCENTILES) + _HU_MOMENTS + HOG_SIZE
"""Of `texture` and `layout` together."""


def texture(rgb: np.ndarray) -> np.ndarray:
    """Haralick's measures, and percentiles of colour, haematoxylin and DAB, of uint8 RGB."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) // (256 // _GREY_LEVELS)
    angles = np.arange(4) * np.pi / 4
    pairs = graycomatrix(grey, _DISTANCES, angles, _GREY_LEVELS, symmetric=True, normed=True)
    haralick = [np.log1p(graycoprops(pairs, name).mean(1).clip(0)) for name in _HARALICK]
    sample = rgb[::3, ::3].reshape(-1, 3)
    amounts = np.sort(np.vstack([sample.T / 255, 6 * rgb2hed(sample).T[::2]]))
    # On sorted rows this is `np.percentile`, which takes four times as long.
    places = np.multiply(_PERCENTILES, (len(sample) - 1) / 100)
    percentiles = np.array([np.interp(places, np.arange(len(row)), row) for row in amounts])
    return np.concatenate([*haralick, percentiles.T.ravel()])


def layout(rgb: np.ndarray) -> np.ndarray:
    """Hu's moments, then histograms of oriented gradients, of uint8 RGB."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (_SMALL_SIDE, _SMALL_SIDE), interpolation=cv2.INTER_AREA) / 255
    # Each is a product of this many moments, and its root brings them to one size.
    degrees = np.array([1, 2, 2, 2, 4, 3, 4])
    moments = abs(cv2.HuMoments(cv2.moments(small + 0.01)).ravel()) ** (1 / degrees)
    return np.concatenate([np.log(moments + 1e-4), _hog(small)])


def _hog(grey: np.ndarray) -> np.ndarray:
    """scikit-image's, with each cell normalised by itself (L2-Hys), but all cells at once."""
    down, across = np.zeros((2, *grey.shape))
    down[1:-1], across[:, 1:-1] = grey[2:] - grey[:-2], grey[:, 2:] - grey[:, :-2]
    degrees = np.rad2deg(np.arctan2(down, across))
    degrees = np.where(degrees == 180, 0, degrees + 180 * (degrees < 0))
    directions = (degrees / (180 / _DIRECTIONS)).astype(int) % _DIRECTIONS
    lengths = np.sqrt(down**2 + across**2) * (degrees < 180) / _CELL_SIDE**2
    sums = np.bincount((_CELLS * _DIRECTIONS + directions).ravel(), lengths.ravel(), HOG_SIZE)
    return _unit(_unit(sums.reshape(-1, _DIRECTIONS)).clip(max=0.2)).ravel()


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.square(rows).sum(1, keepdims=True) + 1e-10)
