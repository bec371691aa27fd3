"""How well probabilities tell present from absent. What the labels cannot give is None."""

import numpy as np


def _has_both(present: np.ndarray) -> bool:
    return bool(present.any() and not present.all())


def auroc(present: np.ndarray, probabilities: np.ndarray) -> float | None:
    """By ranks, which is quick enough to repeat in a bootstrap."""
    if not _has_both(present):
        return None
    own, others = probabilities[present], np.sort(probabilities[~present])
    below, up_to = others.searchsorted(own, "left"), others.searchsorted(own, "right")
    return float((below.sum() + up_to.sum()) / (2 * len(own) * len(others)))


def average_precision(present: np.ndarray, probabilities: np.ndarray) -> float | None:
    from sklearn.metrics import average_precision_score

    return float(average_precision_score(present, probabilities)) if _has_both(present) else None


def matthews(present: np.ndarray, decided: np.ndarray) -> float | None:
    from sklearn.metrics import matthews_corrcoef

    return float(matthews_corrcoef(present, decided)) if _has_both(present) else None


def share(of: np.ndarray) -> float | None:
    return float(of.mean()) if of.size else None


def most_confident(dhc: np.ndarray, kept: float) -> np.ndarray:
    """The indices of that share of the items, and at least one, with the highest DHC."""
    return np.argsort(-dhc, kind="stable")[: max(1, round(kept * len(dhc)))]
