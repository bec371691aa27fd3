"""The training step of a segmentation network."""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.models.muon import Muon
from dubito.models.segmentation.anchor import Anchor
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.crops import Example
from dubito.models.segmentation.loader import Loader
from dubito.models.segmentation.loss import boundary_cross_entropy, dice_cross_entropy
from dubito.models.segmentation.marker_training import MarkerOptimiser
from dubito.models.segmentation.preprocessing import Preprocessing
from dubito.models.workload import DeviceBudget

ADAM_RATE = 3e-3
MUON_RATE = 5e-3
BOUNDARY_WEIGHT = 2
_ANCHOR_WEIGHT = 0.2
"""Of the anchor's answers on unlabelled pixels, beside the labels."""
_WARM_UP_STEPS = 10
_LONGEST_AVERAGE = 200
_NARROWEST_FOR_MUON = 8


class NetworkTrainer:
    """Trains a copy of a network, and may be stopped after any step.

    The learning rate stays level, since more labels may come at any time. A running average of
    the weights takes the place of a falling rate.

    With an `anchor`, batch norm keeps its statistics, the trunk decays towards the anchor's, and
    the anchor's answers stand in for what partial labels leave out.
    """

    def __init__(
        self,
        start: BRUNet,
        preparation: Preprocessing,
        workload: DeviceBudget,
        seed: int,
        anchor: Anchor | None = None,
    ) -> None:
        self.trunk_rate = self.head_rate = 1.0
        """Shares of the usual learning rate."""
        self.pull = 0.0
        """The share of the way back to the anchor that each step takes."""
        self._anchor = anchor
        self._network = deepcopy(start).train(anchor is None)
        self._average = deepcopy(start).eval()
        self._preparation = preparation
        self._workload = workload
        device = workload.device
        trunks = [w for member in self._network.members for w in member.trunk.parameters()]
        kernels = {w: None for w in trunks if w.ndim == 4 and w.shape[1] >= _NARROWEST_FOR_MUON}
        self._markers = MarkerOptimiser(self._network)
        for kernel in self._markers.kernels:
            kernels.pop(kernel, None)
        gentle = [w for w in trunks if w not in kernels]
        gentle += [w for member in self._network.members for w in member.boundary.parameters()]
        heads = [w for member in self._network.members for w in member.head.parameters()]
        groups = [{"params": gentle}, {"params": heads}]
        self._optimisers = (
            Muon(kernels, MUON_RATE),
            torch.optim.AdamW(groups, ADAM_RATE, (0.9, 0.99), fused=True),
        )
        self._scaler = torch.GradScaler(device.handle.type, enabled=device.half == torch.float16)
        self._loader = Loader(start.architecture.channels, preparation, device, seed)
        self._masks = torch.Generator(device.handle).manual_seed(seed)
        self._moving = _floats(self._average), _floats(self._network)
        self._steps = 0

    def step(self, examples: Sequence[Example]) -> None:
        size, side = self._workload.batch(self._network.architecture), self._workload.crop
        self._steps += 1
        self._network.zero_grad()
        teacher = self._anchor if any(example.is_partial for example in examples) else None
        for number in range(len(self._network.members)):
            batch = self._loader.next(examples, size, side)
            self._scaler.scale(self._loss(number, batch, teacher)).backward()
        rates = MUON_RATE * self.trunk_rate, ADAM_RATE * self.trunk_rate, ADAM_RATE * self.head_rate
        groups = [group for optimiser in self._optimisers for group in optimiser.param_groups]
        for group, rate in zip(groups, rates, strict=True):
            group["lr"] = rate * min(1, self._steps / _WARM_UP_STEPS)
        for optimiser in self._optimisers:
            self._scaler.unscale_(optimiser)
        self._clip()
        for optimiser in self._optimisers:
            self._scaler.step(optimiser)
        self._scaler.update()
        self._markers.step()
        if self._anchor is not None:
            self._anchor.pull(self._network, self.pull)
        torch._foreach_lerp_(*self._moving, 1 / min(1 + self._steps / 10, _LONGEST_AVERAGE))

    def _loss(self, number: int, batch: list[Tensor], teacher: Anchor | None) -> Tensor:
        member, half = self._network.members[number], self._workload.device.half
        pixels, target, boundary = batch
        features = member.features(pixels, half)
        logits, edges = member.head(features, self._masks), member.boundary(features)[..., 0]
        loss = dice_cross_entropy(logits, target)
        if self._preparation.separate:
            loss = loss + BOUNDARY_WEIGHT * boundary_cross_entropy(edges, boundary)
        if teacher is None:
            return loss
        their_classes, their_edges = teacher.answers(number, pixels, half, self._masks)
        drift = teacher.disagreement(logits, their_classes)
        if self._preparation.separate:
            drift = drift + BOUNDARY_WEIGHT * functional.binary_cross_entropy_with_logits(
                edges, their_edges, reduction="none"
            )
        return loss + _ANCHOR_WEIGHT * (drift * (target < 0)).mean()

    def _clip(self) -> None:
        """After an overflow the scaler skips only the optimiser that met it. The other gets 0."""
        weights = list(self._network.parameters())
        norm = nn.utils.get_total_norm([w.grad for w in weights if w.grad is not None])
        most = len(self._network.members) ** 0.5
        nn.utils.clip_grads_with_norm_(weights, most, norm.nan_to_num(torch.inf, torch.inf))

    def result(self) -> BRUNet:
        """The averaged network so far, as a copy that later steps leave alone."""
        if not all(tensor.isfinite().all() for tensor in self._moving[0]):
            raise FloatingPointError("Training has led to weights that are not finite numbers.")
        return deepcopy(self._average)


def _floats(network: BRUNet) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
