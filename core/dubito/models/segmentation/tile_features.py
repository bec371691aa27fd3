"""What a network's trunk makes of a tile, as if it had run over the whole image."""

from collections.abc import Callable
from dataclasses import dataclass
from math import lcm

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dubito.geometry import Rect
from dubito.models.segmentation.brunet import BRUNet
from dubito.steps import Steps, finish
from dubito.uncertainty import novelty
from dubito.uncertainty.novelty import PatchBank

_CELLS_AT_ONCE = 512


@dataclass(frozen=True)
class NetworkInput:
    """An image as a trunk takes it. Regions are in pixels `shrink` times smaller than its own."""

    read: Callable[[Rect], np.ndarray]
    """Gives a part of it, normalised, as float32 (rows, columns, channels)."""
    bounds: Rect
    shrink: int = 1


class TileInput:
    """A tile with all the surroundings that can reach it, on the grid of the network's pooling."""

    def __init__(self, network: BRUNet, picture: NetworkInput, tile: Rect) -> None:
        trunk, shrink = network.architecture.trunk, picture.shrink
        needed = tile.aligned(shrink).reduced(shrink).grown(int(shrink > 1))
        extent = picture.bounds.grown(int(shrink > 1)).clipped(Rect(0, 0, 2**31, 2**31))
        needed = needed.clipped(extent)
        window = needed.grown(max(trunk.reach, novelty.REACH)).clipped(extent)
        window = window.aligned(stride_of(network))
        pixels = picture.read(window.clipped(picture.bounds))
        if pixels.shape[:2] != window.shape:
            overhang = [(0, a - b) for a, b in zip(window.shape, pixels.shape, strict=False)]
            pixels = np.pad(pixels, [*overhang, (0, 0)], mode="edge")
        self._pixels = torch.from_numpy(np.ascontiguousarray(pixels)).to(network.device)
        self._network, self._shrink = network, shrink
        self._tile, self._needed, self._window = tile, needed, window

    def features(self, half: torch.dtype | None = None) -> Steps[list[Tensor]]:
        """Each member's, as (rows, columns, features)."""
        needed, each = self._needed.within(self._window), []
        for member in self._network.members:
            if self._pixels.is_cpu and half is None:
                features = yield from member.trunk.patchwise(self._pixels, needed)
            else:
                with torch.inference_mode():
                    features = member.features(self._pixels[None], half)[0][needed.slices]
            each.append(self._on_tile(features))
        return each

    @torch.inference_mode()
    def spread(self, patches: PatchBank) -> Tensor:
        """(rows, columns), as `PatchBank.spread` gives it for cells."""
        cells = patches.spread(self._pixels, _CELLS_AT_ONCE if self._pixels.is_cpu else None)
        spread = _enlarged(cells[..., None], novelty.CELL)
        return self._on_tile(spread[self._needed.within(self._window).slices])[..., 0]

    def _on_tile(self, values: Tensor) -> Tensor:
        if self._shrink == 1:
            return values
        place = self._tile.within(self._needed.enlarged(self._shrink))
        return _enlarged(values, self._shrink)[place.slices]


def stride_of(network: BRUNet) -> int:
    return lcm(network.architecture.trunk.stride, novelty.CELL)


def trunk_features(
    network: BRUNet, picture: NetworkInput, tile: Rect, half: torch.dtype | None = None
) -> list[Tensor]:
    """In one step, so for a small tile."""
    return finish(TileInput(network, picture, tile).features(half))


@torch.inference_mode()
def boundary_of(network: BRUNet, features: list[Tensor]) -> np.ndarray:
    """float32 (rows, columns): 0 at an object's core, and 1 at its edge and outside it."""
    each = [
        (member.boundary.weight.expand(len(theirs), 1, -1).bmm(theirs.mT))[:, 0]
        + member.boundary.bias
        for member, theirs in zip(network.members, features, strict=True)
    ]
    return torch.stack(each).sigmoid_().mean(0).cpu().numpy()


def _enlarged(values: Tensor, times: int) -> Tensor:
    planes = values[None].permute(0, 3, 1, 2)
    return functional.interpolate(planes, scale_factor=times, mode="bilinear")[0].permute(1, 2, 0)
