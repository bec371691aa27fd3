"""Spot checks: clear slides, drawn at random, that a person looks over as closely as any."""

from math import ceil

import numpy as np

from dubito.scoring.worklist import ReviewPriority, WorklistEntry
from dubito.service.session import Session

_CHECKED_SHARE = 0.1
_MIN_CHECKS = 3


def draw_spot_checks(session: Session, listed: list[WorklistEntry]) -> int:
    """At random, from the clear slides that nobody has corrected. Returns how many."""
    clear = [
        (entry.slide.id, index.value)
        for entry in sorted(listed, key=lambda entry: entry.slide.id)
        if entry.priority is ReviewPriority.CLEAR and entry.score and not entry.score.corrections
        if (index := entry.score.whole.index)
    ]
    count = min(len(clear), max(_MIN_CHECKS, ceil(_CHECKED_SHARE * len(clear))))
    for k in np.random.default_rng(session.settings.seed).choice(len(clear), count, replace=False):
        session.study.slides.draw_for_check(*clear[k])
    return count


def checked_pairs(listed: list[WorklistEntry]) -> list[tuple[float, float]]:
    """For each signed spot check, the index before anyone looked, and the one that was signed."""
    return [
        (entry.slide.checked_index, entry.result.index)
        for entry in listed
        if entry.slide.checked_index is not None and entry.result and entry.result.index is not None
    ]
