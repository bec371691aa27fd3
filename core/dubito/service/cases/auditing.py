"""A person's audit of a pool: drawing its frames, showing them, and storing each answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.images.display import render
from dubito.quantify.audit.frames import Cell, Frame, draw_frames
from dubito.quantify.audit.grid import FrozenCount, SlideSurvey
from dubito.quantify.audit.sampling import LOOKS, FrameSample
from dubito.quantify.protocol import Score, ScoreKind
from dubito.reports.refusal_text import WHY
from dubito.scoring.pools import PoolMember
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.slide_survey import seed_of, survey_of
from dubito.service.cases import overruling
from dubito.service.cases.current_slide import Slide
from dubito.service.cases.gestures import require_unsigned
from dubito.service.cases.memory import loader_of
from dubito.service.cases.reading import SPOT_CHECK_WAITS, existing_slide, spot_check_places
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.steps import Progress, unwatched
from dubito.study.cases.audits import AuditProgress, FrameAnswer, progress_of
from dubito.study.study import Study
from dubito.study.vocabulary import TeamRole

__all__ = ["AuditProgress", "OpenAudit", "open_audit"]

_FRAME_PIXELS = 250
"""A frame is read with no fewer across it, unless the file has no more."""
_CONTEXT = 2
"""So many frames' width is read on each side, since tumour is known by its architecture."""


@dataclass(frozen=True, kw_only=True)
class DrawnAudit:
    slides: list[Slide]
    frames: list[Frame]
    answers: list[FrameAnswer | None]
    """Of each frame."""
    sample: FrameSample
    cut_offs: tuple[float, ...]


class OpenAudit:
    """Frames go by their place in the order of drawing. None can be passed over."""

    def __init__(self, session: Session, drawn: DrawnAudit) -> None:
        self._session, self._slides = session, {slide.id: slide for slide in drawn.slides}
        self.frames, self._sample, self.cut_offs = drawn.frames, drawn.sample, drawn.cut_offs
        self._answers = list(drawn.answers)

    @property
    def progress(self) -> AuditProgress:
        return progress_of(self._sample, self._answers)

    @property
    def looks(self) -> list[int]:
        return self._sample.looks

    def slide_of(self, number: int) -> Slide:
        return self._slides[self.frames[number].slide_id]

    def is_synthetic(self, number: int) -> bool:
        return self.slide_of(number).image.id <= self._session.settings.synthetic_images

    def is_answered(self, number: int) -> bool:
        return self._answers[number] is not None

    def cells(self, number: int) -> tuple[Cell, ...]:
        """As they were answered, or else as they are first shown."""
        return (self._answers[number] or self.frames[number]).cells

    def picture(self, number: int) -> tuple[np.ndarray, Rect]:
        """RGB of a frame and its surroundings, with their level-0 place. For any thread."""
        slide = self.slide_of(number)
        square = self.frames[number].square
        step, context = max(1, square.width // _FRAME_PIXELS), square.grown(_CONTEXT * square.width)
        place = context.reduced(step).clipped(slide.image.bounds.reduced(step))
        source = self._session.images.get(slide.image.file)
        return render(source, slide.frame, place, step), place.enlarged(step)

    def answer(self, number: int, cells: Sequence[Cell], rater: str) -> None:
        """It is on disk when this returns."""
        if number > self.progress.answered:
            raise DubitoError("Answer the frames in their order. None can be skipped.")
        if not (self.is_answered(number) and self.cells(number) == tuple(cells)):
            frame = self.frames[number]
            answer_frame(self._session, frame.slide_id, frame, tuple(cells), rater)
            self._answers[number] = FrameAnswer(tuple(cells), rater)


@use_case(TeamRole.REVIEWER, Access.GESTURE, "answered a frame of an audit")
def answer_frame(
    session: Session, slide_id: int, frame: Frame, cells: tuple[Cell, ...], rater: str
) -> None:
    require_unsigned(session, slide := existing_slide(session, slide_id))
    if frame.slide_id != slide_id or not np.isfinite([cell[:3] for cell in cells]).all():
        raise DubitoError("That is no answer to a frame of this slide.")
    with session.study.database.all_or_nothing():
        if session.member is not None:
            overruling.before_answering(session, slide, frame, cells, rater)
        session.study.audits.answer(frame, FrameAnswer(cells, rater))
    session.slides_changed([slide_id])


def open_audit(session: Session, slide_id: int, progress: Progress = unwatched) -> OpenAudit:
    """Of the slide's pool. This may read the slides, and any thread may call it.

    The count is frozen from the first answer. Until then the frames follow it.
    """
    if session.is_remote:
        return OpenAudit(session, drawn_audit(session, slide_id))
    return OpenAudit(session, _drawn(session, slide_id, progress))


@use_case(TeamRole.REVIEWER, Access.FRESH)
def drawn_audit(session: Session, slide_id: int) -> DrawnAudit:
    return _drawn(session, slide_id, unwatched)


def _drawn(session: Session, slide_id: int, progress: Progress) -> DrawnAudit:
    study, loader, slide = session.study, loader_of(session), existing_slide(session, slide_id)
    slides = slides_to_audit(study, loader, study.slides.pool_of(slide))
    coverage, is_begun = study.audits.coverage(slides), bool(study.audits.answers(slides))
    if is_begun and (drawn := study.audits.frames(coverage)):
        return _with_answers(study, slides, *drawn)
    surveys = surveys_of(study, loader, slides, progress)
    if coverage != study.audits.coverage(slides):
        raise DubitoError("The regions have changed while the frames were drawn. Try again.")
    counts = {}
    for slide in slides:
        survey, frozen = surveys[slide.id], is_begun and study.audits.frozen_count(slide.id)
        counts[slide.id] = (
            frozen.followed(survey)
            if frozen
            else FrozenCount.of(survey, seed_of(slide, study.settings.seed), survey.frame_side())
        )
    places, sample = draw_frames(counts, LOOKS[-1])
    frames = [Frame.of(k, surveys[k], counts[k].grid.rect(frame_id)) for k, frame_id in places]
    study.audits.store_draw(coverage, counts, frames, sample)
    return _with_answers(study, slides, frames, sample)


def _with_answers(
    study: Study, slides: list[Slide], frames: list[Frame], sample: FrameSample
) -> DrawnAudit:
    hidden = {slide.id: spot_check_places(study, slide) for slide in slides}
    if any(f.square.clipped(place).area for f in frames for place in hidden[f.slide_id]):
        raise DubitoError(f"The frames would show the model’s nuclei. {SPOT_CHECK_WAITS}")
    known = study.audits.answers(slides)
    return DrawnAudit(
        slides=slides,
        frames=frames,
        answers=[known.get(frame.key) for frame in frames],
        sample=sample,
        cut_offs=study.protocols.of(slides[0].marker).cut_offs,
    )


def slides_to_audit(study: Study, loader: SlideLoader, pool: Sequence[Slide]) -> list[Slide]:
    """Those of a pool that count. Raises `DubitoError` with the reason if it cannot be audited."""
    slides = [slide for slide in pool if not _is_left_out(study, slide)]
    if any(slide.is_signed for slide in slides or pool):
        raise DubitoError("This case is signed. Amend it to check it.")
    if not slides:
        raise DubitoError("Every slide is left out, so there is no score to check.")
    has_index = Score.INDEX in study.protocols.of(slides[0].marker).scores
    if loader.roles.kind is not ScoreKind.STAINED or not has_index:
        raise DubitoError("Only the positive index of a nuclear stain can be checked by frames.")
    return slides


def _is_left_out(study: Study, slide: Slide) -> bool:
    result = study.results.of(slide.id)[-1] if slide.is_signed else None
    return PoolMember(slide, None, result).is_left_out


def surveys_of(
    study: Study, loader: SlideLoader, slides: Sequence[Slide], progress: Progress = unwatched
) -> dict[int, SlideSurvey]:
    surveys = {}
    for done, slide in enumerate(slides):
        if not progress(done, len(slides)):
            raise DubitoError("Stopped. No frames were drawn.")
        scorer = loader.scorer(slide)
        if refusal := scorer.inputs.basis.refusal:
            raise DubitoError(f"“{slide.name}” cannot be checked. {WHY[refusal]}")
        if scorer.scored_slide.score.whole.uncounted:
            raise DubitoError(f"“{slide.name}” is not fully counted. Wait until it is.")
        surveys[slide.id] = survey_of(study, slide, scorer)
    if not any(len(survey.boxes) for survey in surveys.values()):
        raise DubitoError("No tissue lies in the regions that are scored.")
    return surveys
