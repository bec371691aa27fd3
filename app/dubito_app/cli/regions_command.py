"""The command for the regions that are scored. It imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import DrawnOnOption, MatchByName, StudyFolder

if TYPE_CHECKING:
    from dubito.service.session import Session

Names = Annotated[list[str] | None, typer.Option(metavar="CLASS", help="May be repeated.")]


def regions(
    study: StudyFolder,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH...]", help="Annotation files, mask pictures or folders."),
    ] = None,
    include: Names = None,
    exclude: Names = None,
    skip: Names = None,
    drawn_on: DrawnOnOption = None,
    match_by_name: MatchByName = False,
    propose: Annotated[
        bool,
        typer.Option("--propose", help="Learn tumour from the marked slides, for the others."),
    ] = False,
    withdraw: Annotated[
        bool, typer.Option("--withdraw", help="Take the proposals back, and make no more.")
    ] = False,
) -> None:
    """Add regions to score or leave out, from other tools' files, or have tumour proposed."""
    from dubito.exchange.imports.regions import RegionUse
    from dubito.service.cases.tumour import set_proposing
    from dubito.service.exchange.imports import import_regions, survey
    from dubito.service.session import Session

    if propose and withdraw:
        raise DubitoError("Give either --propose or --withdraw.")
    if not (paths or propose or withdraw):
        raise DubitoError("Give files of regions to import, or --propose, or --withdraw.")
    given = zip(RegionUse, (include, exclude, skip), strict=True)
    chosen = {name: use for use, names in given for name in names or ()}
    with Session.open(study) as session:
        if paths:
            with console.progress_bar("Importing") as progress:
                found = survey(session, paths, by_name_alone=match_by_name, progress=progress)
                report = import_regions(session, found, chosen, drawn_on)
            console.list_problems(report.problems)
            if found.contradicted:
                console.warn(messages.MATCH_BY_NAME)
            if not (report.regions or report.known):
                raise DubitoError("No region was imported.")
            console.say(messages.imported_regions(report))
        if propose:
            _propose(session)
        if withdraw:
            set_proposing(session, False)
            console.say("The proposals are taken back, except in painted and signed slides.")


def _propose(session: "Session") -> None:
    from dubito.service.cases.tumour import propose_tumour

    with console.progress_bar("Counting and proposing") as progress:
        report = propose_tumour(session, progress)
    console.list_problems(report.problems)
    console.say(messages.proposed_tumour(report))
    for name in report.without_tumour[:20]:
        console.warn(f"No tumour was found in “{name}”, so it has no score.")
    console.say("Look the proposals over before you sign. --withdraw takes them back.")
