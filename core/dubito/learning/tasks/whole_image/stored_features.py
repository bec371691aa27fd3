"""Looking up items' features in the study's cache, by id alone."""

from collections.abc import Sequence

import numpy as np

from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.study.study import Study


def stored_features(
    study: Study, config: FeatureConfig, item_ids: Sequence[int]
) -> dict[int, np.ndarray]:
    """float16 (views, features), of those that have been read."""
    keys, views = _keys(study, config, item_ids), config.views
    stored = study.features.get(list(keys.values()))
    return {k: stored[key].reshape(views, -1) for k, key in keys.items() if key in stored}


def unread(study: Study, config: FeatureConfig, item_ids: Sequence[int]) -> list[int]:
    keys = _keys(study, config, item_ids)
    known = study.features.known(list(keys.values()))
    return [item_id for item_id, key in keys.items() if key not in known]


def _keys(study: Study, config: FeatureConfig, item_ids: Sequence[int]) -> dict[int, str]:
    return {k: config.key_of(*shown) for k, shown in study.items.contents(item_ids).items()}
