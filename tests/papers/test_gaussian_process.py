"""The baseline of Leibig et al., against exact integrals and against finite networks."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.gaussian_process.kernels import ConstantKernel

from tests.benchmarks.gaussian_process import ArcSine, ExpectationPropagation

X = np.array([[-1.5, 0.3], [-0.4, -1.0], [0.1, 0.8], [0.6, -0.2], [1.7, 1.1]])
PRESENT = np.array([False, True, False, True, True])


def exact_evidence(kernel, x, present):
    """Under a probit, labels are the signs of f plus unit noise, so this is an orthant's mass."""
    signs = np.where(present, 1, -1)
    covariance = (kernel(x) + np.eye(len(x))) * np.outer(signs, signs)
    return stats.multivariate_normal(cov=covariance, seed=0).cdf(np.zeros(len(x)))


@pytest.mark.parametrize("variance", [0.3, 5])
def test_the_kernel_is_the_covariance_of_a_wide_erf_network(variance):
    weights = np.random.default_rng(0).normal(0, (variance / 2) ** 0.5, (3, 400_000))
    units = special.erf(weights[0] + X @ weights[1:])
    expected, kernel = units @ units.T / units.shape[1], ArcSine(variance)
    assert kernel(X) == pytest.approx(expected, abs=0.005)
    assert kernel(X[:2], X[2:]) == pytest.approx(expected[:2, 2:], abs=0.005)
    assert kernel.diag(X) == pytest.approx(expected.diagonal(), abs=0.005)


@pytest.mark.parametrize("height", [1, 30])
def test_expectation_propagation_is_near_the_exact_posterior(height):
    kernel = ConstantKernel(height, "fixed") * ArcSine(2)
    new = np.array([[-2.0, 2.0], [0.2, 0.1], [3.0, -1.0]])
    model = ExpectationPropagation(kernel).fit(X, PRESENT)
    evidence = exact_evidence(kernel, X, PRESENT)
    exact = [exact_evidence(kernel, np.r_[X, [x]], [*PRESENT, True]) / evidence for x in new]
    assert model.log_evidence_ == pytest.approx(np.log(evidence), abs=0.02)
    assert model.predict_proba(new) == pytest.approx(np.c_[1 - np.array(exact), exact], abs=0.01)


def test_the_fitted_kernel_has_the_highest_evidence():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))
    present = np.sin(2 * x[:, 0]) + x[:, 1] > rng.normal(0, 0.5, 60)

    def loss(theta):
        height, variance = np.exp(theta)
        kernel = ConstantKernel(height, "fixed") * ArcSine(variance)
        return -ExpectationPropagation(kernel).fit(x, present).log_evidence_

    free = ConstantKernel(1, (0.01, 1e3)) * ArcSine(1, (0.01, 1e3))
    model = ExpectationPropagation(free).fit(x, present)
    assert model.log_evidence_ > 0.5 - loss(free.theta)
    assert optimize.approx_fprime(model.kernel_.theta, loss, 1e-3) == pytest.approx(0, abs=0.02)
