"""The training step of a segmentation network."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch

from dubito.models.brunet import BRUNet
from dubito.models.crops import CropSource, Example
from dubito.models.loss import dice_cross_entropy

LEARNING_RATE = 3e-3
_WARM_UP_STEPS = 10
_LONGEST_AVERAGE = 200


class NetworkTrainer:
    """Trains a copy of a network, and may be stopped after any step.

    The learning rate stays level, since more labels may come at any time. A running average of
    the weights takes the place of a falling rate.
    """

    def __init__(self, start: BRUNet, mirror: bool, seed: int) -> None:
        self._network = deepcopy(start).train()
        self._average = deepcopy(start).eval()
        self._optimiser = torch.optim.AdamW(self._network.parameters(), LEARNING_RATE, foreach=True)
        self._crops = CropSource(start.architecture.channels, mirror, np.random.default_rng(seed))
        self._masks = torch.Generator().manual_seed(seed)
        self._steps = 0

    def step(self, examples: Sequence[Example], batch_size: int) -> None:
        device = next(self._network.parameters()).device
        pixels, target = (
            torch.from_numpy(array).to(device) for array in self._crops.batch(examples, batch_size)
        )
        self._steps += 1
        for group in self._optimiser.param_groups:
            group["lr"] = LEARNING_RATE * min(1, self._steps / _WARM_UP_STEPS)
        members = self._network(pixels.permute(0, 3, 1, 2), self._masks)
        loss = torch.stack([dice_cross_entropy(logits, target) for logits in members]).sum()
        if not loss.isfinite():
            raise FloatingPointError("The training loss is not a finite number.")
        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), len(members), foreach=None)
        self._optimiser.step()
        self._update_average()

    def result(self) -> BRUNet:
        """The averaged network so far, as a copy that later steps leave alone."""
        return deepcopy(self._average)

    @torch.no_grad()
    def _update_average(self) -> None:
        weight = 1 / min(1 + self._steps / 10, _LONGEST_AVERAGE)
        pairs = zip(
            self._average.state_dict().values(), self._network.state_dict().values(), strict=True
        )
        for averaged, current in pairs:
            if averaged.is_floating_point():
                averaged.lerp_(current, weight)
