"""What the model says of each pixel."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.learning.task import Model
from dubito.steps import Steps
from dubito.study.records import Item, ItemScore
from dubito.study.study import Study


@dataclass(frozen=True)
class MaskPrediction:
    """The arrays are read-only, and cover the region that was asked for."""

    score: ItemScore
    mask: np.ndarray
    """int16 class ids."""
    maps: dict[str, np.ndarray]
    """float16 `entropy` in nats, and `aleatoric` and `epistemic` variance summed over classes."""
    objects: np.ndarray | None = None
    """uint32 ids that hold across the image, from a model that parts touching objects."""
    by_stain: tuple[int, ...] = ()
    """The classes that the stain has told apart, in place of the model."""

    @property
    def nbytes(self) -> int:
        arrays = self.mask, self.objects, *self.maps.values()
        return sum(array.nbytes for array in arrays if array is not None)


class MaskModel(Model, Protocol):
    def predict(self, image: ScaledImage, region: Rect) -> Steps[MaskPrediction]: ...


class Grader(Protocol):
    """Grades the nuclei of a prediction by their stain, where its version does not know how."""

    def of_item(
        self,
        item: Item,
        version_id: int | None,
        prediction: MaskPrediction,
        strokes: np.ndarray | None = None,
    ) -> MaskPrediction: ...


class QuickFitModel(Protocol):
    """A model made ready to be refitted on one item."""

    def refit(self, strokes: np.ndarray) -> Steps[MaskPrediction | None]:
        """None if the strokes cannot teach it anything yet."""


@runtime_checkable
class QuickFitting(Protocol):
    """A task that has a quick fit."""

    def preview(
        self, model: Model | None, image: ScaledImage, region: Rect
    ) -> Steps[QuickFitModel]: ...


def predict_item(study: Study, model: MaskModel, item: Item) -> Steps[MaskPrediction]:
    return (yield from model.predict(study.image_of(item), item.working))
