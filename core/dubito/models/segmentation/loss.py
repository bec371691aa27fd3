"""The segmentation losses."""

import torch
from torch import Tensor
from torch.nn import functional


def dice_cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy plus soft Dice loss, over labelled pixels only.

    `logits` is (..., classes). `target` is (...): class indices, negative where nobody has
    labelled. Dice is taken over the whole batch and averaged over the non-background classes.
    """
    classes, target = logits.shape[-1], target.flatten()
    labelled = target >= 0
    truth = target == torch.arange(classes, device=target.device)[:, None]
    log_probability = logits.reshape(-1, classes).T.contiguous().log_softmax(0)
    cross_entropy = -(log_probability * truth).sum() / labelled.sum().clamp_min(1)
    probability, truth = log_probability[1:].exp() * labelled, truth[1:]
    dice = (2 * (probability * truth).sum(1) + 1) / (probability.sum(1) + truth.sum(1) + 1)
    return cross_entropy + 1 - dice.mean()


def boundary_cross_entropy(logits: Tensor, boundary: Tensor) -> Tensor:
    """Against soft targets in 0..1 of the same shape, leaving out the negative ones."""
    known = (boundary >= 0).float()
    total = functional.binary_cross_entropy_with_logits(
        logits, boundary.clamp_min(0), known, reduction="sum"
    )
    return total / known.sum().clamp_min(1)
