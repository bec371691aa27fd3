"""What people have said of single nuclei. It goes by position, and so survives a new count."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from secrets import token_hex

import numpy as np
import shapely

from dubito.geometry import Rect
from dubito.quantify.fields import Field
from dubito.quantify.nuclei import NUCLEUS, Verdict, at_point, no_nuclei, shapes
from dubito.quantify.scored_slide import joined, touching
from dubito.quantify.stains import Stains

Place = tuple[int, int | None]
"""A field's number, and the row in it. None stands for a nucleus that the model did not find."""
ELSEWHERE = -1
"""In place of a row: a redrawn nucleus that reaches into the field, and belongs to another."""
_REPLACED_FROM = 0.5
"""The share of the smaller of two nuclei that must lie in the other."""


@dataclass(frozen=True, eq=False)
class Correction:
    verdict: Verdict
    nucleus: np.ndarray
    """One row, as it was measured then."""
    peers: np.ndarray
    """Rows drawn at random from the slide, against which it teaches."""
    stains: Stains | None = None
    downsample: float | None = None
    """These two were its slide's, and are kept once the slide's scale or pixels have changed."""
    key: str = field(default_factory=lambda: token_hex(8))
    """It is known by this before it is stored, and on every computer of a team."""

    @classmethod
    def redrawing(cls, nucleus: np.ndarray) -> "Correction":
        """A part of a split, or a merge. It replaces what it covers, and teaches nothing."""
        return cls(Verdict.NONE, nucleus, no_nuclei())

    @property
    def redraws(self) -> bool:
        return self.verdict is Verdict.NONE

    @property
    def xy(self) -> tuple[float, float]:
        return float(self.nucleus["x"][0]), float(self.nucleus["y"][0])


def latest(corrections: Iterable[Correction]) -> list[Correction]:
    """The last word on each nucleus of one slide, less those that were split or merged since."""
    standing: dict[tuple[float, float], Correction] = {}
    for correction in corrections:
        if correction.redraws:
            _drop_replaced(standing, correction)
        standing[correction.xy] = correction
    return list(standing.values())


def teaching(corrections: Iterable[Correction]) -> list[Correction]:
    """Those of whole cells and their membranes say nothing of what a nucleus is."""
    said = (c for c in latest(corrections) if not c.redraws and c.verdict < Verdict.NO_MEMBRANE)
    return [c for c in said if np.isnan(c.nucleus["membrane_dab"][0])]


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


def fields_around(xy: tuple[float, float], boxes: np.ndarray, reach: int) -> list[Place]:
    """For a redrawn nucleus: its own field, and those whose nuclei it may replace."""
    point = Rect(int(xy[0]), int(xy[1]), 1, 1)
    own, near = (touching(boxes, place).tolist() for place in (point, point.grown(reach)))
    return [(number, None if number in own[:1] else ELSEWHERE) for number in near]


def corrected(nuclei: np.ndarray, said: Sequence[tuple[Correction, int | None]]) -> np.ndarray:
    """A field's nuclei with what was said of them, oldest first, and with those that were made."""
    if not said:
        return nuclei
    told, stays = nuclei["told"].copy(), np.ones(len(nuclei), bool)
    made: dict[tuple[float, float], Correction] = {}
    redrawn = {correction.xy for correction, _ in said if correction.redraws}
    for correction, row in said:
        if correction.redraws:
            stays &= ~_replaced(nuclei, correction.nucleus)
            _drop_replaced(made, correction)
        if row is None:
            made[correction.xy] = correction
        elif row != ELSEWHERE:
            told[row] = correction.verdict
    added = [c for c in made.values() if c.verdict is not Verdict.IGNORED or c.xy in redrawn]
    rows = joined([nuclei[stays], *(correction.nucleus for correction in added)], NUCLEUS)
    rows["told"] = [*told[stays], *(correction.verdict for correction in added)]
    return rows


def _drop_replaced(standing: dict[tuple[float, float], Correction], by: Correction) -> None:
    rows = joined([correction.nucleus for correction in standing.values()], NUCLEUS)
    for xy, is_replaced in zip(list(standing), _replaced(rows, by.nucleus), strict=True):
        if is_replaced:
            del standing[xy]


def _replaced(rows: np.ndarray, redrawn: np.ndarray) -> np.ndarray:
    away = np.hypot(rows["x"] - redrawn["x"], rows["y"] - redrawn["y"])
    is_replaced = away < 1.5 * (rows["reach"] + redrawn["reach"])
    theirs, own = shapes(rows[is_replaced]), shapes(redrawn)[0]
    shared = shapely.area(shapely.intersection(theirs, own))
    is_replaced[is_replaced] = shared > _REPLACED_FROM * np.minimum(shapely.area(theirs), own.area)
    return is_replaced
