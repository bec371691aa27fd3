"""Scores, from the nuclei of each grade or the pixels of background and of each class.

A count has no interval, because resampling it would say nothing of the model's own mistakes. Only
an audit gives one.
"""

from dataclasses import dataclass, field
from math import ceil, floor
from typing import Any, NamedTuple

import numpy as np

INDEX, H_SCORE, ALLRED, DENSITY = "index", "h_score", "allred", "density"


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None
    """The ends are given by an audit, and in every result that release 0.1.0 signed."""

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)

    def crosses(self, cut_off: float) -> bool:
        return self.interval is not None and self.interval[0] < cut_off <= self.interval[1]

    def rounded(self, places: int) -> "Estimate":
        """The ends go outwards, so that the interval still holds all that it held."""
        if self.interval is None:
            return Estimate(round(self.value, places))
        low, high = (end * 10**places for end in self.interval)
        return Estimate(round(self.value, places), floor(low) / 10**places, ceil(high) / 10**places)


@dataclass(frozen=True, kw_only=True)
class AuditedIndex:
    """The positive index that a person would get by counting every tumour cell of a pool."""

    estimate: Estimate
    """In percent, with its interval."""
    level: float
    """Of the interval, in percent."""
    frames: int
    cells: int
    """All that were looked at: the nuclei that were shown, and those that were added."""
    tumour_cells: int
    positives: int
    """These two are what the person counted in the frames."""
    raters: tuple[str, ...]
    """Who answered. Nobody did if the answers came from a table of marked cells."""
    is_full_count: bool = False
    """Whether the region had no other frame."""
    model_positives: int = 0
    """How many the model had counted in the same frames."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "AuditedIndex":
        own: dict[str, Any] = {
            "estimate": Estimate(*stored["estimate"]),
            "raters": tuple(stored["raters"]),
        }
        return cls(**stored | own)

    @property
    def result(self) -> Estimate | None:
        """Frames with no tumour cell give none."""
        return self.estimate if self.tumour_cells else None

    @property
    def is_from_table(self) -> bool:
        return not self.raters

    @property
    def is_exact(self) -> bool:
        return self.is_full_count and self.tumour_cells > 0

    @property
    def confirms_positive(self) -> bool:
        """Whether a person has seen a positive tumour cell."""
        return self.positives > 0 and not self.is_from_table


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


def of_nuclei(grades: np.ndarray, area_mm2: float | None, is_graded: bool) -> dict[str, Estimate]:
    """From the four counts."""
    if not grades.sum():
        return {}
    found = {DENSITY: grades.sum() / area_mm2} if area_mm2 else {}
    if is_graded:
        found[INDEX] = 100 * grades[1:].sum() / grades.sum()
    return {name: Estimate(float(value)) for name, value in found.items()}


def of_areas(pixels: np.ndarray) -> dict[str, Estimate]:
    """Each class's share of all the classes or, if there is only one, of the whole area."""
    if not (total := pixels[int(len(pixels) > 2) :].sum()):
        return {}
    return {str(k): Estimate(float(100 * pixels[k] / total)) for k in range(1, len(pixels))}
