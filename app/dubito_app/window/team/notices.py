"""What the banner says of the connection, and of what other members have said or done."""

from collections.abc import Sequence

from dubito.service.labelling.editor import Editor
from dubito.service.news import LinkState
from dubito.service.session import Session
from dubito.study.records import Item, TeamMessage
from dubito.study.vocabulary import MessageKind, Status, TeamRole
from dubito.text import counted
from dubito_app.window.widgets.advice import Advice

_ARRIVALS = {
    MessageKind.QUESTION: ("“{}” has a question for you. It is first in Review.", "review_queue"),
    MessageKind.ANSWER: ("“{}” has answered your question. It is first in Label.", "label_queue"),
    MessageKind.SENT_BACK: (
        "“{}” has sent a label back to you. It is first in Label.",
        "label_queue",
    ),
    MessageKind.STALE: (
        "Somebody else has worked on an item that you answered. It is first in Label.",
        "label_queue",
    ),
}


def unsent_words(state: LinkState) -> str:
    """Such as "2 answers and 5 changes". Empty if the server has everything."""
    counts = (state.answers, "answer"), (state.gestures, "change")
    return " and ".join(counted(number, noun) for number, noun in counts if number)


def on_link(session: Session) -> Advice | None:
    if (state := session.link_state) is None or (state.is_online and not state.hold_up):
        return None
    waiting = f" Waiting on this computer: {words}." if (words := unsent_words(state)) else ""
    if state.ending:
        return Advice(
            f"{state.ending} Nothing more is sent from this window.{waiting}", urgent=True
        )
    cause = "The study’s computer cannot be reached."
    if state.is_online:
        cause = f"The study’s computer cannot store anything just now. {state.hold_up}"
    return Advice(f"{cause} Your work is safe, and will be sent by itself.{waiting}", urgent=True)


def on_arrival(messages: Sequence[TeamMessage]) -> Advice:
    words, action = _ARRIVALS[messages[-1].kind]
    more = f" In all, {len(messages)} items wait for you." if len(messages) > 1 else ""
    return Advice(words.format(messages[-1].sender) + more, action)


def is_arrival(advice: Advice) -> bool:
    return any(advice.action == action for _, action in _ARRIVALS.values())


def on_case_arrival(message: TeamMessage, action: str | None = None) -> Advice:
    if message.kind is MessageKind.STALE:
        return Advice(f"{message.text} The case is first in the list of cases.", action)
    is_asked = message.kind is MessageKind.QUESTION
    what = "referred a case to you" if is_asked else "answered your referral"
    return Advice(f"“{message.sender}” has {what}. It is first in the list of cases.", action)


def on_item(session: Session, editor: Editor) -> Advice | None:
    if (item := editor.item) is None:
        return None
    if item.message is not None:
        return _on_message(session, item, item.message)
    if item.review is not None and item.is_sent_back:
        review = item.review
        return Advice(
            f"“{review.reviewer}” sent this label back: “{review.note}” It teaches nothing until "
            "it is submitted again.",
            "history",
            urgent=True,
        )
    if item.taken_by is not None:
        return Advice(
            f"“{item.taken_by}” has this item to label. If you both answer it, the first answer "
            "stands.",
            "next",
            urgent=True,
        )
    if editor.is_anothers:
        return Advice(f"“{item.rater}” labelled this. Only a reviewer may change it.", "ask")
    if item.is_disputed and not session.may(TeamRole.REVIEWER):
        return Advice(
            "Another rater disagrees with this label. A reviewer will settle it.", "history"
        )
    return None


def on_approving(item: Item) -> Advice:
    if item.review is not None and item.review.is_approved:
        return Advice(
            f"“{item.rater}” labelled this, and “{item.review.reviewer}” has approved it.",
            "send_back",
        )
    return Advice(
        f"“{item.rater}” labelled this. Press Enter to approve it, correct it yourself, or send it "
        "back with a note.",
        "send_back",
    )


def _on_message(session: Session, item: Item, message: TeamMessage) -> Advice:
    sender, said = f"“{message.sender}”", f"“{message.text}”"
    match message.kind:
        case MessageKind.QUESTION if session.member and message.sender == session.member.name:
            asked = f"“{message.recipient}”" if message.recipient else "the reviewers"
            return Advice(f"You have asked {asked}: {said} The answer will come to your queue.")
        case MessageKind.QUESTION:
            reply = "put_back" if session.may(TeamRole.REVIEWER) else None
            return Advice(f"{sender} asks: {said}", reply, urgent=True)
        case MessageKind.ANSWER:
            answer = f"{sender} answers: {said}" if message.text else f"{sender} has put it back."
            then = "" if item.status is Status.OPEN else " Press Enter to move on."
            return Advice(answer + then, "history" if item.revision_id else None, urgent=True)
        case MessageKind.SENT_BACK:
            return Advice(
                f"{sender} sent this back: {said} Amend it, and press Enter.", urgent=True
            )
        case MessageKind.STALE:
            return Advice(message.text, "history", urgent=True)
