"""`dubito cores`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, StudyFolder

if TYPE_CHECKING:
    from dubito.quantify.microarray.layout import ArrayLayout


class Corner(StrEnum):
    TOP_LEFT = "top-left"
    TOP_RIGHT = "top-right"
    BOTTOM_LEFT = "bottom-left"
    BOTTOM_RIGHT = "bottom-right"


class RowNames(StrEnum):
    LETTERS = "letters"
    NUMBERS = "numbers"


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
    from dubito.quantify.microarray.edits import closed_up
    from dubito.quantify.microarray.layout import ArrayLayout
    from dubito.reports.array_text import core_rows, summary
    from dubito.service.cases import microarrays
    from dubito.service.cases.current_slide import Slide
    from dubito.service.session import Session

    stated = {"numbers_rows": rows and rows is RowNames.NUMBERS, "is_turned": turned}
    if origin is not None:
        stated |= {"from_bottom": "bottom" in origin, "from_right": "right" in origin}
    chosen = {name: bool(value) for name, value in stated.items() if value is not None}
    with Session.open(study) as session:
        layouts: dict[Slide, ArrayLayout] = {}
        for whole in microarrays.arrays_at(session, paths):
            layout = microarrays.stored_layout(session, whole)
            if remove:
                layouts |= {whole: ArrayLayout([])} if layout else {}
                continue
            if grid is not None:
                layout = microarrays.with_file(session, whole, ArrayLayout([]), grid)
            elif layout is None or again:
                layout = microarrays.found_layout(session, whole)
                if not (layout.cores and (paths or microarrays.is_array(layout))):
                    console.warn(f"{whole.name}: No grid of cores was found.")
                    continue
            layout = layout.with_cores(closed_up(layout.cores)) if close_gaps else layout
            layout = microarrays.with_file(session, whole, layout, table) if table else layout
            layouts[whole] = layout = replace(layout, naming=replace(layout.naming, **chosen))
            _require_fit(whole.name, layout, is_stated=origin is not None)
        if not layouts:
            raise DubitoError("No array of cores was found. Name an image to look in it anyway.")
        if grid is not None and len(layouts) > 1:
            raise DubitoError("Name the one image that the grid belongs to.")
        if table and not paths and len(layouts) > 1:
            _require_own_plans(list(layouts.values()))
        for whole, layout in () if dry_run else layouts.items():
            microarrays.store_layout(session, whole, layout)
    if as_json:
        console.print_json([row for item in layouts.items() for row in core_rows(*item)])
        return
    for whole, layout in layouts.items():
        console.say(f"{whole.name}: {summary(layout) if layout.cores else 'It is scored as one.'}")
        if listed := core_rows(whole, layout):
            _print(listed)


def _require_fit(name: str, layout: "ArrayLayout", is_stated: bool) -> None:
    if layout.misfit:
        raise DubitoError(f"{name}: {layout.misfit} Check it in the window, or see --help.")
    if layout.seems_turned and not is_stated:
        raise DubitoError(
            f"{name}: The table's blanks fit the array better another way round. Say with "
            "--origin where its first core lies."
        )


def _require_own_plans(layouts: list["ArrayLayout"]) -> None:
    if any(layout.plan == layouts[0].plan for layout in layouts[1:]):
        raise DubitoError(
            "The study has several arrays. Name those that are sections of the table's block, or "
            "give the table a column called “file”."
        )


def _print(listed: list[dict[str, object]]) -> None:
    lines: list[list[str]] = [["core", "x", "y", "patient", "tissue"]]
    for row in listed:
        cells = [row["core"], f"{row['x']:.0f}", f"{row['y']:.0f}", row["patient"]]
        lines.append([*map(str, cells), "missing" if row["missing"] else "found"])
    console.print_columns(lines)
    for row in listed:
        if row["doubt"]:
            console.warn(f"Check core {row['core']}. {row['doubt']}")
