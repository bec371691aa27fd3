"""A predicted mask against a label of a whole item or of one crop, as counts that add up."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dubito.editing.raster import UNPAINTED, resized
from dubito.metrics.masks import Overlap, pixel_counts
from dubito.metrics.objects import IOU_LEVELS, ObjectCounts, object_counts
from dubito.quantify.objects import number_objects


@dataclass(frozen=True)
class MaskCounts:
    """Of one check, or of several that are `pooled`."""

    pixels: dict[int, np.ndarray]
    """For each class id that either side shows: overlapping, predicted and true pixels."""
    objects: ObjectCounts
    is_crop: bool

    @property
    def overlap(self) -> Overlap:
        return Overlap.of(self.pixels)

    @property
    def dice(self) -> float:
        """The mean over the classes shown; 1 if both agree that there is nothing."""
        return self.overlap.mean_dice

    @property
    def foreground(self) -> int:
        """Predicted and true pixels together, of all classes but background."""
        return int(sum(counts[1:].sum() for k, counts in self.pixels.items() if k > 0))

    @property
    def object_f1(self) -> float:
        """At an IoU of 0.5."""
        return float(self.objects.f1s[0])


def compare_masks(
    mask: np.ndarray,
    objects: np.ndarray | None,
    label: np.ndarray,
    label_objects: np.ndarray | None,
) -> MaskCounts:
    """All four span the item, in pixels of any size. A crop's label is unpainted outside the crop.

    `mask` and `label` hold class ids, and the others object ids. A label that does not tell objects
    apart is compared by connected parts on both sides.
    """
    found = resized(number_objects(mask, None if label_objects is None else objects), label.shape)
    seen = label != UNPAINTED
    return MaskCounts(
        pixel_counts(resized(mask, label.shape), label),
        object_counts(found * ((label >= 0) | ~seen), number_objects(label, label_objects), seen),
        is_crop=not seen.all(),
    )


def pooled(counts: Iterable[MaskCounts]) -> MaskCounts:
    """As if the checks were one picture. Figures of single crops are too noisy to average."""
    pixels: dict[int, np.ndarray] = {}
    matched, predicted, true, is_crop = np.zeros(len(IOU_LEVELS)), 0.0, 0.0, False
    for one in counts:
        pixels |= {k: pixels.get(k, 0) + theirs for k, theirs in one.pixels.items()}
        matched = matched + one.objects.matched
        predicted, true = predicted + one.objects.predicted, true + one.objects.true
        is_crop |= one.is_crop
    return MaskCounts(pixels, ObjectCounts(matched, predicted, true), is_crop)
