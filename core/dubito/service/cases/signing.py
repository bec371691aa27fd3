"""Signing a pool, which accepts or overrides its count, and amending it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dubito.errors import DubitoError, UnreadableFileError
from dubito.quantify.scored_slide import SlideScore
from dubito.quantify.slide_scorer import SlideScorer
from dubito.reports import case_text
from dubito.scoring.audit_lessons import lessons_of
from dubito.scoring.pools import PoolMember, SlidePool
from dubito.scoring.worklist import ReviewPriority, WorklistEntry, entries_of, has_failed
from dubito.service.cases.current_slide import CurrentSlide, Slide
from dubito.service.cases.gestures import require_unsigned
from dubito.service.cases.memory import loader_of
from dubito.service.cases.reading import existing_slide
from dubito.service.cases.referrals import answer_referrals
from dubito.service.cases.staleness import Shown, last_deed_id, require_as_shown
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.study.cases.signed_results import (
    NO_TUMOUR_TO_ACCEPT,
    OWN_PERCENTAGE,
    Decision,
    PoolSigning,
    Result,
    Signature,
)
from dubito.study.catalogue.image_rows import require_unchanged
from dubito.study.records import Member
from dubito.study.study import Study
from dubito.study.vocabulary import TeamRole

__all__ = ["OWN_PERCENTAGE", "Decision", "Result", "Signature"]


@dataclass(frozen=True, kw_only=True)
class UnsignedResult:
    """What the signer is shown. It can be signed only for as long as it holds."""

    pool: WorklistEntry
    score: SlideScore
    shown: Shown
    refusals: Mapping[Decision, str]
    """Why a decision cannot be taken just now."""

    @property
    def slide(self) -> Slide:
        return self.pool.slide

    @property
    def cut_offs(self) -> tuple[float, ...]:
        return self.pool.protocol.cut_offs

    @property
    def has_suspect_answers(self) -> bool:
        """A person's, which teach nothing unless the signer vouches for them."""
        has_no_count = self.score.whole.index is None
        return self.pool.audit.is_by_person and (has_no_count or self.score.audit_contradicts_count)

    @property
    def is_routine(self) -> bool:
        """Whether a person has audited it, and nothing calls for a second look."""
        is_clear = self.pool.priority is ReviewPriority.CLEAR
        return is_clear and self.pool.audit.is_by_person and not self.has_suspect_answers

    @property
    def caveats(self) -> list[str]:
        said = [*filter(None, [case_text.contradiction(self.score)])]
        said += case_text.caveats(self.score, self.cut_offs)
        if left_out := len(self.pool.members) - len(self.pool.assessed):
            said.append(f"Slides that are left out: {left_out:,}.")
        if self.pool.result is not None:
            said.append(f"It replaces the signed result: {case_text.outcome(self.pool.result)}.")
        return said


class _OnScreen(dict[Member | None, tuple[UnsignedResult | None, Mapping[int, SlideScorer]]]):
    """By member, what each is about to sign, with the scorers that the signature will freeze."""


def result_to_sign(current: CurrentSlide) -> UnsignedResult:
    """Of the pool of the slide in hand, from all that is stored. Any thread may call it."""
    session, (slide, scorer) = current.session, current.require_unsigned()
    if not session.is_remote:  # So that its fields are not graded again.
        session.kept(_OnScreen)[session.member] = None, {slide.id: scorer}
    return pool_to_sign(session, slide.id)


@use_case(TeamRole.REVIEWER, Access.FRESH)
def pool_to_sign(session: Session, slide_id: int) -> UnsignedResult:
    on_screen = session.kept(_OnScreen)
    _, earlier = on_screen.get(session.member, (None, {}))
    unsigned, scorers = _unsigned(session, slide_id, earlier)
    on_screen[session.member] = unsigned, scorers
    return unsigned


def sign(
    session: Session, unsigned: UnsignedResult, signature: Signature, vouches: bool = False
) -> None:
    """All of the pool's slides, or none. It refuses if what was shown no longer holds.

    `vouches` lets an audit teach although it contradicts the count.
    """
    shown = unsigned.shown
    sign_pool(session, shown.slide_id, shown, signature, signature.rater, vouches)


@use_case(TeamRole.REVIEWER, Access.CHANGE, "signed a case")
def sign_pool(
    session: Session, slide_id: int, shown: Shown, signature: Signature, rater: str, vouches: bool
) -> None:
    study, signature = session.study, replace(signature, rater=rater)
    require_unsigned(session, existing_slide(session, slide_id))
    kept, earlier = session.kept(_OnScreen).pop(session.member, (None, {}))
    now, scorers = _unsigned(session, slide_id, earlier)
    # A person's own verdict needs no finished count, and freezes the one that they saw.
    is_own = signature.decision is not Decision.ACCEPTED
    seen, frozen = (kept, earlier) if is_own and kept and kept.shown == shown else (now, scorers)
    require_as_shown(session, shown, replace(now.shown, score=seen.shown.score))
    if refusal := now.refusals.get(signature.decision):
        raise DubitoError(refusal)
    scored = {k: scorer.scored_slide for k, scorer in frozen.items()}
    slides = sorted(
        (slide for slide in now.pool.slides if slide.id in scored),
        key=lambda slide: slide.left_out is not None,
    )
    first_id = slides[0].id
    is_assessed = signature.decision is not Decision.NOT_ASSESSABLE
    teaches = is_assessed and (vouches or not now.has_suspect_answers)
    teaching = [member.slide for member in now.pool.assessed if teaches]
    answers = study.audits.answers_in_result(teaching) if teaching else []
    lessons = [
        each for slide in teaching for each in lessons_of(study, slide, scorers[slide.id], answers)
    ]
    pool = PoolSigning(slides, scored, seen.score, lessons)
    study.results.sign(first_id, scored[first_id], signature, now.cut_offs, pool)
    if session.member is not None or now.pool.question is not None:
        outcome = case_text.outcome(study.results.of(first_id)[-1])
        said = f"I have signed it: {outcome}. {signature.reason}".strip()
        answer_referrals(session, now.pool.slides, rater, said)
    session.slides_changed(scored)


@use_case(TeamRole.REVIEWER, Access.CHANGE, "began to amend a signed case")
def amend(session: Session, slide_id: int, reason: str) -> None:
    """Open the slide's pool again. The signed result stands until it is signed again."""
    pool = _signed_pool(session.study, slide_id)
    covered = pool.result.slide_ids if pool.result else ()
    for member in pool.members:
        slide = member.slide
        is_meant = slide.id in (slide_id, *covered) or not member.is_left_out
        if member.result is not None and slide.is_signed and is_meant:
            session.study.slides.amend(slide.id, reason, member.result.score.basis.thresholds)
    session.slides_changed(slide.id for slide in pool.slides)


@use_case(TeamRole.REVIEWER, Access.CHANGE, "gave up an amendment")
def give_up_amending(session: Session, slide_id: int) -> None:
    """All that was changed since the pool was opened again is undone, on each of its slides."""
    study, pool = session.study, _signed_pool(session.study, slide_id)
    own = study.results.of(slide_id)
    covered = own[-1].slide_ids if own else ()
    for other_id in {*covered, *(m.slide.id for m in pool.members if not m.slide.has_moved)}:
        if (slide := study.slides.get(other_id)) is not None and slide.amending is not None:
            signed = study.results.scored_slide(study.results.of(other_id)[-1])
            study.slides.give_up_amending(other_id, signed.regions)
            back = study.slides.get(other_id) or slide
            if back.patient not in ("", slide.patient) and not slide.core:
                study.catalogue.add([], {slide.image.path: back.patient})  # To its split too.
    session.slides_changed()


def _members(study: Study, slide_id: int) -> list[PoolMember]:
    """Those that are not signed have no score yet."""
    if (slide := study.slides.get(slide_id)) is None:
        raise DubitoError("This slide is no longer in the study.")
    members = []
    for other in study.slides.pool_of(slide):
        result = next(reversed(study.results.of(other.id)), None)
        score = result.score if result and other.is_signed else None
        members.append(PoolMember(other, score, result))
    return members


def _signed_pool(study: Study, slide_id: int) -> WorklistEntry:
    members = _members(study, slide_id)
    if not any(member.result for member in members):
        raise DubitoError("This case has not been signed.")
    return entries_of(study, members)[0]


def _unsigned(
    session: Session, slide_id: int, earlier: Mapping[int, SlideScorer]
) -> tuple[UnsignedResult, dict[int, SlideScorer]]:
    """With the scorers of the slides that a signature would freeze."""
    study, loader = session.study, loader_of(session)
    deed_id = last_deed_id(session)
    members = _members(study, slide_id)
    if signed := [m.slide.id for m in members if m.slide.is_signed]:
        if slide_id in signed:
            raise DubitoError("This case is signed. Amend it to change it.")
        if SlidePool(tuple(members)).needs_amending:
            raise DubitoError(
                "This patient’s other slides of this marker are signed. Amend their result to "
                "take this slide in, or leave this slide out."
            )
    scorers = {
        m.slide.id: loader.scorer(m.slide, earlier.get(m.slide.id))
        for m in members
        if not m.slide.is_signed
    }
    scores = {k: scorer.scored_slide.score for k, scorer in scorers.items()}
    (pool,) = entries_of(study, (replace(m, score=scores.get(m.slide.id)) for m in members))
    score = pool.count or next(iter(scores.values()))
    shown = Shown.of(slide_id, pool, score, deed_id)
    refusals = _refusals(study, pool)
    return UnsignedResult(pool=pool, score=score, shown=shown, refusals=refusals), scorers


def _refusals(study: Study, pool: WorklistEntry) -> dict[Decision, str]:
    """A person's own percentage needs no count, but it does need the slides."""
    needing_slides = Decision.ACCEPTED, Decision.OVERRIDDEN
    if (score := pool.count) is None:
        return dict.fromkeys(needing_slides, "Every slide is left out, so there is no score.")
    for member in pool.assessed:
        try:
            require_unchanged(member.slide.image)
        except UnreadableFileError:
            what = "has changed" if member.slide.image.path.exists() else "is missing"
            said = f"The file of “{member.slide.name}” {what}. Put it back, or leave it out."
            return dict.fromkeys(needing_slides, said)
    if score.basis.refusal:
        return {Decision.ACCEPTED: "It is not graded, so there is no result to accept."}
    if score.audit_saw_no_tumour:
        return {Decision.ACCEPTED: NO_TUMOUR_TO_ACCEPT}
    active = study.versions.active()
    versions = {member.slide.version_id for member in pool.assessed} - {None, active and active.id}
    # An audit measures the count that it was made on, whichever model gave that.
    if versions and score.audit is None:
        return {Decision.ACCEPTED: "Another version of the model is in use now. Count it again."}
    if score.whole.uncounted:
        return {Decision.ACCEPTED: "It is only partly counted. Wait until the count is finished."}
    if has_failed(score):
        return {Decision.ACCEPTED: "The count has failed, so it has no result to accept."}
    return {}
