"""Overlap between a predicted mask and a label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Overlap:
    """Dice and IoU, in 0..1, for each class id that the label or the prediction shows."""

    dice: dict[int, float]
    iou: dict[int, float]

    @classmethod
    def of(cls, pixels: dict[int, np.ndarray]) -> "Overlap":
        """From `pixel_counts`."""
        return cls(
            dice={k: float(2 * n[0] / (n[1] + n[2])) for k, n in pixels.items()},
            iou={k: float(n[0] / (n[1] + n[2] - n[0])) for k, n in pixels.items()},
        )

    @property
    def mean_dice(self) -> float:
        """Over the classes shown; 1 if both agree that there is nothing."""
        return float(np.mean(list(self.dice.values()) or [1.0]))

    @property
    def mean_iou(self) -> float:
        return float(np.mean(list(self.iou.values()) or [1.0]))


def pixel_counts(predicted: np.ndarray, label: np.ndarray) -> dict[int, np.ndarray]:
    """Overlapping, predicted and true pixels of each class id, where `label` is not negative.

    Background is left out, and so is a class that neither raster shows.
    """
    labelled = label >= 0
    predicted, label = predicted[labelled], label[labelled]
    size = int(max(predicted.max(initial=0), label.max(initial=0))) + 1
    sides = label[predicted == label], predicted, label
    counts = np.stack([np.bincount(side, minlength=size) for side in sides], axis=1)
    return {k: counts[k] for k in range(1, size) if counts[k].any()}


def overlap(predicted: np.ndarray, label: np.ndarray) -> Overlap:
    """Compare two rasters of class ids where `label` is not negative. Background is left out."""
    return Overlap.of(pixel_counts(predicted, label))


def standard_error(values: Sequence[float]) -> float | None:
    """Of the mean; None for fewer than two values."""
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None
