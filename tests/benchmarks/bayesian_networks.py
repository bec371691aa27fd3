"""The posterior of a regression network with one input, by HMC and by Bayes by backprop.

The network has one hidden layer with ReLU. Every weight and bias has a standard normal prior, and
the noise is Gaussian with a known standard deviation.
"""

from dataclasses import dataclass

import numpy as np
import torch

from dubito.models.classification.head_training import rate_share


@dataclass(frozen=True)
class NetworkPosterior:
    """Given the hidden layer, the output layer's posterior is Gaussian.

    It is integrated out, which leaves the same posterior in a form that HMC crosses far sooner.
    A hidden layer is (..., 2 × width): its weights, and then its biases.
    """

    x: np.ndarray
    y: np.ndarray
    noise: float

    def log_density(self, hidden):
        """Up to a constant, with its gradient."""
        units = activations(hidden, self.x)
        covariance = self._covariance(units)
        precision = np.linalg.inv(covariance)
        weights = precision @ self.y
        value = np.linalg.slogdet(covariance)[1] + weights @ self.y + (hidden**2).sum(-1)
        slope = weights[..., None] * weights[..., None, :] - precision
        by_unit = (slope @ units) * (units > 0)
        return -value / 2, np.concatenate([self.x @ by_unit, by_unit.sum(-2)], -1) - hidden

    def functions(self, hidden, grid, rng):
        """For each hidden layer, the network on `grid` with an output layer drawn exactly.

        A draw from the prior is moved by the posterior's answer to its own noisy residuals.
        """
        units, grid_units = activations(hidden, self.x), activations(hidden, grid)
        weights = rng.normal(size=(*hidden.shape[:-1], units.shape[-1], 1))
        bias = rng.normal(size=(*hidden.shape[:-1], 1, 1))
        seen = rng.normal(units @ weights + bias, self.noise)
        pull = np.linalg.solve(self._covariance(units), self.y[:, None] - seen)
        weights, bias = weights + units.mT @ pull, bias + pull.sum(-2, keepdims=True)
        return (grid_units @ weights + bias)[..., 0]

    def _covariance(self, units):
        return units @ units.mT + 1 + self.noise**2 * np.eye(len(self.x))


def activations(hidden, x):
    """(..., inputs, width)."""
    weights, biases = np.split(hidden[..., None, :], 2, axis=-1)
    return np.maximum(0, x[:, None] * weights + biases)


def outputs(parameters, x):
    """Of networks (draws, 3 × width + 1), as (draws, inputs)."""
    weights, biases, output_weights = parameters[:, None, :-1].chunk(3, -1)
    return ((x[:, None] * weights + biases).relu() * output_weights).sum(-1) + parameters[:, -1:]


def bayes_by_backprop(log_likelihood, size, seed, steps, draws_per_step=8):
    """Independent Gaussians for `size` parameters with a standard normal prior (Blundell et al.).

    `log_likelihood` takes parameters (draws, size). Returns their means and deviations.
    """
    generator = torch.Generator().manual_seed(seed)
    mean = (0.3 * torch.randn(size, generator=generator)).requires_grad_()
    log_deviation = torch.full((size,), -4.0, requires_grad=True)
    optimiser = torch.optim.Adam([mean, log_deviation], fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.02 * rate_share(step, steps)
        deviation = log_deviation.exp()
        drawn = mean + deviation * torch.randn(draws_per_step, size, generator=generator)
        divergence = ((mean**2 + deviation**2 - 1) / 2 - log_deviation).sum()
        optimiser.zero_grad()
        (divergence - log_likelihood(drawn).mean()).backward()
        optimiser.step()
    return mean.detach(), log_deviation.detach().exp()
