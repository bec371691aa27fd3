"""Batches for a training step, made ahead on other threads where a graphics card would wait."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count

import numpy as np
import torch
from torch import Tensor

from dubito.models.device import Device
from dubito.models.segmentation.crops import CropSource, Example
from dubito.models.segmentation.preprocessing import Preprocessing


class Loader:
    """The n-th batch of a list of examples is the same with any number of threads."""

    def __init__(
        self, channels: int, preparation: Preprocessing, device: Device, seed: int
    ) -> None:
        self._channels = channels
        self._preparation = preparation
        self._device = device
        self._seed = seed
        self._pinned = device.handle.type == "cuda"
        self._pool = ThreadPoolExecutor(device.loaders, "dubito-crops") if device.loaders else None
        self._ahead: deque[Future[list[Tensor]]] = deque()
        self._order: tuple[list[Example], int, int] = [], 0, 0
        self._given = 0
        self._numbers = count()

    def next(self, examples: Sequence[Example], size: int, side: int) -> list[Tensor]:
        """The parts of a `Batch`, on the device."""
        if (order := (list(examples), size, side)) != self._order:
            while self._ahead:
                self._ahead.pop().cancel()
            self._order, self._numbers = order, count(self._given)
        self._given += 1
        if self._pool is None:
            batch = self._make(next(self._numbers), *order)
        else:
            while len(self._ahead) <= self._device.loaders:
                self._ahead.append(self._pool.submit(self._make, next(self._numbers), *order))
            batch = self._ahead.popleft().result()
        return [part.to(self._device.handle, non_blocking=self._pinned) for part in batch]

    def _make(self, number: int, examples: list[Example], size: int, side: int) -> list[Tensor]:
        rng = np.random.default_rng([self._seed, number])
        batch = CropSource(self._channels, self._preparation, rng).batch(examples, size, side)
        tensors = [torch.from_numpy(part) for part in batch]
        return [t.pin_memory() for t in tensors] if self._pinned else tensors
