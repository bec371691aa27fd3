"""How alike fields and images are, for the Label queue."""

from collections.abc import Sequence

import numpy as np

from dubito.decisions.ood import distances
from dubito.study.study import Study

_MIN_WIDTH = 0.3
"""Differences of appearance below this are not worth a label, however uniform the study is."""


def stored_embeddings(study: Study, item_ids: Sequence[int]) -> dict[int, np.ndarray]:
    return study.embeddings.of(item_ids)


def similarity(appearances: np.ndarray) -> np.ndarray:
    apart = distances(appearances, appearances)
    return np.exp(-np.square(apart / max(float(np.median(apart)) / 2, _MIN_WIDTH)))
