"""Making a study from a preset or a saved model."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from dubito.editing.raster import BACKGROUND
from dubito.errors import DubitoError
from dubito.learning.model_files import ModelFile, starter_model
from dubito.learning.presets import Preset
from dubito.study.records import Figures
from dubito.study.settings import Settings, checked_class_names
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome
from dubito.text import folded


def found_study(
    folder: Path,
    class_names: Sequence[str],
    settings: Settings,
    preset: Preset | None = None,
    model: ModelFile | None = None,
    with_starter: bool = True,
) -> Study:
    """What `settings` states goes first, then what the model brings, and then the preset."""
    if not any(name.strip() for name in class_names):
        class_names = model.class_names if model else preset.classes if preset else class_names
    names = checked_class_names(class_names)
    scale = settings.working_mpp or (model and model.working_mpp) or (preset and preset.working_mpp)
    fixed = asdict(model.recipe.preparation) if model else preset.preparation if preset else {}
    settings = replace(
        settings,
        preset=preset.name if preset else None,
        working_mpp=scale or None,
        preparation=fixed,
    )
    outcome = Outcome.FROM_FILE
    if model is None and preset and preset.starter and with_starter:
        model, outcome = starter_model(), Outcome.STARTER
    if model is None:
        return Study.create(folder, names, settings)
    if settings.model_size not in (None, model.recipe.architecture.size):
        raise DubitoError(
            f"The model to start from is of the {model.recipe.architecture.size} size, and cannot "
            "begin one of another. Leave the size automatic, or start from nothing."
        )
    places = _places(model.class_names, names)
    study = Study.create(folder, names, settings)
    class_ids = [BACKGROUND, *(study.classes[place].id for place in places)]
    recipe = replace(model.recipe, class_ids=class_ids, given=True)
    study.versions.add(model.weights, recipe.stored(), outcome, Figures(0, 0), (), 0)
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
