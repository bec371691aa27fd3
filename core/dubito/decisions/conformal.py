"""Sets of classes that hold the truth for a stated share of items (Ghoshal, section 2.5)."""

from math import ceil

import numpy as np

MISSED = 0.1
"""The share of items whose set may lack the truth."""


def least_probability(of_truth: np.ndarray) -> float:
    """A class is in the set if it has this or more. 0, for all classes, with too few labels.

    `of_truth` is the probability of the true class, for each item that was set aside for this.
    """
    rank = ceil((len(of_truth) + 1) * (1 - MISSED) - 1e-9)
    return float(np.sort(of_truth)[-rank]) if rank <= len(of_truth) else 0.0
