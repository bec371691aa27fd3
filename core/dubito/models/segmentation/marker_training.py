"""Training the weights by which a trunk reads channels beyond red, green and blue."""

import torch
from torch import nn

from dubito.models.segmentation.brunet import BRUNet

MARKER_RATE = 5e-2
_DECAY = 1.0
"""So that the weights of a marker that tells nothing stay near 0."""
_COLOUR_CHANNELS = 3


class MarkerOptimiser:
    """These weights start at 0, and so must learn fast however gently the rest of a trunk does."""

    def __init__(self, network: BRUNet) -> None:
        with torch.device("meta"):
            usual = list(network.architecture.trunk.build(_COLOUR_CHANNELS).parameters())
        self.kernels: list[nn.Parameter] = [
            weight
            for member in network.members
            for weight, other in zip(member.trunk.parameters(), usual, strict=True)
            if weight.shape != other.shape
        ]
        """Those that read the image, if it has further channels."""
        self._parts = [kernel.detach()[:, _COLOUR_CHANNELS:] for kernel in self.kernels]
        self._adam = torch.optim.AdamW(
            [{"params": self._parts}], MARKER_RATE, (0.9, 0.99), weight_decay=_DECAY, foreach=False
        )

    def step(self) -> None:
        """Once the gradients are unscaled."""
        for part, kernel in zip(self._parts, self.kernels, strict=True):
            if kernel.grad is not None:
                part.grad = kernel.grad[:, _COLOUR_CHANNELS:].nan_to_num(0, 0, 0)
        self._adam.step()
