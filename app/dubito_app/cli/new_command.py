"""The command that makes a study. It imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.models.segmentation.trunk_registry import ModelSize
from dubito.quantify.protocol import Role
from dubito.study.presets import preset_named, presets
from dubito.study.settings import IHC_PRESET, Settings, Strategy, TaskKind
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import Backbone, Channel, Download, FineTune, StudyFolder
from dubito_app.cli.option_commands import describe_backbone

if TYPE_CHECKING:
    from dubito.service.classes import ClassRow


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
        typer.Option(case_sensitive=False, help="Default: compact, or the size of a given model."),
    ] = None,
    ensemble: Annotated[int | None, typer.Option(help="How many networks, or heads.")] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31, help="Fixes splits and first weights.")
    ] = 0,
    mpp: Annotated[
        float | None,
        typer.Option(help="The working scale in µm per pixel. Default: 0.5 for slides."),
    ] = None,
    channel: Channel = None,
    backbone: Backbone = None,
    download: Download = False,
    fine_tune: FineTune = None,
    ordered: Annotated[
        bool | None,
        typer.Option(help="The classes are grades, mildest first. Default: if they are numbered."),
    ] = None,
    staining: Annotated[
        bool, typer.Option("--staining", help="Ask for findings' intensity, quantity and location.")
    ] = False,
) -> None:
    """Make a study."""
    from dubito.learning.model_io.model_files import find_model
    from dubito.learning.model_io.readiness import unknown_classes
    from dubito.service.channels import chosen_channel
    from dubito.service.classes import class_rows
    from dubito.service.create import default_task, new_study
    from dubito.service.options import current_options
    from dubito.service.training import active_version

    chosen, saved = preset_named(preset) if preset else None, find_model(start) if start else None
    task = task or default_task(chosen, saved)
    settings = Settings(
        task, model, ensemble, strategy, seed=seed, working_mpp=mpp, staining=staining
    )
    with console.progress_bar("Making the study") as progress:
        session = new_study(
            study,
            classes.split(","),
            settings,
            preset=chosen,
            model=saved,
            with_starter=starter,
            backbone=backbone,
            may_download=download,
            fine_tune=fine_tune,
            ordered=ordered,
            channel=channel,
            progress=progress,
            warn=console.warn,
        )
    with session:
        names = ", ".join(study_class.name for study_class in session.classes)
        console.say(f"Made the study “{study}” with the classes: {names}.")
        if session.settings.preset == IHC_PRESET:
            console.say(_roles_in_words(class_rows(session)))
        if settings.spec.has_backbone:
            grades = " The classes are taken as grades." if current_options(session).ordered else ""
            console.say(describe_backbone(session) + grades)
        if channel is not None:
            console.say(messages.channel_choice(chosen_channel(session)))
        if version := active_version(session):
            caveat = unknown_classes(version, session.classes)
            if caveat and session.settings.preset == IHC_PRESET:
                caveat = "Until it has learned your classes, cases are graded by their DAB."
            console.say(f"Version 1: {messages.outcome(version, settings)} {caveat}".strip())


def _roles_in_words(classes: list["ClassRow"]) -> str:
    counted = [f"“{row.name}”" for row in classes if row.role not in (None, Role.IGNORED)]
    if not counted:
        return "Say which classes count, with “dubito protocol STUDY --negative A --positive B”."
    return f"Cells of {' and '.join(counted)} count towards a score."
