"""Overlap between a predicted mask and a label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Overlap:
    """Dice and IoU, in 0..1, for each class id that the label or the prediction shows."""

    dice: dict[int, float]
    iou: dict[int, float]

    @property
    def mean_dice(self) -> float:
        """Over the classes shown; 1 if both agree that there is nothing."""
        return float(np.mean(list(self.dice.values()) or [1.0]))

    @property
    def mean_iou(self) -> float:
        return float(np.mean(list(self.iou.values()) or [1.0]))


def overlap(predicted: np.ndarray, label: np.ndarray) -> Overlap:
    """Compare two rasters of class ids where `label` is not negative. Background is left out."""
    labelled = label >= 0
    predicted, label = predicted[labelled], label[labelled]
    size = int(max(predicted.max(initial=0), label.max(initial=0))) + 1
    both = np.bincount(label[predicted == label], minlength=size)
    total = np.bincount(predicted, minlength=size) + np.bincount(label, minlength=size)
    shown = [k for k in range(1, size) if total[k]]
    return Overlap(
        dice={k: float(2 * both[k] / total[k]) for k in shown},
        iou={k: float(both[k] / (total[k] - both[k])) for k in shown},
    )


def standard_error(values: Sequence[float]) -> float | None:
    """Of the mean; None for fewer than two values."""
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None
