"""What HBNet is trained for: plain, class-weighted, loss-calibrated, or Kukar's loss."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

_ORDER_WEIGHT = 2
_MIN_UTILITY = 1e-3
"""As a share of the highest cost. A utility must be above 0."""


@dataclass(frozen=True)
class Objective:
    kind: str
    """ "plain", "weighted", "loss-calibrated" or "kukar"."""
    costs: Tensor
    """(groups, truth, decision)."""
    shares: Tensor
    """(groups, answers): how common each answer is among the labels."""
    ordered: bool = False

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        """For logits (members, n, groups, answers) and answers (n, groups), negative if unknown.

        It is a mean over items, and a sum over groups and members.
        """
        known, truth = target >= 0, target.clamp_min(0).long()
        groups = torch.arange(len(self.costs), device=logits.device)
        chosen = functional.one_hot(truth, logits.shape[-1])
        if self.kind == "kukar":
            factors = kukar_factors(self.costs, self.shares)
            errors = factors[groups, truth] * (chosen - logits.softmax(-1))
            each = errors.square().sum(-1) / (2 * factors.amax((1, 2)).square()).clamp_min(1e-12)
        else:
            each = -(logits.log_softmax(-1) * chosen).sum(-1)
            if self.ordered:
                each = each + _ORDER_WEIGHT * _order_loss(logits, truth)
        if self.kind == "weighted":
            seen = (self.shares > 0).sum(1)
            each = each / (seen * self.shares[groups, truth]).clamp_min(1e-12)
        if self.kind == "loss-calibrated":
            each = each + self._lost_utility(logits.softmax(-1))
        return each.where(known, 0).sum() / len(target)

    def _lost_utility(self, probabilities: Tensor) -> Tensor:
        """−ln Σ_c u(c, h*) p_c, with h* the best decision under the members' mean (section 6.2)."""
        highest = self.costs.amax((1, 2), keepdim=True).clamp_min(1e-6)
        utility = (1 + _MIN_UTILITY) * highest - self.costs
        gains = torch.einsum("mngc,gch->mngh", probabilities, utility)
        best = gains.detach().mean(0).argmax(-1, keepdim=True)
        return -gains.take_along_dim(best[None], -1)[..., 0].log()


def kukar_factors(costs: Tensor, shares: Tensor) -> Tensor:
    """The costs, with the expected cost of mistaking each class on the diagonal (eq. 6.15-6.18)."""
    expected = (costs * shares[:, None]).sum(2) / (1 - shares).clamp_min(1e-6)
    return costs + expected.diag_embed()


def _order_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy of "this grade or milder", summed over the grades."""
    milder = logits.softmax(-1).cumsum(-1)[..., :-1].clamp(1e-6, 1 - 1e-6)
    is_so = truth[..., None] <= torch.arange(milder.shape[-1], device=truth.device)
    return -milder.where(is_so, 1 - milder).log().sum(-1)
