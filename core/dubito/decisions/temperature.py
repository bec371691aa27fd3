"""The temperature that makes probabilities as sure as they are right."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp

_RANGE = 0.25, 10.0
_PRIOR_SPREAD = 0.25
"""Of its logarithm. A few labels, all of them right, would otherwise make the model certain."""


def fitted_temperature(logits: np.ndarray, truth: np.ndarray, usual: float = 1) -> float:
    """It divides the logits (passes, n, answers), so that the passes' mean best fits `truth`.

    With few labels it stays near `usual`.
    """

    def loss(log_temperature: float) -> float:
        each = log_softmax(logits / np.exp(log_temperature), -1)[:, np.arange(len(truth)), truth]
        prior = ((log_temperature - np.log(usual)) / _PRIOR_SPREAD) ** 2 / 2
        return float(prior - logsumexp(each, 0).sum())

    if not len(truth):
        return usual
    return float(np.exp(minimize_scalar(loss, bounds=np.log(_RANGE), method="bounded").x))
