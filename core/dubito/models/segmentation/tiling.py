"""Segmentation of any region of any image, tile by tile and without seams."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import lcm

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dubito.geometry import Rect
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.head import Passes
from dubito.models.segmentation.sampling import Sampler, Segmentation
from dubito.quantify import objects
from dubito.quantify.parting import Parting
from dubito.steps import Steps
from dubito.uncertainty import novelty
from dubito.uncertainty.novelty import PatchBank
from dubito.uncertainty.object_forecast import shipped_forecaster

_SURVEYED_PIXELS = 10_000
_BAND_PIXELS = 150_000
"""A processor runs the passes of this many pixels in one step."""


@dataclass(frozen=True)
class NetworkInput:
    """An image as a trunk takes it. Regions are in pixels `shrink` times smaller than its own."""

    read: Callable[[Rect], np.ndarray]
    """Gives a part of it, normalised, as float32 (rows, columns, channels)."""
    bounds: Rect
    shrink: int = 1


class TileInput:
    """A tile with all the surroundings that can reach it, on the grid of the network's pooling.

    What is made of it is therefore what one run over the whole image gives.
    """

    def __init__(self, network: BRUNet, picture: NetworkInput, tile: Rect) -> None:
        trunk, shrink = network.architecture.trunk, picture.shrink
        needed = tile.aligned(shrink).reduced(shrink).grown(int(shrink > 1))
        extent = picture.bounds.grown(int(shrink > 1)).clipped(Rect(0, 0, 2**31, 2**31))
        needed = needed.clipped(extent)
        window = needed.grown(max(trunk.reach, novelty.REACH)).clipped(extent)
        window = window.aligned(stride_of(network))
        pixels = picture.read(window.clipped(picture.bounds))
        overhang = [(0, a - b) for a, b in zip(window.shape, pixels.shape, strict=False)]
        padded = np.pad(pixels, [*overhang, (0, 0)], mode="edge")
        self._pixels = torch.from_numpy(padded).to(network.device)
        self._network, self._shrink = network, shrink
        self._tile, self._needed, self._window = tile, needed, window

    @torch.inference_mode()
    def features(self, half: torch.dtype | None = None) -> list[Tensor]:
        """Each member's, as (rows, columns, features)."""
        needed, members = self._needed.within(self._window).slices, self._network.members
        return [self._on_tile(m.features(self._pixels[None], half)[0][needed]) for m in members]

    @torch.inference_mode()
    def spread(self, patches: PatchBank) -> Tensor:
        """(rows, columns), as `PatchBank.spread` gives it for cells."""
        spread = _enlarged(patches.spread(self._pixels)[..., None], novelty.CELL)
        return self._on_tile(spread[self._needed.within(self._window).slices])[..., 0]

    def _on_tile(self, values: Tensor) -> Tensor:
        if self._shrink == 1:
            return values
        place = self._tile.within(self._needed.enlarged(self._shrink))
        return _enlarged(values, self._shrink)[place.slices]


def stride_of(network: BRUNet) -> int:
    return lcm(network.architecture.trunk.stride, novelty.CELL)


def _enlarged(values: Tensor, times: int) -> Tensor:
    planes = values[None].permute(0, 3, 1, 2)
    return functional.interpolate(planes, scale_factor=times, mode="bilinear")[0].permute(1, 2, 0)


def trunk_features(
    network: BRUNet, picture: NetworkInput, tile: Rect, half: torch.dtype | None = None
) -> list[Tensor]:
    return TileInput(network, picture, tile).features(half)


@torch.inference_mode()
def boundary_of(network: BRUNet, features: list[Tensor]) -> np.ndarray:
    """float32 (rows, columns): 0 at an object's core, and 1 at its edge and outside it."""
    each = [member.boundary(f)[..., 0] for member, f in zip(network.members, features, strict=True)]
    return torch.stack(each).sigmoid_().mean(0).cpu().numpy()


@dataclass(frozen=True)
class TileOutput:
    """What a network makes of one tile, with the means to ask each pass about any of its pixels."""

    mask: np.ndarray
    foreground: np.ndarray
    boundary: np.ndarray
    heads: list[Passes]
    features: list[Tensor]
    spread: Tensor | None

    def sampled(self, part: Rect, step: int) -> Segmentation:
        """Of every `step`-th pixel of a part each way, with its maps and its confidence."""
        lattice = np.s_[part.y : part.bottom : step, part.x : part.right : step]
        features = [theirs[lattice] for theirs in self.features]
        region = Rect.of_shape(features[0].shape)
        sampler = Sampler(self.heads, region, with_information=False)
        sampler.add(features, region, None if self.spread is None else self.spread[lattice])
        return sampler.result()

    @torch.inference_mode()
    def forecast(self, numbers: np.ndarray, where: np.ndarray) -> list[np.ndarray]:
        """As `ObjectForecaster.each`, of objects numbered from 1, and of what else is `where`."""
        rasters = numbers.astype(np.int64), self.foreground * where, self.boundary
        return [v.numpy() for v in shipped_forecaster().each(*map(torch.from_numpy, rasters))]

    @torch.inference_mode()
    def passes_at(self, where: np.ndarray, count: int, groups: np.ndarray) -> np.ndarray:
        """(count, groups, pixels): so many of the passes, at the true pixels of `where`.

        `groups` is (groups, outputs), and says which outputs' probabilities each one sums.
        """
        drawn = len(self.heads) * self.heads[0].shape[0]
        chosen = np.arange(count) * drawn // count
        summing = self.features[0].new_tensor(groups)
        found = [np.zeros((count, len(groups), 0), np.float32)]
        for pixels in torch.from_numpy(np.flatnonzero(where)).split(_SURVEYED_PIXELS):
            pairs = zip(self.heads, self.features, strict=True)
            each = torch.cat([head.probabilities(f.flatten(0, 1)[pixels]) for head, f in pairs])
            found.append((summing @ each[chosen]).cpu().numpy())
        return np.concatenate(found, axis=2)


@dataclass(frozen=True)
class TiledSegmenter:
    network: BRUNet
    passes: int
    seed: int
    tile: int
    half: torch.dtype | None = None
    parting: Parting | None = None
    """None finds no objects."""
    with_information: bool = False
    temperature: float = 1
    patches: PatchBank | None = None
    """With none, the passes take no account of novelty."""

    def segment(self, picture: NetworkInput, image: Rect, region: Rect) -> Steps[Segmentation]:
        """Objects are found with a margin, so that every region agrees on those that it shares."""
        heads = self.heads()
        sampler = Sampler(heads, region, self.with_information)
        around = region.grown(objects.MARGIN if self.parting else 0).clipped(image)
        mask = np.empty(around.shape, np.int16)
        foreground, boundary = np.empty((2, *around.shape), np.float32)
        on_cpu = self.network.device.type == "cpu"
        for tile in around.split(self.tile):
            seen = TileInput(self.network, picture, tile)
            features = seen.features(self.half)
            spread = seen.spread(self.patches) if self.patches else None
            if self.parting:
                boundary[tile.within(around).slices] = boundary_of(self.network, features)
            yield
            inside = tile.clipped(region)
            for part in tile.without(inside):
                some = [f[part.within(tile).slices] for f in features]
                place = part.within(around).slices
                mask[place], foreground[place] = sampler.decide(some, part)
            for part in inside.bands(_BAND_PIXELS // len(heads) if on_cpu else tile.area):
                own, place = part.within(tile).slices, part.within(around).slices
                some, theirs = [f[own] for f in features], None if spread is None else spread[own]
                mask[place], foreground[place] = sampler.add(some, part, theirs)
                yield
        if not self.parting:
            return sampler.result()
        mask, ids = objects.found(mask, foreground, boundary, around, region, self.parting)
        yield
        # The sliver of a neighbouring field's object would pass for a doubtful one.
        is_own, inner = objects.centred_in(ids, region), region.within(around).slices
        labels = objects.numbered_from_1(mask * is_own, ids)
        rasters = labels, foreground[inner] * is_own, boundary[inner]
        with torch.inference_mode():
            forecast = shipped_forecaster()(*map(torch.from_numpy, rasters))
        result = replace(sampler.result(), mask=mask, objects=ids)
        return replace(result, object_count=int(labels.max()), object_forecast=forecast)

    def survey(self, picture: NetworkInput, tile: Rect) -> Steps[TileOutput]:
        heads = self.heads()
        seen = TileInput(self.network, picture, tile)
        features = [theirs.contiguous() for theirs in seen.features(self.half)]
        spread = seen.spread(self.patches) if self.patches else None
        yield
        decision = Sampler(heads, tile, with_information=False).decide(features, tile)
        yield
        return TileOutput(*decision, boundary_of(self.network, features), heads, features, spread)

    def heads(self) -> list[Passes]:
        return [
            Passes(member.head, self.passes, self.seed, number, self.temperature)
            for number, member in enumerate(self.network.members)
        ]
