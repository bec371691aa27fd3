"""The segmentation loss."""

import torch
from torch import Tensor


def dice_cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy plus soft Dice loss, over labelled pixels only.

    `logits` is (N, classes, H, W). `target` is (N, H, W): class indices, negative where nobody
    has labelled. Dice is taken over the whole batch and averaged over the non-background classes.
    """
    labelled = (target >= 0)[:, None]
    truth = target[:, None] == torch.arange(logits.shape[1], device=target.device)[:, None, None]
    log_probability = logits.contiguous().log_softmax(1)
    cross_entropy = -(log_probability * truth).sum() / labelled.sum().clamp_min(1)
    probability, truth = log_probability[:, 1:].exp() * labelled, truth[:, 1:]
    axes = (0, 2, 3)
    dice = (2 * (probability * truth).sum(axes) + 1) / (probability.sum(axes) + truth.sum(axes) + 1)
    return cross_entropy + 1 - dice.mean()
