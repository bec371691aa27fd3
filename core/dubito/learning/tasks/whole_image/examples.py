"""Bringing what a round learns from into memory."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from dubito.errors import UnreadableFileError
from dubito.learning.tasks.whole_image.features import Features, FeatureSource
from dubito.learning.tasks.whole_image.pictures import take_pictures
from dubito.models.classification import handcrafted
from dubito.models.classification.fine_tuning import TuningExample
from dubito.models.workload import DeviceBudget
from dubito.steps import Progress, Steps, unwatched
from dubito.study.labels.labels import CurrentLabel
from dubito.study.records import Problem
from dubito.study.study import Study
from dubito.study.vocabulary import Split

_MIN_FOR_SCALING = 64
_MAX_FOR_SCALING = 2000


def load(
    study: Study,
    source: FeatureSource,
    labels: Sequence[CurrentLabel],
    workload: DeviceBudget,
    progress: Progress = unwatched,
) -> Steps[tuple[list[CurrentLabel], Tensor, list[Problem]]]:
    """The labels taken, their (n, views, features), and the images that cannot be read.

    It takes as many as fit: the new ones first, and the rest in the order given.
    """
    first = yield from _first_readable(source, labels)
    room = max(1, workload.example_bytes // first.nbytes)
    learned = study.versions.standing().learned_revision_id
    chosen = sorted(labels, key=lambda label: label.revision_id <= learned)[:room]
    by_item = {label.item_id: label for label in chosen}
    taken, problems = list[CurrentLabel](), list[Problem]()
    rows = np.empty((len(chosen), *first.shape), np.float16)
    # In this order the same labels give the same model, whichever of them are new.
    for found in source.each(sorted(by_item)):
        if found is None:
            progress(len(taken) + len(problems), len(chosen))
            yield
        elif isinstance(found[1], Features):
            rows[len(taken)] = found[1].vectors
            taken.append(by_item[found[0].id])
        else:
            problems.append(Problem(found[0].path, str(found[1])))
    return taken, torch.from_numpy(rows[: len(taken)]).to(workload.device.handle), problems


def _first_readable(source: FeatureSource, labels: Sequence[CurrentLabel]) -> Steps[np.ndarray]:
    for found in source.each([label.item_id for label in labels]):
        if found is None:
            yield
        elif isinstance(found[1], Features):
            return found[1].vectors
    return np.zeros((1, 1), np.float16)


def for_scaling(study: Study, source: FeatureSource, labelled: Tensor) -> Steps[Tensor]:
    """Vectors of train items. A few labelled ones say too little of how each feature varies."""
    sample = [labelled[:: 1 + len(labelled) // _MAX_FOR_SCALING]]
    if len(labelled) < _MIN_FOR_SCALING:
        for found in source.each(study.queues.sample(Split.TRAIN, _MIN_FOR_SCALING)):
            if found is None:
                yield
            elif isinstance(found[1], Features):
                sample.append(torch.tensor(found[1].vectors[None], device=labelled.device))
    return torch.cat(sample)


def for_tuning(
    study: Study,
    source: FeatureSource,
    labels: Sequence[CurrentLabel],
    vectors: Tensor,
    target: Tensor,
    workload: DeviceBudget,
) -> Steps[list[TuningExample]]:
    """A random draw of as many as fit, with their pictures."""
    examples, room = [], workload.example_bytes
    for k in np.random.default_rng(study.settings.seed).permutation(len(labels)).tolist():
        with suppress(UnreadableFileError):
            image = study.image_of(study.items.get(labels[k].item_id))
            rgb = (yield from take_pictures(image, source.sight.tiles)).rgb
            examples.append(
                TuningExample(rgb, vectors[k, :, -handcrafted.SIZE :].float(), target[k])
            )
            room -= sum(picture.nbytes for picture in rgb)
        if room <= 0:
            break
    return examples
