"""What runs each task. How the tasks differ as plain data is in `dubito.study.task_spec`."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from dubito.editing.raster import BACKGROUND
from dubito.learning.task import Task
from dubito.learning.tasks.segment import coverage as segment_coverage
from dubito.learning.tasks.whole_image import coverage as whole_image_coverage
from dubito.study.labels.labels import CurrentLabel
from dubito.study.settings import TaskKind
from dubito.study.study import Study

_FOR_GESTURES = (
    "scipy.sparse.csgraph",
    *("scipy.ndimage", "scipy.optimize", "scipy.spatial", "scipy.special"),
    *("skimage.feature.peak", "skimage.filters.thresholding", "skimage.segmentation"),
)
"""The library loads these when they are first used, which must not be in the midst of a gesture."""


@dataclass(frozen=True, kw_only=True)
class TaskEntry:
    """A task, with those of its parts that are needed before torch has been imported."""

    build: Callable[[Study, int], Task[Any, Any]]
    """Takes the number of cores to leave free."""
    stored_embeddings: Callable[[Study, Sequence[int]], dict[int, np.ndarray]]
    """Of those items that `Task.embed` has been through."""
    similarity: Callable[[np.ndarray], np.ndarray]
    """From embeddings (n, features) to a kernel matrix (n, n), with 1 for items that look alike."""
    focus: float
    """How much more an item's own doubt counts than that of its like, as a power."""
    quota: float
    """How many times its share of the study a kind of image may have of the labels."""
    may_be_rare: Callable[[Study, Sequence[int]], set[int]]
    """Of some items, those whose query score a class with few labels has raised."""
    is_empty: Callable[[CurrentLabel], bool]
    """Whether a label shows nothing to learn."""
    simulated_labels: int
    simulated_round: int
    """By default, how many labels a simulation gives in all, and between two rounds."""


def _segment_task(study: Study, spare_cores: int) -> Task[Any, Any]:
    from dubito.learning.tasks.segment.task import SegmentTask
    from dubito.models.device import best_device

    return SegmentTask(study, best_device(spare_cores))


def _whole_image_task(study: Study, spare_cores: int) -> Task[Any, Any]:
    from dubito.learning.tasks.whole_image.task import WholeImageTask
    from dubito.models.device import best_device

    return WholeImageTask(study, best_device(spare_cores))


_SEGMENT = TaskEntry(
    build=_segment_task,
    stored_embeddings=segment_coverage.stored_embeddings,
    similarity=segment_coverage.similarity,
    focus=3,  # One crowded, hard field teaches more than several typical ones.
    quota=1.5,  # Labels share the training steps, so any more would cost the common kinds.
    may_be_rare=lambda study, item_ids: set(),
    is_empty=lambda label: set(label.class_ids) <= {BACKGROUND},
    simulated_labels=40,
    simulated_round=4,
)
_WHOLE_IMAGE = TaskEntry(
    build=_whole_image_task,
    stored_embeddings=whole_image_coverage.stored_embeddings,
    similarity=whole_image_coverage.similarity,
    focus=1,
    quota=inf,
    may_be_rare=whole_image_coverage.may_be_rare,
    is_empty=lambda label: False,
    simulated_labels=200,
    simulated_round=10,
)
TASKS = {
    TaskKind.SEGMENT: _SEGMENT,
    TaskKind.CLASSIFY: _WHOLE_IMAGE,
    TaskKind.MULTILABEL: _WHOLE_IMAGE,
}


def task_for(study: Study, spare_cores: int = 0) -> Task[Any, Any]:
    """The study's task. This imports torch, so call it on the thread that will do the work."""
    return TASKS[study.settings.task].build(study, spare_cores)


def warm_up() -> None:
    """Do the slow imports that any task, and any gesture, will need."""
    import torch

    for name in _FOR_GESTURES:
        importlib.import_module(name)
    # The first optimiser imports as much again as torch itself.
    torch.optim.AdamW([torch.zeros(1)])
