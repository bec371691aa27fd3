"""Figures of several findings together, over the answers that are known."""

import numpy as np
import scipy


def item_f1(present: np.ndarray, said: np.ndarray) -> float:
    """Of one item's findings. It is 1 where there are none, and none is said."""
    either = present.sum() + said.sum()
    return float(2 * (present & said).sum() / either) if either else 1


def multilabel(
    table: np.ndarray, decided: np.ndarray, probabilities: np.ndarray
) -> dict[str, float | None]:
    """`table` is (items, findings) of 1, 0, or less if unknown. The last two need whole rows."""
    known, whole = table >= 0, (table >= 0).all(1)
    present, said = table == 1, (decided == 1) & known
    twice_both, either = 2 * (present & said).sum(0), present.sum(0) + said.sum(0)
    each = twice_both[either > 0] / either[either > 0]
    can_rank = whole.any() and table.shape[1] > 1
    return {
        "hamming_loss": float((table != decided)[known].mean()),
        "micro_f1": float(twice_both.sum() / either.sum()) if len(each) else None,
        "macro_f1": float(each.mean()) if len(each) else None,
        "exact_match": float((table == decided)[whole].all(1).mean()) if whole.any() else None,
        "ranking_loss": _ranking_loss(present[whole], probabilities[whole]) if can_rank else None,
    }


def _ranking_loss(present: np.ndarray, probabilities: np.ndarray) -> float:
    """As scikit-learn's, without its loop over items, which a bootstrap could not afford."""
    # A tie counts against the model, so it ranks the present finding first, from the lowest.
    order = np.lexsort((~present, probabilities))
    ranked, count = np.take_along_axis(present, order, 1), present.sum(1)
    pairs = (~ranked * ranked.cumsum(1)).sum(1)
    return float((pairs / np.maximum(1, count * (present.shape[1] - count))).mean())


def kendall(table: np.ndarray) -> np.ndarray:
    """Between each two findings. NaN where one of them never varies."""
    found = np.full((table.shape[1],) * 2, np.nan)
    for a, b in zip(*np.triu_indices(table.shape[1]), strict=True):
        both = table[(table[:, [a, b]] >= 0).all(1)][:, [a, b]]
        if len(both) and np.ptp(both, axis=0).all():
            found[a, b] = found[b, a] = scipy.stats.kendalltau(*both.T).statistic
    return found
