"""Which of the study's classes each class of an imported file becomes."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

from dubito.editing.raster import BACKGROUND, NOT_SURE
from dubito.errors import DubitoError
from dubito.study.records import StudyClass
from dubito.text import folded

LEFT_OUT = NOT_SURE
"""What is left out stays unlabelled, even where unmarked areas are background."""
ANY = "*"


def namesakes(names: Collection[str], classes: Sequence[StudyClass]) -> dict[str, int]:
    known = {"background": BACKGROUND} | {folded(c.name): c.id for c in classes}
    return {name: known[folded(name)] for name in names if folded(name) in known}


def lone_name(names: Collection[str], classes: Sequence[StudyClass]) -> dict[str, int]:
    """The only name of the files is the only class of the study."""
    others = [name for name in names if folded(name) != "background"]
    return {others[0]: classes[0].id} if len(classes) == len(others) == 1 else {}


def near_namesakes(names: Collection[str], classes: Sequence[StudyClass]) -> dict[str, int]:
    """Such as “Tumor” for “Tumour”. Only to suggest to somebody who can see them."""
    known = {folded(c.name): c.id for c in classes}
    close = {name: get_close_matches(folded(name), known, 1, 0.85) for name in names}
    return {name: known[found[0]] for name, found in close.items() if found}


def parsed(
    rules: Sequence[str], classes: Sequence[StudyClass], has_background: bool = True
) -> dict[str, int]:
    """Rules written as THEIRS=OURS, where OURS is a class, "background" or "skip"."""
    others = ({"background": BACKGROUND} if has_background else {}) | {"skip": LEFT_OUT}
    targets = others | {folded(c.name): c.id for c in classes}
    mapping = {}
    for rule in rules:
        theirs, equals, ours = (part.strip() for part in rule.rpartition("="))
        if not equals or folded(ours) not in targets:
            choices = ", ".join(c.name for c in classes)
            raise DubitoError(
                f"“{rule}” must be THEIRS=OURS, with {', '.join(others)} or one of: {choices}."
            )
        mapping[theirs] = targets[folded(ours)]
    return mapping


def resolved(
    names: Collection[str], given: Mapping[str, int], guesses: Mapping[str, int]
) -> dict[str, int]:
    """The target of each name that has one: as given for it, else for `*`, else as guessed."""
    loosely = {folded(name): target for name, target in given.items()}
    targets = {
        name: given.get(name, loosely.get(folded(name), given.get(ANY, guesses.get(name))))
        for name in names
    }
    return {name: target for name, target in targets.items() if target is not None}
