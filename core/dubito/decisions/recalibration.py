"""Correcting a forecast of quality by how it has fared on a study's own checks."""

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.special import expit, logit

LEAST_SHARE = 1e-4
_PRIOR = 0.1
"""The pull towards no shift is at most that of one check which differs by this much."""
_MAX_SHIFT = 10


def shifted(forecast: ArrayLike, shift: float) -> np.ndarray:
    """With `shift` added to its logit, which keeps the order."""
    return expit(logit(np.clip(forecast, LEAST_SHARE, 1 - LEAST_SHARE)) + shift)


def fitted_shift(forecasts: np.ndarray, measured: np.ndarray, weights: np.ndarray) -> float:
    """The shift at which the forecasts' weighted mean meets that of the measured qualities.

    It falls short of that where the checks are few. A weight of 1 is one whole check.
    """

    def excess(shift: float) -> float:
        return float(weights @ (shifted(forecasts, shift) - measured) + _PRIOR * np.tanh(shift))

    if excess(-_MAX_SHIFT) * excess(_MAX_SHIFT) > 0:
        return float(-np.sign(excess(0)) * _MAX_SHIFT)
    return float(scipy.optimize.brentq(excess, -_MAX_SHIFT, _MAX_SHIFT))
