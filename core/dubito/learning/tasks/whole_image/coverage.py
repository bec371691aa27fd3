"""How the Label queue spreads its queries over the images that the model doubts."""

from collections.abc import Sequence

import numpy as np

from dubito.decisions.ood import distances
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.study.study import Study

_COMPONENTS = 32
_NEAR = 0.3
"""The squared distance at which two directions are 1 / e alike."""


def stored_embeddings(study: Study, item_ids: Sequence[int]) -> dict[int, np.ndarray]:
    """These are the model's own features."""
    config = FeatureConfig.of(study.options.get())
    keys = {item.id: config.key(item) for item in study.items.several(item_ids)}
    stored = study.features.get(list(keys.values()))
    return {
        item_id: stored[key].reshape(config.views, -1)[0]
        for item_id, key in keys.items()
        if key in stored
    }


def cover(study: Study, candidates: list[int], points: np.ndarray, count: int) -> list[int]:
    scores = study.scores.query_scores(candidates)
    doubt = np.array([scores.get(item_id, np.nan) for item_id in candidates])
    points = condensed(points)
    return cover_doubt(points[: len(candidates)], points[len(candidates) :], doubt, count)


def cover_doubt(
    candidates: np.ndarray, taught: np.ndarray, doubt: np.ndarray, count: int
) -> list[int]:
    """Choose rows of `candidates` that bring the most doubt closer to a label than it was.

    Rows are of length 1. `doubt` is NaN where it is not known.
    """
    alike = np.exp(-(distances(candidates, candidates) ** 2) / _NEAR)
    reached = np.exp(-(distances(candidates, taught) ** 2) / _NEAR).max(1, initial=0)
    known = np.isfinite(doubt)
    doubt = np.where(known, doubt, doubt[known].mean() if known.any() else 1).astype(np.float32)
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gain = (alike - reached).clip(0) @ doubt
        gain[chosen] = -np.inf
        chosen.append(int(gain.argmax()))
        reached = np.maximum(reached, alike[chosen[-1]])
    return chosen


def condensed(vectors: np.ndarray) -> np.ndarray:
    """Rows of many features as directions among their main components, by a randomised PCA."""
    scaled = vectors.astype(np.float32)
    scaled = ((scaled - scaled.mean(0)) / (scaled.std(0) + 1e-3)).clip(-5, 5)
    basis = np.random.default_rng(0).standard_normal((len(scaled), 2 * _COMPONENTS), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(scaled @ (scaled.T @ basis))[0]
    turn, sizes, _ = np.linalg.svd(basis.T @ scaled, full_matrices=False)
    points = (basis @ turn * sizes)[:, :_COMPONENTS]
    return points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-6)
