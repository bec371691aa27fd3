"""Keeping a network near the one that it began as, so that a few labels erase nothing."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import BRUNet, twins


class Anchor:
    """A fixed copy of a given network, with the inputs and classes of the one that trains.

    `outputs` gives, for each class, the given network's output that stands for it, if any.
    """

    def __init__(
        self, given: BRUNet, outputs: Sequence[int | None], architecture: Architecture
    ) -> None:
        self._network = BRUNet(architecture, 0).placed(given.device).requires_grad_(False)
        self._network.take_weights(given, outputs)
        self._trunks = trunk_tensors(self._network)
        self._kinds = functional.one_hot(torch.tensor(twins(outputs))).to(given.device).float()
        """Sums the classes that the given network takes for one, and so leaves their split free."""

    def pull(self, trunks: list[Tensor], share: float) -> None:
        """Weight decay towards the given trunk in place of 0 (L2-SP; Li et al. 2018)."""
        torch._foreach_lerp_(trunks, self._trunks, share)

    @torch.no_grad()
    def answers(
        self, number: int, pixels: Tensor, half: torch.dtype | None, masks: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """One member's class probabilities (pixels, classes) and boundary (pixels,)."""
        member = self._network.members[number]
        features = member.features(pixels, half).flatten(0, 2)
        return member.head(features, masks).softmax(-1), member.boundary(features)[..., 0].sigmoid()

    def disagreement(self, logits: Tensor, answers: Tensor) -> Tensor:
        """Each pixel's cross-entropy against `answers`, over the given network's own classes."""
        ours = (logits.softmax(-1) @ self._kinds).clamp_min(1e-12)
        return -((answers @ self._kinds) * ours.log()).sum(-1)


def trunk_tensors(network: BRUNet) -> list[Tensor]:
    states = (member.trunk.state_dict() for member in network.members)
    return [tensor for state in states for tensor in state.values() if tensor.is_floating_point()]
