"""The command that shares a study with no window."""

import json
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from time import sleep
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito.study.vocabulary import TeamRole
from dubito.text import folded
from dubito_app import doctor, team_text, user_folders
from dubito_app.cli import console
from dubito_app.cli.arguments import StudyFolder

if TYPE_CHECKING:
    from dubito.service.news import News
    from dubito.team.hosting import Host
    from dubito.team.invitation import Invitation

_SWITCH_SECONDS = 0.0005
"""How long a request waits for the interpreter while the learning loop has it."""
_POLL_SECONDS = 0.1


def serve(
    study: StudyFolder,
    host: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The name or address by which laptops reach this computer. Default: as last "
            "time, and at first this computer alone.",
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="Default: as last time, and at first 8731.")
    ] = None,
    owner: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Who shares it. Default: its first owner, or you."),
    ] = None,
    invite: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=ROLE",
            help="Print an invitation, in place of any earlier one of that name. The role is "
            "annotator, reviewer or owner. It may be repeated.",
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one line of JSON as soon as it listens.")
    ] = False,
) -> None:
    """Share a study with a team, and keep its model learning, until Ctrl+C."""
    doctor.require_team()
    roles = _roles_in(invite or [])
    from dubito.foreground import lower_thread_priority
    from dubito.learning.schedule import RoundSchedule
    from dubito.service.session import Session
    from dubito.service.team.people import owners
    from dubito.team.hosting import Host, invite_all

    sys.setswitchinterval(_SWITCH_SECONDS)
    thread = ThreadPoolExecutor(1, "dubito-learning", lower_thread_priority)
    with _stop_signals() as received, Session.open(study) as session:
        session.learn_in_background(RoundSchedule(), thread)
        first_owner = next((member.name for member in owners(session)), user_folders.login_name())
        owner = first_owner if owner is None else owner
        hosting = Host(session, owner, host, port)
        session.runner.listen(_report)
        has_a_way_in = bool(owners(session, invited_only=True)) and not hosting.has_moved
        if not has_a_way_in and TeamRole.OWNER not in roles.values():
            roles = {owner: TeamRole.OWNER} | roles
        _announce(session.name, hosting, invite_all(session, roles), as_json)
        while not received:
            sleep(_POLL_SECONDS)
        console.warn("Stopping, and backing the study up.")
    thread.shutdown(wait=False)


def _roles_in(rules: list[str]) -> dict[str, TeamRole]:
    roles: dict[str, TeamRole] = {}
    for rule in rules:
        name, _, role = map(str.strip, rule.rpartition("="))
        if not name or folded(role) not in tuple(TeamRole):
            raise DubitoError(f"“{rule}” needs a name, “=” and one of {', '.join(TeamRole)}.")
        if folded(name) in map(folded, roles):
            raise DubitoError(f"“{name}” is invited twice.")
        roles[name] = TeamRole(folded(role))
    return roles


def _announce(
    name: str, hosting: "Host", invitations: "dict[str, Invitation]", as_json: bool
) -> None:
    sharing = hosting.sharing
    if hosting.has_moved:
        console.warn(team_text.MOVED)
    if as_json:
        texts = {member: invitation.text for member, invitation in invitations.items()}
        found = {"address": sharing.address, "host": sharing.host, "port": sharing.port}
        console.say(json.dumps(found | {"invitations": texts}))
        return
    console.say(f"“{name}” is shared at {sharing.address}. Press Ctrl+C to stop.")
    if sharing.is_loopback:
        console.say(
            "Only this computer can join. To let laptops join, start again with --host and this "
            "computer’s name or address on your network."
        )
    for member, invitation in invitations.items():
        console.say(f"\nThe invitation for {member}:\n{invitation.text}")
    if invitations:
        console.say(f"\n{team_text.PRIVATE}")


def _report(news: "News") -> None:
    from dubito.learning import events

    match news:
        case events.Failed(message):
            console.warn(message)
        case events.Unreadable(problem):
            console.list_problems([problem])


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Yields those that have come. They interrupt nothing, so a second one spoils no backup."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
