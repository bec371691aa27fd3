"""Referring a case to a colleague, and the answer that comes back."""

from collections.abc import Sequence

from dubito.errors import DubitoError
from dubito.service.cases.reading import existing_slide
from dubito.service.news import WorkChanged
from dubito.service.session import Session
from dubito.service.team.conversation import inbox, reviewer_named, tell
from dubito.service.team.people import team_members
from dubito.service.use_case import Access, use_case
from dubito.study.cases.slides import Slide
from dubito.study.records import TeamMessage
from dubito.study.vocabulary import MessageKind, TeamRole
from dubito.text import MAX_COMMENT


@use_case(TeamRole.REVIEWER, Access.CHANGE, "referred a case")
def refer(
    session: Session, slide_id: int, rater: str, question: str, recipient: str | None = None
) -> None:
    """The question shows with the slide's pool until that is signed, or the question answered.

    In a team it goes to `recipient`, or with None to any reviewer, in place of the rater's last.
    """
    study, text = session.study, question.strip() or "Please have a look."
    if session.member is None:
        study.slides.refer(slide_id, f"{rater}: {text}")
        return
    asked = TeamMessage(
        kind=MessageKind.QUESTION,
        sender=rater,
        recipient=reviewer_named(session, recipient),
        text=text,
        slide_id=slide_id,
    )
    earlier = _questions(session, study.slides.pool_of(existing_slide(session, slide_id)))
    with study.database.all_or_nothing():
        study.slides.refer(slide_id, _as_shown(asked))
        study.messages.close([message for message in earlier if message.sender == rater])
        tell(session, asked)
    session.slides_changed([slide_id])


@use_case(TeamRole.REVIEWER, Access.CHANGE, "replied to a referral")
def reply_to_referral(session: Session, slide_id: int, rater: str, text: str) -> None:
    """To the questions that are for the rater, or else to all on the pool. It stays unsigned."""
    study = session.study
    if not text.strip():
        raise DubitoError("Write your reply.")
    pool = study.slides.pool_of(existing_slide(session, slide_id))
    if not (referred := [slide for slide in pool if slide.question is not None]):
        raise DubitoError("This case is no longer referred, so your reply was not sent.")
    asked = _questions(session, pool)
    answered = [message for message in asked if message.recipient in (rater, None)] or asked
    left = {message.slide_id: _as_shown(message) for message in asked if message not in answered}
    with study.database.all_or_nothing():
        for slide in referred:
            study.slides.refer(slide.id, left.get(slide.id))
        _answer(session, answered, rater, text)
    session.slides_changed([slide.id for slide in pool])


@use_case(TeamRole.REVIEWER, Access.CHANGE)
def dismiss_answers(session: Session, slide_ids: list[int], last_id: int) -> None:
    """What only tells the member something of these slides, up to the one that they have read."""
    read = [m for m in inbox(session) if m.slide_id in slide_ids and m.id <= last_id]
    session.study.messages.close([m for m in read if m.kind is not MessageKind.QUESTION])


def answer_referrals(session: Session, pool: Sequence[Slide], rater: str, text: str) -> None:
    """All of them, as the pool is signed. The signer has done with any reply to their own."""
    said = session.study.messages.on_slides([slide.id for slide in pool])
    replies = [m for m in said if m.kind is not MessageKind.QUESTION and m.recipient == rater]
    session.study.messages.close(replies)
    _answer(session, _questions(session, pool), rater, text[:MAX_COMMENT])


def _answer(session: Session, questions: Sequence[TeamMessage], rater: str, text: str) -> None:
    if not questions:
        return
    session.study.messages.close(questions)
    names = {member.name for member in team_members(session) if member.may_review}
    session.announce(WorkChanged(tuple(names)))
    for asked in questions:
        if asked.sender in names - {rater}:
            kind, to, slide_id = MessageKind.ANSWER, asked.sender, asked.slide_id
            tell(
                session,
                TeamMessage(kind=kind, sender=rater, recipient=to, text=text, slide_id=slide_id),
            )


def _questions(session: Session, pool: Sequence[Slide]) -> list[TeamMessage]:
    said = session.study.messages.on_slides([slide.id for slide in pool])
    return [message for message in said if message.kind is MessageKind.QUESTION]


def _as_shown(asked: TeamMessage) -> str:
    to = f" to {asked.recipient}" if asked.recipient else ""
    return f"{asked.sender}{to}: {asked.text}"[:MAX_COMMENT]
