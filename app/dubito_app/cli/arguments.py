"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from dubito.exchange.options import DrawnOn

StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]
Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write into.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Screenshot = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Save a picture of the window once ready, and exit."),
]
Backbone = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="For whole images: resnet-18 (the default), resnet-50, dinov2, a folder, or none.",
    ),
]
Download = Annotated[
    bool, typer.Option("--download", help="Allow the one download of the pretrained network.")
]
FineTune = Annotated[
    bool | None, typer.Option(help="Train the backbone too. Default: on a graphics card.")
]
FileColumn = Annotated[
    str | None, typer.Option(metavar="HEADING", help="The table's column that names the images.")
]
PatientColumn = Annotated[
    str | None, typer.Option(metavar="HEADING", help="The table's column of patient ids.")
]
MarkerColumn = Annotated[
    str | None, typer.Option(metavar="HEADING", help="The table's column of markers.")
]
PatientTable = Annotated[
    Path | None,
    typer.Option(
        "--patients",
        metavar="CSV",
        help="A table with “file” and “patient”, and perhaps “marker” and “site”.",
    ),
]
Patterns = Annotated[
    list[str] | None,
    typer.Option(
        "--pattern",
        metavar="PATTERN",
        help="How names give patients and markers, such as “{patient}_{marker}”, or “auto”. "
        "It is kept for later files, and may be repeated.",
    ),
]
SiteColumn = Annotated[
    str | None, typer.Option(metavar="HEADING", help="The table's column of sites, if it has one.")
]
NewPatients = Annotated[
    bool, typer.Option("--new-patients", help="In an unpacked study: none of them was in the pack.")
]
MatchByName = Annotated[
    bool,
    typer.Option("--match-by-name", help="Go by file names alone, even where folders disagree."),
]
DrawnOnOption = Annotated[
    DrawnOn | None,
    typer.Option(
        case_sensitive=False,
        help="For images whose file asks to be turned: which picture the labels were drawn on.",
    ),
]
CHANNEL_HELP = (
    "The nuclear channel of fluorescence: a name, a number from 1, “auto” to find it in each "
    "image, or “all” to read the channels as they are stored."
)
Channel = Annotated[str | None, typer.Option("--channel", metavar="CHANNEL", help=CHANNEL_HELP)]


def chosen_columns(**headings: str | None) -> dict[str, str]:
    return {name: heading for name, heading in headings.items() if heading is not None}
