"""Commands that use a model on other images, or save it. Each imports only what it needs."""

from pathlib import Path
from typing import Annotated

import typer

from dubito.errors import DubitoError
from dubito.exchange.options import ModelFormat
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import Channel, OutFolder, Paths

StudyOrModel = Annotated[
    Path,
    typer.Argument(
        metavar="STUDY|MODEL_FILE",
        help="A study’s folder, a saved model, or “starter” for Dubito’s own model of nuclei.",
    ),
]


def predict(
    model: StudyOrModel,
    paths: Paths,
    out: OutFolder,
    mpp: Annotated[
        float | None,
        typer.Option(metavar="µM", help="Micrometres per pixel, whatever the files say."),
    ] = None,
    channel: Channel = None,
) -> None:
    """Write the model's answers, with their uncertainty and DHC, for any images."""
    from dubito.service import prediction

    with console.progress_bar("Predicting") as progress:
        report = prediction.predict(model, paths, out, mpp, progress, channel)
    console.list_problems(report.problems)
    if not report.images:
        raise DubitoError("No image could be used." if channel else "No image could be read.")
    if report.caveat:
        console.warn(report.caveat)
    if report.channels:
        console.say(messages.channels_taken(report.channels))
    if sentences := report.scales.sentences():
        hint = [] if mpp else ["If you know the scale, give it with --mpp."]
        console.say(" ".join(sentences + hint))
    console.say(f"Wrote predictions for {messages.counted(report.images, 'image')} to “{out}”.")


def save_model(
    model: StudyOrModel,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="Its suffix, .dubito-model or .onnx, chooses the format."
        ),
    ],
    form: Annotated[
        ModelFormat | None,
        typer.Option(
            "--format", case_sensitive=False, help="ONNX is for other programs, and for segmenting."
        ),
    ] = None,
) -> None:
    """Save the model in use as one file, for `predict`, `new --from` or another program."""
    from dubito.service import prediction

    console.say(f"Saved the model as “{prediction.save_model(model, out, form)}”.")
