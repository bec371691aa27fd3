"""The label of a whole image, its stored form, and its unsubmitted changes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from types import MappingProxyType

import numpy as np


class Presence(StrEnum):
    PRESENT = "present"
    ABSENT = "absent"
    UNSURE = "unsure"


class Intensity(StrEnum):
    WEAK = "weak"
    MODERATE = "moderate"
    STRONG = "strong"


class Quantity(StrEnum):
    """The share of a finding's cells that are stained, in the Human Protein Atlas's steps."""

    FEW = "<25%"
    SOME = "25-75%"
    MOST = ">75%"


class Location(StrEnum):
    NUCLEUS = "nucleus"
    CYTOPLASM = "cytoplasm"
    MEMBRANE = "membrane"


@dataclass(frozen=True)
class Finding:
    presence: Presence
    intensity: Intensity | None = None
    locations: frozenset[Location] = frozenset()
    by_model: bool = False
    """Whether it was accepted unseen, in a label that is not all the model's. It never trains."""
    quantity: Quantity | None = None

    @property
    def staining(self) -> list[str]:
        """All that was said of it, in words."""
        return [*filter(None, (self.intensity, self.quantity)), *sorted(self.locations)]


Findings = Mapping[int, Finding]
"""By class id. One that is left out was not answered. A choice of one class names only that."""
PRESENT, ABSENT, UNSURE = (Finding(presence) for presence in Presence)
UNKNOWN = -1
NO_FINDINGS_TEXT = "{}"
"""The stored form of no answer at all."""
_BY_MODEL = "model"
_NO_ANCHOR = -1


def having(findings: Findings, presence: Presence) -> list[int]:
    return sorted(k for k, finding in findings.items() if finding.presence == presence)


def by_model(findings: Findings) -> Findings:
    return {k: finding for k, finding in findings.items() if finding.by_model}


def by_people(findings: Findings) -> Findings:
    return {k: finding for k, finding in findings.items() if not finding.by_model}


def with_present(present: Iterable[int], class_ids: Sequence[int], exclusive: bool) -> Findings:
    return ({} if exclusive else dict.fromkeys(class_ids, ABSENT)) | dict.fromkeys(present, PRESENT)


def truth_table(
    labels: Sequence[Findings], class_ids: Sequence[int], exclusive: bool
) -> np.ndarray:
    """int8 (labels, classes): 1 for present, 0 for absent, else UNKNOWN."""
    column = {class_id: k for k, class_id in enumerate(class_ids)}
    table = np.full((len(labels), len(class_ids)), UNKNOWN, np.int8)
    for row, findings in zip(table, labels, strict=True):
        for class_id, finding in findings.items():
            if finding.presence != Presence.UNSURE and not finding.by_model:
                row[column[class_id]] = finding.presence == Presence.PRESENT
    if exclusive:
        table[(table == 1).any(1, keepdims=True) & (table != 1)] = 0
    return table


def as_text(findings: Findings) -> str:
    cells = {
        k: [
            *(f.presence, f.intensity, sorted(f.locations)),
            *filter(None, (f.by_model and _BY_MODEL, f.quantity)),
        ]
        for k, f in findings.items()
    }
    return json.dumps(cells, sort_keys=True, separators=(",", ":"))


@lru_cache(maxsize=4096)
def from_text(text: str) -> Findings:
    """Equal labels share one read-only value."""
    return MappingProxyType(
        {
            int(k): Finding(
                Presence(presence),
                strength and Intensity(strength),
                frozenset(map(Location, where)),
                _BY_MODEL in more,
                next((Quantity(word) for word in more if word != _BY_MODEL), None),
            )
            for k, (presence, strength, where, *more) in json.loads(text).items()
        }
    )


@dataclass
class FindingDraft:
    """What was said of an item before the first gesture, and after each."""

    states: list[Findings] = field(default_factory=list)
    applied: int = 0
    anchor: int = 0
    """The state that is no change. _NO_ANCHOR if there is none left."""

    @property
    def current(self) -> Findings | None:
        return None if self.applied == self.anchor else self.states[self.applied]

    @property
    def can_redo(self) -> bool:
        return self.applied + 1 < len(self.states)

    def change(self, before: Findings, after: Findings) -> None:
        self.states[self.applied :] = before, after
        self.anchor = self.anchor if self.anchor <= self.applied else _NO_ANCHOR
        self.applied += 1

    def undo(self) -> None:
        self.applied = max(0, self.applied - 1)

    def redo(self) -> None:
        self.applied += self.can_redo
