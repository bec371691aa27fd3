"""How an image's values are spread, over all its channels together."""

from dataclasses import dataclass

import numpy as np

_LEAST_8_BIT_SPREAD = 3


@dataclass(frozen=True)
class Statistics:
    low: float
    high: float
    """`low` to `high` spans the values less outliers, and is never empty."""
    median: float
    spread: float
    """The standard deviation, but never 0, nor in 8 bits so small that rounding would show."""


def measure(sample: np.ndarray) -> Statistics:
    low, median, high = (float(value) for value in np.percentile(sample, [0.1, 50, 99.9]))
    if high == low:
        low, high = float(sample.min()), float(sample.max())
    least = _LEAST_8_BIT_SPREAD if sample.dtype == np.uint8 else 0
    spread = max(float(sample.std(dtype=np.float64)), least) or 1
    return Statistics(low, low + (max(high - low, 4 * least) or 1), median, spread)
