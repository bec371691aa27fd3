"""Hamiltonian Monte Carlo (Neal 2011), and a check that its chains agree."""

from dataclasses import dataclass

import numpy as np

TARGET_ACCEPTANCE = 0.8
_FIRST_STEP = 0.01


@dataclass(frozen=True)
class Chains:
    draws: np.ndarray
    """(draws, chains, parameters), after the warm-up."""
    acceptance: float


def sample(log_density, start, rng, draws, warm_up, leaps):
    """`log_density` takes points (chains, parameters), and gives their values and gradients.

    Each chain tunes its step size in the warm-up alone. Every trajectory varies that size, so that
    none keeps coming back to its start.
    """
    point, sizes = start, np.full((len(start), 1), _FIRST_STEP)
    value, gradient = log_density(point)
    kept, accepted = [], []
    for turn in range(warm_up + draws):
        step, momentum = sizes * rng.uniform(0.5, 1.5, sizes.shape), rng.normal(size=point.shape)
        energy = (momentum**2).sum(1) / 2 - value
        new_point, new_gradient = point, gradient
        for _ in range(leaps):
            momentum = momentum + step / 2 * new_gradient
            new_point = new_point + step * momentum
            new_value, new_gradient = log_density(new_point)
            momentum = momentum + step / 2 * new_gradient
        fall = energy - ((momentum**2).sum(1) / 2 - new_value)
        chance = np.nan_to_num(np.exp(np.minimum(fall, 0)))
        moves = rng.random(len(point)) < chance
        point = np.where(moves[:, None], new_point, point)
        gradient = np.where(moves[:, None], new_gradient, gradient)
        value = np.where(moves, new_value, value)
        if turn < warm_up:
            sizes *= np.exp((chance[:, None] - TARGET_ACCEPTANCE) / np.sqrt(1 + turn))
        else:
            kept.append(point)
            accepted.append(moves)
    return Chains(np.array(kept), float(np.mean(accepted)))


def split_r_hat(draws):
    """Gelman and Rubin's R̂ of each quantity in (draws, chains, quantities), over half chains."""
    length = len(draws) // 2
    halves = np.concatenate([draws[:length], draws[-length:]], axis=1)
    within, between = halves.var(0, ddof=1).mean(0), halves.mean(0).var(0, ddof=1)
    return np.sqrt((length - 1) / length + between / within)
