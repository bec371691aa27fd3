"""Leibig's baseline: a Gaussian-process classifier with the kernel of an infinite network."""

import numpy as np
from scipy import linalg, optimize, stats
from sklearn.gaussian_process.kernels import Hyperparameter, Kernel

MAX_SWEEPS = 500
_DAMPING = 0.7
"""The share of the way to its update that a site moves. Undamped, parallel updates can swing."""
_TOLERANCE = 1e-5


class ArcSine(Kernel):
    """The covariance of erf(w·(1, x)) for w ~ N(0, Σ), with Σ = `variance` · I / features."""

    def __init__(self, variance=1.0, variance_bounds="fixed"):
        self.variance = variance
        self.variance_bounds = variance_bounds

    @property
    def hyperparameter_variance(self):
        return Hyperparameter("variance", "numeric", self.variance_bounds)

    def __call__(self, X, Y=None, eval_gradient=False):
        a = self._augmented(X)
        b = a if Y is None else self._augmented(Y)
        rows, columns = 1 + (a**2).sum(1)[:, None], 1 + (b**2).sum(1)
        sine = a @ b.T / np.sqrt(rows * columns)
        k = 2 / np.pi * np.arcsin(sine)
        if not eval_gradient:
            return k
        if self.hyperparameter_variance.fixed:
            return k, np.empty((*k.shape, 0))
        return k, (sine * (1 / rows + 1 / columns) / (np.pi * np.sqrt(1 - sine**2)))[..., None]

    def diag(self, X):
        squares = (self._augmented(X) ** 2).sum(1)
        return 2 / np.pi * np.arcsin(squares / (1 + squares))

    def is_stationary(self):
        return False

    def _augmented(self, x):
        """Scaled so that the product of two rows is 2·x̃ᵀΣz̃."""
        return np.c_[np.ones(len(x)), x] * np.sqrt(2 * self.variance / x.shape[1])


class ExpectationPropagation:
    """Two classes under a probit likelihood (Rasmussen and Williams, section 3.6).

    Each label's likelihood is stood in for by a Gaussian site, and all sites are updated at once.
    The kernel's free parameters are fitted by the evidence. It is used like scikit-learn's
    `GaussianProcessClassifier`, which has only the Laplace approximation.
    """

    def __init__(self, kernel):
        self.kernel = kernel

    def fit(self, x, present):
        self._x, self._signs = x, np.where(present, 1.0, -1.0)
        self._precisions, self._shifts = np.zeros((2, len(x)))
        theta = self.kernel.theta
        if len(theta):
            theta = optimize.minimize(
                self._loss, theta, jac=True, bounds=self.kernel.bounds, options={"ftol": 1e-5}
            ).x
        self.kernel_ = self.kernel.clone_with_theta(theta)
        self.log_evidence_ = self._propagate(self.kernel_(x))
        return self

    def predict_proba(self, x):
        """(items, 2), for absent and present."""
        mean, variance = self._latent(self.kernel_(self._x, x), self.kernel_.diag(x))
        return stats.norm.cdf(np.outer(mean / np.sqrt(1 + variance), [-1, 1]))

    def _loss(self, theta):
        """The negative log evidence and its gradient, in which converged sites count as fixed."""
        covariance, gradients = self.kernel.clone_with_theta(theta)(self._x, eval_gradient=True)
        log_evidence = self._propagate(covariance)
        slope = np.outer(self._weights, self._weights) - self._whitening.T @ self._whitening
        return -log_evidence, -np.tensordot(slope, gradients) / 2

    def _latent(self, covariance, prior_variance):
        explained = ((self._whitening @ covariance) ** 2).sum(0)
        return self._weights @ covariance, prior_variance - explained

    def _condition(self, covariance):
        """Finds the posterior under the sites. Returns half of log |I + S½ K S½|."""
        roots = np.sqrt(self._precisions)
        balanced = np.eye(len(roots)) + roots[:, None] * covariance * roots
        lower = linalg.cholesky(balanced, lower=True)
        self._whitening = linalg.lapack.dtrtri(lower, lower=True)[0] * roots
        whitened = self._whitening @ (covariance @ self._shifts)
        self._weights = self._shifts - self._whitening.T @ whitened
        return np.log(lower.diagonal()).sum()

    def _propagate(self, covariance):
        """Moves the sites until each marginal has its tilted moments. Returns the log evidence."""
        for _ in range(MAX_SWEEPS):
            half_log_determinant = self._condition(covariance)
            mean, variance = self._latent(covariance, covariance.diagonal())
            cavity_variance = 1 / (1 / variance - self._precisions)
            cavity_mean = cavity_variance * (mean / variance - self._shifts)
            log_mass, new_mean, new_variance = _tilted(self._signs, cavity_mean, cavity_variance)
            errors = (new_mean - mean) / np.sqrt(variance), new_variance / variance - 1
            if np.abs(errors).max() < _TOLERANCE:
                break
            self._precisions += _DAMPING * (1 / new_variance - 1 / variance)
            self._precisions = self._precisions.clip(0)
            self._shifts += _DAMPING * (new_mean / new_variance - mean / variance)
        else:
            raise ArithmeticError(
                f"Expectation propagation did not converge in {MAX_SWEEPS} sweeps."
            )
        site_scales = log_mass + _log_partition(cavity_mean, cavity_variance)
        site_scales -= _log_partition(mean, variance)
        return site_scales.sum() + self._shifts @ mean / 2 - half_log_determinant


def _tilted(signs, mean, variance):
    """The log mass, mean and variance of Φ(sign · f) · N(f | mean, variance)."""
    spread = np.sqrt(1 + variance)
    z = signs * mean / spread
    log_mass = stats.norm.logcdf(z)
    hazard = np.exp(stats.norm.logpdf(z) - log_mass)
    reach = variance / spread
    return log_mass, mean + signs * reach * hazard, variance - reach**2 * hazard * (z + hazard)


def _log_partition(mean, variance):
    return (mean**2 / variance + np.log(variance)) / 2
