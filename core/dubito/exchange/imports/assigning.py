"""Giving slides their patients and markers: from names, from a table, or by hand."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dubito.errors import DubitoError
from dubito.exchange.imports.slide_names.patterns import (
    MAX_PATTERNS,
    checked_patterns,
    read_name,
    reason_to_leave_out,
)
from dubito.exchange.imports.slide_names.proposal import proposed_patterns
from dubito.exchange.imports.slide_names.words import H_AND_E, is_h_and_e
from dubito.quantify.protocol import ScoreKind
from dubito.scoring.worklist import UnreadSlide
from dubito.study.cases.assignments import (
    Assignment,
    marker_key,
    part_named,
    spelt_alike,
    with_only_parts,
)
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.cases.slides import Slide
from dubito.study.catalogue.additions import AddReport
from dubito.study.records import Problem
from dubito.study.splits.splits import known_patient
from dubito.study.study import Study
from dubito.text import folded

AUTO = "auto"
SIGNED = "It is signed, so it keeps its patient and marker. Amend it to change them."


def has_markers(study: Study) -> bool:
    return study.settings.spec.has_cases and class_roles_of(study).kind is ScoreKind.STAINED


def require_markers(study: Study) -> None:
    if not has_markers(study):
        raise DubitoError("Markers and patterns of names are for a study of IHC.")


def further_patterns(kept: Sequence[str], depths: Mapping[Path, int]) -> list[str]:
    """For the files that the `kept` ones cannot read."""
    unread = {path: k for path, k in depths.items() if not read_name(path, kept, k).marker}
    found = [pattern for pattern in proposed_patterns(unread) if pattern not in kept]
    return found[: MAX_PATTERNS - len(kept)]


def resolved(patterns: Sequence[str], kept: Sequence[str], depths: Mapping[Path, int]) -> list[str]:
    """`AUTO` among them stands for the `kept` ones, and any further ones that these files need."""
    given = checked_patterns(pattern for pattern in patterns if folded(pattern) != AUTO)
    if AUTO not in map(folded, patterns):
        return given
    given = checked_patterns([*given, *kept])
    return [*given, *further_patterns(given, depths)]


def stated(
    before: Assignment,
    patient: str | None = None,
    marker: str | None = None,
    part: str | None = None,
) -> Assignment:
    """With what a person or a table says. None leaves a value as it is."""
    if part is not None:
        before = replace(before, part=part_named(part))
    if patient is not None:
        before = replace(before, patient=known_patient(patient) or "")
    if marker is None:
        return before
    marker = H_AND_E if is_h_and_e(marker) else known_patient(marker) or ""
    is_for_marker = before.left_out in (None, reason_to_leave_out(before.marker))
    left_out = reason_to_leave_out(marker) if is_for_marker else before.left_out
    return replace(before, marker=marker, left_out=left_out)


def by_name(slide: Slide, patterns: Sequence[str], earlier: Sequence[str]) -> Assignment:
    """What the `earlier` patterns read gives way. What a person or a table said does not."""
    now = slide.assignment
    new, old = (
        read_name(slide.image.path, each, slide.image.folder_depth) for each in (patterns, earlier)
    )
    is_read = folded(now.patient) in ("", folded(old.patient)) and not slide.core
    patient = new.patient if is_read else now.patient
    part = new.part if is_read and (now.part == old.part or not now.patient) else now.part
    if marker_key(now.marker) not in ("", marker_key(old.marker)):
        return replace(now, patient=patient, part=part)
    is_untouched = now.left_out == old.left_out or now == Assignment()
    return Assignment(patient, new.marker, new.left_out if is_untouched else now.left_out, part)


def unread_slides(study: Study) -> list[UnreadSlide]:
    """The files that could not be added, with the patients and markers that they would have."""
    if not (files := study.failed_files.all()):
        return []
    patterns, known = study.slides.name_patterns(), [s.assignment for s in study.slides.all()]
    read = (stated(read_name(f.path, patterns, f.depth), **f.stated) for f in files)
    spelt = spelt_alike(
        dict(enumerate(read)), (k.patient for k in known), (k.marker for k in known)
    )
    given = with_only_parts(spelt, known)
    return [UnreadSlide(file.path, file.reason, given[k]) for k, file in enumerate(files)]


def store_assignments(
    study: Study, wanted: Mapping[Slide, Assignment], report: AddReport, new_patients: bool
) -> None:
    """A slide that is given a patient also joins that patient's split."""
    wanted = {slide: given for slide, given in wanted.items() if given != slide.assignment}
    patients = {
        slide.image.path: given.patient
        for slide, given in wanted.items()
        if given.patient and folded(given.patient) != folded(slide.patient)
        if slide.may_become(given) and not slide.core
        if slide.image.path not in report.maybe_packed
    }
    if patients:
        grouped = study.catalogue.add([], patients, new_patients=new_patients)
        report.moved_to_train += grouped.moved_to_train
        report.dealt_afresh += grouped.dealt_afresh
        report.maybe_packed += grouped.maybe_packed
        report.problems += grouped.problems
    waiting = set(report.maybe_packed)
    ready = {slide: given for slide, given in wanted.items() if slide.image.path not in waiting}
    changed, refused = study.slides.assign_all({slide.id: given for slide, given in ready.items()})
    report.assigned += len(changed)
    report.left_out += sum(
        slide.id in changed and given.left_out is not None and slide.left_out is None
        for slide, given in ready.items()
    )
    report.problems += _signed(slide for slide in ready if slide.id in refused)


def _signed(slides: Iterable[Slide]) -> list[Problem]:
    return [Problem(path, SIGNED) for path in dict.fromkeys(slide.image.path for slide in slides)]
