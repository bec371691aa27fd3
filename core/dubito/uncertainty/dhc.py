"""DHC: a margin m against an uncertainty σ, shown as m / (m + σ) (after Ghoshal, eq. 5.4-5.7)."""

import torch
from torch import Tensor
from torch.nn import functional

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


def label_margin(mean: Tensor, threshold: Tensor) -> Tensor:
    """The share of the way from the threshold to sure, on either side of it."""
    return (mean - threshold).abs() / threshold.where(mean <= threshold, 1 - threshold)


def label_dhc(mean: Tensor, sigma: Tensor, threshold: Tensor) -> Tensor:
    """DHC of present against absent, from the passes' mean and standard deviation."""
    return dhc(label_margin(mean, threshold), sigma)


class MaskEvidence:
    """The sums behind a mask's DHC, gathered part by part."""

    def __init__(self) -> None:
        self._sums: Tensor | None = None

    def add(self, summary: PassSummary, mask: Tensor) -> None:
        """Add pixels: their passes (passes, classes, n), and their class indices (n)."""
        passes, mean = summary.passes, summary.mean
        chosen = torch.zeros_like(mean).scatter_(0, mask[None].long(), 1)
        whole = torch.stack([chosen.sum(1), mean.sum(1), (mean * chosen).sum(1)])
        best = passes[:, :1] if len(mean) == 2 else passes.amax(1, keepdim=True)
        votes = torch.ge(passes[:, 1:], best, out=torch.empty_like(passes[:, 1:]))
        each = torch.cat([votes.sum(2), votes.mul_(chosen[1:]).sum(2)])
        sums = torch.cat([whole, functional.pad(each, (1, 0))])
        # Apple's GPUs have no float64. A float32 sum is off by a ten-millionth at each part.
        self._sums = sums if self._sums is None else self._sums.add_(sums)

    def _totals(self) -> list[Tensor]:
        """By class: area, probability, probability inside, each pass's area, and its overlap.

        The last two are 0 for background.
        """
        if self._sums is None:
            raise ValueError("No pixel has been added.")
        sums = self._sums.cpu().double()
        return [*sums[:3], *sums[3:].chunk(2)]

    def class_shares(self) -> list[float]:
        """Mean probability of each class over the item, background first."""
        area, probability, *_ = self._totals()
        return (probability / area.sum()).tolist()

    def dhc(self) -> float:
        return float(mask_dhc(*self._totals()))


def mask_dhc(
    area: Tensor, probability: Tensor, inside: Tensor, pass_area: Tensor, pass_overlap: Tensor
) -> Tensor:
    """Soft Dice confidence against the passes' disagreement, from `MaskEvidence`'s sums.

    It goes by the classes that any pass shows. With none, all classes count, and the smoothing
    lets a surely empty field score high. It does not branch, so that it can be exported.
    """
    present = (pass_area.sum(0) + area)[1:] > 0
    counted = (present | ~present.any()).to(area.dtype)
    smooth = SMOOTHING_SHARE * area.sum()
    margin = (2 * inside + smooth) / (probability + area + smooth)
    agreement = ((2 * pass_overlap + smooth) / (pass_area + area + smooth)).mean(0)
    margin, agreement = ((k[1:] * counted).sum() / counted.sum() for k in (margin, agreement))
    return dhc(margin, 1 - agreement)
