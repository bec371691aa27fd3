"""What corrections teach about the nuclei that nobody has corrected.

A lesson is a smooth shift of a logit, which is zero far from every correction. It is fitted to the
corrections against random peers that keep their own answers, so that a kind of nucleus changes
only if it is corrected much more often than it occurs. Each pass has its own Bayesian bootstrap.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from dubito.quantify.nuclei import PASSES

MIN_CORRECTIONS = 5
"""Fewer corrections, against what the model said, teach nothing."""
_MAX_CENTRES = 96
_PEER_WEIGHT = 2.0
"""Of all the peers together, against all the corrections."""
_PRIOR_VARIANCE = 25


@dataclass(frozen=True, eq=False)
class LogitCorrection:
    centres: np.ndarray
    weights: np.ndarray
    """(centres, passes)."""

    def shift(self, features: np.ndarray) -> np.ndarray:
        """(n, passes)."""
        return _likeness(features, self.centres) @ self.weights


@dataclass(frozen=True)
class CorrectionExamples:
    features: np.ndarray
    logits: np.ndarray
    """Before any lesson."""


def learn(
    corrected: CorrectionExamples, answers: np.ndarray, peers: CorrectionExamples
) -> LogitCorrection | None:
    """`answers` are a person's, as bools. None if nothing tells their nuclei from the peers."""
    overruled = np.flatnonzero(answers != (corrected.logits >= 0))
    if len(overruled) < MIN_CORRECTIONS or not len(peers.logits):
        return None
    rng = np.random.default_rng(0)
    others = rng.permutation(np.setdiff1d(np.arange(len(answers)), overruled))
    centres = corrected.features[[*rng.permutation(overruled), *others][:_MAX_CENTRES]]
    # In these coordinates the prior is a ball, and the fit converges in a few steps.
    values, vectors = np.linalg.eigh(_likeness(centres, centres).astype(float))
    whitening = vectors[:, values > 1e-3] / np.sqrt(values[values > 1e-3])
    design = _likeness(np.concatenate([corrected.features, peers.features]), centres) @ whitening
    logits = np.concatenate([corrected.logits, peers.logits])[:, None]
    targets = np.concatenate([answers, scipy.special.expit(peers.logits)])[:, None]
    worth = np.full((len(logits), PASSES), _PEER_WEIGHT * len(answers) / len(peers.logits))
    worth[: len(answers)] = rng.dirichlet(np.ones(len(answers)), PASSES).T * len(answers)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        shifted = logits + design @ flat.reshape(-1, PASSES)
        surprise = worth * (np.logaddexp(0, shifted) - targets * shifted)
        slope = design.T @ (worth * (scipy.special.expit(shifted) - targets))
        prior = flat / _PRIOR_VARIANCE
        return surprise.sum() + flat @ prior / 2, slope.ravel() + prior

    start = np.zeros(design.shape[1] * PASSES)
    fitted = scipy.optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}
    ).x
    lesson = LogitCorrection(centres, (whitening @ fitted.reshape(-1, PASSES)).astype(np.float32))
    now = corrected.logits[overruled] + lesson.shift(corrected.features[overruled]).mean(1)
    return lesson if ((now >= 0) == answers[overruled]).sum() >= MIN_CORRECTIONS - 1 else None


def _likeness(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    lengths = np.square(features).sum(1)[:, None] + np.square(centres).sum(1)
    return np.exp(features @ centres.T - lengths / 2)
