"""Signing a slide, which accepts or overrides its count; referring it; and amending it."""

from dataclasses import dataclass

from dubito.errors import DubitoError
from dubito.quantify.scored_slide import ScoredSlide
from dubito.reports import case_text
from dubito.service.cases.current_slide import CurrentSlide, Slide
from dubito.service.session import Session
from dubito.study.cases.signed_results import Decision, Result, Signature

__all__ = ["Decision", "Result", "Signature"]


@dataclass(frozen=True)
class UnsignedResult:
    """What the signer is shown. Just this is signed, though counting may go on meanwhile."""

    slide: Slide
    scored: ScoredSlide
    cut_offs: tuple[float, ...]
    caveats: list[str]


def result_to_sign(current: CurrentSlide) -> UnsignedResult:
    slide, scorer = current.require_unsigned()
    caveats = case_text.caveats(scorer.scored_slide.score, current.cut_offs)
    if current.results:
        caveats.append(f"It replaces the signed result: {case_text.outcome(current.results[-1])}.")
    return UnsignedResult(slide, scorer.scored_slide, current.cut_offs, caveats)


def sign(session: Session, unsigned: UnsignedResult, signature: Signature) -> None:
    session.study.results.sign(unsigned.slide.id, unsigned.scored, signature, unsigned.cut_offs)


def refer(session: Session, slide_id: int, rater: str, question: str) -> None:
    """The question shows with the slide until it is signed."""
    session.study.slides.refer(slide_id, f"{rater}: {question.strip() or 'Please have a look.'}")


def amend(session: Session, slide_id: int, reason: str) -> None:
    """The signed result stands until the slide is signed again."""
    thresholds = _signed_result(session, slide_id).score.basis.thresholds
    session.study.slides.amend(slide_id, reason, thresholds)


def give_up_amending(session: Session, slide_id: int) -> None:
    """All that was changed since the slide was opened again is undone."""
    signed = session.study.results.scored_slide(_signed_result(session, slide_id))
    session.study.slides.give_up_amending(slide_id, signed.regions)


def _signed_result(session: Session, slide_id: int) -> Result:
    if not (results := session.study.results.of(slide_id)):
        raise DubitoError("This case has not been signed.")
    return results[-1]
