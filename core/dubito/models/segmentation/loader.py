"""The batches of a training step: one for each network of an ensemble."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from dubito.models.segmentation.crops import CropSource, Example
from dubito.models.segmentation.device_crops import DeviceCrops


class HostLoader:
    def __init__(self, examples: Sequence[Example], size: int, side: int) -> None:
        self.order = list(examples), size, side
        self._sources: Sequence[CropSource] = ()

    def draw(self, sources: Sequence[CropSource]) -> None:
        """Choose the next batches, one from each source."""
        self._sources = sources

    def batches(self, generator: torch.Generator) -> Iterator[list[Tensor]]:
        """The parts of each `Batch`."""
        for source in self._sources:
            yield [torch.from_numpy(part) for part in source.batch(*self.order)]


class DeviceLoader:
    """As `HostLoader`, on a graphics card. Its `batches` can be part of a CUDA graph."""

    def __init__(
        self, examples: Sequence[Example], size: int, side: int, crops: DeviceCrops
    ) -> None:
        self.order = list(examples), size, side
        self._crops = crops
        self._count = 0

    def draw(self, sources: Sequence[CropSource]) -> None:
        plans = [plan for s in sources for plan in s.plans(*self.order, with_grain=False)]
        self._crops.load(plans)
        self._count = len(plans)

    def batches(self, generator: torch.Generator) -> Iterator[list[Tensor]]:
        _, size, side = self.order
        for first in range(0, self._count, size):
            grain = torch.randn(size, 1, side, side, generator=generator, device=generator.device)
            yield self._crops.cut(slice(first, first + size), grain)
