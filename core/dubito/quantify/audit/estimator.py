"""From the counts in random frames to the index of the whole region, with its interval.

It is a ratio of two difference estimators. The model's count is only an auxiliary variable, so
its mistakes widen the interval and do not bias it. The names are those of the manual's formula.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from dubito.quantify.audit.sampling import FrameSample
from dubito.quantify.scores import AuditedIndex, Estimate

MIN_FRAMES = 3
_PRIOR_FRAMES = 10
"""How many frames the first guess at the model's weight is worth."""


class FrameTally(NamedTuple):
    """What was said of one frame."""

    tumour_cells: int
    positives: int
    cells: int
    """All that were looked at."""


def audited_index(
    sample: FrameSample, tallies: Sequence[FrameTally], level: float, raters: Sequence[str]
) -> AuditedIndex:
    """`tallies` are those of the sample's first frames."""
    x, y, cells = np.array(tallies, float).T
    return AuditedIndex(
        estimate=estimate_index(sample, x, y, level),
        level=level,
        frames=len(tallies),
        cells=int(cells.sum()),
        tumour_cells=int(x.sum()),
        positives=int(y.sum()),
        raters=tuple(dict.fromkeys(raters)),
        model_positives=int(sum(sample.positives[: len(tallies)])),
        is_full_count=len(tallies) == sample.all_frames,
    )


def estimate_index(sample: FrameSample, x: np.ndarray, y: np.ndarray, level: float) -> Estimate:
    """In percent, from the tumour cells `x` and positives `y` of the first frames.

    Frames with no tumour cell say nothing of the index, which may then be anything.
    """
    m, n = len(x), x.sum()
    if not n:
        return Estimate(100 * sample.all_positives / max(1, sample.all_nuclei), 0, 100)
    if m == sample.all_frames:
        exact = float(100 * y.sum() / n)
        return Estimate(exact, exact, exact)
    chances = sample.inclusion_chances(m)
    w, unseen = 1 / chances, 1 - chances
    u, v = np.array(sample.nuclei[:m]), np.array(sample.positives[:m])

    def covariance(a: np.ndarray, b: np.ndarray) -> float:
        """Of the totals that two sets of weighted values estimate, but for a factor near 1."""
        a, b = (values - unseen @ values / max(unseen.sum(), 1e-12) for values in (a, b))
        return float(unseen @ (a * b))

    plain = w @ y / (w @ x)
    seen, modelled = w * (y - plain * x), w * (v - plain * u)
    fitted = np.clip(covariance(seen, modelled) / max(covariance(modelled, modelled), 1e-12), 0, 1)
    guessed = min(1, w @ x / max(w @ u, 1e-12))
    trust = (m * fitted + _PRIOR_FRAMES * guessed) / (m + _PRIOR_FRAMES)

    # Neither total can be less than what was seen.
    tumour = max(trust * sample.all_nuclei + w @ (x - trust * u), n)
    positive = trust * sample.all_positives + w @ (y - trust * v)
    index = np.clip(positive, y.sum(), tumour - (x - y).sum()) / tumour

    errors = w * ((y - index * x) - trust * (v - index * u))
    one_cell = unseen.mean() ** 0.25 / n
    variance = covariance(errors, errors) * m / (m - 2) / tumour**2 + one_cell**2
    t = scipy.special.stdtrit(m - 2, 0.5 + level / 200)
    # As in Wilson's interval, a rare kind of cell is likelier to be under-counted than over.
    shift = t**2 * one_cell * (1 - 2 * index) / 4
    reach = np.sqrt(shift**2 + t**2 * variance)
    low, high = np.clip([index + shift - reach, index + shift + reach], 0, 1)
    if v.any() and not y.any():  # The reader has rejected every positive that the model showed.
        index = low = 0
    return Estimate(float(100 * index), float(100 * low), float(100 * high))
