"""The commands with which an owner looks after a team. Each imports only what it needs."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito.study.vocabulary import TeamRole
from dubito_app import doctor, team_text
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson

if TYPE_CHECKING:
    from dubito.evaluation.team_agreement import SharedReadings
    from dubito.service.session import Session
    from dubito.service.team.progress import LogEntry, MemberProgress

Shared = Annotated[
    Path,
    typer.Argument(
        metavar="STUDY", help="The study's folder, or a file that holds an owner's invitation."
    ),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The member's name.")]

app = typer.Typer(
    help="Look after a study's team. While the study is shared, these work through its server, "
    "with an owner's invitation from a file or from DUBITO_INVITATION.",
    rich_markup_mode=None,
    no_args_is_help=True,
)


@app.command()
def invite(
    study: Shared,
    name: Name,
    role: Annotated[
        TeamRole | None,
        typer.Option(case_sensitive=False, help="Default: the one that they have, or annotator."),
    ] = None,
) -> None:
    """Print a new invitation. Any earlier one of that name stops working."""
    with _opened(study) as session:
        from dubito.service.team.people import role_of
        from dubito.team import hosting

        invitation = hosting.invite(session, name, role or role_of(session, name))
        console.say(invitation.text)
    console.warn(team_text.PRIVATE)


@app.command("list")
def list_(study: Shared, as_json: AsJson = False) -> None:
    """List the members, with their progress and agreement."""
    from dubito.service.team.progress import start_of_today, team_agreement, team_progress

    with _opened(study, changes=False) as session:
        progress = team_progress(session, start_of_today())
        while (agreement := team_agreement(session)).uncompared:
            pass
    rows = [(row, agreement.with_others.get(row.member.name)) for row in progress.members]
    if as_json:
        console.print_json(
            {
                "read_twice": progress.twice_share,
                "measure": agreement.measure,
                "members": [_as_json(*row) for row in rows],
                "pairs": [asdict(pair) for pair in agreement.pairs],
            }
        )
    elif not rows:
        console.say("The study has no team yet. “dubito serve” shares it.")
    else:
        table = [
            [it.member.name, it.member.role, team_text.presence(it), *team_text.figures(it, shared)]
            for it, shared in rows
        ]
        console.print_columns([["Name", "Role", "Now", *team_text.FIGURES], *table])
        console.say(
            f"Agreement is {agreement.measure}. Of new labels, {100 * progress.twice_share:g}% are "
            "read twice."
        )


@app.command()
def role(
    study: Shared, name: Name, role: Annotated[TeamRole, typer.Argument(case_sensitive=False)]
) -> None:
    """Change a member's role. Their invitation still holds."""
    from dubito.service.team.people import change_role

    with _opened(study) as session:
        change_role(session, name, role)
    console.say(f"The role of “{name}” is now {role}.")


@app.command()
def revoke(study: Shared, name: Name) -> None:
    """Take a member's access away. Their labels stay."""
    from dubito.service.team import people

    with _opened(study) as session:
        people.revoke(session, name)
    console.say(f"“{name}” no longer has access.")


@app.command()
def assign(
    study: Shared,
    name: Name,
    items: Annotated[
        list[int] | None,
        typer.Argument(metavar="[ITEM]...", min=1, max=2**62, help="As “queue” numbers them."),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(
            "--next", metavar="N", min=1, help="The first N of the Review queue that nobody has."
        ),
    ] = None,
    matching: Annotated[
        str, typer.Option(metavar="TEXT", help="Those with this in their file's or folder's name.")
    ] = "",
) -> None:
    """Give items to a member. One that has a label is read again, blind."""
    from dubito.service.queues import Filter, review_queue
    from dubito.service.team.progress import unassigned
    from dubito.service.team.work import assign_items

    if bool(items) == bool(count or matching):
        raise DubitoError("Give either the items’ numbers, or --next, --matching or both.")
    with _opened(study) as session:
        if not items:
            items = unassigned(session, review_queue(session, Filter(name=matching)))[:count]
        done = assign_items(session, name, items)
    console.say(team_text.assigned(done, len(set(items)), name))


@app.command("take-back")
def take_back(study: Shared, name: Name) -> None:
    """Return a member's items to the others. Their drafts are kept."""
    from dubito.service.team.work import take_back_items

    with _opened(study) as session:
        take_back_items(session, name)
    console.say(f"“{name}” now has no items in hand.")


@app.command()
def twice(
    study: Shared,
    percent: Annotated[float, typer.Argument(metavar="PERCENT", help="From 0 to 100.")],
) -> None:
    """Set the share of new labels that another member reads again, blind."""
    from dubito.service.team.work import set_twice_share

    with _opened(study) as session:
        set_twice_share(session, percent / 100)
    console.say(f"Of new labels, {percent:g}% will be read twice.")


@app.command()
def log(
    study: Shared,
    last: Annotated[int, typer.Option(metavar="N", min=0, help="How many. 0 is all.")] = 100,
    as_json: AsJson = False,
) -> None:
    """Print who did what, newest first."""
    with _opened(study, changes=False) as session:
        entries = islice(_whole_log(session), min(last, 2**62) or None)
        if as_json:
            console.print_json([asdict(it) | {"time": it.time.isoformat()} for it in entries])
            return
        for it in entries:
            subject = f": {it.subject}" if it.subject else ""
            console.say(f"{it.time.astimezone():%Y-%m-%d %H:%M:%S}  {it.name} {it.deed}{subject}")


def _opened(study: Path, changes: bool = True) -> "Session":
    doctor.require_team()
    from dubito_app.cli.owner_session import owner_session

    return owner_session(study, changes)


def _whole_log(session: "Session") -> Iterator["LogEntry"]:
    from dubito.service.team.progress import MAX_LOG_PAGE, team_log

    before_id = None
    while page := team_log(session, MAX_LOG_PAGE, before_id):
        yield from page
        before_id = page[-1].id


def _as_json(progress: "MemberProgress", readings: "SharedReadings | None") -> dict[str, object]:
    member, effort = progress.member, progress.effort
    return {
        "name": member.name,
        "role": member.role,
        "has_access": not member.is_revoked,
        "connected": progress.is_connected,
        "labels": effort.labels,
        "labels_today": effort.labels_since,
        "median_seconds": effort.median_seconds,
        "total_seconds": effort.total_seconds,
        "in_hand": progress.in_hand,
        "approved": effort.approved,
        "sent_back": effort.sent_back,
        "agreement": readings.value if readings else None,
        "agreement_n": readings.n if readings else 0,
    }
