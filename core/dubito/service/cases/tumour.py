"""Having tumour proposed for the slides in which nobody has outlined it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dubito.errors import DubitoError, OfflineError
from dubito.geometry import Rect
from dubito.quantify.fields import Field
from dubito.quantify.protocol import ScoreKind
from dubito.quantify.scored_slide import ScoredSlide
from dubito.quantify.tumour.model import MIN_EXAMPLES, example_counts
from dubito.quantify.tumour.proposal import TumourPreview
from dubito.scoring.slide_loader import SlideLoader
from dubito.service.cases.counting import count_all_slides
from dubito.service.cases.current_slide import CurrentSlide
from dubito.service.cases.memory import loader_of
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.steps import Progress, unwatched
from dubito.study.records import Problem
from dubito.study.vocabulary import TeamRole

_NO_NUCLEI = "Tumour is proposed from nuclei, and this study measures areas of tissue."
_NO_MARKS = (
    "There is nothing to learn from. Outline the tumour in a few slides, or paint some tumour "
    "and some other tissue, and then propose again."
)
_ONE_SIDED = (
    "There is too little to learn from. The outlines and strokes show {:,} counted nuclei of "
    "tumour and {:,} of other tissue, and the model needs some of both."
)
_MIN_FIELDS_TO_PREVIEW = 40


class TeachingState(NamedTuple):
    """What the tissue model has to learn from, and what it may do."""

    has_tumour: bool = False
    has_other: bool = False
    choice: bool | None = None
    """Whether a person has asked for proposals or stopped them. None if neither."""
    proposes_everywhere: bool = False
    is_audited: bool = False
    """Whether a person has answered a frame of the pool of the slide in hand."""


@dataclass
class ProposalReport:
    taught_by: int
    agreement: float
    """The share of the marked nuclei that the model gets right, with both classes weighed alike."""
    proposed: list[str] = field(default_factory=list)
    without_tumour: list[str] = field(default_factory=list)
    """These two hold slides' names, and the second is part of the first."""
    left_alone: int = 0
    """Slides that are signed, or whose proposal a person has removed."""
    untaught: int = 0
    """Slides whose compartment has no model, since no slide of its kind has taught enough."""
    problems: list[Problem] = field(default_factory=list)


def propose_tumour(session: Session, progress: Progress = unwatched) -> ProposalReport:
    """On this thread, after counting what is uncounted. Slides that are added later follow."""
    study, loader = session.study, SlideLoader(session.study)
    outlined, painted = study.tumour.marked_ids()
    if loader.roles.kind is ScoreKind.AREAS:
        raise DubitoError(_NO_NUCLEI)
    if not outlined and not any(s.strokes.is_painted for s in study.slides.several(painted)):
        raise DubitoError(_NO_MARKS)
    problems = count_all_slides(session, progress)
    if not (models := loader.tumour.models()):
        counts = (example_counts(each.taught()) for each in loader.tumour.teachings.values())
        raise DubitoError(_ONE_SIDED.format(*max(counts, key=sum)))
    study.tumour.choose(True)
    teachers = sum(model.slides for model in models)
    agreement = sum(model.agreement * model.slides for model in models) / teachers
    report = ProposalReport(teachers, agreement, problems=problems)
    slides = [slide for slide in study.slides.all() if slide.id not in outlined]
    for done, slide in enumerate(slides):
        if not progress(done, len(slides)):
            break
        if slide.is_signed or slide.strokes.declines_proposal:
            report.left_alone += 1
        elif loader.tumour.teaching_for(slide).model() is None:
            report.untaught += 1
        elif slide.version_id is not None:
            report.proposed.append(slide.name)
            if not any(region.geometry.area for region in loader.tumour.stored_afresh(slide)):
                report.without_tumour.append(slide.name)
    return report


@use_case(TeamRole.REVIEWER, Access.CHANGE, "switched the proposing of tumour")
def set_proposing(session: Session, proposes: bool) -> None:
    """For the slides that nobody has painted. Their scores follow when they are next read."""
    session.study.tumour.choose(proposes)
    session.slides_changed()


def teaching_state(current: CurrentSlide) -> TeachingState:
    """Any thread may call it."""
    if current.kind is ScoreKind.AREAS:
        return TeachingState()
    return teaching_for_slide(current.session, current.slide_id)


@use_case(TeamRole.REVIEWER, Access.FRESH)
def teaching_for_slide(session: Session, slide_id: int | None) -> TeachingState:
    proposer, study = loader_of(session).tumour, session.study
    slide = None if slide_id is None else study.slides.get(slide_id)
    tumour, other = example_counts(proposer.teaching_for(slide).taught() if slide else [])
    return TeachingState(
        has_tumour=tumour >= MIN_EXAMPLES,
        has_other=other >= MIN_EXAMPLES,
        choice=study.tumour.choice(),
        proposes_everywhere=proposer.proposes_everywhere(),
        is_audited=bool(slide and study.audits.answers(study.slides.pool_of(slide))),
    )


def preview_of_strokes(current: CurrentSlide, view: Rect) -> ScoredSlide | None:
    """A large slide with the stored strokes' effect in a view, to show until it is loaded.

    Any thread may call it. None if there is no such effect, or if loading is as quick.
    """
    slide_id, scorer = current.slide_id, current.scorer
    if slide_id is None or scorer is None or len(scorer.inputs.fields) < _MIN_FIELDS_TO_PREVIEW:
        return None
    if not current.session.is_remote:
        preview = _preview(current.session, slide_id, view, scorer.inputs.fields)
    else:
        try:
            preview = tumour_preview(current.session, slide_id, view)
        except OfflineError:
            return None
    return preview.laid_over(scorer.scored_slide, view) if preview else None


@use_case(TeamRole.REVIEWER, Access.FRESH)
def tumour_preview(session: Session, slide_id: int, view: Rect) -> TumourPreview | None:
    return _preview(session, slide_id, view, ())


def _preview(
    session: Session, slide_id: int, view: Rect, loaded: Sequence[Field]
) -> TumourPreview | None:
    slide = session.study.slides.get(slide_id)
    if slide is None or not slide.strokes.is_painted:
        return None
    fields = loaded or session.study.detections.unread_fields(slide)
    return loader_of(session).tumour.preview(slide, fields, view)
