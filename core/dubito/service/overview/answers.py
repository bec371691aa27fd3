"""A label or a prediction as the overview lists, counts and compares it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from dubito.editing.findings import Findings, Presence, having
from dubito.study.labels.label_text import findings_in_brief, mask_in_brief
from dubito.study.records import StudyClass

_AREAS_DIFFER_BY, _LEAST_POINTS = 1 / 3, 2
"""Of the larger of two areas, and in percent of the item."""


class AnswerKind(Enum):
    GIVEN = auto()
    MISSING = auto()
    NOTHING = auto()
    """It finds none of the classes."""
    UNSURE = auto()
    UNGRADED = auto()
    """It finds nuclei, but its classes for them mean nothing yet."""
    HIDDEN = auto()


Tag = int | AnswerKind
"""What answers are filtered and counted by: the id of a class that they show, or their kind."""


@dataclass(frozen=True)
class BriefAnswer:
    words: str
    tags: frozenset[Tag]
    present: tuple[int, ...] = ()
    unanswered: frozenset[int] = frozenset()
    percents: Mapping[int, int] = field(default_factory=dict)
    """Of a whole mask that has been measured: how much of the item each class covers."""

    @property
    def is_given(self) -> bool:
        return AnswerKind.GIVEN in self.tags

    @property
    def order(self) -> tuple[int, str] | None:
        """Masks go by their area, and the rest by their words."""
        return (sum(self.percents.values()), self.words.casefold()) if self.is_given else None

    def differs_from(self, prediction: "BriefAnswer") -> bool:
        """In a class that this label answers for, or plainly in the area of one."""
        if not (self.is_given and prediction.is_given):
            return False
        if set(self.present).symmetric_difference(prediction.present) - self.unanswered:
            return True
        areas = ((own, prediction.percents.get(k, own)) for k, own in self.percents.items())
        return any(abs(a - b) >= max(_LEAST_POINTS, _AREAS_DIFFER_BY * max(a, b)) for a, b in areas)


NO_ANSWER = BriefAnswer("", frozenset({AnswerKind.MISSING}))
HIDDEN_ANSWER = BriefAnswer("Hidden", frozenset({AnswerKind.HIDDEN}))
UNCHECKED_ANSWER = BriefAnswer("Hidden for a check", HIDDEN_ANSWER.tags)
"""In place of the prediction for an item that may yet be drawn as a random check."""


def of_findings(findings: Findings, classes: Sequence[StudyClass], exclusive: bool) -> BriefAnswer:
    present, unsure = having(findings, Presence.PRESENT), having(findings, Presence.UNSURE)
    left_out = () if exclusive else (c.id for c in classes if c.id not in findings)
    words = findings_in_brief(findings, classes, exclusive)
    return _given(words, present, {*unsure, *left_out}, is_unsure=bool(unsure))


def of_areas(percents: Mapping[int, int], classes: Sequence[StudyClass]) -> BriefAnswer:
    """Of a whole mask. A class that covers under half a percent has 0."""
    areas = [f"{c.name} {percents[c.id] or '<1'}%" for c in classes if c.id in percents]
    return _given(", ".join(areas) or mask_in_brief((), classes), percents, (), percents)


def of_ungraded(percent: int) -> BriefAnswer:
    return BriefAnswer(f"Nuclei {percent or '<1'}%, not graded", frozenset({AnswerKind.UNGRADED}))


def of_unmeasured(
    class_ids: Collection[int], classes: Sequence[StudyClass], is_complete: bool
) -> BriefAnswer:
    """Of a mask. Strokes alone do not say that a class is absent."""
    present = [c.id for c in classes if c.id in class_ids]
    unanswered = () if is_complete else [c.id for c in classes if c.id not in class_ids]
    return _given(mask_in_brief(class_ids, classes, is_complete), present, unanswered)


def _given(
    words: str,
    present: Collection[int],
    unanswered: Collection[int],
    percents: Mapping[int, int] | None = None,
    is_unsure: bool = False,
) -> BriefAnswer:
    tags: set[Tag] = {AnswerKind.GIVEN, *present}
    if is_unsure:
        tags.add(AnswerKind.UNSURE)
    elif not (present or unanswered):
        tags.add(AnswerKind.NOTHING)
    return BriefAnswer(
        words, frozenset(tags), tuple(sorted(present)), frozenset(unanswered), percents or {}
    )
