"""Changing a study's options, and what follows from that."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from dubito.errors import DubitoError
from dubito.learning.tasks.whole_image.backbones import BackboneFiles
from dubito.learning.tasks.whole_image.config import FeatureConfig, TrainingObjective
from dubito.study.options import Cost, Options
from dubito.study.study import Study
from dubito.text import folded

_RETRAINING_SECONDS = 120
_NUMBERED = re.compile(r"(?P<word>\D*?)[ _-]?(?P<number>\d+)(?P<rest>\D.*)?")
_NOT_GRADES = "class", "type", "group", "cluster", "label"


def class_numbers(names: Sequence[str]) -> list[int] | None:
    """If the classes are numbered alike, in steps of one."""
    found = [match for name in names if (match := _NUMBERED.fullmatch(folded(name)))]
    numbers = [int(match["number"]) for match in found]
    is_alike = len(found) == len(names) and len({match["word"] for match in found}) == 1
    return numbers if is_alike and all(b == a + 1 for a, b in pairwise(numbers)) else None


def are_grades(names: Sequence[str]) -> bool:
    """Such as "0 none, 1 mild, 2 severe" or "Gleason 3, Gleason 4, Gleason 5".

    A list that only counts its classes from one, as in "1 normal, 2 viral, 3 covid", is not.
    """
    if len(names) < 3 or (numbers := class_numbers(names)) is None:
        return False
    is_bare = all(name.rstrip("+")[-1:].isdigit() for name in names)
    return (is_bare or numbers[0] == 0) and not folded(names[0]).startswith(_NOT_GRADES)


def require_whole_images(study: Study) -> None:
    if not study.settings.spec.has_backbone:
        raise DubitoError("This is for studies that classify images, and not for segmentation.")


def with_costs(options: Options, costs: Sequence[Cost]) -> Options:
    merged = {(truth, said): cost for truth, said, cost in (*options.costs, *costs)}
    return replace(options, costs=tuple((*pair, cost) for pair, cost in merged.items()))


def with_backbone(study: Study, options: Options, files: BackboneFiles | None) -> Options:
    """Copies the network into the study."""
    return replace(
        options, backbone=study.backbones.add(files.title, files.contents) if files else None
    )


def change_options(study: Study, new: Options) -> bool:
    """Returns whether the model must be trained again, which is then owed."""
    require_whole_images(study)
    if new.ordered and not study.settings.exclusive:
        raise DubitoError("Only the classes of a classify study can be ordered grades.")
    if new.onset_id == study.classes[0].id:
        raise DubitoError("Every item is of the first grade or worse. Choose a later one.")
    old = study.options.get()
    retrains = (TrainingObjective.of(old), FeatureConfig.of(old), old.fine_tune) != (
        TrainingObjective.of(new),
        FeatureConfig.of(new),
        new.fine_tune,
    )
    # DHC is measured from the threshold, or from the onset.
    moved = old.onset_id != new.onset_id or (
        old.costs != new.costs and not study.settings.exclusive
    )
    study.options.set(new, moved, _RETRAINING_SECONDS * retrains)
    return retrains
