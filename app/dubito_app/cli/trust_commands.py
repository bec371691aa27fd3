"""Commands on when the model can be left alone. Each imports only what it needs."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dubito.errors import DubitoError
from dubito_app import messages, user_folders
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, StudyFolder


def report(
    study: StudyFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .html or .pdf.")],
) -> None:
    """Write the model's card and its figures on the audit split as one file."""
    from dubito.service.evaluation import ModelReports
    from dubito.service.session import Session

    with (
        Session.open(study, writable=False) as session,
        console.progress_bar("Measuring") as progress,
    ):
        ModelReports(session).write_report(out, progress)
    console.say(f"Saved the report as “{out}”.")


def suspects(study: StudyFolder) -> None:
    """Find labels that the model disputes, which `queue --show suspects` then lists."""
    from dubito.service.evaluation import find_label_errors
    from dubito.service.session import Session

    with Session.open(study) as session, console.progress_bar("Checking the labels") as progress:
        count = find_label_errors(session, progress)
    console.say(f"Labels that the model disputes: {count:,}.")


def guarantee(
    study: StudyFolder,
    error: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="Begin spot checks, accepting this share of errors."),
    ] = None,
    checks: Annotated[int | None, typer.Option(min=1, help="Default: as many as proposed.")] = None,
    least_dice: Annotated[
        float | None, typer.Option(help="Below which a mask is wrong. Default: 0.8.")
    ] = None,
    give_up: Annotated[bool, typer.Option("--give-up", help="End the spot checks.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Take the covered answers.")] = False,
    take_back: Annotated[bool, typer.Option("--take-back", help="Undo --accept.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find, by spot checks, the DHC above which items need no review."""
    from dubito.service import guarantees
    from dubito.service.session import Session

    if (error is not None) + give_up + accept + take_back > 1 or (checks and error is None):
        raise DubitoError(
            "Give one of --error (with --checks), --give-up, --accept and --take-back."
        )
    with Session.open(study) as session, console.progress_bar("Working") as progress:
        if error is not None:
            if not 0.5 <= error < 100:
                raise DubitoError("--error is in percent, from 0.5 to below 100.")
            guarantees.begin(session, error / 100, checks, least_dice)
        elif give_up:
            guarantees.give_up(session)
        elif take_back:
            console.warn(
                messages.taken_back(guarantees.take_back(session, user_folders.login_name()))
            )
        elif accept:
            console.warn(messages.accepted(guarantees.accept(session, progress)))
        standing = guarantees.standing(session, progress)
    if as_json:
        console.print_json(asdict(standing))
    else:
        console.say("\n".join([standing.headline, *standing.details]))
