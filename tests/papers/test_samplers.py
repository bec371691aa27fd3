"""HMC and Bayes by backprop, against posteriors that are known in closed form."""

import numpy as np
import pytest
import torch
from scipy import optimize

from tests.benchmarks import bayesian_networks, hamiltonian

DESIGN = np.array([[1, 0.5], [1, 1.0], [1, 1.5], [1, 2.5]])
Y, NOISE = np.array([0.2, 1.1, 1.3, 2.9]), 0.5
PRECISION = np.eye(2) + DESIGN.T @ DESIGN / NOISE**2
MEAN = np.linalg.solve(PRECISION, DESIGN.T @ Y / NOISE**2)


def test_hmc_finds_the_posterior_of_a_linear_regression():
    def log_density(weights):
        errors = (Y - weights @ DESIGN.T) / NOISE
        return -((errors**2).sum(1) + (weights**2).sum(1)) / 2, errors @ DESIGN / NOISE - weights

    rng = np.random.default_rng(0)
    chains = hamiltonian.sample(log_density, rng.normal(0, 3, (40, 2)), rng, 500, 200, leaps=5)
    draws = np.concatenate(chains.draws)
    assert draws.mean(0) == pytest.approx(MEAN, abs=0.015)
    assert np.cov(draws.T) == pytest.approx(np.linalg.inv(PRECISION), rel=0.05)
    assert chains.acceptance == pytest.approx(hamiltonian.TARGET_ACCEPTANCE, abs=0.05)
    assert hamiltonian.split_r_hat(chains.draws).max() < 1.01


def test_r_hat_tells_of_chains_that_differ_or_drift():
    draws = np.random.default_rng(0).normal(size=(1000, 4, 3))
    draws[:, 0, 1] += 2
    draws[500:, :, 2] += 2
    # Eight half chains of variance 1, of which two and then four have a mean of 2.
    expected = np.sqrt([1, 1 + 6 / 7, 1 + 8 / 7])
    assert hamiltonian.split_r_hat(draws) == pytest.approx(expected, abs=0.04)


def test_bayes_by_backprop_finds_the_best_independent_gaussians():
    design, y = torch.tensor(DESIGN).float(), torch.tensor(Y).float()

    def log_likelihood(weights):
        return -((weights @ design.T - y) / NOISE).square().sum(1) / 2

    mean, deviation = bayesian_networks.bayes_by_backprop(log_likelihood, 2, 0, 1000, 64)
    assert mean.numpy() == pytest.approx(MEAN, abs=0.03)
    assert deviation.numpy() == pytest.approx(PRECISION.diagonal() ** -0.5, rel=0.05)


def test_the_network_s_density_has_the_gradient_that_it_gives():
    posterior = bayesian_networks.NetworkPosterior(DESIGN[:, 1], Y, NOISE)
    hidden = np.random.default_rng(0).normal(size=10)
    expected = optimize.approx_fprime(hidden, lambda point: posterior.log_density(point)[0])
    assert posterior.log_density(hidden[None])[1][0] == pytest.approx(expected, abs=1e-5)


def test_hmc_over_the_hidden_layer_agrees_with_whole_networks_weighted_by_likelihood():
    x, y, grid = np.array([[-1, 0, 1], [1, -1, 2], [-2, 0.5, 2]])
    rng = np.random.default_rng(0)
    networks = torch.tensor(rng.normal(size=(400_000, 7)))
    fits, outputs = (
        bayesian_networks.outputs(networks, torch.tensor(at)).numpy() for at in (x, grid)
    )
    weights = np.exp(-(((fits - y) / 0.7) ** 2).sum(1) / 2)
    mean = np.average(outputs, 0, weights)
    spread = np.average((outputs - mean) ** 2, 0, weights) ** 0.5

    posterior = bayesian_networks.NetworkPosterior(x, y, 0.7)
    chains = hamiltonian.sample(posterior.log_density, rng.normal(size=(50, 4)), rng, 300, 100, 8)
    functions = posterior.functions(np.concatenate(chains.draws), grid, rng)
    assert functions.mean(0) == pytest.approx(mean, abs=0.12)
    assert functions.std(0) == pytest.approx(spread, rel=0.06)
