"""What may be changed at any time in a study. Most of it is for whole images."""

from dataclasses import dataclass
from enum import StrEnum

from dubito.errors import DubitoError

ABSENT_ID = 0
"""Stands for "absent" in a cost of one finding."""
MAX_COST = 1_000_000
MAX_TILES = 1024


class Training(StrEnum):
    PLAIN = "plain"
    WEIGHTED = "weighted"
    CALIBRATED = "loss-calibrated"
    KUKAR = "kukar"

    @property
    def uses_costs(self) -> bool:
        return self in (Training.CALIBRATED, Training.KUKAR)


Cost = tuple[int, int, float]
"""The true class's id, that of the decision, and what that mistake costs."""


@dataclass(frozen=True)
class Options:
    costs: tuple[Cost, ...] = ()
    """A mistake that is not listed costs 1."""
    training: Training = Training.PLAIN
    ordered: bool = False
    """Whether the classes are grades, mildest first."""
    onset_id: int | None = None
    """The grade from which an item counts as diseased, in "grade k or worse"."""
    backbone: str | None = None
    """Its key in the study's `Backbones`. None leaves only the hand-crafted features."""
    fine_tune: bool | None = None
    """None stands for: on a graphics card."""
    augment: bool = True
    """Whether each image is also seen enlarged, in training and in half of the passes."""
    tiles: int | None = None
    """The most that one image is cut into. None leaves it to the kind of image."""
    nuclear_channel: str | None = None
    """For the first model of a study that has none yet. Each version then has its own."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "training", Training(self.training))
        listed = sorted((truth, said, float(cost)) for truth, said, cost in self.costs if cost != 1)
        object.__setattr__(self, "costs", tuple(listed))
        if not all(0 <= cost <= MAX_COST for *_, cost in listed):
            raise DubitoError(f"A cost is a number from 0 to {MAX_COST:,}.")
        if self.onset_id is not None and not self.ordered:
            raise DubitoError("Only ordered grades can be read as “this grade or worse”.")
        if self.tiles is not None and not 1 <= self.tiles <= MAX_TILES:
            raise DubitoError(f"An image is cut into 1 to {MAX_TILES:,} tiles.")
