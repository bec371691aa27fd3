"""A network's weights as they are stored, together with what it knows of its training images."""

from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn

from dubito.decisions.ood import OodDetector
from dubito.errors import DubitoError
from dubito.uncertainty.novelty import PatchBank

_TUNED = "tuned."
_PATCHES = "familiar.patches"


class BesideWeights(NamedTuple):
    ood_detector: OodDetector | None
    tuned: dict[str, Tensor]
    """Where a backbone's weights differ from the pretrained ones."""
    patches: PatchBank | None


def dump_weights(
    state: dict[str, Tensor],
    ood: OodDetector | None,
    tuned: dict[str, Tensor] | None = None,
    patches: PatchBank | None = None,
) -> bytes:
    state = state | {_TUNED + name: tensor for name, tensor in (tuned or {}).items()}
    if ood is not None:
        state |= {name: torch.tensor(array) for name, array in ood.arrays().items()}
    if patches:
        state[_PATCHES] = patches.points
    return safetensors.torch.save({name: t.cpu().contiguous() for name, t in state.items()})


def load_weights(network: nn.Module, weights: bytes, subject: str) -> BesideWeights:
    """Fill the network, and return the rest. `subject` names the weights if they are damaged."""
    try:
        tensors = safetensors.torch.load(weights)
        tuned = {k.removeprefix(_TUNED): tensors.pop(k) for k in [*tensors] if k.startswith(_TUNED)}
        ood = OodDetector.taken_from(tensors)
        patches = PatchBank.of(tensors.pop(_PATCHES)) if _PATCHES in tensors else None
        network.load_state_dict(tensors)
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise DubitoError(f"{subject} is damaged.") from error
    return BesideWeights(ood, tuned, patches)
