"""Making a study, perhaps from a preset, a saved model or a pretrained network."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from dubito.editing.raster import BACKGROUND
from dubito.errors import DubitoError
from dubito.images.channel_choice import AUTO, checked_channel
from dubito.learning.model_io.downloads import NotDownloadedError
from dubito.learning.model_io.model_files import ONLY_FOR_OUTLINES, ModelFile, starter_model
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.whole_image.backbones import (
    DEFAULT_BACKBONE,
    BackboneFiles,
    find_backbone,
)
from dubito.learning.tasks.whole_image.config import ClassifierConfig, FeatureConfig
from dubito.learning.tasks.whole_image.options import are_grades, with_backbone
from dubito.models.segmentation.trunk_registry import ModelSize, trunk_named
from dubito.service.session import Session
from dubito.steps import Progress, unwatched
from dubito.study.options import Options
from dubito.study.presets import Preset
from dubito.study.records import RoundMetrics
from dubito.study.settings import Settings, TaskKind, checked_class_names
from dubito.study.study import Study
from dubito.study.task_spec import LabelKind
from dubito.study.vocabulary import Outcome
from dubito.text import folded


def new_study(
    folder: Path,
    class_names: Sequence[str] = (),
    settings: Settings | None = None,
    *,
    preset: Preset | None = None,
    model: ModelFile | None = None,
    with_starter: bool = True,
    backbone: str | None = None,
    may_download: bool = False,
    fine_tune: bool | None = None,
    ordered: bool | None = None,
    channel: str | int | None = None,
    progress: Progress = unwatched,
    warn: Callable[[str], object] = lambda _: None,
) -> Session:
    """`backbone` is a published network, a folder or "none". Without it, the default is used.

    If the network would have to be downloaded and may not be, `warn` is told, and the study is
    made without one. `channel` is the nuclear one, as `checked_channel` takes it.
    """
    settings = settings or Settings(default_task(preset, model))
    if not settings.spec.has_backbone and (backbone or fine_tune is not None):
        raise DubitoError("A backbone is for the tasks classify and multilabel.")
    if ordered and not settings.exclusive:
        raise DubitoError("Only the classes of a classify study can be ordered grades.")
    if model and backbone:
        raise DubitoError("A saved model brings its own backbone.")
    if channel is not None and not settings.spec.has_outlines:
        raise DubitoError(ONLY_FOR_OUTLINES)
    files = None
    if settings.spec.has_backbone and model is None:
        try:
            files = find_backbone(backbone or DEFAULT_BACKBONE, may_download, progress)
        except NotDownloadedError as error:
            warn(str(error))
    study = create_study(folder, class_names, settings, preset, model, with_starter, files, channel)
    if settings.spec.has_backbone:
        options = study.options.get()
        ordered = options.ordered if ordered is None else ordered
        study.options.set(replace(options, fine_tune=fine_tune, ordered=ordered))
    return Session(study)


def default_task(preset: Preset | None, model: ModelFile | None) -> TaskKind:
    if model:
        return model.task
    return TaskKind(preset.tasks[0]) if preset else Settings.task


def create_study(
    folder: Path,
    class_names: Sequence[str],
    settings: Settings,
    preset: Preset | None = None,
    model: ModelFile | None = None,
    with_starter: bool = True,
    backbone: BackboneFiles | None = None,
    channel: str | int | None = None,
) -> Study:
    """Only the store. `settings` goes first, then what the model brings, and then the preset."""
    if model and model.task != settings.task:
        raise DubitoError(f"The model to start from is for the task “{model.task}”.")
    if preset and settings.task not in preset.tasks:
        raise DubitoError(f"The preset “{preset.name}” is for the task “{preset.tasks[0]}”.")
    if not any(name.strip() for name in class_names):
        class_names = suggested_classes(settings.task, preset, model)
    names = checked_class_names(class_names, settings.task)
    scale = settings.working_mpp or (model and model.working_mpp) or (preset and preset.working_mpp)
    is_of_nuclei = bool(preset and preset.starter) or bool(model and model.settings.goes_by_nuclei)
    settings = replace(
        settings,
        preset=preset.name if preset else None,
        working_mpp=scale or None,
        scales_by_nuclei=is_of_nuclei,
    )
    by_kind = {
        LabelKind.MASK: partial(_create_with_trunk, with_starter=with_starter, channel=channel),
        LabelKind.FINDINGS: partial(_create_with_backbone, backbone=backbone),
    }
    return by_kind[settings.spec.label_kind](folder, names, settings, preset, model)


def _create_with_trunk(
    folder: Path,
    names: list[str],
    settings: Settings,
    preset: Preset | None,
    model: ModelFile | None,
    with_starter: bool,
    channel: str | int | None,
) -> Study:
    if settings.model_size is not None:
        trunk_named(settings.model_size)  # An unknown one is refused before the study is made.
    outcome, fixed = Outcome.FROM_FILE, preset.preparation if preset else {}
    if model is None and preset and preset.starter and with_starter:
        model, outcome = starter_model(), Outcome.STARTER
    if channel is not None:
        choice = checked_channel(channel)
    elif model and model.nuclear_channel:
        choice = model.nuclear_channel
    else:
        choice = AUTO if model is None and preset and preset.starter else None
    if model is None or not isinstance(model.config, SegmenterConfig):
        settings = replace(settings, preparation=fixed)
        return Study.create(folder, names, settings, Options(nuclear_channel=choice))
    config = model.config.with_nuclear_channel(choice)
    if outcome is Outcome.FROM_FILE:
        fixed = asdict(model.config.preparation)
    sizes = [None, model.config.architecture.size]
    if outcome is Outcome.STARTER:
        sizes.append(ModelSize.COMPACT)  # The starter has the compact trunk, only wider.
    if settings.model_size not in sizes:
        raise DubitoError(
            f"The model to start from is of the {model.config.architecture.size} size, and cannot "
            "begin one of another. Leave the size automatic, or start from nothing."
        )
    places = _places(model.class_names, names)
    study = Study.create(folder, names, replace(settings, preparation=fixed))
    class_ids = [BACKGROUND, *(study.classes[place].id for place in places)]
    config = replace(config, class_ids=class_ids, given=True)
    study.versions.add(model.weights, config.stored(), outcome, RoundMetrics(0, 0), (), 0)
    return study


def suggested_classes(task: TaskKind, preset: Preset | None, model: ModelFile | None) -> list[str]:
    if model:
        return model.class_names
    return preset.classes if preset and preset.tasks[0] == task else []


def _create_with_backbone(
    folder: Path,
    names: list[str],
    settings: Settings,
    preset: Preset | None,
    model: ModelFile | None,
    backbone: BackboneFiles | None,
) -> Study:
    settings = replace(settings, staining=settings.staining or bool(preset and preset.staining))
    if model is None or not isinstance(model.config, ClassifierConfig):
        ordered = settings.exclusive and are_grades(names)
        options = Options(ordered=ordered, tiles=preset.tiles if preset else None)
        study = Study.create(folder, names, settings, options)
        study.options.set(with_backbone(study, options, backbone))
        return study
    if list(map(folded, names)) != list(map(folded, model.class_names)):
        raise DubitoError(
            f"The study needs the model’s classes, in order: {', '.join(model.class_names)}."
        )
    config = replace(model.config, class_ids=list(range(1, len(names) + 1)), tuned_on="")
    study = Study.create(folder, names, settings)
    options = with_backbone(
        study, Options(**vars(config.aim), **vars(config.sight)), model.backbone
    )
    study.options.set(options)
    config = replace(config, sight=FeatureConfig.of(options))
    study.versions.add(model.weights, config.stored(), Outcome.FROM_FILE, RoundMetrics(0, 0), (), 0)
    return study


def _places(theirs: Sequence[str], ours: Sequence[str]) -> list[int]:
    """Where each of a model's classes stands among the study's. A lone one needs no namesake."""
    places = {folded(name): place for place, name in enumerate(ours)}
    if len(theirs) == 1:
        return [places.get(folded(theirs[0]), 0)]
    if missing := [name for name in theirs if folded(name) not in places]:
        raise DubitoError(
            f"The model knows the class “{missing[0]}”, which this study lacks. "
            f"Include all of its classes: {', '.join(theirs)}."
        )
    return [places[folded(name)] for name in theirs]
