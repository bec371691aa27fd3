"""A finding's threshold by Matthews correlation (Ghoshal, algorithm 3)."""

import numpy as np

MIN_OF_EACH = 5
"""With fewer items present or absent than this, the best threshold is mostly chance."""
_NEAREST_TO_SURE = 0.01


def best_threshold(probabilities: np.ndarray, present: np.ndarray) -> float | None:
    """The threshold whose `probabilities > threshold` correlates best with the bool `present`.

    It lies midway between two of the probabilities, and is None if there is too little to go on.
    """
    count, positives = len(present), int(present.sum())
    if min(positives, count - positives) < MIN_OF_EACH:
        return None
    order = np.argsort(-probabilities, kind="stable")
    ranked = probabilities[order].astype(float)
    called = np.arange(1.0, count)
    hits = np.cumsum(present[order])[:-1]
    spread = np.sqrt(called * (count - called) * positives * (count - positives))
    correlation = np.where(
        ranked[:-1] > ranked[1:], (count * hits - called * positives) / spread, 0
    )
    if correlation.max() <= 0:
        return None
    best = int(correlation.argmax())
    return float(ranked[best : best + 2].mean().clip(_NEAREST_TO_SURE, 1 - _NEAREST_TO_SURE))
