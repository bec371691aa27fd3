"""DHC: a margin m against an uncertainty σ, shown as m / (m + σ) (after Ghoshal, eq. 5.4-5.7)."""

import torch
from torch import Tensor

from dubito.uncertainty.passes import PassSummary

SMOOTHING_SHARE = 0.001
"""Added to both sides of each Dice ratio, as a share of the item's area."""


def dhc(margin: Tensor, sigma: Tensor) -> Tensor:
    """m / (m + σ), in 0..1. What is not finite counts as 0, so that it goes to a person."""
    return (margin / (margin + sigma)).nan_to_num(0, 0, 0).clamp(0, 1)


def class_dhc(summary: PassSummary) -> Tensor:
    """DHC of a choice of one class, per pixel or item: the summary's shape without classes."""
    first, second = summary.mean.topk(2, dim=0).values
    return dhc(first - second, summary.epistemic.sqrt().mean(0))


class MaskEvidence:
    """The sums behind a mask's DHC, gathered tile by tile."""

    def __init__(self, classes: int, passes: int) -> None:
        self._area = torch.zeros(classes, dtype=torch.float64)
        self._probability = torch.zeros_like(self._area)
        self._probability_inside = torch.zeros_like(self._area)
        self._pass_area = torch.zeros(passes, classes, dtype=torch.float64)
        self._pass_overlap = torch.zeros_like(self._pass_area)

    def add(self, mean: Tensor, mask: Tensor, pass_masks: list[Tensor]) -> None:
        """Add a tile: mean probabilities (classes, H, W), and class indices (H, W)."""
        classes = len(self._area)
        mask = mask.flatten().long()
        mean = mean.flatten(1)
        self._area += mask.bincount(minlength=classes).cpu()
        self._probability += mean.sum(1).cpu()
        chosen = mean.gather(0, mask[None])[0]
        self._probability_inside += mask.cpu().bincount(chosen.cpu().double(), classes)
        for number, pass_mask in enumerate(pass_masks):
            # One count gives both sums: odd bins hold the pixels that agree with the mask.
            voted = pass_mask.flatten()
            bins = (2 * voted + (voted == mask)).bincount(minlength=2 * classes).cpu()
            self._pass_area[number] += bins[0::2] + bins[1::2]
            self._pass_overlap[number] += bins[1::2]

    def class_shares(self) -> list[float]:
        """Mean probability of each class over the item, background first."""
        return (self._probability / self._area.sum()).tolist()

    def dhc(self) -> float:
        """Soft Dice confidence against the passes' disagreement, over the classes present.

        A class is present if any pass shows it. With none, all classes count, and the
        smoothing lets a surely empty field score high.
        """
        present = (self._pass_area.sum(0) + self._area) > 0
        present[0] = False
        if not present.any():
            present[1:] = True
        smooth = SMOOTHING_SHARE * self._area.sum()
        margin = (2 * self._probability_inside + smooth) / (self._probability + self._area + smooth)
        agreement = (2 * self._pass_overlap + smooth) / (self._pass_area + self._area + smooth)
        return float(dhc(margin[present].mean(), 1 - agreement[:, present].mean()))
