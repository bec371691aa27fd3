"""Whether doubt finds the mistakes (Ghoshal, section 5.2.3; Leibig et al.)."""

import numpy as np
from scipy.special import xlogy

from dubito.metrics.findings import auroc, share


def kept_means(dhc: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For k from 1, the mean of the k items with the highest DHC. Ties share their values."""
    _, ties, counts = np.unique(-dhc, return_inverse=True, return_counts=True)
    evened = np.repeat(np.bincount(ties, values) / counts, counts)
    return evened.cumsum() / np.arange(1, len(dhc) + 1)


def error_detection(dhc: np.ndarray, right: np.ndarray, cut_off: float) -> dict[str, float | None]:
    """An item with a DHC of `cut_off` or more counts as certain."""
    certain, error = dhc >= cut_off, 1 - right.mean()
    aurc = float(kept_means(dhc, ~right).mean())
    return {
        "uncertainty_accuracy": share(certain == right),
        "uncertainty_npv": share(right[certain]),
        "uncertainty_recall": share(~certain[~right]),
        "error_auroc": auroc(right, dhc),
        "aurc": aurc,
        "excess_aurc": aurc - float(error + xlogy(1 - error, 1 - error)),
    }
