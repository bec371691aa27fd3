"""What a study's classes stand for when a slide is scored."""

from dubito.errors import DubitoError
from dubito.quantify.protocol import ClassRoles
from dubito.study.presets import presets
from dubito.study.settings import IHC_PRESET
from dubito.study.study import Study


def class_roles_of(study: Study) -> ClassRoles:
    preset = presets().get(study.settings.preset or "")
    if not study.settings.spec.has_cases:
        raise DubitoError("Only a study that outlines structures has cases to score.")
    names = {study_class.id: study_class.name for study_class in study.classes}
    return ClassRoles.of(
        names, bool(preset and preset.starter), study.settings.preset == IHC_PRESET
    )
