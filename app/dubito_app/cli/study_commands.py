"""Commands that make a study, fill it and empty it. Each imports only what it needs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dubito.errors import DubitoError
from dubito.study.settings import ModelSize, Settings, TaskKind
from dubito.study.vocabulary import Split
from dubito_app import places, wording
from dubito_app.cli import console
from dubito_app.cli.arguments import OutFolder, Paths, StudyFolder


class ExportFormat(StrEnum):
    MASKS = "masks"


def new(
    study: StudyFolder,
    classes: Annotated[str, typer.Option(help="Names with commas between. Background is implied.")],
    task: Annotated[TaskKind, typer.Option(case_sensitive=False)] = TaskKind.SEGMENT,
    model: Annotated[
        ModelSize,
        typer.Option(case_sensitive=False, help="The thesis's size wants a graphics card."),
    ] = ModelSize.COMPACT,
    ensemble: Annotated[int, typer.Option(help="How many networks.")] = Settings.ensemble,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31, help="Fixes splits and first weights.")
    ] = 0,
) -> None:
    """Make a study."""
    from dubito.study.study import Study

    settings = Settings(task=task, model_size=model, ensemble=ensemble, seed=seed)
    with Study.create(study, classes.split(","), settings) as made:
        names = ", ".join(study_class.name for study_class in made.classes)
    console.say(f"Made the study “{study}” with the classes: {names}.")


def add(
    study: StudyFolder,
    paths: Paths,
    patients: Annotated[
        Path | None, typer.Option(metavar="CSV", help="A table with “file” and “patient” columns.")
    ] = None,
    split: Annotated[
        Split | None, typer.Option(case_sensitive=False, help="Put them all in this split.")
    ] = None,
) -> None:
    """Add images. They stay where they are, and are never written to."""
    from dubito.exchange.intake import add_images
    from dubito.learning.queries import choose_queries
    from dubito.study.study import Study

    with Study(study) as opened, console.progress_bar("Adding") as progress:
        report = add_images(opened, paths, patients, split, progress)
        choose_queries(opened, afresh=True)
    console.list_problems(report.problems)
    if not report.images and not report.already_there:
        raise DubitoError(
            "No image was added." if report.problems else "There are no images there."
        )
    console.say(wording.added(report))


def import_(
    study: StudyFolder,
    paths: Paths,
    rater: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who made the masks. Default: your login.")
    ] = None,
) -> None:
    """Add labels from masks, matched to images by file name."""
    from dubito.exchange.mask_import import import_masks
    from dubito.learning.queries import choose_queries
    from dubito.study.study import Study

    with Study(study) as opened, console.progress_bar("Importing") as progress:
        report = import_masks(opened, paths, rater or places.login_name(), progress)
        choose_queries(opened)
    console.list_problems(report.problems)
    if not report.masks:
        raise DubitoError(
            "No mask was imported." if report.problems else "There are no masks there."
        )
    console.say(wording.imported(report))


def export(
    study: StudyFolder,
    out: OutFolder,
    format_: Annotated[
        ExportFormat, typer.Option("--format", case_sensitive=False)
    ] = ExportFormat.MASKS,
) -> None:
    """Write the study's labels."""
    from dubito.exchange.mask_export import export_masks
    from dubito.study.study import Study

    with Study(study, writable=False) as opened, console.progress_bar("Exporting") as progress:
        report = export_masks(opened, out, progress)
    console.say(wording.exported(report, len(opened.classes)))
