"""What a task supplies to the loop. Importing this module does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.steps import Steps
from dubito.study.labels import LabelInForce
from dubito.study.records import Item, Problem, Score, Version
from dubito.study.study import Study


@dataclass(frozen=True)
class Prediction:
    """The arrays are read-only, and cover the region that was asked for."""

    score: Score
    mask: np.ndarray
    """int16 class ids."""
    maps: dict[str, np.ndarray]
    """float16 `entropy` in nats, and `aleatoric` and `epistemic` variance summed over classes."""
    objects: np.ndarray | None = None
    """uint32 ids that hold across the image, from a model that parts touching objects."""

    @property
    def nbytes(self) -> int:
        arrays = self.mask, self.objects, *self.maps.values()
        return sum(array.nbytes for array in arrays if array is not None)


class Model(Protocol):
    """Fixed weights, and all else that decides a prediction."""

    @property
    def recipe(self) -> dict[str, Any]: ...

    def weights(self) -> bytes: ...

    def predict(
        self, image: ScaledImage, region: Rect, with_objects: bool = True
    ) -> Steps[Prediction]: ...


class Preview(Protocol):
    """A model made ready to be refitted on one item."""

    def refit(self, strokes: np.ndarray) -> Steps[Prediction | None]:
        """None if the strokes cannot teach it anything yet."""


class Trainer(Protocol):
    def take(self, labels: Sequence[LabelInForce]) -> Steps[tuple[set[int], list[Problem]]]:
        """Train on these from now on. Returns the revisions taken, and the unreadable images."""

    def step(self) -> None: ...

    def candidate(self) -> Model: ...


class Task(Protocol):
    @property
    def device_name(self) -> str: ...

    def lacks(self, labels: Sequence[LabelInForce]) -> str | None:
        """What a person must still label before there is anything to learn."""

    def restore(self, version: Version) -> Model: ...

    def trainer(self, start: Model | None, seed: int) -> Trainer: ...

    def preview(self, model: Model | None, image: ScaledImage, region: Rect) -> Steps[Preview]: ...

    def quality(self, prediction: Prediction, revision_id: int) -> float:
        """The task's metric for one item. Higher is better."""

    def use_less_memory(self) -> None: ...


def task_for(study: Study, spare_cores: int = 0) -> Task:
    """The study's task. This imports torch, so call it on the thread that will do the work."""
    from dubito.learning.segment.task import SegmentTask
    from dubito.models.device import best_device

    return SegmentTask(study, best_device(spare_cores))


def warm_up() -> None:
    """Do the slow imports that any task will need."""
    import torch

    # The first optimiser imports as much again as torch itself.
    torch.optim.AdamW([torch.zeros(1)])


def predict_item(
    study: Study, model: Model, item: Item, with_objects: bool = True
) -> Steps[Prediction]:
    return (yield from model.predict(study.image_of(item), item.working, with_objects))
