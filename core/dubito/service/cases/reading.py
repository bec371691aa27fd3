"""Reading all that a slide's scores rest on from the store."""

from dataclasses import dataclass, replace
from math import ceil

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.quantify.corrections import Correction
from dubito.quantify.microarray.cores import Core
from dubito.quantify.protocol import ScoringProtocol
from dubito.quantify.scored_slide import ScoredSlide
from dubito.quantify.slide_scorer import ScoringInputs
from dubito.service.cases.memory import loader_of
from dubito.service.session import Session
from dubito.service.team.visibility import as_seen
from dubito.service.use_case import use_case
from dubito.study.cases.signed_results import Result
from dubito.study.cases.slides import Slide
from dubito.study.records import Item
from dubito.study.study import Study
from dubito.study.vocabulary import TeamRole

SPOT_CHECK_WAITS = "A spot check waits there, and must first be answered in the labelling view."
_CHECK_MARGIN = 16
"""In working pixels."""


@dataclass(frozen=True, kw_only=True)
class SlideToOpen:
    slide: Slide
    item: Item
    """All of the slide's frame, as the canvas takes it."""
    cores: list[Core]
    """Of the array that it is part of, if any."""


@dataclass(frozen=True, kw_only=True)
class SlideRecord:
    slide: Slide
    item: Item
    results: list[Result]
    protocol: ScoringProtocol
    spot_checks: tuple[Rect, ...] = ()
    """Where nothing of the model may show."""


@dataclass(frozen=True, kw_only=True)
class StoredSlide:
    """A signed slide is as it was `signed`, and any other has `inputs` and `corrections`."""

    record: SlideRecord
    signed: ScoredSlide | None = None
    inputs: ScoringInputs | None = None
    corrections: tuple[Correction, ...] = ()
    stamps: tuple[str, str] = "", ""
    """On a laptop, by which the server knows its regions and its grading."""

    def signed_as(self, record: SlideRecord) -> ScoredSlide | None:
        """Its own, if the results are still the same."""
        return self.signed if self.record.results == record.results else None


def existing_slide(session: Session, slide_id: int) -> Slide:
    if (slide := session.study.slides.get(slide_id)) is None:
        raise DubitoError("This slide is no longer in the study.")
    return slide


@use_case(TeamRole.REVIEWER)
def slide_to_show(session: Session, slide_id: int) -> SlideToOpen | None:
    if (slide := session.study.slides.get(slide_id)) is None:
        return None
    cores = [s.core for s in session.study.cores.of(slide) if s.core] if slide.core else []
    return SlideToOpen(slide=slide, item=_whole_frame(session, slide), cores=cores)


def spot_check_places(study: Study, slide: Slide) -> tuple[Rect, ...]:
    """Of those that wait, at level 0. A frame has a margin, since nuclei reach into it."""
    margin = ceil(_CHECK_MARGIN * slide.image.downsample)
    waiting = study.items.open_spot_checks(slide.image.id, slide.frame)
    places = (item.crop.grown(margin) if item.crop else item.level0 for item in waiting)
    return tuple(place.clipped(slide.image.bounds) for place in places)


def read_record(session: Session, slide_id: int) -> SlideRecord | None:
    study = session.study
    if (slide := study.slides.get(slide_id)) is None:
        return None
    return SlideRecord(
        slide=slide,
        item=_whole_frame(session, slide),
        results=study.results.of(slide_id),
        protocol=study.protocols.of(slide.marker),
        spot_checks=spot_check_places(study, slide),
    )


def read_slide(session: Session, slide_id: int, earlier: StoredSlide | None) -> StoredSlide | None:
    """What still holds of `earlier` is not read again. None if the slide is gone."""
    if (record := read_record(session, slide_id)) is None:
        return None
    if not record.slide.is_signed:
        return read_unsigned(session, record, earlier)
    signed = earlier and earlier.signed_as(record)
    return StoredSlide(
        record=record, signed=signed or session.study.results.scored_slide(record.results[-1])
    )


def read_unsigned(
    session: Session, record: SlideRecord, earlier: StoredSlide | None
) -> StoredSlide:
    before, known = (earlier.inputs, earlier.corrections) if earlier else (None, ())
    return StoredSlide(
        record=record,
        inputs=loader_of(session).inputs(record.slide, before),
        corrections=session.study.corrections.of(record.slide.id, known),
    )


def _whole_frame(session: Session, slide: Slide) -> Item:
    (item,) = as_seen(session, [session.study.items.first_of(slide.image.id, slide.frame)])
    item = replace(item, check=item.check and replace(item.check, crop=None))
    return replace(item, level0=slide.image.bounds, image=replace(slide.image, grid=None))
