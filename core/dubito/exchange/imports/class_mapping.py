"""Which of the study's classes each class of an imported file becomes."""

import re
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

from dubito.editing.raster import BACKGROUND, NOT_SURE
from dubito.errors import DubitoError
from dubito.study.records import StudyClass
from dubito.text import folded

LEFT_OUT = NOT_SURE
"""What is left out stays unlabelled, even where unmarked areas are background."""
ANY = "*"

_BACKGROUND = re.compile(r"_*(background|bg)_*")
_NOT_JUDGED = re.compile(
    r"_*(ignored?|void|un(labell?ed|annotated|known|sure|certain)|not (labell?ed|sure)|exclu\w+"
    r"|don.?t.?care)[_*]*"
)
_NOT_THE_SUBJECT = re.compile(
    r".*\*|(non|not|no)\b.*|(n[eé]cro|stroma|art[ei]fact|(tissue )?fold|debris|blur|pen\b|other"
    r"|tissue|immune|lymph|normal|benign|healthy|glass|empty|region|.* \(around other outlines\)).*"
)
"""Such a name may be all that a file has, and still not be the study's one class."""


def suggested(names: Collection[str], classes: Sequence[StudyClass]) -> dict[str, int]:
    """What names become if nobody says otherwise. One that could mean anything is left out.

    The only name of the files is the only class of the study, unless it says that it is not.
    """
    found = evident(names, classes)
    rest = [name for name in names if found.get(name, 1) > 0]
    if len(classes) == len(rest) == 1 and not _NOT_THE_SUBJECT.fullmatch(folded(rest[0])):
        return {rest[0]: classes[0].id} | found
    return found


def evident(names: Collection[str], classes: Sequence[StudyClass]) -> dict[str, int]:
    """The study's own names, and the usual ones for background and for what was not judged."""
    known = {folded(c.name): c.id for c in classes}
    found = {}
    for name in names:
        if folded(name) in known:
            found[name] = known[folded(name)]
        elif _BACKGROUND.fullmatch(folded(name)):
            found[name] = BACKGROUND
        elif _NOT_JUDGED.fullmatch(folded(name)):
            found[name] = LEFT_OUT
    return found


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


def stated(names: Collection[str], given: Mapping[str, int]) -> dict[str, int]:
    """The targets that were given for these names themselves, in any letter case."""
    loosely = {folded(name): target for name, target in given.items()}
    targets = {name: given.get(name, loosely.get(folded(name))) for name in names}
    return {name: target for name, target in targets.items() if target is not None}


def resolved(
    names: Collection[str], given: Mapping[str, int], classes: Sequence[StudyClass]
) -> dict[str, int]:
    """The target of each name that has one. `*` stands for those that are not evident."""
    rest = dict.fromkeys(names, given[ANY]) if ANY in given else suggested(names, classes)
    return rest | evident(names, classes) | stated(names, given)
