"""Distance-weighted uncertainty (Ghoshal, section 4.6)."""

import numpy as np
from scipy.ndimage import distance_transform_edt


def distance_weighted(deviation: np.ndarray, predicted: np.ndarray) -> float:
    """Σ deviation · D / max D, where D is the distance from the outline of the bool `predicted`.

    Doubt along an outline is usual, and counts for little. With no outline, every weight is 1.
    """
    if predicted.all() or not predicted.any():
        return float(deviation.sum())
    distance = distance_transform_edt(predicted) + distance_transform_edt(~predicted)
    return float((deviation * distance).sum() / distance.max())
