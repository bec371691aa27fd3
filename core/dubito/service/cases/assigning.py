"""Saying whose the slides are and what they are stained for, and leaving slides out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dubito.errors import DubitoError
from dubito.exchange.imports import assigning
from dubito.exchange.names import depths_of
from dubito.quantify.protocol import ScoreKind
from dubito.service.cases.memory import class_roles
from dubito.service.images import images_at
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.study.cases.assignments import MAX_PATIENT_LETTERS, Assignment, part_named
from dubito.study.cases.slides import Slide
from dubito.study.catalogue.additions import AddReport
from dubito.study.vocabulary import TeamRole

__all__ = ["MAX_PATIENT_LETTERS", "Assignment", "part_named"]


def has_markers(session: Session) -> bool:
    return session.settings.spec.has_cases and class_roles(session).kind is ScoreKind.STAINED


def slides_at(session: Session, paths: Sequence[Path] | None) -> list[Slide]:
    """Of these files and folders, or else all."""
    if not session.settings.spec.has_cases:
        raise DubitoError("Only a study that outlines structures has slides.")
    ids = {image.id for image in images_at(session, paths)} if paths else None
    return [slide for slide in session.study.slides.all() if ids is None or slide.image.id in ids]


def name_patterns(session: Session) -> list[str]:
    """Those that the study keeps, and reads the names of later files by."""
    return session.study.slides.name_patterns()


def proposed(slides: Sequence[Slide], kept: Sequence[str]) -> list[str]:
    """Patterns for those of the slides that have no marker, and that the `kept` cannot read."""
    return assigning.further_patterns(kept, _unmarked(slides))


def _unmarked(slides: Sequence[Slide]) -> dict[Path, int]:
    return depths_of([s.image for s in slides if not (s.marker or s.is_signed or s.left_out)])


def reading(
    slides: Sequence[Slide], patterns: Sequence[str], kept: Sequence[str], other_marker: str = ""
) -> dict[Slide, Assignment]:
    """What `read_names` would give each slide. It changes nothing, and reads no file."""
    found = {}
    for slide in slides:
        given = assigning.by_name(slide, patterns, kept)
        if other_marker and not (given.marker or given.left_out):
            given = assigning.stated(given, None, other_marker)
        found[slide] = given
    return found


def read_names(
    session: Session,
    patterns: Sequence[str] | None,
    other_marker: str = "",
    new_patients: bool = False,
) -> AddReport:
    """Read all the names by these patterns, which replace those that the study keeps.

    None stands for those, and "auto" for those and any that can be proposed.
    `other_marker` is for the slides that then have none. It is not kept for later files.
    """
    study, kept, report = session.study, name_patterns(session), AddReport()
    assigning.require_markers(study)
    slides = study.slides.all()
    patterns = kept if patterns is None else assigning.resolved(patterns, kept, _unmarked(slides))
    wanted = reading(slides, patterns, kept, other_marker)
    assigning.store_assignments(study, wanted, report, new_patients)
    study.slides.keep_name_patterns(patterns)
    session.items_changed()
    return report


def assign(
    session: Session,
    slides: Sequence[Slide],
    patient: str | None = None,
    marker: str | None = None,
    new_patients: bool = False,
    also: Sequence[Slide] = (),
    part: str | None = None,
    same_part: Sequence[Slide] = (),
) -> AddReport:
    """By hand. None leaves a value as it is, and an empty one clears it.

    The slides of `also` are given the patient, and those of `same_part` the part.
    """
    if marker:
        assigning.require_markers(session.study)
    said: dict[int, dict[str, str | None]] = defaultdict(dict)
    for slide in (*slides, *also):
        said[slide.id]["patient"] = patient
    for slide in slides:
        said[slide.id]["marker"] = marker
    for slide in (*slides, *same_part):
        said[slide.id]["part"] = part
    wanted = {
        slide: assigning.stated(slide.assignment, **said[slide.id])
        for slide in session.study.slides.several(said)
    }
    assigning.store_assignments(session.study, wanted, report := AddReport(), new_patients)
    session.items_changed()
    return report


@use_case(TeamRole.REVIEWER, Access.CHANGE, "left a slide out, or took it back in")
def leave_out(session: Session, slide_ids: Sequence[int], reason: str | None) -> None:
    """The slides have no part in their pools' scores. None takes them back in."""
    if reason is not None and not reason.strip():
        raise DubitoError("Give the reason for leaving the slide out.")
    slides = session.study.slides
    wanted = {s.id: replace(s.assignment, left_out=reason) for s in slides.several(slide_ids)}
    if slides.assign_all(wanted)[1]:
        raise DubitoError("This case is signed. Amend it to change it.")
    session.slides_changed(slide_ids)
