"""DHC: a margin m against an uncertainty σ, shown as m / (m + σ) (after Ghoshal, eq. 5.4-5.7)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dubito.uncertainty.passes import PassSummary

SMOOTHING_SHARE = 0.001
"""Added to both sides of each Dice ratio, as a share of the item's area."""
FEWEST_OBJECTS = 5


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


class ObjectForecast(NamedTuple):
    f1: Tensor
    at_stake: Tensor
    """The objects that were found, and those that are thought to be missed."""

    @property
    def margin(self) -> Tensor:
        """The F1, with sure objects added to very few, so that a speck on glass heads no queue."""
        return 1 - (1 - self.f1) * (self.at_stake / FEWEST_OBJECTS).clamp_max(1)


class MaskConfidence(NamedTuple):
    """What a mask's pixels say of it, each in 0..1."""

    soft_dice: Tensor
    """The Dice that it would score if its probabilities were true."""
    class_certainty: Tensor
    """The chance that a pixel has the right class, given that it is rightly not background."""
    disagreement: Tensor
    """1 less the mean Dice of each pass's mask with it."""

    def forecast(self, objects: ObjectForecast | None) -> Tensor:
        return self.soft_dice if objects is None else objects.f1

    def dhc(self, objects: ObjectForecast | None) -> Tensor:
        """m is the share that should be right. σ is the rest, and the passes' disagreement."""
        margin = self.soft_dice if objects is None else objects.margin * self.class_certainty
        return dhc(margin, 1 - margin + self.disagreement)


class MaskEvidence:
    """The sums behind a `MaskConfidence`, gathered part by part."""

    def __init__(self) -> None:
        self._sums: Tensor | None = None

    def add(self, mean: Tensor, mask: Tensor, passes: Tensor) -> None:
        """Add pixels: probabilities (classes, n), class indices (n), and (passes, classes, n)."""
        chosen = torch.zeros_like(mean).scatter_(0, mask[None].long(), 1)
        whole = [chosen.sum(1), mean.sum(1), (mean * chosen).sum(1), chosen @ mean[0]]
        best = passes[:, :1] if len(mean) == 2 else passes.amax(1, keepdim=True)
        votes = torch.ge(passes[:, 1:], best, out=torch.empty_like(passes[:, 1:]))
        each = torch.cat([votes.sum(2), votes.mul_(chosen[1:]).sum(2)])
        sums = torch.cat([torch.stack(whole), functional.pad(each, (1, 0))])
        # Apple's GPUs have no float64. A float32 sum is off by a ten-millionth at each part.
        self._sums = sums if self._sums is None else self._sums.add_(sums)

    def _totals(self) -> list[Tensor]:
        """As `mask_confidence` takes them. The last two are 0 for background."""
        if self._sums is None:
            raise ValueError("No pixel has been added.")
        sums = self._sums.cpu().double()
        return [*sums[:4], *sums[4:].chunk(2)]

    def class_shares(self) -> list[float]:
        """Mean probability of each class over the item, background first."""
        area, probability, *_ = self._totals()
        return (probability / area.sum()).tolist()

    def confidence(self) -> MaskConfidence:
        return mask_confidence(*self._totals())


def mask_confidence(
    area: Tensor,
    probability: Tensor,
    inside: Tensor,
    background_inside: Tensor,
    pass_area: Tensor,
    pass_overlap: Tensor,
) -> MaskConfidence:
    """From sums by class: its area in the mask, its probability in all and within that area, the
    background's within that area, and each pass's area and overlap with it.

    Each Dice goes by the classes that it shows. With none, all classes count, and the smoothing
    lets a surely empty field score high. It does not branch, so that it can be exported.
    """
    smooth = SMOOTHING_SHARE * area.sum()
    soft_dice = (2 * inside + smooth) / (probability + area + smooth)
    agreement = ((2 * pass_overlap + smooth) / (pass_area + area + smooth)).mean(0)
    certainty = (inside[1:].sum() + smooth) / ((area - background_inside)[1:].sum() + smooth)
    return MaskConfidence(
        _mean_over_present(soft_dice, area),
        certainty.clamp_max(1),
        1 - _mean_over_present(agreement, pass_area.sum(0) + area),
    )


def _mean_over_present(values: Tensor, area: Tensor) -> Tensor:
    present = area[1:] > 0
    counted = (present | ~present.any()).to(values.dtype)
    return (values[1:] * counted).sum() / counted.sum()
