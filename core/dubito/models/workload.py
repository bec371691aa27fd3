"""How much is done in one step, to suit the device. It never changes a prediction."""

from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor

from dubito.models import device_lock
from dubito.models.hardware import Device
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import EnsembleMember

EXAMPLE_BYTES = 400_000_000
"""A round trains on as many labels as fit in this: the new ones first, then a random draw."""
_MAX_GPU_BATCH = 32
_MAX_READERS = 6
_GPU_TILES = 2304, 1280, 1024, 512
"""The first two take a region of 2,048 or 1,024 pixels with its margin in one piece. A prediction
holds less for each pixel than a training step, so a tile that could be trained on is safe."""
_GPU_SHARE = 0.4
"""Of the free memory, for what a step keeps. Gradients and workspace take as much again."""


@dataclass
class DeviceBudget:
    device: Device
    halvings: int = 0
    """How often memory has run out."""

    def halve(self) -> None:
        self.halvings += 1
        if self.device.is_gpu:
            with device_lock.LOCK:
                torch.get_device_module(self.device.handle).empty_cache()

    @property
    def pictures(self) -> int:
        """How many go through a backbone at once."""
        return max(1, (64 if self.device.is_gpu else 16) >> self.halvings)

    @property
    def readers(self) -> int:
        """How many threads turn whole images into features, each with a batch of its own."""
        cores = 1 if self.device.is_gpu else min(torch.get_num_threads(), _MAX_READERS)
        return max(1, cores >> self.halvings)

    @property
    def tuning_batch(self) -> int:
        return max(1, (32 if self.device.is_gpu else 8) >> self.halvings)

    @property
    def example_bytes(self) -> int:
        return EXAMPLE_BYTES >> min(self.halvings, 3)

    @property
    def crop(self) -> int:
        """Small crops teach most in a second, but below this a network leans on their edges."""
        return 128 if self.device.is_gpu else 96

    def batch(self, architecture: Architecture) -> int:
        if self.device.free_bytes is not None:
            room = _GPU_SHARE * self.device.free_bytes
            per_crop = self.crop**2 * kept_bytes_per_pixel(architecture)
            size = min(_MAX_GPU_BATCH, int(room / per_crop))
        else:
            size = architecture.trunk.batch
        return max(2, size >> self.halvings)

    def tile(self, architecture: Architecture) -> int:
        if self.device.free_bytes is not None:
            room = _GPU_SHARE * self.device.free_bytes / kept_bytes_per_pixel(architecture)
            side = next((side for side in _GPU_TILES if side**2 <= room), _GPU_TILES[-1])
        else:
            side = architecture.trunk.tile
        return max(64, side >> self.halvings)


@cache
def kept_bytes_per_pixel(architecture: Architecture) -> float:
    """What a float32 training step keeps for its backward pass, measured on empty tensors.

    An ensemble's networks take their turns, so it is that of one.
    """

    def kept(side: int) -> int:
        sizes: dict[int, Tensor] = {}
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.setdefault(id(t), t), id):  # type: ignore[arg-type]
            member.trunk(torch.empty(2, architecture.channels, side, side))
        return sum(tensor.nbytes for tensor in sizes.values())

    with torch.device("meta"):
        member = EnsembleMember(replace(architecture, networks=1), 0)
        trunk = (kept(64) - kept(32)) / (2 * (64**2 - 32**2))
    return trunk + 4 * (2 * len(member.head.hidden.bias) + 5 * architecture.classes)
