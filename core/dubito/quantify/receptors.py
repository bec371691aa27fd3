"""The scores that join the share of positive cells to their intensity: Allred and the H-score.

The share may be an audited one, and the intensities are always those of the count.
"""

from collections.abc import Sequence
from math import floor
from typing import NamedTuple


class Allred(NamedTuple):
    proportion: int
    intensity: int

    @property
    def total(self) -> int:
        return self.proportion + self.intensity


def mean_grade(positives: Sequence[float]) -> float:
    """Of the numbers of weak, moderate and strong cells. Those that the count missed are weak."""
    total = sum(positives)
    return sum(grade * n for grade, n in enumerate(positives, 1)) / total if total else 1


def h_score(percent: float, positives: Sequence[float]) -> float:
    return percent * mean_grade(positives)


def allred(percent: float, positives: Sequence[float], confirmed: Sequence[float]) -> Allred | None:
    """None under 1% until a person has `confirmed` some of the `positives`, which then decide."""
    if percent < 1:
        if not any(confirmed):
            return None if percent else Allred(0, 0)
        positives = confirmed
    return Allred(proportion(percent), floor(mean_grade(positives) + 0.5))


def proportion(percent: float) -> int:
    """Allred's, given that some cell is positive."""
    return 1 + sum((percent >= 1, percent > 10, percent > 100 / 3, percent > 200 / 3))
