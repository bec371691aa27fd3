"""BRUNet: a residual U-Net whose last layers drop weights (Ghoshal, section 4.5)."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from dubito.models.segmentation.architecture import DROP_RATES, Architecture
from dubito.models.segmentation.head import Head

_UNSEEN_CLASS_LOGIT = -3.0


class EnsembleMember(nn.Module):
    """One whole network."""

    def __init__(self, architecture: Architecture, rate: float) -> None:
        super().__init__()
        spec = architecture.trunk
        self.trunk = spec.build(architecture.channels)
        self.head = Head(spec.features, spec.head_width, architecture.classes, rate)
        self.boundary = nn.Linear(spec.features, 1)
        """A logit that is high at an object's edge and outside it, and low at its core."""

    def features(self, pixels: Tensor, half: torch.dtype | None = None) -> Tensor:
        """(N, H, W, channels) to float32 (N, H, W, features). The trunk runs in `half`."""
        with torch.autocast(pixels.device.type, half, enabled=half is not None):
            return self.trunk(pixels.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).float()


class BRUNet(nn.Module):
    """One network, or an ensemble of them with their own weights and drop rates."""

    def __init__(self, architecture: Architecture, seed: int) -> None:
        super().__init__()
        self.architecture = architecture
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.members = [
                EnsembleMember(architecture, DROP_RATES[k % len(DROP_RATES)])
                for k in range(architecture.networks)
            ]
        self.networks = nn.ModuleList(self.members)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def placed(self, device: torch.device) -> Self:
        """On `device`, ready to predict, with channels last, which is faster on every device."""
        return self.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    @torch.no_grad()
    def take_weights(self, earlier: "BRUNet", outputs: Sequence[int | None]) -> None:
        """Go on from a network of this size. Input channels that it lacked start with no effect.

        `outputs` gives, for each class, the earlier output that it starts as, if any.
        """
        for number, member in enumerate(self.members):
            model = earlier.members[number % len(earlier.members)]
            theirs = model.state_dict()
            theirs["head.output.weight"], theirs["head.output.bias"] = output_rows(
                model.head, outputs
            )
            for name, tensor in member.state_dict().items():
                tensor.zero_()[tuple(map(slice, theirs[name].shape))].copy_(theirs[name])


def twins(outputs: Sequence[int | None]) -> list[int]:
    """The output that each class starts as. One that a model never learned takes its first."""
    return [1 if output is None else output for output in outputs]


def output_rows(head: Head, outputs: Sequence[int | None]) -> tuple[Tensor, Tensor]:
    """A head's last weights and biases for another list of classes. New ones start less likely."""
    rows = twins(outputs)
    handicap = head.output.bias.new_tensor(
        [_UNSEEN_CLASS_LOGIT if k is None else 0 for k in outputs]
    )
    return head.output.weight.detach()[rows], head.output.bias.detach()[rows] + handicap
