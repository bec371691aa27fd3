"""What the model says of a whole image."""

from dataclasses import dataclass, field

import numpy as np

from dubito.study.records import ItemScore


@dataclass(frozen=True)
class Estimates:
    """Over the passes, with one value for each class."""

    probability: np.ndarray
    spread: np.ndarray
    """The standard deviation."""
    dhc: np.ndarray
    """Of yes against no."""


@dataclass(frozen=True)
class WholeImagePrediction:
    score: ItemScore
    present: tuple[int, ...]
    """The ids of the classes that are decided for."""
    possible: tuple[int, ...]
    """For a choice of one class, the ids of its conformal set."""
    classes: Estimates
    thresholds: np.ndarray | None
    """Above which each finding is decided for."""
    or_worse: Estimates | None
    """Of each grade together with all worse ones, if the classes are grades."""
    entropy: float
    """Jackknifed, in nats, and summed over findings."""
    information: float
    """The part of it that comes from the passes' disagreement."""
    maps: dict[int, np.ndarray] = field(default_factory=dict)
    """By class id, (2, rows, columns) over the image: its activation map, and that map's spread."""

    @property
    def nbytes(self) -> int:
        return 1000 + 50 * len(self.classes.dhc) + sum(m.nbytes for m in self.maps.values())
