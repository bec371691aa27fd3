"""Whether a model from outside knows a study's classes yet. This does not import torch."""

from collections.abc import Sequence

from dubito.errors import DubitoError
from dubito.study.records import StudyClass, Version
from dubito.study.study import Study


def unknown_classes(version: Version, classes: Sequence[StudyClass]) -> str:
    """What the version cannot do, as a sentence, or nothing if it gives every class."""
    known = version.recipe["class_ids"]
    if not (unknown := [c.name for c in classes if c.id not in known]):
        return ""
    if len(known) == 2:
        shown = next(c.name for c in classes if c.id == known[1])
        return f"The model cannot tell your classes apart yet, and shows all as “{shown}”."
    return f"The model has not learned “{unknown[0]}” yet."


def require_every_class(version: Version, classes: Sequence[StudyClass]) -> None:
    """Its answers would otherwise say, with confidence, that a class is absent."""
    if words := unknown_classes(version, classes):
        raise DubitoError(f"{words} Label a few of each class first.")


def version_for_results(study: Study) -> Version:
    if (version := study.versions.active()) is None:
        raise DubitoError("This study has no model yet. Label some items and let it learn first.")
    require_every_class(version, study.classes)
    return version
