"""Commands on a study's classes and raters. Each imports only what it needs."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dubito.errors import DubitoError
from dubito.text import folded
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, StudyFolder

if TYPE_CHECKING:
    from dubito.service.classes import ClassRow

Words = list[str] | None


def classes(
    study: StudyFolder,
    add: Annotated[Words, typer.Option(metavar="NAME")] = None,
    rename: Annotated[Words, typer.Option(metavar="OLD=NEW")] = None,
    colour: Annotated[Words, typer.Option(metavar="NAME=#RRGGBB")] = None,
    merge: Annotated[
        Words, typer.Option(metavar="NAME=INTO", help="With no INTO, undo it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the classes, or change them. No label is lost."""
    from dubito.service.classes import change_classes, class_rows, with_added
    from dubito.service.session import Session

    with Session.open(study, writable=bool(add or rename or colour or merge)) as session:
        rows = class_rows(session)
        for name in add or ():
            rows = with_added(rows, name)
        for field, rules in {"merged_into": merge, "colour": colour, "name": rename}.items():
            for name, equals, text in (rule.partition("=") for rule in rules or ()):
                if not equals:
                    raise DubitoError(f"“{name}” needs “=” and what it is to become.")
                row, value = _named(rows, name), text.strip()
                into = _named(rows, value).id if field == "merged_into" and value else None
                change: dict[str, Any] = {field: into if field == "merged_into" else value}
                rows[row.id - 1] = replace(row, **change)
        if change_classes(session, rows):
            console.warn("Let the model learn again.")
        rows = class_rows(session)
    if as_json:
        console.print_json([asdict(row) for row in rows])
        return
    for row in rows:
        merged = f", merged into {rows[row.merged_into - 1].name}" if row.merged_into else ""
        console.say(f"{row.colour}  {row.name}{merged}")


def agreement(study: StudyFolder, as_json: AsJson = False) -> None:
    """Measure how far each two raters agree."""
    from dubito.service.evaluation import rater_agreement
    from dubito.service.session import Session

    with (
        Session.open(study, writable=False) as session,
        console.progress_bar("Comparing") as progress,
    ):
        pairs = rater_agreement(session, progress)
    if as_json:
        console.print_json([asdict(pair) for pair in pairs])
    else:
        console.say("\n".join(map(messages.agreement, pairs)) or messages.NO_PAIRS)


def _named(rows: "list[ClassRow]", name: str) -> "ClassRow":
    """A class in use goes before a merged one of that name."""
    for row in sorted(rows, key=lambda row: row.merged_into is not None):
        if folded(row.name) == folded(name):
            return row
    raise DubitoError(f"The study has no class “{name}”.")
