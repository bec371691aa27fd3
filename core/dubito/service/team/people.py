"""A team's members: admitting them, and taking their access away."""

from dubito.errors import DubitoError
from dubito.service.news import ItemsChanged, WorkChanged
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.study.records import Member
from dubito.study.team.members import MAX_NAME_LENGTH as MAX_NAME_LENGTH
from dubito.study.team.sharing import LOOPBACK as LOOPBACK
from dubito.study.team.sharing import Sharing as Sharing
from dubito.study.vocabulary import TeamRole
from dubito.text import folded


@use_case(access=Access.KEPT)
def team_members(session: Session) -> list[Member]:
    """Those who have access."""
    return [member for member in session.study.members.all() if not member.is_revoked]


def member_named(session: Session, name: str) -> Member:
    if (member := session.study.members.named(name)) is None or member.is_revoked:
        raise DubitoError(f"Nobody in the team is called “{name}”.")
    return member


def role_of(session: Session, name: str) -> TeamRole:
    """The least one, if nobody of that name has access."""
    theirs = (it.role for it in team_members(session) if folded(it.name) == folded(name))
    return next(theirs, TeamRole.ANNOTATOR)


@use_case(TeamRole.OWNER, Access.CHANGE)
def new_token(session: Session, name: str, role: TeamRole) -> str:
    """For a new member's invitation, or in place of a member's earlier one."""
    study = session.study
    _require_own_role_kept(session, name, role)
    with study.database.all_or_nothing():
        member = study.members.admit(name, role)
        log(session, f"invited {member.name} as {role}")
        return study.members.new_token(member)


@use_case(TeamRole.OWNER, Access.CHANGE)
def change_role(session: Session, name: str, role: TeamRole) -> None:
    """Their invitation stays as it is."""
    _require_own_role_kept(session, name, role)
    member = session.study.members.admit(member_named(session, name).name, role)
    if not member.may_review:
        _pass_on_questions(session, member)
    log(session, f"made {member.name} {role}")


@use_case(TeamRole.OWNER, Access.CHANGE)
def revoke(session: Session, name: str) -> None:
    """Their labels and drafts stay. Their items and the questions to them go to the others."""
    study, member = session.study, member_named(session, name)
    _require_own_role_kept(session, name, None)
    held = study.leases.held_by(member)
    with study.database.all_or_nothing():
        study.members.revoke(member)
        study.leases.give_up(member)
        _pass_on_questions(session, member)
        log(session, f"took away the access of {member.name}")
    session.announce(ItemsChanged(tuple(held)))
    session.announce(WorkChanged(tuple(other.name for other in team_members(session))))


def owners(session: Session, invited_only: bool = False) -> list[Member]:
    """In the order in which they joined the team."""
    invited = session.study.members.invited_ids()
    found = (member for member in team_members(session) if member.role is TeamRole.OWNER)
    return [member for member in found if member.id in invited or not invited_only]


def sharing_of(session: Session) -> Sharing:
    return session.study.sharing.get()


def forget_sharing(session: Session) -> None:
    """The study is then no longer offered to be shared again."""
    session.study.sharing.change(is_on=False)


def connected_count(session: Session) -> int:
    """Of the laptops, at the computer that shares the study."""
    return len(session.loop_runner.audience.present)


def admit_host(session: Session, name: str) -> Member:
    """Whoever shares the study from its own computer, as an owner."""
    known = session.study.members.named(name)
    if known is not None and known.role is not TeamRole.OWNER:
        raise DubitoError(
            f"“{known.name}” is the name of a member who is no owner. Work under your own name."
        )
    return session.study.members.admit(name, TeamRole.OWNER)


def log(session: Session, words: str) -> None:
    """A command that runs while the study is not shared has no member."""
    session.study.activity.add(session.member.name if session.member else "The owner", words)


def _pass_on_questions(session: Session, member: Member) -> None:
    messages = session.study.messages
    messages.readdress([m for m in messages.questions() if m.recipient == member.name])


def _require_own_role_kept(session: Session, name: str, role: TeamRole | None) -> None:
    known, own = session.study.members.named(name), session.member
    if known and own and known.id == own.id and role is not TeamRole.OWNER:
        raise DubitoError("You cannot take away your own access or role. Another owner can.")
