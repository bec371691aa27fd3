"""Distance-weighted uncertainty (Ghoshal, section 4.6)."""

import numpy as np
import scipy


def distance_weighted(deviation: np.ndarray, predicted: np.ndarray) -> float:
    """Σ deviation · D / max D, where D is the distance from the outline of the bool `predicted`.

    Doubt along an outline is usual, and counts for little. With no outline, every weight is 1.
    """
    if predicted.all() or not predicted.any():
        return float(deviation.sum())
    distance = np.add(*map(scipy.ndimage.distance_transform_edt, (predicted, ~predicted)))
    return float((deviation * distance).sum() / distance.max())
