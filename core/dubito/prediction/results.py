"""What a predictor answers."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dubito.editing.raster import resized
from dubito.geometry import Rect
from dubito.images.nuclear_channel import NuclearChannel
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.learning.tasks.whole_image.prediction import WholeImagePrediction
from dubito.quantify.objects import centred_in, number_objects, renumbered


@dataclass(frozen=True, kw_only=True, eq=False)
class SegmentationResult:
    """What a model of the task ``segment`` finds in an image, or in one field of it.

    Attributes
    ----------
    mask : (M, N) ndarray of int16
        Each pixel's class: 0 for background, else a key of `Predictor.classes`.
    objects : (M, N) ndarray of uint32
        Each pixel's object, numbered from 1, with 0 for none.
    uncertainty : (M, N) ndarray of float32
        The entropy of the mean of the passes, in nats, from 0 to ln(classes + 1).
    aleatoric : (M, N) ndarray of float32
        The variance that comes from the image, summed over the classes, from 0 to 1.
    epistemic : (M, N) ndarray of float32
        The variance between the passes, summed over the classes, from 0 to 1. It is high where
        the image is unlike every labelled one.
    object_count : int
        How many objects have their centre here, so that adding up fields counts each once.
    dhc : float
        The confidence in the whole mask, from 0 to 1. It is 0 if part of the file is damaged.
    expected_quality : float
        The forecast of the object F1 against a person's outlines, or of the Dice if the model
        does not part objects, from 0 to 1.
    unfamiliar : bool
        Whether the image is unlike those that the model learned from. If so, distrust `dhc`.
    region : Rect
        The ``x``, ``y``, ``width`` and ``height`` that the arrays cover, in the image's pixels.
    nuclear_channel : str or None
        The name of the channel in which nuclei were sought. None for a grey or brightfield image.
    downsample : float
        How many times the image was reduced for the model. Below 1, it was enlarged.
    """

    mask: NDArray[np.int16] = field(repr=False)
    objects: NDArray[np.uint32] = field(repr=False)
    uncertainty: NDArray[np.float32] = field(repr=False)
    aleatoric: NDArray[np.float32] = field(repr=False)
    epistemic: NDArray[np.float32] = field(repr=False)
    object_count: int
    dhc: float
    expected_quality: float
    unfamiliar: bool
    region: Rect
    nuclear_channel: str | None
    downsample: float

    @classmethod
    def _of(
        cls,
        found: MaskPrediction,
        level0: Rect,
        downsample: float,
        shape: tuple[int, ...],
        nuclear: NuclearChannel | None,
    ) -> Self:
        mask = resized(found.mask, shape).copy()
        ids = number_objects(mask, None if found.objects is None else resized(found.objects, shape))
        maps = {name: resized(found.maps[name], shape).astype(np.float32) for name in found.maps}
        return cls(
            mask=mask,
            objects=renumbered(ids),
            uncertainty=maps["entropy"],
            aleatoric=maps["aleatoric"],
            epistemic=maps["epistemic"],
            object_count=int(centred_in(np.unique(ids[ids > 0]), level0.reduced(downsample)).sum()),
            dhc=float(found.score.dhc),
            expected_quality=found.score.expected_quality or 0.0,
            unfamiliar=found.score.unfamiliar,
            region=level0,
            nuclear_channel=nuclear.name if nuclear else None,
            downsample=downsample,
        )


@dataclass(frozen=True, kw_only=True)
class ClassificationResult:
    """What a model of the task ``classify`` or ``multilabel`` says of a whole image.

    Attributes
    ----------
    probabilities : dict of str to float
        For each class, its mean probability over the passes.
    spreads : dict of str to float
        For each class, the standard deviation of its probability over the passes.
    decision : tuple of str
        The classes that are decided for: exactly one for ``classify``, and any number for
        ``multilabel``. It follows the model's thresholds and its study's costs, so it need not
        be the likeliest class.
    possible : tuple of str
        For ``classify``, the classes that cannot be ruled out (the conformal set).
    dhc : float
        The confidence in the answer, from 0 to 1. It is 0 if part of the file is damaged.
    unfamiliar : bool
        Whether the image is unlike those that the model learned from. If so, distrust `dhc`.
    """

    probabilities: dict[str, float]
    spreads: dict[str, float]
    decision: tuple[str, ...]
    possible: tuple[str, ...]
    dhc: float
    unfamiliar: bool

    @classmethod
    def _of(cls, found: WholeImagePrediction, classes: dict[int, str]) -> Self:
        names, estimates = classes.values(), found.classes
        return cls(
            probabilities=dict(zip(names, estimates.probability.tolist(), strict=True)),
            spreads=dict(zip(names, estimates.spread.tolist(), strict=True)),
            decision=tuple(classes[class_id] for class_id in found.present),
            possible=tuple(classes[class_id] for class_id in found.possible),
            dhc=float(found.score.dhc),
            unfamiliar=found.score.unfamiliar,
        )
