"""How the Label queue spreads its queries over the kinds of field and image that there are."""

from collections.abc import Sequence

import numpy as np

from dubito.decisions.ood import distances
from dubito.study.study import Study

_UNLIKE = 0.05
_NEAR_DUPLICATE = 0.02
_MIN_OF_A_KIND = 2.5
_MIN_SHARE_OF_A_KIND = 0.005


def stored_embeddings(study: Study, item_ids: Sequence[int]) -> dict[int, np.ndarray]:
    return study.embeddings.of(item_ids)


def cover(study: Study, candidates: list[int], points: np.ndarray, count: int) -> list[int]:
    return cover_kinds(points[: len(candidates)], points[len(candidates) :], count)


def cover_kinds(candidates: np.ndarray, taught: np.ndarray, count: int) -> list[int]:
    """Choose rows of `candidates`, which are in random order: first one of each kind with no label.

    Beyond that they keep their order, since typical or doubtful masks teach no better than any.
    Near-duplicates of what is taught or chosen come last.
    """
    apart = distances(candidates, candidates)
    width = max(float(np.median(apart)) / 2, 0.3)
    alike = np.exp(-((apart / width) ** 2))
    nearest = distances(candidates, taught).min(1, initial=np.inf)
    least = max(_MIN_OF_A_KIND, _MIN_SHARE_OF_A_KIND * len(candidates))
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        is_new = np.exp(-((nearest / width) ** 2)) < _UNLIKE
        is_wanted = is_new & (alike[:, is_new].sum(1) >= least)
        order = np.lexsort((~is_wanted, nearest < _NEAR_DUPLICATE)).tolist()
        chosen.append(next(k for k in order if k not in chosen))
        nearest = np.minimum(nearest, apart[chosen[-1]])
    return chosen
