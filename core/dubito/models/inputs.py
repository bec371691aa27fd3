"""Stored pixels to the values that a network takes."""

import numpy as np

NORMALISATION = "image-median-sd"
"""The name under which a model version records the rule in `normalise`."""


def normalise(pixels: np.ndarray, level: tuple[float, float], channels: int) -> np.ndarray:
    """Map (H, W, n) pixels of any type to float32 (H, W, channels), in -3..3.

    `level` is the median and standard deviation of the whole image, so every tile is treated
    alike, and of all channels together, so hues survive. Grey fills the first three channels.
    """
    median, spread = level
    scaled = (pixels[..., :channels].astype(np.float32) - median) / np.float32(1.5 * spread)
    np.clip(scaled, -3, 3, out=scaled)
    if scaled.shape[2] == 1:
        scaled = scaled.repeat(3, axis=2)
    missing = channels - scaled.shape[2]
    return np.pad(scaled, ((0, 0), (0, 0), (0, missing))) if missing else scaled
