"""Whether more labels still help."""

from collections.abc import Sequence
from statistics import fmean

from dubito.study.records import RoundMetrics

_MIN_AUDITED = 8
_MIN_LABELS = 30
_MIN_GAIN = 0.005


def labels_without_gain(history: Sequence[RoundMetrics]) -> int | None:
    """The last third of the labels, if accuracy over it was no higher than over the second."""
    latest = {f.labels: f.audit_mean for f in history if f.audit_count >= _MIN_AUDITED}
    newest = history[-1].labels if history else 0
    middle, last = (
        [mean for n, mean in latest.items() if mean is not None and k < 3 * n / newest <= k + 1]
        for k in (1, 2)
    )
    if newest < 3 * _MIN_LABELS or min(len(middle), len(last)) < 2:
        return None
    return newest // 3 if fmean(last) - fmean(middle) < _MIN_GAIN else None
