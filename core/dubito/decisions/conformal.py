"""Sets of classes that hold the truth for a stated share of each class (Ghoshal, section 2.5)."""

from math import ceil

import numpy as np

MISSED = 0.1
"""The share of a class's items whose set may lack it."""
MIN_OF_A_CLASS = ceil(1 / MISSED) - 1
"""A class with fewer items than this is never ruled out."""


def least_probabilities(probabilities: np.ndarray, is_true: np.ndarray) -> list[float]:
    """For each class, the probability from which it is in the set. 0 if it has too few items.

    Both are (items, classes), of items that were set aside for this.
    """
    columns = zip(probabilities.T, is_true.T, strict=True)
    return [_least(column[theirs]) for column, theirs in columns]


def _least(of_truth: np.ndarray) -> float:
    rank = ceil((len(of_truth) + 1) * (1 - MISSED) - 1e-9)
    return float(np.sort(of_truth)[-rank]) if rank <= len(of_truth) else 0.0
