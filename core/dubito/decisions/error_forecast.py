"""How often answers will prove wrong, by the model's own probabilities and held-out labels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit, softmax

DRAWS = 200
_PIVOT = logit(0.15)
_SHIFTS, _SLOPES = (
    grid.ravel() for grid in np.meshgrid(np.linspace(-3, 3, 49), np.linspace(0.2, 1.6, 15))
)
_SHIFT_SPREAD, _SLOPE_SPREAD = 0.7, 0.25
_LEAST_DOUBT = 1e-4


def _log_odds(doubt: np.ndarray, shifts: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    centred = logit(doubt.clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT)) - _PIVOT
    return _PIVOT + shifts[:, None] + slopes[:, None] * centred


@dataclass(frozen=True)
class ErrorForecast:
    """Platt scaling as DRAWS samples of its posterior, whose prior takes the model at its word."""

    shifts: np.ndarray
    slopes: np.ndarray

    @classmethod
    def fitted(cls, doubt: np.ndarray, wrong: np.ndarray) -> "ErrorForecast":
        """For each held-out answer: 1 − its probability, and whether it was wrong. May be empty."""
        prior = -((_SHIFTS / _SHIFT_SPREAD) ** 2 + ((_SLOPES - 1) / _SLOPE_SPREAD) ** 2) / 2
        fit = log_expit(_log_odds(doubt, _SHIFTS, _SLOPES) * np.where(wrong, 1, -1)).sum(1)
        drawn = np.random.default_rng(0).choice(len(prior), DRAWS, p=softmax(prior + fit))
        return cls(_SHIFTS[drawn], _SLOPES[drawn])

    def samples(self, doubt: np.ndarray) -> np.ndarray:
        """Chances of error (DRAWS, answers)."""
        return expit(_log_odds(doubt, self.shifts, self.slopes))

    def typical(self, doubt: np.ndarray) -> np.ndarray:
        """Chances of error (answers)."""
        shift, slope = self.shifts.mean(keepdims=True), self.slopes.mean(keepdims=True)
        return expit(_log_odds(doubt, shift, slope))[0]
