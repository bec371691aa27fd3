"""The angle of each image, and two slides that are looked at together."""

from collections.abc import Sequence
from dataclasses import replace

from dubito.errors import DubitoError, UnreadableFileError
from dubito.images.alignment import Alignment, TissueFit, TissueSection, match_sections, section_in
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.study.cases.slides import Slide
from dubito.study.records import StoredImage
from dubito.study.vocabulary import TeamRole


def angle_of(session: Session, image: StoredImage) -> float:
    return stored_angle(session, image.id)


@use_case(access=Access.KEPT)
def stored_angle(session: Session, image_id: int) -> float:
    return session.study.placements.angle(image_id)


def keep_angle(session: Session, image: StoredImage, degrees: float) -> None:
    """A laptop's turning is not stored, since it would turn the image for the whole team."""
    if not session.is_remote:
        session.study.placements.set_angle(image.id, degrees)


def is_same_patient(slide: Slide, other: Slide) -> bool:
    return bool(slide.patient) and slide.patient == other.patient


def companions(slide: Slide, slides: Sequence[Slide]) -> list[Slide]:
    """All the others: its patient's other markers, then its own marker's, and then the rest."""

    def rank(other: Slide) -> tuple[int, bool]:
        if not is_same_patient(slide, other):
            return 2, False
        return int(other.marker == slide.marker), other.part != slide.part

    return sorted((other for other in slides if other.id != slide.id), key=rank)


def next_companion(
    slide: Slide, slides: Sequence[Slide], earlier: tuple[Slide, Slide] | None
) -> Slide | None:
    """What to show beside a slide, given the pair that was last on screen.

    It is another patient's only if a person has put that one there, as they would a control.
    """
    if earlier is not None and not {s.id for s in earlier} <= {s.id for s in slides}:
        earlier = None  # One of them has left the study.
    if earlier is not None and slide.id == earlier[1].id:
        return earlier[0]
    if earlier is not None and (slide.id == earlier[0].id or not is_same_patient(*earlier)):
        return earlier[1]
    own = [other for other in companions(slide, slides) if is_same_patient(slide, other)]
    markers = [shown.marker for shown in (earlier or ())[::-1] if shown.marker != slide.marker]
    alike = [other for marker in markers for other in own if other.marker == marker]
    return next(iter(alike + own), None)


def kept_alignment(session: Session, slide: Slide, other: Slide) -> Alignment | None:
    """As a person has set it."""
    kept = stored_alignment(session, slide.id, other.id)
    return kept and at_true_scale(kept, slide, other)


def keep_alignment(
    session: Session, slide: Slide, other: Slide, alignment: Alignment | None
) -> None:
    store_alignment(session, slide.id, other.id, alignment)


@use_case(TeamRole.REVIEWER, Access.KEPT)
def stored_alignment(session: Session, slide_id: int, other_id: int) -> Alignment | None:
    return session.study.placements.alignment(slide_id, other_id)


@use_case(TeamRole.REVIEWER, Access.CHANGE, "aligned two slides")
def store_alignment(
    session: Session, slide_id: int, other_id: int, alignment: Alignment | None
) -> None:
    if len(session.study.slides.several({slide_id, other_id})) < 2:
        raise DubitoError("One of these slides is no longer in the study.")
    session.study.placements.set_alignment(slide_id, other_id, alignment)


def at_true_scale(alignment: Alignment, slide: Slide, other: Slide) -> Alignment:
    """Only where a scale is missing does the zoom that a person chose stand."""
    if slide.image.mpp_x and other.image.mpp_x:
        return replace(alignment, pixel_ratio=_pixel_ratio(slide, other))
    return alignment


def centred(slide: Slide, other: Slide) -> Alignment:
    """The middle of one on the middle of the other."""
    here, there = (
        (box.x + box.width / 2, box.y + box.height / 2) for box in (slide.bounds, other.bounds)
    )
    return Alignment(here=here, there=there, degrees=0, pixel_ratio=_pixel_ratio(slide, other))


def align_by_tissue(session: Session, slide: Slide, other: Slide) -> TissueFit:
    """This reads both images, and any thread may call it."""

    def section(of: Slide, pixel: float) -> TissueSection:
        source = session.images.get(of.image.file)
        return section_in(source, of.frame, of.bounds, (pixel, pixel * of.image.pixel_aspect))

    try:
        return match_sections(section(slide, 1), section(other, _pixel_ratio(slide, other)))
    except UnreadableFileError:
        return TissueFit(centred(slide, other), is_matched=False)  # Its view says why.


def _pixel_ratio(slide: Slide, other: Slide) -> float:
    """Without both scales, they are shown at the sizes at which the model sees them."""
    if slide.image.mpp_x and other.image.mpp_x:
        return other.image.mpp_x / slide.image.mpp_x
    return slide.image.downsample / other.image.downsample
