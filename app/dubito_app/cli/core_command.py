"""`dubito cores`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito.exchange.options import Corner, RowNames
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, StudyFolder

if TYPE_CHECKING:
    from dubito.study.records import Problem


def cores(
    study: StudyFolder,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[IMAGE...]", help="Default: all that look like arrays."),
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A list with “core” and “patient”, or a map of the patients."
        ),
    ] = None,
    marker: Annotated[
        str, typer.Option(help="For the cores that the table gives none.", show_default=False)
    ] = "",
    grid: Annotated[
        Path | None, typer.Option(metavar="GEOJSON", help="Take the cores from QuPath's TMA grid.")
    ] = None,
    origin: Annotated[Corner | None, typer.Option(help="Where A1 is. Default: top-left.")] = None,
    rows: Annotated[RowNames | None, typer.Option(help="Default: letters.")] = None,
    turned: Annotated[
        bool | None, typer.Option("--turned/--upright", help="Whether rows run down the image.")
    ] = None,
    close_gaps: Annotated[
        bool, typer.Option("--close-gaps", help="Empty rows and columns only part sectors.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Find the cores afresh, though some are stored.")
    ] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Score the array as one again.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the cores.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find and name the cores of tissue microarrays, so that each is scored by itself."""
    from dubito.reports.array_text import core_rows, summary
    from dubito.service.cases.core_batches import CoreChoices, layouts_for, remove_cores
    from dubito.service.cases.microarrays import store_layout
    from dubito.service.session import Session

    choices = CoreChoices(table, grid, marker, origin, rows, turned, close_gaps, again)
    with Session.open(study) as session:
        if remove and dry_run:
            raise DubitoError("Give either --remove or --dry-run.")
        if remove:
            layouts, problems = remove_cores(session, paths), list["Problem"]()
        else:
            layouts, problems = layouts_for(session, paths, choices)
            for whole, layout in () if dry_run else layouts.items():
                store_layout(session, whole, layout)
    console.list_problems(problems)
    if as_json:
        console.print_json([row for item in layouts.items() for row in core_rows(*item)])
        return
    for whole, layout in layouts.items():
        console.say(f"{whole.name}: {summary(layout) if layout.cores else 'It is scored as one.'}")
        if listed := core_rows(whole, layout):
            _print(listed)


def _print(listed: list[dict[str, object]]) -> None:
    lines: list[list[str]] = [["core", "x", "y", "patient", "tissue"]]
    for row in listed:
        cells = [row["core"], f"{row['x']:.0f}", f"{row['y']:.0f}", row["patient"]]
        lines.append([*map(str, cells), "missing" if row["missing"] else "found"])
    console.print_columns(lines)
    for row in listed:
        if row["doubt"]:
            console.warn(f"Check core {row['core']}. {row['doubt']}")
