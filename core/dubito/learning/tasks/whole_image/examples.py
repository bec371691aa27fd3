"""Bringing what a round learns from into memory."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from dubito.errors import UnreadableFileError
from dubito.learning.tasks.whole_image.feature_source import FeatureSource
from dubito.learning.tasks.whole_image.features import Features
from dubito.learning.tasks.whole_image.pictures import take_pictures
from dubito.models.classification import handcrafted
from dubito.models.classification.fine_tuning import TuningExample
from dubito.models.workload import DeviceBudget
from dubito.steps import Progress, Steps, unwatched
from dubito.study.db.database import in_chunks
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
    # In this order the same labels give the same model, whichever of them are new.
    chosen.sort(key=lambda label: label.item_id)
    row_of = {label.item_id: row for row, label in enumerate(chosen)}
    rows, is_taken = np.empty((len(chosen), *first.shape), np.float16), np.zeros(len(chosen), bool)
    for some in in_chunks(list(row_of)):
        for item_id, vectors in source.cached(some).items():
            rows[row_of[item_id]], is_taken[row_of[item_id]] = vectors, True
        yield
    problems = list[Problem]()
    for found in source.each([item_id for item_id, row in row_of.items() if not is_taken[row]]):
        if found is None:
            progress(int(is_taken.sum()) + len(problems), len(chosen))
            yield
        elif isinstance(found[1], Features):
            rows[row_of[found[0].id]], is_taken[row_of[found[0].id]] = found[1].vectors, True
        else:
            problems.append(Problem(found[0].path, str(found[1])))
    progress(len(chosen), len(chosen))
    rows = rows if is_taken.all() else rows[is_taken]
    taken = list(compress(chosen, is_taken))
    return taken, torch.from_numpy(rows).to(workload.device.handle), problems


def _first_readable(source: FeatureSource, labels: Sequence[CurrentLabel]) -> Steps[np.ndarray]:
    for found in source.each([label.item_id for label in labels], at_once=1):
        if found is None:
            yield
        elif isinstance(found[1], Features):
            return found[1].vectors
    return np.zeros((1, 1), np.float16)


def for_scaling(study: Study | None, source: FeatureSource, labelled: Tensor) -> Steps[Tensor]:
    """Vectors of train items. A few labelled ones say too little of how each feature varies.

    So more are read from the study, if it is given.
    """
    sample = [labelled[:: 1 + len(labelled) // _MAX_FOR_SCALING]]
    if study and len(labelled) < _MIN_FOR_SCALING:
        sample += [v[None].to(labelled.device) for v in (yield from train_sample(study, source))]
    return torch.cat(sample)


def train_sample(study: Study, source: FeatureSource) -> Steps[list[Tensor]]:
    """The vectors of a random few train items, whether they are labelled or not."""
    sample = []
    for found in source.each(study.queues.sample(Split.TRAIN, _MIN_FOR_SCALING)):
        if found is None:
            yield
        elif isinstance(found[1], Features):
            sample.append(torch.tensor(found[1].vectors))
    return sample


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
