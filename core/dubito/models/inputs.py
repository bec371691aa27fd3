"""Stored pixels to the values that a network takes."""

import numpy as np

NORMALISATION = "image-range"
"""The name under which a model version records the rule in `normalise`."""


def normalise(pixels: np.ndarray, value_range: tuple[float, float], channels: int) -> np.ndarray:
    """Map (H, W, n) pixels of any type to float32 (H, W, channels), `value_range` to -1..1.

    One range serves all channels, so hues survive. It belongs to the whole image, so every
    tile is treated alike. Grey fills the first three channels; missing channels are dark.
    """
    low, high = value_range
    scaled = (pixels[..., :channels].astype(np.float32) - low) * np.float32(2 / (high - low)) - 1
    np.clip(scaled, -3, 3, out=scaled)
    if scaled.shape[2] == 1:
        scaled = scaled.repeat(3, axis=2)
    missing = channels - scaled.shape[2]
    return np.pad(scaled, ((0, 0), (0, 0), (0, missing)), constant_values=-1) if missing else scaled
