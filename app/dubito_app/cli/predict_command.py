"""Commands that use a model on other images, or save it. Each imports only what it needs."""

from pathlib import Path
from typing import Annotated

import typer

from dubito.cluster.choice import chosen_cluster
from dubito.errors import DubitoError
from dubito.exchange.options import DEFAULT_DOUBTFUL, ModelFormat, PredictChoices, TableFormat
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import Channel, OutFolder, Paths, StudyFolder
from dubito_app.cli.cluster_options import (
    ClusterOption,
    Dashboard,
    Timeout,
    WorkerCount,
    lasting_progress,
)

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
    table_only: Annotated[
        bool, typer.Option("--table-only", help="Write no masks, maps or cells, but count objects.")
    ] = False,
    table_format: Annotated[
        TableFormat, typer.Option("--format", case_sensitive=False, help="Of the tables.")
    ] = TableFormat.CSV,
    cluster: ClusterOption = None,
    workers: WorkerCount = None,
    dashboard: Dashboard = False,
    timeout: Timeout = None,
) -> None:
    """Write the model's answers, with their uncertainty and DHC, for any images.

    A run that was stopped continues when the same command is given again.
    """
    from dubito.service import prediction

    where = chosen_cluster(cluster, workers, dashboard, timeout)
    choices = PredictChoices(
        mpp=mpp, channel=channel, table_only=table_only, table_format=table_format
    )
    with lasting_progress("Predicting") as progress:
        watcher = prediction.RunWatcher(progress, tell=console.warn, warn=console.warn)
        report = prediction.predict(model, paths, out, choices, where, watcher)
    console.list_problems(report.problems)
    if (unlisted := report.skipped - len(report.problems)) > 0:
        console.warn(f"{unlisted:,} more could not be used.")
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
    if report.skipped:
        console.say(
            f"“skipped.csv” there lists {messages.counted(report.skipped, 'file')} left out."
        )


def add_doubtful(
    study: StudyFolder,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="One that `predict` wrote.")],
    folders: Annotated[
        list[Path], typer.Argument(metavar="FOLDER...", help="Where the table’s images are.")
    ],
    count: Annotated[
        int, typer.Option(metavar="N", help="How many images to add.")
    ] = DEFAULT_DOUBTFUL,
) -> None:
    """Add the images with the lowest DHC in a table of predictions, for review."""
    from dubito.service import doubtful
    from dubito.service.session import Session

    with Session.open(study) as session, console.progress_bar("Adding") as progress:
        report = doubtful.add_doubtful(session, table, folders, count, progress)
    console.list_problems(report.problems)
    if not (report.images or report.already_there):
        raise DubitoError("No image was added.")
    console.say(report.sentence())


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
