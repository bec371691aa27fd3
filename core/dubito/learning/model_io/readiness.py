"""Whether the model knows a study's classes yet."""

from collections.abc import Sequence
from typing import Any

from dubito.errors import DubitoError
from dubito.learning.task import Task
from dubito.learning.tasks.registry import task_for
from dubito.study.records import StudyClass, Version
from dubito.study.study import Study


def unknown_classes(
    version: Version, classes: Sequence[StudyClass], by_stain: Sequence[int] = ()
) -> str:
    """What the version cannot do, as a sentence, or nothing if it or the stain gives each class."""
    known = version.config["class_ids"]
    if not (unknown := [c.name for c in classes if c.id not in (*known, *by_stain)]):
        return ""
    if len(known) == 2 and not by_stain:
        shown = next(c.name for c in classes if c.id == known[1])
        return f"The model cannot tell your classes apart yet, and shows all as “{shown}”."
    return f"The model has not learned “{unknown[0]}” yet."


def require_every_class(
    version: Version, classes: Sequence[StudyClass], by_stain: Sequence[int] = ()
) -> None:
    """Its answers would otherwise say, with confidence, that a class is absent."""
    if words := unknown_classes(version, classes, by_stain):
        raise DubitoError(f"{words} Label a few of each class first.")


def unseen_classes(version: Version, classes: Sequence[StudyClass]) -> str:
    """Of a version for whole images: the classes that it has had no example of, as a sentence."""
    return unseen_sentence([c.name for c in classes], version.config)


def unseen_sentence(class_names: Sequence[str], stored_config: dict[str, Any]) -> str:
    examples = zip(class_names, stored_config.get("examples", ()), strict=False)
    if not (unseen := [f"“{name}”" for name, count in examples if not count]):
        return ""
    named = " or ".join(unseen[:2]) + f", or of {len(unseen) - 2} more" * (len(unseen) > 2)
    return f"The model has seen no example of {named}, and cannot find what it has not seen."


def version_for_results(study: Study, by_stain: Sequence[int] = ()) -> Version:
    if (version := study.versions.active()) is None:
        raise DubitoError("This study has no model yet. Label some items and let it learn first.")
    if count := version.figures.provisional_labels:
        raise DubitoError(
            f"The model is provisional, and has learned from only {count:,} of the labels. Let it "
            "finish learning first, in the window or with “dubito learn”."
        )
    require_every_class(version, study.classes, by_stain)
    if len(set(known := version.config["class_ids"])) < len(known):
        raise DubitoError("Classes have been merged since the model learned. Let it learn again.")
    return version


def model_in_use(study: Study, by_stain: Sequence[int] = ()) -> tuple[Version, Task[Any, Any], Any]:
    """With the task that runs it. This imports torch."""
    version, task = version_for_results(study, by_stain), task_for(study)
    return version, task, task.restore(version)
