"""Making a study from a preset or a saved model."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from dubito.editing.raster import BACKGROUND
from dubito.errors import DubitoError
from dubito.learning.model_io.model_files import ModelFile, starter_model
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.whole_image.backbones import BackboneFiles
from dubito.learning.tasks.whole_image.config import ClassifierConfig, FeatureConfig
from dubito.learning.tasks.whole_image.options import are_grades, with_backbone
from dubito.models.segmentation.trunk_registry import trunk_named
from dubito.study.options import Options
from dubito.study.presets import Preset
from dubito.study.records import RoundMetrics
from dubito.study.settings import Settings, TaskKind, checked_class_names
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome
from dubito.text import folded


def create_study(
    folder: Path,
    class_names: Sequence[str],
    settings: Settings,
    preset: Preset | None = None,
    model: ModelFile | None = None,
    with_starter: bool = True,
    backbone: BackboneFiles | None = None,
) -> Study:
    """What `settings` states goes first, then what the model brings, and then the preset."""
    if model and model.task != settings.task:
        raise DubitoError(f"The model to start from is for the task “{model.task}”.")
    if preset and settings.task not in preset.tasks:
        raise DubitoError(f"The preset “{preset.name}” is for the task “{preset.tasks[0]}”.")
    if not any(name.strip() for name in class_names):
        class_names = suggested_classes(settings.task, preset, model)
    names = checked_class_names(class_names, settings.task)
    scale = settings.working_mpp or (model and model.working_mpp) or (preset and preset.working_mpp)
    settings = replace(settings, preset=preset.name if preset else None, working_mpp=scale or None)
    if settings.whole_images:
        return _found_for_images(folder, names, settings, preset, model, backbone)
    if settings.model_size is not None:
        trunk_named(settings.model_size)  # An unknown one is refused before the study is made.
    outcome, fixed = Outcome.FROM_FILE, preset.preparation if preset else {}
    if model is None and preset and preset.starter and with_starter:
        model, outcome = starter_model(), Outcome.STARTER
    if model is None or not isinstance(model.recipe, SegmenterConfig):
        return Study.create(folder, names, replace(settings, preparation=fixed))
    if outcome is Outcome.FROM_FILE:
        fixed = asdict(model.recipe.preparation)
    if settings.model_size not in (None, model.recipe.architecture.size):
        raise DubitoError(
            f"The model to start from is of the {model.recipe.architecture.size} size, and cannot "
            "begin one of another. Leave the size automatic, or start from nothing."
        )
    places = _places(model.class_names, names)
    study = Study.create(folder, names, replace(settings, preparation=fixed))
    class_ids = [BACKGROUND, *(study.classes[place].id for place in places)]
    recipe = replace(model.recipe, class_ids=class_ids, given=True)
    study.versions.add(model.weights, recipe.stored(), outcome, RoundMetrics(0, 0), (), 0)
    return study


def suggested_classes(task: TaskKind, preset: Preset | None, model: ModelFile | None) -> list[str]:
    if model:
        return model.class_names
    return preset.classes if preset and preset.tasks[0] == task else []


def _found_for_images(
    folder: Path,
    names: list[str],
    settings: Settings,
    preset: Preset | None,
    model: ModelFile | None,
    backbone: BackboneFiles | None,
) -> Study:
    settings = replace(settings, staining=settings.staining or bool(preset and preset.staining))
    if model is None or not isinstance(model.recipe, ClassifierConfig):
        ordered = settings.exclusive and are_grades(names)
        options = Options(ordered=ordered, tiles=preset.tiles if preset else None)
        study = Study.create(folder, names, settings, options)
        study.options.set(with_backbone(study, options, backbone))
        return study
    if list(map(folded, names)) != list(map(folded, model.class_names)):
        raise DubitoError(
            f"The study needs the model’s classes, in order: {', '.join(model.class_names)}."
        )
    recipe = replace(model.recipe, class_ids=list(range(1, len(names) + 1)), tuned_on="")
    study = Study.create(folder, names, settings)
    options = with_backbone(
        study, Options(**vars(recipe.aim), **vars(recipe.sight)), model.backbone
    )
    study.options.set(options)
    recipe = replace(recipe, sight=FeatureConfig.of(options))
    study.versions.add(model.weights, recipe.stored(), Outcome.FROM_FILE, RoundMetrics(0, 0), (), 0)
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
