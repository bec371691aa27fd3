"""What a study's owners see of their team: who has done what, and how well they agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from weakref import WeakKeyDictionary

from dubito.errors import DubitoError
from dubito.evaluation.team_agreement import RunningAgreement, TeamAgreement
from dubito.service.session import Session
from dubito.service.use_case import use_case
from dubito.study.db.database import Database
from dubito.study.records import Member
from dubito.study.team.workload import RaterEffort
from dubito.study.vocabulary import TeamRole

MAX_LOG_PAGE = 1000
_COMPARING_SECONDS = 1
_AGREEMENTS: WeakKeyDictionary[Database, RunningAgreement] = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True)
class MemberProgress:
    member: Member
    is_invited: bool
    """Whether they have an invitation that holds. Whoever shares the study needs none."""
    is_connected: bool | None
    """None where that cannot be known, as in a command that reads the study's folder."""
    in_hand: int
    effort: RaterEffort


@dataclass(frozen=True, kw_only=True)
class TeamProgress:
    members: list[MemberProgress]
    """Those whose access has been taken away come last."""
    twice_share: float


@dataclass(frozen=True, kw_only=True)
class LogEntry:
    id: int
    time: datetime
    name: str
    deed: str
    item_id: int | None
    subject: str
    """The name of the item or slide, if there is one and the study still has it."""


def start_of_today() -> datetime:
    """On this computer's clock, which is the one that its user goes by."""
    return datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).astimezone()


@use_case(TeamRole.OWNER)
def team_progress(session: Session, today: datetime) -> TeamProgress:
    """`today` is when the day began."""
    study = session.study
    efforts, invited = study.workload.efforts(today), study.members.invited_ids()
    present = session.loop_runner.audience.present | {session.member.id} if session.member else None
    members = [
        MemberProgress(
            member=member,
            is_invited=member.id in invited,
            is_connected=None if present is None else member.id in present,
            in_hand=len(study.leases.held_by(member)),
            effort=efforts.get(member.name, RaterEffort()),
        )
        for member in sorted(study.members.all(), key=lambda member: member.is_revoked)
    ]
    return TeamProgress(members=members, twice_share=study.sharing.get().twice_share)


@use_case(TeamRole.OWNER)
def unassigned(session: Session, item_ids: Sequence[int]) -> list[int]:
    """Those that are assigned to nobody, and that nobody else has in hand, in the same order."""
    own = session.member.name if session.member else None
    running = (lease for lease in session.study.leases.on(item_ids).values() if lease.is_running)
    held = {lease.item_id for lease in running if lease.is_assigned or lease.holder != own}
    return [item_id for item_id in item_ids if item_id not in held]


@use_case(TeamRole.OWNER)
def team_agreement(session: Session) -> TeamAgreement:
    """It returns soon. Ask again while some labels are `uncompared`."""
    running = _AGREEMENTS.setdefault(session.study.database, RunningAgreement())
    return running.update(session.study, _COMPARING_SECONDS)


@use_case(TeamRole.OWNER)
def team_log(session: Session, limit: int, before_id: int | None = None) -> list[LogEntry]:
    """One page, newest first."""
    if not 0 < limit <= MAX_LOG_PAGE or not 0 <= (before_id or 0) < 2**63:
        raise DubitoError(f"A page of the log has 1 to {MAX_LOG_PAGE:,} entries.")
    study = session.study
    deeds = study.activity.latest(limit, before_id)
    items = study.items.several(list({deed.item_id for deed in deeds if deed.item_id}))
    slides = study.slides.several({deed.slide_id for deed in deeds if deed.slide_id})
    of_item, of_slide = {it.id: it.name for it in items}, {it.id: it.name for it in slides}
    return [
        LogEntry(
            id=deed.id,
            time=deed.created_at,
            name=deed.name,
            deed=deed.words,
            item_id=deed.item_id,
            subject=of_item.get(deed.item_id or 0) or of_slide.get(deed.slide_id or 0, ""),
        )
        for deed in deeds
    ]
