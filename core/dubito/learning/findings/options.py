"""Changing a study's options, and what follows from that. This does not import torch."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from dubito.errors import DubitoError
from dubito.learning.findings.backbones import BackboneFiles
from dubito.learning.findings.recipe import Aim, Sight
from dubito.study.options import Options
from dubito.study.study import Study

_RETRAINING_SECONDS = 120
_NUMBERED = re.compile(r"(?:grade|stage|score|g)?[ _-]?(\d+)(?!\d)", re.IGNORECASE)


def are_grades(names: Sequence[str]) -> bool:
    """Whether there are three or more, numbered in steps of one, as in "0, 1+, 2+, 3+"."""
    found = [_NUMBERED.match(name) for name in names]
    numbers = [int(match[1]) for match in found if match]
    return len(numbers) == len(names) > 2 and all(b == a + 1 for a, b in pairwise(numbers))


def require_whole_images(study: Study) -> None:
    if not study.settings.whole_images:
        raise DubitoError("This is for studies that classify images, and not for segmentation.")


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
    retrains = (Aim.of(old), Sight.of(old), old.fine_tune) != (
        Aim.of(new),
        Sight.of(new),
        new.fine_tune,
    )
    # DHC is measured from the threshold, or from the onset.
    moved = old.onset_id != new.onset_id or (
        old.costs != new.costs and not study.settings.exclusive
    )
    study.options.set(new, moved, _RETRAINING_SECONDS * retrains)
    return retrains
