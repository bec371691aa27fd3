"""Telling two members that one has overruled the other, on a nucleus or on a frame of an audit."""

from collections.abc import Collection, Sequence

from dubito.cache import ByteCache
from dubito.quantify.audit.frames import Cell, Frame
from dubito.quantify.corrections import Correction
from dubito.service.session import Session
from dubito.service.team.conversation import tell
from dubito.service.team.people import team_members
from dubito.study.cases.slides import Slide
from dubito.study.records import TeamMessage
from dubito.study.vocabulary import MessageKind

_KEPT_SLIDES = 20
_NUCLEUS = (
    "“{later}” has changed a nucleus that you had corrected. The later correction counts.",
    "You have changed a nucleus that “{earlier}” had corrected. Yours counts, unless you undo it.",
)
_FRAME = (
    "“{later}” has answered a frame of the audit otherwise than you. The later answer counts.",
    "You have answered a frame of the audit otherwise than “{earlier}” had. Yours counts.",
)


class _Known(ByteCache[int, tuple[Correction, ...]]):
    """By slide, so that a click reads only the corrections that are new."""

    def __init__(self) -> None:
        super().__init__(1, _KEPT_SLIDES)


def before_correcting(
    session: Session, slide_id: int, made: Sequence[Correction], rater: str
) -> None:
    corrections, known = session.study.corrections, session.kept(_Known)
    if not (others := corrections.raters_other_than(slide_id, rater)):
        return
    known.put(slide_id, stored := corrections.of(slide_id, known.get(slide_id) or ()), 0)
    standing = {correction.xy: correction.verdict for correction in stored}
    changed = {c.xy for c in made if standing.get(c.xy, c.verdict) is not c.verdict}
    theirs = {(others[c.key], c.xy): c.verdict for c in stored if c.key in others}
    overruled = {
        name for (name, xy), said in theirs.items() if xy in changed and said is standing[xy]
    }
    _tell_both(session, slide_id, overruled, rater, _NUCLEUS)


def before_answering(
    session: Session, slide: Slide, frame: Frame, cells: tuple[Cell, ...], rater: str
) -> None:
    earlier = session.study.audits.answers([slide]).get(frame.key)
    if earlier is not None and earlier.rater != rater and set(earlier.cells) != set(cells):
        _tell_both(session, slide.id, [earlier.rater], rater, _FRAME)


def _tell_both(
    session: Session, slide_id: int, overruled: Collection[str], rater: str, words: Sequence[str]
) -> None:
    """Each has one such message on a slide, which is the latest."""
    if not overruled:
        return
    names = {"later": rater, "earlier": "” and “".join(sorted(overruled))}
    texts = dict.fromkeys(overruled, words[0]) | {rater: words[1]}
    messages, kind = session.study.messages, MessageKind.STALE
    messages.close(
        [m for m in messages.on_slides([slide_id]) if m.kind is kind and m.recipient in texts]
    )
    for name in (member.name for member in team_members(session) if member.name in texts):
        text = texts[name].format(**names)
        said = TeamMessage(kind=kind, sender=rater, recipient=name, text=text, slide_id=slide_id)
        tell(session, said)
