"""How many training steps some labels have use for. More would only fit them ever closer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import sqrt
from statistics import fmean

_BASE_STEPS = 600
_STEPS_PER_ROOT_PIXEL = 3
_PIXELS_PER_STEP = 1000
_GIVEN_SHARE = 0.35
"""A model from outside has less to learn."""


def useful_steps(area: float, is_given: bool) -> int:
    """For labels that cover this many pixels."""
    steps = _BASE_STEPS + _STEPS_PER_ROOT_PIXEL * sqrt(area) + area / _PIXELS_PER_STEP
    return round(steps * (_GIVEN_SHARE if is_given else 1))


@dataclass
class StepBudget:
    """New labels add the steps that they would have alone, up to those of all labels together."""

    is_given: bool
    due: int = 0
    total: int = 0
    """The steps that all the labels have use for."""
    digest: str = ""
    """Of what there is to learn from. Any change earns some steps, even with no new label."""
    credited: set[int] = field(default_factory=set)
    """The revisions that have added their steps."""

    def update(self, areas: Mapping[int, float], label_count: int, digest: str) -> None:
        """`areas` are by revision, and may be a sample of the `label_count` labels."""
        self.total = useful_steps(label_count * fmean(areas.values()), self.is_given)
        new = areas.keys() - self.credited
        if new or digest != self.digest:
            self.due += useful_steps(sum(areas[k] for k in new), self.is_given)
        self.due, self.digest = min(self.due, self.total), digest
        self.credited.update(new)
