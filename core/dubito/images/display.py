"""Stored values as colours for the screen. The model never sees these."""

import numpy as np

from dubito.geometry import Rect
from dubito.images.source import ImageSource

_CHANNEL_COLOURS = np.array(
    [(0, 1, 0), (1, 0, 1), (0, 0.6, 1), (1, 0.8, 0), (1, 0.2, 0.2), (0, 1, 1)], np.float32
)


def render(source: ImageSource, frame: int, level0: Rect, shape: tuple[int, int]) -> np.ndarray:
    """A region as uint8 RGB (rows, columns, 3).

    Colour photographs keep their colours. Grey, dim and deep images are stretched to their range.
    """
    pixels = source.read(frame, level0, shape)
    channels = pixels.shape[2]
    low, high = source.statistics(frame).low, source.statistics(frame).high
    if source.info.photograph and high > 160:
        return np.ascontiguousarray(pixels.repeat(3 // channels, axis=2))
    scaled = ((pixels.astype(np.float32) - low) / (high - low)).clip(0, 1)
    if channels in (1, 3):
        colours = scaled.repeat(3 // channels, axis=2)
    else:
        colours = (scaled @ np.resize(_CHANNEL_COLOURS, (channels, 3))).clip(0, 1)
    return (colours * 255).round().astype(np.uint8)
