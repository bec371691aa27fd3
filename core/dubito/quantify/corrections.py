"""What people have said of single nuclei. It goes by position, and so survives a new count."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dubito.geometry import Rect
from dubito.quantify.fields import Field
from dubito.quantify.nuclei import NUCLEUS, Verdict, at_point
from dubito.quantify.scored_slide import joined, touching

Place = tuple[int, int | None]
"""A field's number, and the row in it. None stands for a nucleus that the model did not find."""


@dataclass(frozen=True, eq=False)
class Correction:
    verdict: Verdict
    nucleus: np.ndarray
    """One row, as it was measured then."""
    peers: np.ndarray
    """Rows drawn at random from the slide, against which it teaches."""

    @property
    def xy(self) -> tuple[float, float]:
        return float(self.nucleus["x"][0]), float(self.nucleus["y"][0])


def latest(corrections: Iterable[Correction]) -> list[Correction]:
    """The last word on each nucleus, of one slide."""
    return list({correction.xy: correction for correction in corrections}.values())


def locate(
    xy: tuple[float, float], fields: Sequence[Field], boxes: np.ndarray, reach: int
) -> Place | None:
    """None if the point lies in no counted field."""
    point = Rect(int(xy[0]), int(xy[1]), 1, 1)
    own = touching(boxes, point).tolist()
    for number in dict.fromkeys([*own, *touching(boxes, point.grown(reach)).tolist()]):
        found = fields[number].found
        if found is not None and (row := at_point(found.nuclei, *xy)) is not None:
            return number, row
    return (own[0], None) if own and fields[own[0]].found is not None else None


def corrected(nuclei: np.ndarray, said: Sequence[tuple[Correction, int | None]]) -> np.ndarray:
    """A field's nuclei with the verdicts on them, oldest first, and with those that were added."""
    if not said:
        return nuclei
    added = latest(correction for correction, row in said if row is None)
    added = [correction for correction in added if correction.verdict is not Verdict.IGNORED]
    rows = joined([nuclei, *(correction.nucleus for correction in added)], NUCLEUS)
    rows["told"][len(nuclei) :] = [correction.verdict for correction in added]
    for correction, row in said:
        if row is not None:
            rows["told"][row] = correction.verdict
    return rows
