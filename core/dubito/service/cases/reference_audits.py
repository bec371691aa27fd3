"""Audits that a table of marked cells answers, to validate the method.

They never replace a person's, and they teach nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dubito.errors import DubitoError
from dubito.exchange.imports.marked_cells import MarkedCells, listed_labels, read_marked_cells
from dubito.quantify.audit.estimator import MIN_FRAMES
from dubito.quantify.audit.grid import SlideSurvey
from dubito.quantify.audit.reference import MARK, MarkedSlide, audit_from_marks, index_of_marks
from dubito.quantify.scores import AuditedIndex
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.slide_survey import seed_of
from dubito.scoring.worklist import WorklistEntry, worklist
from dubito.service.cases.auditing import slides_to_audit, surveys_of
from dubito.service.cases.counting import count_all_slides
from dubito.service.cases.current_slide import Slide
from dubito.service.session import Session
from dubito.steps import Progress, unwatched
from dubito.study.records import Problem
from dubito.study.study import Study


@dataclass(frozen=True)
class ReferenceAudit:
    slides: list[Slide]
    index: AuditedIndex
    count_percent: float | None
    """The model's index."""
    reference_percent: float | None
    """That of all the marks in the audited regions."""


@dataclass
class ReferenceReport:
    audits: list[ReferenceAudit] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def audit_from_table(
    session: Session,
    table: Path,
    frames: int | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
) -> ReferenceReport:
    """Of every unsigned pool that the table names. It first counts what is not counted."""
    study, loader = session.study, SlideLoader(session.study)
    if frames is not None and frames < MIN_FRAMES:
        raise DubitoError(f"An interval needs at least {MIN_FRAMES} frames.")
    marked = read_marked_cells(study, table)
    report = ReferenceReport(problems=marked.problems + count_all_slides(session, progress))
    if marked.other_labels:
        report.notes.append(f"Taken for no tumour: {listed_labels(marked.other_labels)}.")
    pools = sorted(worklist(study, progress), key=lambda pool: pool.slides[0].id)
    stamps = {slide_id: stamp for slide_id, (_, stamp) in study.slides.summaries().items()}
    for done, pool in enumerate(pools):
        if not progress(done, len(pools)):
            break
        try:
            slides = _slides_to_answer(study, loader, pool, marked)
            coverage = study.audits.coverage(slides)
            each = marked_slides(_surveys(study, loader, slides, stamps), slides, marked)
            index = audit_from_marks(each, seeds_for_table(slides, seed), frames, pool.cut_offs)
            study.audits.store_from_table(slides, coverage, index)
        except DubitoError as error:
            report.problems.append(Problem(Path(pool.slide.name), f"Not audited. {error}"))
            continue
        count = pool.count.whole.index if pool.count else None
        reference = index_of_marks(list(each.values()))
        report.audits.append(ReferenceAudit(slides, index, count and count.value, reference))
        report.problems += [
            Problem(Path(slide.name), "The table does not name it, so it has no tumour cell.")
            for slide in slides
            if slide.image.id not in marked.by_image
        ]
    return report


def marked_slides(
    surveys: Mapping[int, SlideSurvey], slides: Sequence[Slide], marked: MarkedCells
) -> dict[int, MarkedSlide]:
    none = np.zeros(0, MARK)
    return {s.id: MarkedSlide(surveys[s.id], marked.by_image.get(s.image.id, none)) for s in slides}


def seeds_for_table(slides: Sequence[Slide], seed: int) -> dict[int, int]:
    """No seed gives the frames that a person gets, so a table cannot preview those."""
    return {slide.id: seed_of(slide, seed, 1) for slide in slides}


def _slides_to_answer(
    study: Study, loader: SlideLoader, pool: WorklistEntry, marked: MarkedCells
) -> list[Slide]:
    slides = slides_to_audit(study, loader, pool.slides)
    if not any(slide.image.id in marked.by_image for slide in slides):
        raise DubitoError("The table does not name it.")
    if study.audits.answers(slides):
        raise DubitoError("A person has answered its frames, and a table never replaces that.")
    return slides


def _surveys(
    study: Study, loader: SlideLoader, slides: Sequence[Slide], stamps: Mapping[int, str]
) -> dict[int, SlideSurvey]:
    """`stamps` say what each count rests on. Another seed so reads no image again."""
    keys = {s.id: f"{stamps.get(s.id)} {s.image.file.fingerprint}" for s in slides}
    kept = {k: survey for k, key in keys.items() if (survey := study.surveys.get(k, key))}
    if len(kept) == len(slides):
        return kept
    surveys = surveys_of(study, loader, slides)
    for slide_id in surveys.keys() & stamps.keys():
        study.surveys.put(slide_id, keys[slide_id], surveys[slide_id])
    return surveys
