"""Percentiles of pixels. Those of 8 bits are counted, which is far quicker than sorting them."""

from collections.abc import Sequence

import cv2
import numpy as np

_EXACT_COUNTS = 2**24
"""OpenCV gives its counts as float32."""


def percentiles(values: np.ndarray, percents: Sequence[float]) -> list[float]:
    """What `np.percentile` gives for all the values together."""
    if values.dtype != np.uint8 or not 0 < values.size < _EXACT_COUNTS:
        return [float(value) for value in np.percentile(values, percents)]
    up_to = _level_counts(values).cumsum()
    places = (values.size - 1) * np.divide(percents, 100)
    ranks = np.floor(places)
    low, high = np.searchsorted(up_to, [ranks, np.minimum(ranks + 1, values.size - 1)], "right")
    return [float(value) for value in low + (high - low) * (places - ranks)]


def median(values: np.ndarray) -> float:
    return percentiles(values, [50])[0] if values.dtype == np.uint8 else float(np.median(values))


def _level_counts(values: np.ndarray) -> np.ndarray:
    return cv2.calcHist([values.reshape(1, -1)], [0], None, [256], [0, 256]).ravel().astype(int)
