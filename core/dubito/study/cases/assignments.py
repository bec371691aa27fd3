"""Whose a slide is, what it is stained for, and whether it is scored."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from dubito.errors import DubitoError
from dubito.quantify.markers import marker_named
from dubito.text import checked_comment, folded

MAX_PATIENT_LETTERS = 100


@dataclass(frozen=True)
class Assignment:
    patient: str = ""
    marker: str = ""
    left_out: str | None = None
    """Why it is not scored."""

    def only_names_patient_of(self, before: "Assignment") -> bool:
        """Whether it says whose a slide is, and no more. With no marker, that pools nothing."""
        return not (before.patient or before.marker) and replace(self, patient="") == before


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
        )
        for slide_id, given in wanted.items()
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
