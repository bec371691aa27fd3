"""Segmentation of any region of any image, tile by tile and without seams."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dubito.geometry import Rect
from dubito.models.brunet import BRUNet
from dubito.models.head import Passes
from dubito.models.sampling import Sampler, Segmentation
from dubito.quantify import objects
from dubito.steps import Steps

_BAND_PIXELS = 150_000
"""A processor runs the passes of this many pixels in one step."""


@dataclass(frozen=True)
class Picture:
    """An image as a trunk takes it. Regions are in pixels `shrink` times smaller than its own."""

    read: Callable[[Rect], np.ndarray]
    """Gives a part of it, normalised, as float32 (rows, columns, channels)."""
    bounds: Rect
    shrink: int = 1


@torch.inference_mode()
def trunk_features(
    network: BRUNet, picture: Picture, tile: Rect, half: torch.dtype | None = None
) -> list[Tensor]:
    """Each member's features of a tile, as (rows, columns, features).

    The tile is read with all the surroundings that can reach it, on the grid of the network's
    pooling, so the result is that of one run over the whole image.
    """
    architecture, shrink = network.architecture, picture.shrink
    needed = tile.aligned(shrink).reduced(shrink).grown(int(shrink > 1))
    extent = picture.bounds.grown(int(shrink > 1)).clipped(Rect(0, 0, 2**31, 2**31))
    needed = needed.clipped(extent)
    window = needed.grown(architecture.reach).clipped(extent).aligned(architecture.stride)
    pixels = picture.read(window.clipped(picture.bounds))
    overhang = [(0, want - have) for want, have in zip(window.shape, pixels.shape, strict=False)]
    batch = torch.from_numpy(np.pad(pixels, [*overhang, (0, 0)], mode="edge"))[None]
    batch, found = batch.to(network.device), []
    for member in network.members:
        features = member.features(batch, half)[0][needed.within(window).slices]
        if shrink > 1:
            planes = features[None].permute(0, 3, 1, 2)
            planes = functional.interpolate(planes, scale_factor=shrink, mode="bilinear")
            features = planes[0].permute(1, 2, 0)[tile.within(needed.enlarged(shrink)).slices]
        found.append(features)
    return found


@torch.inference_mode()
def boundary_of(network: BRUNet, features: list[Tensor]) -> np.ndarray:
    """float32 (rows, columns): 0 at an object's core, and 1 at its edge and outside it."""
    each = [member.boundary(f)[..., 0] for member, f in zip(network.members, features, strict=True)]
    return torch.stack(each).sigmoid_().mean(0).cpu().numpy()


@dataclass(frozen=True)
class TiledSegmenter:
    network: BRUNet
    passes: int
    seed: int
    tile: int
    half: torch.dtype | None = None
    smallest_object: int | None = None
    """In pixels. None finds no objects."""
    with_information: bool = False
    temperature: float = 1

    def segment(self, picture: Picture, image: Rect, region: Rect) -> Steps[Segmentation]:
        """Objects are found with a margin, so that every region agrees on those that it shares."""
        heads = [
            Passes(member.head, self.passes, self.seed, number, self.temperature)
            for number, member in enumerate(self.network.members)
        ]
        sampler = Sampler(heads, region, self.with_information)
        around = region.grown(objects.MARGIN if self.smallest_object else 0).clipped(image)
        mask, boundary = np.empty(around.shape, np.int16), np.empty(around.shape, np.float32)
        on_cpu = self.network.device.type == "cpu"
        for tile in around.split(self.tile):
            features = trunk_features(self.network, picture, tile, self.half)
            if self.smallest_object:
                boundary[tile.within(around).slices] = boundary_of(self.network, features)
            yield
            inside = tile.clipped(region)
            for part in tile.without(inside):
                some = [f[part.within(tile).slices] for f in features]
                mask[part.within(around).slices] = sampler.mask_alone(some, part)
            for part in inside.bands(_BAND_PIXELS // len(heads) if on_cpu else tile.area):
                some = [f[part.within(tile).slices] for f in features]
                mask[part.within(around).slices] = sampler.add(some, part)
                yield
        if not self.smallest_object:
            return sampler.result()
        mask, ids = objects.found(mask, boundary, around, region, self.smallest_object)
        return replace(sampler.result(), mask=mask, objects=ids)
