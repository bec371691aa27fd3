"""Commands on when the model can be left alone. Each imports only what it needs."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito_app import messages, user_folders
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, StudyFolder

if TYPE_CHECKING:
    from dubito.service.guarantees import GuaranteeTerms, Outlook, Statement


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
    missed: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT",
            help="The most missed of a class among the accepted answers, for every 100 found among "
            "all unreviewed items, or “any”. Default: 50.",
        ),
    ] = None,
    least_dice: Annotated[
        float | None, typer.Option(help="Below which a mask is wrong. Default: 0.7.")
    ] = None,
    forecast: Annotated[
        bool, typer.Option("--forecast", help="Only say what the checks are likely to spare.")
    ] = False,
    give_up: Annotated[bool, typer.Option("--give-up", help="End the spot checks.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Take the covered answers.")] = False,
    take_back: Annotated[bool, typer.Option("--take-back", help="Undo --accept.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find, by spot checks, the answers that need no review."""
    from dubito.service import guarantees
    from dubito.service.session import Session

    plans = forecast or error is not None
    has_terms = (checks, missed, least_dice) != (None, None, None)
    if plans + give_up + accept + take_back > 1 or (has_terms and not plans):
        raise DubitoError(
            "Give one of --error, --forecast, --give-up, --accept and --take-back. Only the first "
            "two take --checks, --missed and --least-dice."
        )
    terms = _terms(error, missed, least_dice)
    with (
        Session.open(study, writable=not forecast) as session,
        console.progress_bar("Working") as progress,
    ):
        if plans:
            offered = guarantees.candidates(session, progress)
            outlook = guarantees.outlook(offered, terms, checks)
            if forecast:
                _show(as_json, outlook, [outlook.headline, *outlook.details])
                return
            guarantees.begin(session, offered, terms, outlook.checks)
            console.warn(" ".join([outlook.headline, *outlook.details]))
        elif give_up:
            console.warn(messages.given_up(guarantees.give_up(session)))
        elif take_back:
            console.warn(
                messages.taken_back(guarantees.take_back(session, user_folders.login_name()))
            )
        elif accept:
            console.warn(messages.accepted(guarantees.accept(session, progress)))
        standing = guarantees.result(session, progress).statement
    advice = ["Run this again with --take-back to do so."] if standing.uncovered else []
    _show(as_json, standing, [*standing.lines, *advice])


def _terms(error: float | None, missed: str | None, least_dice: float | None) -> "GuaranteeTerms":
    from dubito.service.guarantees import GuaranteeTerms

    terms = GuaranteeTerms()
    if error is not None:
        if not 0.5 <= error < 100:
            raise DubitoError("--error is in percent, from 0.5 to below 100.")
        terms = replace(terms, error=error / 100)
    if missed is not None:
        try:
            terms = replace(terms, missed=None if missed == "any" else float(missed) / 100)
        except ValueError:
            raise DubitoError("--missed is a percentage, or “any”.") from None
    return terms if least_dice is None else replace(terms, least_dice=least_dice)


def _show(as_json: bool, found: "Outlook | Statement", lines: list[str]) -> None:
    if as_json:
        console.print_json(asdict(found))
    else:
        console.say("\n".join(lines))
