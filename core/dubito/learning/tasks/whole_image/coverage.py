"""How alike whole images are, and which may show a rare class, for the Label queue."""

from collections.abc import Sequence

import numpy as np

from dubito.decisions.ood import distances
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.learning.tasks.whole_image.stored_features import stored_features
from dubito.study.study import Study

_COMPONENTS = 32
_RARE_BELOW = 0.6
"""A class is rare if it has under this share of the labels that the average class has."""
_POSSIBLE_FROM = 0.25


def stored_embeddings(study: Study, item_ids: Sequence[int]) -> dict[int, np.ndarray]:
    """These are the model's own features."""
    stored = stored_features(study, FeatureConfig.of(study.options.get()), item_ids)
    return {item_id: vectors[0] for item_id, vectors in stored.items()}


def similarity(features: np.ndarray) -> np.ndarray:
    directions = _condensed(features)
    return np.exp(-np.square(distances(directions, directions)))


def rarity(examples: Sequence[int]) -> np.ndarray:
    """What a doubt about each class counts for, from its number of labels. The mean is 1."""
    weights = (np.array(examples, np.float32) + 1) ** -0.5
    return weights / weights.mean()


def may_be_rare(study: Study, item_ids: Sequence[int]) -> set[int]:
    """Those to which the version in use gives a fair chance of a class with few labels."""
    if (version := study.versions.active()) is None:
        return set()
    examples = np.array(version.config["examples"])
    is_rare = examples < _RARE_BELOW * examples.mean()
    return {
        item_id
        for item_id, probabilities in study.scores.probabilities(version.id, item_ids).items()
        if np.array(probabilities)[is_rare].max(initial=0) >= _POSSIBLE_FROM
    }


def _condensed(vectors: np.ndarray) -> np.ndarray:
    """Rows of many features as directions among their main components, by a randomised PCA."""
    scaled = vectors.astype(np.float32)
    scaled = ((scaled - scaled.mean(0)) / (scaled.std(0) + 1e-3)).clip(-5, 5)
    basis = np.random.default_rng(0).standard_normal((len(scaled), 2 * _COMPONENTS), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(scaled @ (scaled.T @ basis))[0]
    turn, sizes, _ = np.linalg.svd(basis.T @ scaled, full_matrices=False)
    points = (basis @ turn * sizes)[:, :_COMPONENTS]
    return points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-6)
