"""Training crops that are cut on a graphics card, from examples that are kept there.

A processor cuts them more slowly than a card learns from them. Here it only draws their plans.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from dubito.models.segmentation.crops import BLUR_SIGMA, CropPlan, Example
from dubito.models.segmentation.preprocessing import (
    MAX_DEVIATIONS,
    SPREADS_IN_A_UNIT,
    Preprocessing,
)

_COLOURS = 3
_UNSTAINED = np.zeros((_COLOURS, _COLOURS))


class Plans(NamedTuple):
    """The fields of some `CropPlan`s as float32 (N, values, 1, 1). The maps lead out of a crop."""

    example: Tensor
    to_pixels: Tensor
    to_label: Tensor
    stains: Tensor
    """All 0 where they are kept."""
    saturation: Tensor
    blur: Tensor
    contrast: Tensor
    noise: Tensor
    gain: Tensor
    offset: Tensor


class DeviceCrops:
    """Cuts what `CropSource` would, with fixed shapes and without waiting for the device."""

    def __init__(
        self,
        examples: Sequence[Example],
        preparation: Preprocessing,
        shape: tuple[int, int, int],
        handle: torch.device,
    ) -> None:
        """`shape` is the crops that one step takes, their side, and their channels."""
        count, side, channels = shape
        self._varies_stains = preparation.vary_stains
        mirror = preparation.mirror
        pixels = [_first_channels(example, channels) for example in examples]
        self._pixels = _Rasters(pixels, mirror, handle)
        self._targets = _Rasters([e.target[..., None] for e in examples], mirror, handle)
        unknown = np.zeros((1, 1), np.uint8)
        edges = [(unknown if e.boundary is None else e.boundary)[..., None] for e in examples]
        self._boundaries = _Rasters(edges, mirror, handle)

        def column(rows: Sequence[object], dtype: torch.dtype) -> Tensor:
            return torch.tensor(np.array(rows), dtype=dtype).view(len(rows), -1, 1, 1).to(handle)

        sources = [_sources(stored.shape[2], channels) for stored in pixels]
        self._sources = column(sources, torch.int64)
        self._levels = column([example.level for example in examples], torch.float32)
        self._is_rounded = column([stored.dtype.kind != "f" for stored in pixels], torch.bool)
        self._has_boundary = column([e.boundary is not None for e in examples], torch.bool)
        self._steps = torch.arange(side, dtype=torch.float32, device=handle)
        blur = cv2.GaussianBlur(np.eye(side, dtype=np.float32), (1, 0), 0, sigmaY=BLUR_SIGMA)
        self._blur = torch.from_numpy(blur).to(handle)
        self._widths = [1, 6, 6, _UNSTAINED.size, 1, 1, 1, 1, channels, channels]
        self._plans = torch.zeros(count, sum(self._widths), 1, 1, device=handle)

    def load(self, plans: Sequence[CropPlan]) -> None:
        """This waits for the device, which therefore never falls more than a step behind."""
        rows = [
            (
                plan.example,
                cv2.invertAffineTransform(plan.of_pixels),
                cv2.invertAffineTransform(plan.of_label),
                _UNSTAINED if plan.stains is None else plan.stains,
                *(plan.saturation, plan.blur, plan.contrast, plan.noise, plan.gain, plan.offset),
            )
            for plan in plans
        ]
        columns = [np.array(c, np.float32).reshape(len(rows), -1) for c in zip(*rows, strict=True)]
        self._plans.copy_(torch.from_numpy(np.hstack(columns))[..., None, None])

    def cut(self, which: slice, grain: Tensor) -> list[Tensor]:
        """The parts of a `Batch`, for some of the loaded plans. `grain` is (N, 1, side, side)."""
        plans = Plans(*self._plans[which].split(self._widths, 1))
        example = plans.example.flatten().long()
        x, y = self._places(plans.to_label)
        target = self._targets.nearest(example, x, y)
        boundary = self._boundaries.bilinear(example, x, y).round() / 255
        boundary = boundary.masked_fill((target < 0) | ~self._has_boundary[example], -1)
        pixels = self._rescanned(self._normalised(example, plans), plans, grain)
        return [pixels.permute(0, 2, 3, 1).contiguous(), target[:, 0], boundary[:, 0]]

    def _places(self, affine: Tensor) -> tuple[Tensor, Tensor]:
        """The x and y that each pixel of a crop comes from, as (N, 1, side, side)."""
        across, down, shift = affine.unflatten(1, (2, 3)).unbind(2)
        places = (across * self._steps + shift) + down * self._steps[:, None]
        return places[:, :1], places[:, 1:]

    def _normalised(self, example: Tensor, plans: Plans) -> Tensor:
        sources = self._sources[example]
        x, y = self._places(plans.to_pixels)
        pixels = self._pixels.bilinear(example, x, y, sources.clamp_min(0))
        pixels = pixels.round().where(self._is_rounded[example], pixels)
        if self._varies_stains:
            pixels[:, :_COLOURS] = _restained(pixels[:, :_COLOURS], plans)
        median, spread = self._levels[example].split(1, 1)
        scaled = (pixels - median) / (SPREADS_IN_A_UNIT * spread)
        return scaled.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS).masked_fill(sources < 0, 0)

    def _rescanned(self, pixels: Tensor, plans: Plans, grain: Tensor) -> Tensor:
        pixels = pixels.lerp(self._blur @ pixels @ self._blur.T, plans.blur)
        pixels = pixels.mean((2, 3), keepdim=True).lerp(pixels, plans.contrast)
        return plans.offset.addcmul(pixels.addcmul(plans.noise, grain), plans.gain)


class _Rasters:
    """Arrays (rows, columns, channels) of any sizes, end to end in one tensor."""

    def __init__(self, arrays: Sequence[np.ndarray], mirror: bool, handle: torch.device) -> None:
        kinds = {array.dtype.name for array in arrays}
        kind = kinds.pop() if kinds in ({"uint8"}, {"int16"}) else "float32"
        sizes = [array.size for array in arrays]
        self._values = torch.empty(sum(sizes), dtype=getattr(torch, kind), device=handle)
        for place, array in zip(self._values.split(sizes), arrays, strict=True):
            place.copy_(torch.from_numpy(np.array(array, kind, order="C").ravel()))
        layout = np.column_stack([np.cumsum(sizes) - sizes, [array.shape for array in arrays]])
        self._layout = torch.from_numpy(layout).long()[..., None, None].to(handle)
        self._mirror = mirror

    def nearest(self, number: Tensor, x: Tensor, y: Tensor) -> Tensor:
        start, rows, columns, depth = self._layout[number].split(1, 1)
        row, column = self._within(y.round(), rows), self._within(x.round(), columns)
        return self._values[start + (row * columns + column) * depth]

    def bilinear(self, number: Tensor, x: Tensor, y: Tensor, channels: Tensor | int = 0) -> Tensor:
        """float32 (N, channels, side, side)."""
        start, rows, columns, depth = self._layout[number].split(1, 1)
        left, top, first = x.floor(), y.floor(), start + channels
        downs = [self._within(row, rows) * (columns * depth) for row in (top, top + 1)]
        acrosses = [self._within(column, columns) * depth for column in (left, left + 1)]
        a, b, c, d = (self._values[i + j + first].float() for i, j in product(downs, acrosses))
        return a.lerp(b, x - left).lerp(c.lerp(d, x - left), y - top)

    def _within(self, place: Tensor, length: Tensor) -> Tensor:
        if not self._mirror:
            return place.long().clamp_min(0).minimum(length - 1)
        folded = place.long() % (2 * length)
        return folded.minimum(2 * length - 1 - folded)


def _first_channels(example: Example, channels: int) -> np.ndarray:
    planes = example.planes
    return (np.dstack(planes) if len(planes) > 1 else planes[0])[..., :channels]


def _sources(stored: int, channels: int) -> list[int]:
    """The stored channel that each input takes, as in `normalise`, or −1 for none."""
    given = [0] * _COLOURS if stored == 1 else list(range(stored))
    return given + [-1] * (channels - len(given))


def _restained(rgb: Tensor, plans: Plans) -> Tensor:
    density = -((rgb + 1) / 256).log()
    mixed = (plans.stains.unflatten(1, (_COLOURS, _COLOURS)) * density[:, None]).sum(2)
    theirs = (256 * (-mixed).exp() - 1).clamp_max(255)
    rgb = theirs.where((plans.stains != 0).any(1, keepdim=True), rgb)
    return rgb.mean(1, keepdim=True).lerp(rgb, plans.saturation)
