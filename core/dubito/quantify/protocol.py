"""What a laboratory decides about scoring."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import TYPE_CHECKING

from dubito.errors import DubitoError

if TYPE_CHECKING:
    from dubito.quantify.stains import Stains

_USUAL_WEAK = 0.2
MAX_DENSITY = 2.0
MAX_CUT_OFFS = 5
MAX_NUCLEI = 100_000
MIN_HOTSPOT_NUCLEI = 500

Thresholds = tuple[float, ...]
"""The DAB densities from which a nucleus is weakly, moderately and strongly positive."""
ChosenThresholds = tuple[float | None, ...]
"""The first may be None, which leaves it to each slide's counterstain and ground."""
MEMBRANE_THRESHOLDS: ChosenThresholds = None, 0.15, 1.2
"""Faint, moderate and intense: see `her2.patterns`."""
_VISIBLE_IN_A_LINE = 1 / 3
"""A line shows against its ground with this share of the DAB that a nucleus needs."""


class ScoreKind(StrEnum):
    """What a study's slides are scored for."""

    STAINED = "stained nuclei"
    NUCLEI = "nuclei"
    AREAS = "areas"


class Compartment(StrEnum):
    """Where in the cell a marker stains."""

    NUCLEUS = "nucleus"
    MEMBRANE = "membrane"


class Score(StrEnum):
    """What a protocol may report."""

    INDEX = "index"
    HOTSPOT = "hotspot"
    H_SCORE = "h_score"
    ALLRED = "allred"
    HER2 = "her2"


SCORES_OF = {
    Compartment.NUCLEUS: (Score.INDEX, Score.HOTSPOT, Score.H_SCORE, Score.ALLRED),
    Compartment.MEMBRANE: (Score.HER2,),
}
"""Those that a compartment offers. It always gives the first."""


class Role(StrEnum):
    """What the cells of one of a study's classes are to a score."""

    NEGATIVE = "negative"
    POSITIVE = "positive"
    COUNTED = "counted"
    """They count, and their stain says whether they are positive."""
    IGNORED = "ignored"


@dataclass(frozen=True)
class ClassRoles:
    kind: ScoreKind
    negative_ids: tuple[int, ...] = ()
    """With no `positive_ids`, these are all the classes that count."""
    positive_ids: tuple[int, ...] = ()
    """Nuclei of any other class do not count."""
    are_stated: bool = True
    """Until they are, every class counts, which is right only while nothing tells them apart."""

    @classmethod
    def of(cls, roles: Mapping[int, Role | None], of_nuclei: bool, is_ihc: bool) -> "ClassRoles":
        def ids(*wanted: Role) -> tuple[int, ...]:
            return tuple(k for k, role in roles.items() if role in wanted)

        negative, positive = ids(Role.NEGATIVE), ids(Role.POSITIVE)
        counted = ids(Role.NEGATIVE, Role.POSITIVE, Role.COUNTED)
        if not (is_ihc or negative or positive):
            is_counted = bool(counted) or of_nuclei
            return cls(ScoreKind.NUCLEI if is_counted else ScoreKind.AREAS, counted)
        if not counted:
            return cls(ScoreKind.STAINED, tuple(roles), are_stated=False)
        if negative and positive:
            return cls(ScoreKind.STAINED, negative, positive)
        return cls(ScoreKind.STAINED, counted)


def require_consistent(roles: Collection[Role | None]) -> None:
    graded = {Role.NEGATIVE, Role.POSITIVE} & {*roles}
    if None in roles:
        raise DubitoError("Give every class its role.")
    if len(graded) == 1 or (graded and Role.COUNTED in roles):
        raise DubitoError(
            "Either have both a negative and a positive class, or let the stain grade every class "
            "that counts."
        )
    if not graded and Role.COUNTED not in roles:
        raise DubitoError("At least one class must count.")


@dataclass(frozen=True, kw_only=True)
class ScoringProtocol:
    compartment: Compartment = Compartment.NUCLEUS
    scores: tuple[Score, ...] = Score.INDEX, Score.HOTSPOT, Score.H_SCORE
    thresholds: ChosenThresholds = None, 0.4, 0.6
    cut_offs: tuple[float, ...] = ()
    """Clinical ones, in percent of positive nuclei."""
    least_nuclei: int = 500
    hotspot_nuclei: int = 500
    learns: bool = True
    """Whether labels and corrections take part in grading other nuclei."""
    locked_stains: dict[str, list[float]] | None = None
    """Vectors for every slide, in place of each one's own."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "compartment", Compartment(self.compartment))
        object.__setattr__(self, "scores", tuple(s for s in Score if s in self.scores))
        object.__setattr__(self, "thresholds", checked_thresholds(self.thresholds))
        object.__setattr__(self, "cut_offs", tuple(sorted(set(self.cut_offs))))
        if len(self.cut_offs) > MAX_CUT_OFFS or not all(0 < c < 100 for c in self.cut_offs):
            raise DubitoError(f"Give up to {MAX_CUT_OFFS} cut-offs, each between 0 and 100%.")
        if not 1 <= self.least_nuclei <= MAX_NUCLEI:
            raise DubitoError(f"A score needs between 1 and {MAX_NUCLEI:,} cells.")
        if not MIN_HOTSPOT_NUCLEI <= self.hotspot_nuclei <= MAX_NUCLEI:
            raise DubitoError(f"A hotspot holds {MIN_HOTSPOT_NUCLEI} to {MAX_NUCLEI:,} nuclei.")
        offered = SCORES_OF[self.compartment]
        if offered[0] not in self.scores or not {*self.scores} <= {*offered}:
            raise DubitoError(
                f"A stain of the {self.compartment} gives {offered[0]}"
                + (f", and may give {', '.join(offered[1:])}." if offered[1:] else " alone.")
            )
        if self.cut_offs and Score.INDEX not in self.scores:
            raise DubitoError("Cut-offs are for a percentage of positive nuclei.")

    def thresholds_for(self, stains: "Stains | None") -> Thresholds:
        given = tuple(value for value in self.thresholds if value is not None)
        if self.thresholds[0] is not None:
            return given
        visible = stains.visible_dab if stains else _USUAL_WEAK
        if self.compartment is Compartment.MEMBRANE:
            visible = round(_VISIBLE_IN_A_LINE * visible, 2)
        return min(visible, given[0]), *given


def checked_thresholds(values: ChosenThresholds) -> ChosenThresholds:
    given = [value or 0 for k, value in enumerate(values) if k or value is not None]
    rising = all(a <= b for a, b in pairwise(given))
    if len(values) != 3 or not rising or not all(0 < value <= MAX_DENSITY for value in given):
        raise DubitoError(
            f"Give three rising DAB thresholds above 0 and up to {MAX_DENSITY:g}, such as "
            "0.2 0.4 0.6."
        )
    return tuple(values)


def typed_numbers(text: str) -> tuple[float, ...]:
    """From “5, 30”, “5% 30%” or “2,5; 20”. A comma before one last digit is a decimal one."""
    if unclear := re.search(r"(?<![\d.])\d+,\d\d(?![\d.])", text):
        raise DubitoError(f"“{unclear[0]}” could be one number or two. Use a point or a semicolon.")
    words = re.split(r"[;/\s%]+|,(?!\d)|(?<!\d),", text)
    if any("." in word and "," in word for word in words):
        words = re.split(r"[;/\s%,]+", text)
    try:
        return tuple(float(word.replace(",", ".")) for word in words if word)
    except ValueError:
        raise DubitoError(f"“{text}” is not a list of numbers, such as 5; 30.") from None
