"""Which of the study's classes each class of an imported file becomes."""

from collections.abc import Collection, Mapping, Sequence

from dubito.editing.raster import BACKGROUND, NOT_SURE
from dubito.errors import DubitoError
from dubito.study.records import StudyClass
from dubito.text import folded

LEFT_OUT = NOT_SURE
"""What is left out stays unlabelled, even where unmarked areas are background."""
ANY = "*"


def suggested(names: Collection[str], classes: Sequence[StudyClass]) -> dict[str, int]:
    """The names whose meaning is plain. A lone name in a study of one class is that class."""
    known = {"background": BACKGROUND} | {folded(c.name): c.id for c in classes}
    found = {name: known[folded(name)] for name in names if folded(name) in known}
    others = [name for name in names if name not in found]
    if len(classes) == len(others) == 1 and classes[0].id not in found.values():
        found[others[0]] = classes[0].id
    return found


def parsed(rules: Sequence[str], classes: Sequence[StudyClass]) -> dict[str, int]:
    """Rules written as THEIRS=OURS, where OURS is a class, "background" or "skip"."""
    targets = {"background": BACKGROUND, "skip": LEFT_OUT} | {folded(c.name): c.id for c in classes}
    mapping = {}
    for rule in rules:
        theirs, equals, ours = (part.strip() for part in rule.rpartition("="))
        if not equals or folded(ours) not in targets:
            choices = ", ".join(c.name for c in classes)
            raise DubitoError(
                f"“{rule}” must be THEIRS=OURS, with background, skip or one of: {choices}."
            )
        mapping[theirs] = targets[folded(ours)]
    return mapping


def resolved(
    names: Collection[str], given: Mapping[str, int], defaults: Mapping[str, int]
) -> dict[str, int]:
    """The target of each name that has one: as given, else by default, else as `*` is given."""
    loosely = {folded(name): target for name, target in given.items()}
    targets = {
        name: given.get(name, loosely.get(folded(name), defaults.get(name, given.get(ANY))))
        for name in names
    }
    return {name: target for name, target in targets.items() if target is not None}
