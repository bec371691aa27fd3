"""Deciding by cost (Ghoshal, chapter 6). Rows are the truth, and columns the decision."""

import numpy as np


def cheapest(probabilities: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """argmin over h of Σ_c p_c · costs[c, h], for probabilities (..., classes).

    A tie goes to the likelier class.
    """
    expected = probabilities.astype(float) @ costs
    is_cheapest = np.isclose(expected, expected.min(-1, keepdims=True), 1e-9, 0)
    return np.where(is_cheapest, probabilities, -1).argmax(-1)


def priced_threshold(usual: float, costs: np.ndarray) -> float:
    """A finding's threshold under 2 × 2 costs, with "absent" first.

    It goes to where the costs break even, but never against them: a dearer miss does not raise it.
    """
    false_alarm, miss = costs[0, 1], costs[1, 0]
    if false_alarm == miss:
        return usual
    return float((min if miss > false_alarm else max)(usual, false_alarm / (false_alarm + miss)))


def confusion(truth: np.ndarray, decided: np.ndarray, classes: int) -> np.ndarray:
    """Counts, from class indices."""
    pairs = truth.astype(int) * classes + decided
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def expected_cost(counts: np.ndarray, costs: np.ndarray) -> float:
    """The mean cost of an item, from a confusion matrix that counts at least one."""
    return float((counts * costs).sum() / counts.sum())
