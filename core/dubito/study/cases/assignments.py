"""Whose a slide is, of which part, what it is stained for, and whether it is scored."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from dubito.errors import DubitoError
from dubito.quantify.markers import marker_named
from dubito.text import checked_comment, folded

MAX_PATIENT_LETTERS = 100
POOLED_BY = "patient", "marker", "part"
"""Slides that agree in these give one score."""
_PART = re.compile(r"(?:part )?([a-z]|[1-9]\d?|left|right|)")


@dataclass(frozen=True)
class Assignment:
    patient: str = ""
    marker: str = ""
    left_out: str | None = None
    """Why it is not scored."""
    part: str = ""
    """Of the specimen, such as A."""

    @property
    def pool_key(self) -> tuple[str, ...] | None:
        """None if it lacks a patient or a marker, and so is pooled with nothing."""
        is_pooled = self.patient and self.marker
        return tuple(getattr(self, name) for name in POOLED_BY) if is_pooled else None

    def label(self, with_part: bool = True) -> str:
        """As in “Ki-67, part B”."""
        has_part = with_part and self.marker and self.part
        return f"{self.marker}, {self.part_label}" if has_part else self.marker

    @property
    def part_label(self) -> str:
        return self.part if len(self.part) > 2 else self.part and f"part {self.part}"

    def only_names_patient_of(self, before: "Assignment") -> bool:
        """Whether it says whose a slide is, and no more. With no marker, that pools nothing."""
        return (
            not (before.patient or before.marker)
            and replace(self, patient="", part=before.part) == before
        )


def spelt_alike(
    wanted: Mapping[int, Assignment], patients: Iterable[str], markers: Iterable[str]
) -> dict[int, Assignment]:
    """With the spelling that the study has already, or else that of the first to be given."""
    patient, marker = _speller(patients, folded), _speller(markers, marker_key)
    return {
        slide_id: Assignment(
            patient(_patient_named(given.patient)),
            marker(marker_named(_printable(given.marker))),
            given.left_out and checked_comment(given.left_out),
            part_named(given.part),
        )
        for slide_id, given in wanted.items()
    }


def part_named(written: str) -> str:
    """It is never free text, so an export with pseudonyms can give it."""
    if (found := _PART.fullmatch(folded(_printable(written)))) is None:
        raise DubitoError("A part of a specimen is one letter, a number up to 99, left or right.")
    return found[1].upper() if len(found[1]) == 1 else found[1]


def with_only_parts(
    arriving: Mapping[int, Assignment], others: Iterable[Assignment]
) -> dict[int, Assignment]:
    """One that states no part joins its patient's slides of its marker, if those have one part."""
    parts = defaultdict(set)
    for each in (*others, *(given for given in arriving.values() if given.part)):
        if each.pool_key and each.left_out is None:
            parts[each.patient, each.marker].add(each.part)
    return {
        slide_id: replace(given, part=given.part or min(known)) if len(known) == 1 else given
        for slide_id, given in arriving.items()
        for known in [parts[given.patient, given.marker]]
    }


def marker_key(marker: str) -> str:
    """The same for PD-L1 and pdl1."""
    return re.sub(r"[-_ .]", "", folded(marker))


def _speller(known: Iterable[str], key: Callable[[str], str]) -> Callable[[str], str]:
    spellings = {key(name): name for name in known}
    return lambda name: spellings.setdefault(key(name), name)


def _patient_named(written: str) -> str:
    if len(name := _printable(written)) > MAX_PATIENT_LETTERS:
        raise DubitoError(f"A patient or accession has at most {MAX_PATIENT_LETTERS} letters.")
    return name


def _printable(text: str) -> str:
    spaced = " ".join(text.split())
    return "".join(c for c in spaced if unicodedata.category(c) not in ("Cc", "Cf")).strip()
