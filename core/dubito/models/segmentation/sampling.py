"""From pixel features to a mask and its uncertainty, a few pixels at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dubito.geometry import Rect
from dubito.models.segmentation.head import Passes
from dubito.quantify.doubt_maps import MAP_NAMES
from dubito.uncertainty.dhc import MaskConfidence, MaskEvidence, ObjectForecast
from dubito.uncertainty.passes import PassSummary

_CPU_VALUES = 900_000
"""Held at once over all passes: few enough to stay in a processor's cache."""
_GPU_VALUES = 60_000_000


class PixelDecision(NamedTuple):
    """As in `Segmentation`."""

    mask: np.ndarray
    foreground: np.ndarray


@dataclass(frozen=True)
class Segmentation:
    """Arrays have the region's shape. The variance maps are summed over classes."""

    mask: np.ndarray
    """int16 output indices; 0 is background."""
    foreground: np.ndarray
    """float32 probability of any class but background."""
    maps: dict[str, np.ndarray]
    """float16 `entropy`, `aleatoric` and `epistemic`."""
    confidence: MaskConfidence
    class_shares: list[float]
    information: float | None = None
    """Mean mutual information, if it was asked for."""
    objects: np.ndarray | None = None
    object_count: int | None = None
    object_forecast: ObjectForecast | None = None
    """These three come from a model that parts objects."""

    @property
    def dhc(self) -> float:
        return float(self.confidence.dhc(self.object_forecast))

    @property
    def forecast(self) -> float:
        """Of object F1, or of Dice where objects are not parted. It is not yet recalibrated."""
        return float(self.confidence.forecast(self.object_forecast).nan_to_num(0))


class Sampler:
    """Runs every pass of some heads over a region, part by part, and gathers the results."""

    def __init__(self, heads: Sequence[Passes], region: Rect, with_information: bool) -> None:
        self._heads = heads
        self._region = region
        self._evidence = MaskEvidence()
        self._mask = np.empty(region.shape, np.int16)
        self._foreground = np.empty(region.shape, np.float32)
        self._maps = np.empty((len(MAP_NAMES), *region.shape), np.float16)
        self._information = 0.0 if with_information else None

    @torch.inference_mode()
    def add(
        self, features: Sequence[Tensor], part: Rect, spread: Tensor | None = None
    ) -> PixelDecision:
        """`features` are each head's (rows, columns, features) over `part`.

        `spread` is what each pixel's novelty adds to the passes. It changes no decision.
        """
        masks, background, maps, information = [], [], [], []
        for plain, wide in self._summaries(features, spread):
            masks.append(_likeliest(plain.mean))
            background.append(plain.mean[0])
            self._evidence.add(plain.mean, masks[-1], wide.passes)
            maps.append(torch.stack(maps_of(plain, wide)).half())
            if self._information is not None:
                information.append(wide.information.sum())
        if self._information is not None:
            self._information += float(sum(information)) / self._region.area
        rows, columns = part.within(self._region).slices
        decision = _decision(masks, background, part)
        self._mask[rows, columns], self._foreground[rows, columns] = decision
        self._maps[:, rows, columns] = torch.cat(maps, 1).view(-1, *part.shape).cpu().numpy()
        return decision

    def result(self) -> Segmentation:
        return Segmentation(
            self._mask,
            self._foreground,
            dict(zip(MAP_NAMES, self._maps, strict=True)),
            self._evidence.confidence(),
            self._evidence.class_shares(),
            self._information,
        )

    def _summaries(
        self, features: Sequence[Tensor], spread: Tensor | None
    ) -> Iterator[tuple[PassSummary, PassSummary]]:
        """Of the passes as the dropped weights make them, and with the spread."""
        flat = [theirs.flatten(0, 1) for theirs in features]
        spread = None if spread is None else spread.flatten()
        for some in _batches(self._heads, flat[0]):
            pairs = zip(self._heads, flat, strict=True)
            if spread is None:
                plain = _summary([head.probabilities(f[some]) for head, f in pairs])
                yield plain, plain
            else:
                both = [head.plain_and_spread(f[some], spread[some]) for head, f in pairs]
                yield _summary([plain for plain, _ in both]), _summary([wide for _, wide in both])


@torch.inference_mode()
def decide(heads: Sequence[Passes], features: Sequence[Tensor]) -> PixelDecision:
    """As `Sampler.add` does, but with no doubt worked out."""
    pairs = [(head, f.flatten(0, 1)) for head, f in zip(heads, features, strict=True)]
    batches = _batches(heads, pairs[0][1])
    each = [torch.cat([head.mean(flat[some]) for some in batches], 1) for head, flat in pairs]
    mean = torch.stack(each).mean(0) if len(each) > 1 else each[0]
    return _decision([_likeliest(mean)], [mean[0]], Rect.of_shape(features[0].shape))


def _batches(heads: Sequence[Passes], pixels: Tensor) -> list[slice]:
    passes, width, classes = heads[0].shape
    room = _CPU_VALUES if pixels.is_cpu else _GPU_VALUES
    at_once = max(64, room // (passes * (width + 2 * classes * len(heads))))
    return [slice(start, start + at_once) for start in range(0, len(pixels), at_once)]


def maps_of(plain: PassSummary, wide: PassSummary) -> list[Tensor]:
    """In the order of `MAP_NAMES`. Novelty is no fault of the image, and so not aleatoric."""
    return [wide.entropy, plain.aleatoric.sum(0), wide.epistemic.sum(0)]


def _summary(drawn: list[Tensor]) -> PassSummary:
    return PassSummary(torch.cat(drawn) if len(drawn) > 1 else drawn[0])


def _decision(masks: list[Tensor], background: list[Tensor], part: Rect) -> PixelDecision:
    flat = torch.cat(masks), 1 - torch.cat(background)
    return PixelDecision(*(values.view(part.shape).cpu().numpy() for values in flat))


def _likeliest(probabilities: Tensor) -> Tensor:
    if len(probabilities) == 2:
        return (probabilities[1] > probabilities[0]).short()
    # Several times faster on the CPU than argmax over the first axis.
    return probabilities.max(0).indices.short()
