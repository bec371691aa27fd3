"""Knowing 8-bit values again after a converter has spread them over a wider range."""

import numpy as np

_USUAL_STEPS = 1 / 255, 1, 4, 16, 64, 256, 257
_MIN_LEVELS = 32
"""Fewer distinct values may be evenly spaced by chance."""
_MAX_SAMPLE = 300_000


def eight_bit_step(values: np.ndarray) -> float | None:
    """What 8-bit values were multiplied by to give these. None if they hold more than 8 bits."""
    flat = values.ravel()
    levels = np.unique(flat[:: 1 + flat.size // _MAX_SAMPLE]).astype(float)
    if not 0 < len(levels) <= 256 or levels[0] < 0:
        return None
    if len(levels) < _MIN_LEVELS:
        return next((step for step in _USUAL_STEPS if _fits(flat, step, 0.001)), None)
    gaps = np.diff(levels)
    counts = np.rint(gaps / gaps[gaps < 1.5 * gaps.min()].mean())
    numbers = np.rint(levels * counts.sum() / gaps.sum())
    step = float(levels @ numbers / (numbers @ numbers))
    # Where the step is no whole number, the products were rounded.
    return step if _fits(flat, step, 0.25) else None


def _fits(values: np.ndarray, step: float, tolerance: float) -> bool:
    if values.min() < 0 or float(values.max()) > 255.5 * step:
        return False
    scaled = values / np.float32(step)
    return bool(abs(scaled - np.rint(scaled)).max() < tolerance)
