"""The training step of a segmentation network."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.models.cuda_graph import GraphRunner
from dubito.models.muon import Muon
from dubito.models.segmentation.anchor import Anchor, trunk_tensors
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.crops import CropSource, Example
from dubito.models.segmentation.device_crops import DeviceCrops
from dubito.models.segmentation.loader import DeviceLoader, HostLoader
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
_FIRST_LOSS_SCALE = 2.0**12
_LOSS_SCALE_GROWTH = 2 ** (1 / 500)


class NetworkTrainer:
    """Trains a copy of a network, and may be stopped after any step.

    The learning rate stays level, since more labels may come at any time. A running average of
    the weights takes the place of a falling rate.

    With an `anchor`, batch norm keeps its statistics, the trunk decays towards the anchor's, and
    the anchor's answers stand in for what partial labels leave out.

    A CUDA card replays most of a step as a graph. The learning rates and the average are applied
    outside it, in a few calls, and so may change at any step.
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
        self._muon = Muon(kernels, MUON_RATE)
        self._adam = torch.optim.AdamW(groups, ADAM_RATE, (0.9, 0.99), fused=True)
        self._weights, self._trunks = list(self._network.parameters()), trunk_tensors(self._network)
        self._loss_scale = torch.tensor(_FIRST_LOSS_SCALE, device=device.handle)
        """For float16 alone. Torch's `GradScaler` would wait for the card at each step."""
        self._loader: HostLoader | DeviceLoader | None = None
        self._runner = GraphRunner(device.handle, seed)
        self._moving = _floats(self._average), _floats(self._network)
        self._seed = seed
        self._steps = 0

    @property
    def uses_graph(self) -> bool:
        return self._runner.is_replaying

    def step(self, examples: Sequence[Example]) -> None:
        loader, architecture = self._loader_of(examples), self._network.architecture
        first = self._steps * architecture.networks
        rngs = (
            np.random.default_rng([self._seed, first + k]) for k in range(architecture.networks)
        )
        loader.draw([CropSource(architecture.channels, self._preparation, rng) for rng in rngs])
        self._runner.run(partial(self._find_directions, loader), self._written)
        self._steps += 1
        rates = MUON_RATE * self.trunk_rate, ADAM_RATE * self.trunk_rate, ADAM_RATE * self.head_rate
        groups = self._muon.param_groups + self._adam.param_groups
        for group, rate in zip(groups, rates, strict=True):
            group["lr"] = rate * min(1, self._steps / _WARM_UP_STEPS)
        self._muon.descend()
        self._adam.step()
        self._markers.step()
        if self._anchor is not None:
            self._anchor.pull(self._trunks, self.pull)
        torch._foreach_lerp_(*self._moving, 1 / min(1 + self._steps / 10, _LONGEST_AVERAGE))

    def _loader_of(self, examples: Sequence[Example]) -> HostLoader | DeviceLoader:
        architecture, device = self._network.architecture, self._workload.device
        size, side = self._workload.batch(architecture), self._workload.crop
        if self._loader is None or self._loader.order != (list(examples), size, side):
            self._runner.forget()
            self._loader = None  # So that a card never holds two sets of examples.
            if device.is_gpu:
                shape = size * architecture.networks, side, architecture.channels
                crops = DeviceCrops(examples, self._preparation, shape, device.handle)
                self._loader = DeviceLoader(examples, size, side, crops)
            else:
                self._loader = HostLoader(examples, size, side)
        return self._loader

    def _find_directions(self, loader: HostLoader | DeviceLoader, masks: torch.Generator) -> None:
        """Leaves them in the weights' `grad`. It keeps to the rules of `GraphRunner`."""
        if gradients := self._gradients():
            torch._foreach_zero_(gradients)
        is_scaled = self._workload.device.half == torch.float16
        teacher = self._anchor if any(example.is_partial for example in loader.order[0]) else None
        for number, batch in enumerate(loader.batches(masks)):
            loss = self._loss(number, batch, teacher, masks)
            (loss * self._loss_scale if is_scaled else loss).backward()
        gradients = self._gradients()
        norm = nn.utils.get_total_norm(gradients)
        if is_scaled:
            norm = self._unscale(gradients, norm)
        nn.utils.clip_grads_with_norm_(self._weights, len(self._network.members) ** 0.5, norm)
        self._muon.turn_gradients()

    def _unscale(self, gradients: list[Tensor], norm: Tensor) -> Tensor:
        """Returns their norm. After an overflow they are all 0, and the scale is halved."""
        is_finite = norm.isfinite()
        factor = is_finite / self._loss_scale
        for gradient in gradients:
            gradient.nan_to_num_(0, 0, 0).mul_(factor)
        self._loss_scale.mul_(0.5 + (_LOSS_SCALE_GROWTH - 0.5) * is_finite)
        return norm.nan_to_num(0, 0, 0) * factor

    def _gradients(self) -> list[Tensor]:
        return [weight.grad for weight in self._weights if weight.grad is not None]

    def _written(self) -> list[Tensor]:
        return [*self._gradients(), *self._network.buffers(), *self._muon.momenta, self._loss_scale]

    def _loss(
        self, number: int, batch: list[Tensor], teacher: Anchor | None, masks: torch.Generator
    ) -> Tensor:
        member, half = self._network.members[number], self._workload.device.half
        pixels, target, boundary = batch[0], batch[1].flatten(), batch[2].flatten()
        # With more axes, the head's ReLU would change a view, whose gradient costs three copies.
        features = member.features(pixels, half).flatten(0, 2)
        logits, edges = member.head(features, masks), member.boundary(features)[..., 0]
        loss = dice_cross_entropy(logits, target)
        if self._preparation.separate:
            loss = loss + BOUNDARY_WEIGHT * boundary_cross_entropy(edges, boundary)
        if teacher is None:
            return loss
        their_classes, their_edges = teacher.answers(number, pixels, half, masks)
        drift = teacher.disagreement(logits, their_classes)
        if self._preparation.separate:
            drift = drift + BOUNDARY_WEIGHT * functional.binary_cross_entropy_with_logits(
                edges, their_edges, reduction="none"
            )
        return loss + _ANCHOR_WEIGHT * (drift * (target < 0)).mean()

    def result(self) -> BRUNet:
        """The averaged network so far, as a copy that later steps leave alone."""
        if not all(tensor.isfinite().all() for tensor in self._moving[0]):
            raise FloatingPointError("Training has led to weights that are not finite numbers.")
        return deepcopy(self._average)


def _floats(network: BRUNet) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
