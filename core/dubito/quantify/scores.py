"""Scores with their intervals, from tallies of (fields, 1 + passes, categories).

Row 0 of a field's tally is the result, and the others are the passes. For nuclei the categories
are the four grades. For areas they are the pixels of background and of each class.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

INDEX, H_SCORE, ALLRED, DENSITY = "index", "h_score", "allred", "density"
MIN_FIELDS = 10
"""With fewer, the nuclei are resampled in place of the fields."""
_RESAMPLINGS = 200
_MAX_GROUPS = 256


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def crosses(self, cut_off: float) -> bool:
        return self.low < cut_off <= self.high


@dataclass(frozen=True)
class RegionScore:
    """Of a whole slide, one region, or the hotspot."""

    name: str
    amounts: list[float]
    """Nuclei of each grade, or level-0 pixels of background and each class."""
    area_px: float
    """That has been counted."""
    uncounted: float
    """The share of the ROI that has not."""
    estimates: dict[str, Estimate] = field(default_factory=dict)
    """In percent, points, and nuclei for each mm². A class's share goes by its place, from "1"."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "RegionScore":
        estimates = {name: Estimate(*values) for name, values in stored["estimates"].items()}
        return cls(**{**stored, "estimates": estimates})

    @property
    def nuclei(self) -> int:
        return round(sum(self.amounts))

    @property
    def positive(self) -> int:
        return round(sum(self.amounts[1:]))

    @property
    def index(self) -> Estimate | None:
        return self.estimates.get(INDEX)


def positive_index(grades: np.ndarray) -> np.ndarray:
    """In percent, from counts (..., 4), as are the next two."""
    return 100 * grades[..., 1:].sum(-1) / grades.sum(-1)


def h_score(grades: np.ndarray) -> np.ndarray:
    return 100 * (grades @ np.arange(4)) / grades.sum(-1)


def allred(grades: np.ndarray) -> np.ndarray:
    """The intensity is that of the average positive nucleus, with halves going up."""
    index = positive_index(grades)
    proportion = (index > 0).astype(int) + (index >= 1) + (index > 10) + (index > 33) + (index > 66)
    mean_grade = (grades @ np.arange(4)) / np.maximum(grades[..., 1:].sum(-1), 1e-9)
    return proportion + np.floor(mean_grade + 0.5)


def of_nuclei(
    tallies: np.ndarray, areas_mm2: np.ndarray | None, is_graded: bool
) -> dict[str, Estimate]:
    total = tallies[:, 0].sum(0)
    if not total.sum():
        return {}
    areas = np.ones(len(tallies)) if areas_mm2 is None else areas_mm2
    if np.count_nonzero(tallies[:, 0].any(1)) >= MIN_FIELDS:
        draws, drawn_areas = _resampled_fields(tallies, areas)
    else:
        means = tallies[:, 1:].sum(0)
        draws = np.random.default_rng(0).poisson(means, (_RESAMPLINGS, *means.shape))
        drawn_areas = areas.sum()
    found = {}
    if areas_mm2 is not None and areas.sum() > 0:
        found[DENSITY] = _estimate(total.sum() / areas.sum(), draws.sum(-1) / drawn_areas)
    if is_graded:
        draws = np.concatenate([draws[draws.any(-1)], total[None]])
        for name, score in {INDEX: positive_index, H_SCORE: h_score, ALLRED: allred}.items():
            estimate = _estimate(float(score(total)), score(draws))
            ends = [*estimate, *score(_unseen(total))]
            found[name] = Estimate(estimate.value, float(min(ends)), float(max(ends)))
    return found


def of_areas(tallies: np.ndarray) -> dict[str, Estimate]:
    """Each class's share of all the classes or, if there is only one, of the whole area."""
    first = int(tallies.shape[2] > 2)
    total = tallies[:, 0].sum(0).clip(0)
    if not total[first:].sum():
        return {}
    draws = tallies[:, 1:].sum(0)
    if len(tallies) >= MIN_FIELDS:
        draws = _resampled_fields(tallies, np.ones(len(tallies)))[0].reshape(-1, len(total))
    draws = np.concatenate([draws[(draws[:, first:] > 0).any(1)].clip(0), total[None]])
    shares = 100 * draws / draws[:, first:].sum(1, keepdims=True)
    return {str(k): _estimate(shares[-1, k], shares[:, k]) for k in range(1, len(total))}


def _resampled_fields(tallies: np.ndarray, areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sums (resamplings, passes, categories), and their areas.

    Very many fields are first dealt at random into groups, which spread alike and cost less.
    """
    rng, table = np.random.default_rng(0), tallies[:, 1:].reshape(len(tallies), -1)
    table = np.column_stack([table, areas])
    if len(table) > _MAX_GROUPS:
        starts = np.arange(_MAX_GROUPS) * len(table) // _MAX_GROUPS
        table = np.add.reduceat(rng.permutation(table), starts)
    sums = (
        rng.multinomial(len(table), np.full(len(table), 1 / len(table)), _RESAMPLINGS * 5) @ table
    )
    return sums[:, :-1].reshape(len(sums), -1, tallies.shape[2]), sums[:, -1:]


def _unseen(total: np.ndarray) -> np.ndarray:
    """No resampling yields what was never seen. The exact bound on it takes its place."""
    share = 1 - 0.025 ** (1 / total.sum())
    if not total[1:].any():
        return np.array([[1 - share, share, 0, 0]])
    if not total[0]:
        return np.array([[share, *(1 - share) * total[1:] / total.sum()]])
    return total[None]


def _estimate(value: float, draws: np.ndarray) -> Estimate:
    low, high = np.percentile(draws, [2.5, 97.5], method="nearest")
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))
