"""A person's audit of a pool: drawing its frames, showing them, and storing each answer."""

from collections.abc import Sequence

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
from dubito.service.cases.current_slide import Slide
from dubito.service.session import Session
from dubito.steps import Progress, unwatched
from dubito.study.cases.audits import AuditProgress, FrameAnswer, progress_of
from dubito.study.study import Study

__all__ = ["AuditProgress", "OpenAudit", "open_audit"]

_FRAME_PIXELS = 250
"""A frame is read with no fewer across it, unless the file has no more."""
_CONTEXT = 2
"""So many frames' width is read on each side, since tumour is known by its architecture."""


class OpenAudit:
    """Frames go by their place in the order of drawing. None can be passed over."""

    def __init__(
        self, study: Study, slides: Sequence[Slide], frames: list[Frame], sample: FrameSample
    ) -> None:
        self._study, self._slides = study, {slide.id: slide for slide in slides}
        self.frames, self._sample = frames, sample
        self.cut_offs = study.protocols.of(slides[0].marker).cut_offs
        known = study.audits.answers(slides)
        self._answers = [known.get(frame.key) for frame in frames]

    @property
    def progress(self) -> AuditProgress:
        return progress_of(self._sample, self._answers)

    @property
    def looks(self) -> list[int]:
        return self._sample.looks

    def slide_of(self, number: int) -> Slide:
        return self._slides[self.frames[number].slide_id]

    def is_synthetic(self, number: int) -> bool:
        return self._study.is_synthetic(self.slide_of(number).image)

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
        source = self._study.images.get(slide.image.file)
        return render(source, slide.frame, place, step), place.enlarged(step)

    def answer(self, number: int, cells: Sequence[Cell], rater: str) -> None:
        """It is on disk when this returns."""
        if number > self.progress.answered:
            raise DubitoError("Answer the frames in their order. None can be skipped.")
        if not (self.is_answered(number) and self.cells(number) == tuple(cells)):
            answer = FrameAnswer(tuple(cells), rater)
            self._study.audits.answer(self.frames[number], answer)
            self._answers[number] = answer


def open_audit(session: Session, slide_id: int, progress: Progress = unwatched) -> OpenAudit:
    """Of the slide's pool. This may read the slides, and any thread may call it.

    The count is frozen from the first answer. Until then the frames follow it.
    """
    study = session.study
    if (slide := study.slides.get(slide_id)) is None:
        raise DubitoError("This slide is no longer in the study.")
    loader = SlideLoader(study)
    slides = slides_to_audit(study, loader, study.slides.pool_of(slide))
    coverage, is_begun = study.audits.coverage(slides), bool(study.audits.answers(slides))
    if is_begun and (drawn := study.audits.frames(coverage)):
        return OpenAudit(study, slides, *drawn)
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
    return OpenAudit(study, slides, frames, sample)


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
