"""Changes of stain, by the law of Beer and Lambert, on float32 RGB in 0..255."""

import cv2
import numpy as np
from skimage.color import hed_from_rgb, rgb_from_hed

HAEMATOXYLIN, EOSIN, DAB = rgb_from_hed.astype(np.float32)
"""The optical density of each stain in red, green and blue (Ruifrok and Johnston 2001)."""
_STRENGTHS = np.array([[0.5], [0.5], [0.15]])
"""DAB varies least, since its strength may be what tells two classes apart."""
_HUES = np.array([[0.07], [0.07], [0.04]])


def density(rgb: np.ndarray) -> np.ndarray:
    return -np.log((rgb.astype(np.float32) + 1) / 256)


def colour(optical_density: np.ndarray) -> np.ndarray:
    return np.minimum(256 * np.exp(-optical_density) - 1, 255)


def other_stains(rng: np.random.Generator) -> np.ndarray:
    """A (3, 3) map of optical densities to another laboratory's, in strength and in hue."""
    strengths = np.exp(rng.uniform(-_STRENGTHS, _STRENGTHS))
    theirs = strengths * rgb_from_hed + rng.normal(0, _HUES, (3, 3))
    return (hed_from_rgb @ theirs).T


def restained(rgb: np.ndarray, stains: np.ndarray) -> np.ndarray:
    return colour(cv2.transform(density(rgb), stains))
