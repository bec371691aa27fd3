"""Whether a newly trained model replaces the one in use."""

from collections.abc import Sequence

import numpy as np

from dubito.metrics.masks import standard_error
from dubito.study.vocabulary import Outcome

MIN_TUNE_LABELS = 3
_LEAD_OF_THE_INCUMBENT = 0.15


def judge(candidate: Sequence[float], incumbent: Sequence[float]) -> tuple[Outcome, float | None]:
    """The outcome and the mean gain, from both models' results on the same tune labels.

    Only a loss of more than one standard error of the paired difference rejects.
    """
    if len(incumbent) < MIN_TUNE_LABELS:
        return Outcome.UNCHECKED, None
    gains = np.subtract(candidate, incumbent).tolist()
    gain = float(np.mean(gains))
    worse = gain < -(standard_error(gains) or 0)
    return Outcome.REJECTED if worse else Outcome.PROMOTED, gain


def judge_on_assisted(
    candidate: Sequence[float], incumbent: Sequence[float]
) -> tuple[Outcome, float | None]:
    """Labels that began as the incumbent's predictions would keep it in use for good.

    They can show a collapse, and no more.
    """
    outcome, gain = judge([value + _LEAD_OF_THE_INCUMBENT for value in candidate], incumbent)
    if outcome is Outcome.REJECTED and gain is not None:
        return outcome, gain - _LEAD_OF_THE_INCUMBENT
    return Outcome.UNCHECKED, None
