"""What items look like, by which the Label queue tells them apart. This does not import torch."""

from collections.abc import Sequence

import numpy as np

from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.study.study import Study

_COMPONENTS = 32


def embeddings_of(study: Study, item_ids: Sequence[int]) -> dict[int, np.ndarray]:
    """Of those that have been described. For whole images, these are the model's own features."""
    if not study.settings.whole_images:
        return study.embeddings.of(item_ids)
    sight = FeatureConfig.of(study.options.get())
    keys = {item.id: sight.key(item) for item in study.items.several(item_ids)}
    stored = study.features.get(list(keys.values()))
    return {
        item_id: stored[key].reshape(sight.views, -1)[0]
        for item_id, key in keys.items()
        if key in stored
    }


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
