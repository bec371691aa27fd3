"""A network's weights as they are stored, together with its OOD detector."""

import safetensors.torch
import torch
from torch import Tensor, nn

from dubito.decisions.ood import OodDetector
from dubito.errors import DubitoError

_TUNED = "tuned."


def dump_weights(
    state: dict[str, Tensor], ood: OodDetector | None, tuned: dict[str, Tensor] | None = None
) -> bytes:
    """`tuned` is where a backbone's weights differ from the pretrained ones."""
    state = state | {_TUNED + name: tensor for name, tensor in (tuned or {}).items()}
    if ood is not None:
        state |= {name: torch.tensor(array) for name, array in ood.arrays().items()}
    return safetensors.torch.save({name: t.cpu().contiguous() for name, t in state.items()})


def load_weights(
    network: nn.Module, weights: bytes, subject: str
) -> tuple[OodDetector | None, dict[str, Tensor]]:
    """Fill the network, and return the rest. `subject` names the weights if they are damaged."""
    try:
        tensors = safetensors.torch.load(weights)
        tuned = {k.removeprefix(_TUNED): tensors.pop(k) for k in [*tensors] if k.startswith(_TUNED)}
        ood = OodDetector.taken_from(tensors)
        network.load_state_dict(tensors)
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise DubitoError(f"{subject} is damaged.") from error
    return ood, tuned
