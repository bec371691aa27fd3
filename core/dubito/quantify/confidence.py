"""The DHC of a count, from sums that add up over fields.

It is that of a mask in `uncertainty/dhc.py`, with a nucleus's grade in the place of its class.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dubito.quantify.nuclei import Verdict

FEWEST_OBJECTS = 5
"""Fewer are made up to this many with sure ones, so that a speck on glass heads no queue."""


@dataclass(frozen=True, eq=False)
class FieldDoubt:
    """What the model doubted in a whole field."""

    soft_dice: float = np.nan
    disagreement: float = 0
    """These two are those of a `MaskConfidence`."""
    unfound: float = 0
    """How many nuclei it is thought to have missed, away from all that it found."""
    maps: bytes = b""
    """As `doubt_maps.encoded` gives them."""


NO_DOUBT_KEPT = FieldDoubt()
"""By a count of release 0.1.0."""


class CountEvidence(NamedTuple):
    """Expected numbers of nuclei, or of pixels where areas are measured."""

    found: float = 0
    right: float = 0
    missed: float = 0
    misgraded: float = 0
    disputed: float = 0
    """On which a pass disagrees with the result, in outline or in grade."""

    @classmethod
    def total(cls, parts: Iterable["CountEvidence"]) -> "CountEvidence":
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def dhc(self) -> float:
        """m is the share that should be right. σ is the rest, and the passes' disagreement."""
        if not self.found:
            f1, well_graded, disagreement = np.exp(-self.missed), 1.0, 0.0
        else:
            f1 = 2 * self.right / (self.found + self.right + self.missed)
            well_graded, disagreement = 1 - self.misgraded / self.found, self.disputed / self.found
        weight = min(1, (self.found + self.missed) / FEWEST_OBJECTS)
        margin = 1 - weight * (1 - f1 * well_graded)
        return float(margin / (1 + weight * disagreement))


def of_nuclei(
    rows: np.ndarray, grades: np.ndarray, doubt: FieldDoubt, share: float
) -> CountEvidence:
    """Of the GRADED rows that are scored, in this `share` of their field.

    One that a person has answered is right. With no forecast, its presence stands in.
    """
    is_open = rows["told"] == Verdict.NONE
    presence = rows["presence"].astype(float).clip(0, 1)
    right = np.where(np.isnan(rows["right"]), presence, rows["right"])
    missed = np.where(np.isnan(rows["missed"]), 1 - presence, rows["missed"])
    calls = np.sign(grades)
    return CountEvidence(
        found=len(rows),
        right=float(np.where(is_open, right, 1).sum()),
        missed=float(missed[is_open].sum() + share * doubt.unfound),
        misgraded=float(rows["grade_doubt"].sum(dtype=float) / 2),
        disputed=float((calls[:, 1:] != calls[:, :1]).mean(1).sum())
        + doubt.disagreement * int(is_open.sum()),
    )


def of_areas(doubt: FieldDoubt, pixels: float) -> CountEvidence | None:
    """The F1 that follows from it is the soft Dice."""
    if np.isnan(dice := doubt.soft_dice):
        return None
    return CountEvidence(pixels, dice * pixels, (1 - dice) * pixels, 0, doubt.disagreement * pixels)


def of_damage(evidence: CountEvidence) -> CountEvidence:
    """The model saw a blank in part of the field, so that nothing there can be relied on."""
    return CountEvidence(found=max(evidence.found, FEWEST_OBJECTS))
