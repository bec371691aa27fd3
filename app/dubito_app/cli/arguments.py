"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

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
