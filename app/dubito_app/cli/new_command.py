"""The command that makes a study. It imports only what it needs."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito.models.segmentation.trunk_registry import ModelSize
from dubito.study.presets import preset_named, presets
from dubito.study.settings import IHC_PRESET, Settings, Strategy, TaskKind
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import Backbone, Download, FineTune, StudyFolder
from dubito_app.cli.option_commands import describe_backbone

if TYPE_CHECKING:
    from dubito.learning.tasks.whole_image.backbones import BackboneFiles


def new(
    study: StudyFolder,
    classes: Annotated[
        str, typer.Option(help="Names with commas between. For segment, background is implied.")
    ] = "",
    task: Annotated[
        TaskKind | None,
        typer.Option(case_sensitive=False, help="Default: the preset's, or segment."),
    ] = None,
    preset: Annotated[str | None, typer.Option(help=f"One of {', '.join(presets())}.")] = None,
    starter: Annotated[bool, typer.Option(help="Begin with the preset's starter model.")] = True,
    start: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Begin with a saved model.")
    ] = None,
    strategy: Annotated[
        Strategy, typer.Option(case_sensitive=False, help="How the Label queue chooses.")
    ] = Settings.strategy,
    model: Annotated[
        ModelSize | None,
        typer.Option(case_sensitive=False, help="Default: thesis with a large graphics card."),
    ] = None,
    ensemble: Annotated[int | None, typer.Option(help="How many networks, or heads.")] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31, help="Fixes splits and first weights.")
    ] = 0,
    mpp: Annotated[
        float | None,
        typer.Option(help="The working scale in µm per pixel. Default: 0.5 for slides."),
    ] = None,
    backbone: Backbone = None,
    download: Download = False,
    fine_tune: FineTune = None,
    ordered: Annotated[
        bool | None,
        typer.Option(help="The classes are grades, mildest first. Default: if they are numbered."),
    ] = None,
    staining: Annotated[
        bool, typer.Option("--staining", help="Ask for each finding's intensity and location.")
    ] = False,
) -> None:
    """Make a study."""
    from dubito.learning.model_io.model_files import read_model
    from dubito.learning.model_io.readiness import unknown_classes
    from dubito.service.create import create_study

    chosen, saved = preset_named(preset) if preset else None, read_model(start) if start else None
    task = task or (saved.task if saved else TaskKind(chosen.tasks[0]) if chosen else Settings.task)
    settings = Settings(
        task, model, ensemble, strategy, seed=seed, working_mpp=mpp, staining=staining
    )
    if not settings.whole_images and (backbone or fine_tune is not None):
        raise DubitoError("A backbone is for the tasks classify and multilabel.")
    if ordered and not settings.exclusive:
        raise DubitoError("Only the classes of a classify study can be ordered grades.")
    if saved and backbone:
        raise DubitoError("A saved model brings its own backbone.")
    files = _backbone_files(backbone, download) if settings.whole_images and not saved else None
    with create_study(study, classes.split(","), settings, chosen, saved, starter, files) as made:
        names = ", ".join(study_class.name for study_class in made.classes)
        console.say(f"Made the study “{study}” with the classes: {names}.")
        if settings.whole_images:
            options = made.options.get()
            are_grades = options.ordered if ordered is None else ordered
            made.options.set(replace(options, fine_tune=fine_tune, ordered=are_grades))
            console.say(describe_backbone(made) + " The classes are taken as grades." * are_grades)
        if version := made.versions.active():
            caveat = unknown_classes(version, made.classes)
            if caveat and made.settings.preset == IHC_PRESET:
                caveat = "Until it has learned your classes, cases are graded by their DAB."
            console.say(f"Version 1: {messages.outcome(version, settings)} {caveat}".strip())


def _backbone_files(choice: str | None, download: bool) -> "BackboneFiles | None":
    from dubito.learning.model_io.downloads import NotDownloadedError
    from dubito.learning.tasks.whole_image.backbones import DEFAULT_BACKBONE, find_backbone

    try:
        with console.progress_bar("Getting the network") as progress:
            return find_backbone(choice or DEFAULT_BACKBONE, download, progress)
    except NotDownloadedError as error:
        console.warn(str(error))
        return None
