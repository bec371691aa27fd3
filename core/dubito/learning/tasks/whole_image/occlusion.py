"""A heatmap for a model with no backbone, from the cells of its histograms of gradients."""

import torch
from torch import Tensor

from dubito.models.classification.handcrafted import HOG_SIZE
from dubito.models.classification.hbnet import HBNet, HeadPasses

_ACROSS = 8
"""The cells of the histograms, each way."""


@torch.no_grad()
def occlusion_maps(network: HBNet, passes: HeadPasses, vectors: Tensor, classes: Tensor) -> Tensor:
    """(passes, classes, 8, 8) of one image's (views, features), for some classes.

    A cell's value is how far the class's logit falls when that cell is made like the train items'
    mean, as far as the heads can tell the two apart. A rise counts as 0.
    """
    scaler, cells = network.scaler, _ACROSS**2
    kept = scaler.components.shape[1]
    unusual = (scaler(vectors)[:, -kept:] * scaler.spread[:, -kept:]) @ scaler.components.T
    in_cell = torch.eye(cells).to(unusual).repeat_interleave(HOG_SIZE // cells, 1)
    occluded = vectors.float().repeat(1 + cells, 1, 1)
    occluded[1:, :, -HOG_SIZE:] -= in_cell[:, None] * unusual
    logits = passes.logits(occluded)
    if network.exclusive:  # What lifts all classes says nothing.
        logits = (logits - logits.mean(3, keepdim=True))[:, :, 0]
    else:
        logits = logits[..., 1]
    falls = (logits[:, :1] - logits[:, 1:])[..., classes]
    return falls.relu_().mT.unflatten(2, (_ACROSS, _ACROSS))
