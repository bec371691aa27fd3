"""Whether a pool is still as its signer saw it, and if not, why."""

import hashlib
from dataclasses import dataclass

from dubito.errors import DubitoError
from dubito.quantify.scored_slide import SlideScore
from dubito.scoring.worklist import WorklistEntry
from dubito.service.session import Session
from dubito.study.cases.signed_results import CHANGED_MEANWHILE

_DEEDS_SEARCHED, _DEEDS_NAMED = 2000, 3


@dataclass(frozen=True, kw_only=True)
class Shown:
    """It stands for all that the signer was shown, and comes back with their signature."""

    slide_id: int
    change_counts: dict[int, int]
    """By slide of the pool. Counting does not change them."""
    images: str
    protocol: str
    score: str
    """These three are digests."""
    deed_id: int
    """Of the team's last before it was shown."""

    @classmethod
    def of(cls, slide_id: int, pool: WorklistEntry, score: SlideScore, deed_id: int) -> "Shown":
        return cls(
            slide_id=slide_id,
            change_counts={slide.id: slide.change_count for slide in pool.slides},
            images=_digest([slide.image for slide in pool.slides]),
            protocol=_digest(pool.protocol),
            score=_digest(score),
            deed_id=deed_id,
        )


def last_deed_id(session: Session) -> int:
    deeds = session.study.activity.latest(1) if session.member else []
    return deeds[0].id if deeds else 0


def require_as_shown(session: Session, shown: Shown, now: Shown) -> None:
    if shown.change_counts.keys() != now.change_counts.keys():
        cause = "A slide has joined or left it."
    elif shown.change_counts != now.change_counts:
        cause = _deeds_since(session, shown) or "One of its slides was changed."
    elif shown.images != now.images:
        cause = "A slide’s file or scale was changed."
    elif shown.protocol != now.protocol:
        cause = "Its marker’s thresholds or protocol were changed."
    elif shown.score != now.score:
        cause = "Its count has moved, by counting or by what the model has learned elsewhere."
    else:
        return
    raise DubitoError(f"{CHANGED_MEANWHILE} {cause} Look at it again, and sign.")


def _deeds_since(session: Session, shown: Shown) -> str:
    deeds = session.study.activity.latest(_DEEDS_SEARCHED) if session.member else []
    said = dict.fromkeys(
        f"“{deed.name}” {deed.words}."
        for deed in deeds
        if deed.id > shown.deed_id and deed.slide_id in shown.change_counts
    )
    return " ".join(list(said)[:_DEEDS_NAMED])


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
