"""Commands that use a model on other images, or save it. Each imports only what it needs."""

from pathlib import Path
from typing import Annotated

import typer

from dubito.errors import DubitoError
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import OutFolder, Paths, StudyFolder


def predict(study: StudyFolder, paths: Paths, out: OutFolder) -> None:
    """Write the model's answers, with their uncertainty and DHC, for any images."""
    from dubito.exchange.exports.predictions import predict_files
    from dubito.study.study import Study

    with Study(study, writable=False) as opened, console.progress_bar("Predicting") as progress:
        report = predict_files(opened, paths, out, progress)
    console.list_problems(report.problems)
    if not report.images:
        raise DubitoError("No image could be read.")
    if report.caveat:
        console.warn(report.caveat)
    console.say(f"Wrote predictions for {messages.counted(report.images, 'image')} to “{out}”.")


def save_model(
    study: StudyFolder,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="It is given the suffix .dubito-model.")
    ],
) -> None:
    """Save the model in use as one file, for `new --from`."""
    from dubito.learning.model_io import model_files
    from dubito.study.study import Study

    with Study(study, writable=False) as opened:
        console.say(f"Saved the model as “{model_files.save_model(opened, out)}”.")
