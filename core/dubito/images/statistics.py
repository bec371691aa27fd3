"""How an image's values are spread."""

from dataclasses import dataclass, replace

import numpy as np

from dubito.images import planes
from dubito.images.quantiles import median, percentiles
from dubito.images.windows import Window

_MIN_8_BIT_SPREAD = 3
_DARKEST_STAINED = 50
_MIN_NO_DATA = 999


@dataclass(frozen=True)
class Statistics:
    full: Window
    """From the least value to the greatest."""
    usual: Window
    """The values less outliers."""
    by_channel: tuple[Window, ...]
    median: float
    spread: float
    """The standard deviation, but never 0, nor in 8 bits so small that rounding would show."""
    coloured: bool
    """Whether it is 8-bit RGB, and not merely grey that was saved so."""

    @property
    def stained(self) -> bool:
        """Whether it is in colour and lit from behind, unlike fluorescence or a fundus."""
        return self.coloured and self.median > _DARKEST_STAINED

    def times(self, gain: float) -> "Statistics":
        full, usual, *by_channel = (
            Window(gain * w.low, gain * w.high) for w in (self.full, self.usual, *self.by_channel)
        )
        windows = replace(self, full=full, usual=usual, by_channel=tuple(by_channel))
        return replace(windows, median=gain * self.median, spread=gain * self.spread)


def measure(sample: np.ndarray) -> Statistics:
    """`sample` has channels on its last axis."""
    least = _MIN_8_BIT_SPREAD if sample.dtype == np.uint8 else 0
    usual = _usual(sample, 4 * least)
    channels = np.moveaxis(sample, -1, 0)
    return Statistics(
        full=Window(float(sample.min()), max(float(sample.max()), usual.high)),
        usual=usual,
        by_channel=tuple(_usual(c, 4 * least) for c in channels) if len(channels) > 1 else (usual,),
        median=median(sample),
        spread=max(float(sample.std(dtype=np.float64)), least) or 1,
        coloured=bool(least and len(channels) == 3 and (planes.tint(sample) > 1).mean() > 0.01),
    )


def no_data_values(sample: np.ndarray) -> list[float]:
    """Values such as -9999, which lie alone and far from the rest, and stand for no measurement."""
    levels = np.unique(sample).astype(float)
    if len(levels) < 4:
        return []
    span = levels[-2] - levels[1]
    # A bright object may well be far above its background, so the top must stand out more.
    ends = (levels[0], levels[1] - levels[0], span), (levels[-1], levels[-1] - levels[-2], 5 * span)
    return [value for value, gap, least in ends if abs(value) >= _MIN_NO_DATA and gap > least]


def _usual(sample: np.ndarray, narrowest: float) -> Window:
    low, high = percentiles(sample, [0.1, 99.9])
    if high == low:
        low, high = float(sample.min()), float(sample.max())
    return Window(low, low + (max(high - low, narrowest) or 1))
