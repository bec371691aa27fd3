"""Loading a backbone that will only be run, and not trained."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from dubito.errors import DubitoError
from dubito.models.classification.backbone import DAMAGED, Backbone, BackboneWeights, Files
from dubito.models.classification.resnet import FrozenResNet, is_plain_resnet
from dubito.steps import Steps


class FrozenBackbone(Protocol):
    def maps(self, pictures: np.ndarray) -> Steps[list[Tensor]]:
        """As `Backbone.forward`."""


def frozen_backbone(
    files: Files, tuned: Mapping[str, Tensor], device: torch.device
) -> FrozenBackbone:
    """`tuned` is where its weights differ from those in the files."""
    source = BackboneWeights.read(files, tuned)
    if not is_plain_resnet(source.config):
        return Backbone(source).to(device)
    try:
        return FrozenResNet(source, device)
    except (LookupError, TypeError) as error:
        raise DubitoError(DAMAGED) from error
