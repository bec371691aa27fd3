"""Raters' agreement, kept up to date while they work. Each two labels are compared only once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from threading import Lock
from time import monotonic
from typing import NamedTuple

import numpy as np

from dubito.evaluation.rater_agreement import answer_tables, mean_kappa
from dubito.foreground import FOREGROUND
from dubito.metrics.agreement import agreement
from dubito.study.records import DISPUTED_BELOW
from dubito.study.study import Study
from dubito.study.team.workload import Opinion


@dataclass(frozen=True, kw_only=True)
class SharedReadings:
    """Of two raters, or of one rater and all the others."""

    raters: tuple[str, ...]
    n: int
    """Items."""
    value: float | None
    """As in `RaterPair`."""
    disagreements: int


@dataclass(frozen=True, kw_only=True)
class TeamAgreement:
    measure: str
    with_others: dict[str, SharedReadings]
    pairs: list[SharedReadings]
    uncompared: int
    """Pairs of labels for which there was no time yet."""


class _Compared(NamedTuple):
    value: float
    answers: np.ndarray | None
    """(2, groups of answers). None for masks."""

    def swapped(self) -> "_Compared":
        return self if self.answers is None else _Compared(self.value, self.answers[::-1])


class RunningAgreement:
    """Threads may share it. It belongs to one open study, whose classes do not change."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._compared: dict[tuple[int | str, int | str], _Compared | None] = {}
        self._last: tuple[int, TeamAgreement] | None = None

    def update(self, study: Study, seconds: float) -> TeamAgreement:
        """It compares new labels for about so long. The next call goes on from there."""
        with self._lock:
            newest_id = study.workload.newest_id()
            if self._last is None or self._last[0] != newest_id or self._last[1].uncompared:
                self._last = newest_id, self._measure(study, seconds)
            return self._last[1]

    def _measure(self, study: Study, seconds: float) -> TeamAgreement:
        found: dict[tuple[str, ...], list[tuple[int, _Compared]]] = defaultdict(list)
        pairs, uncompared = list(_pairs_of_opinions(study)), 0
        deadline = monotonic() + seconds
        for item_id, a, b in pairs:
            key = a.findings or a.revision_id, b.findings or b.revision_id
            if key not in self._compared:
                if monotonic() > deadline:
                    uncompared += 1
                    continue
                self._compared[key] = _compare(study, a, b)
            if (compared := self._compared[key]) is not None:
                found[a.rater, b.rater].append((item_id, compared))
                found[(a.rater,)].append((item_id, compared))
                found[(b.rater,)].append((item_id, compared.swapped()))
        summed = [_summed(raters, found[raters]) for raters in sorted(found)]
        return TeamAgreement(
            measure=study.settings.spec.agreement_measure,
            with_others={it.raters[0]: it for it in summed if len(it.raters) == 1},
            pairs=[it for it in summed if len(it.raters) == 2],
            uncompared=uncompared,
        )


def _pairs_of_opinions(study: Study) -> Iterator[tuple[int, Opinion, Opinion]]:
    for item_id, opinions in study.workload.shared_opinions().items():
        for a, b in combinations(sorted(opinions, key=lambda opinion: opinion.rater), 2):
            yield item_id, a, b


def _compare(study: Study, a: Opinion, b: Opinion) -> _Compared | None:
    ours, theirs = study.labels.marks(a.revision_id), study.labels.marks(b.revision_id)
    if (value := agreement(ours, theirs)) is None:
        return None
    if isinstance(ours, np.ndarray) or isinstance(theirs, np.ndarray):
        return _Compared(value, None)
    return _Compared(value, answer_tables(study, [(ours, theirs)])[:, 0])


def _summed(raters: tuple[str, ...], each: list[tuple[int, _Compared]]) -> SharedReadings:
    FOREGROUND.give_way()
    answers = [it.answers for _, it in each if it.answers is not None]
    return SharedReadings(
        raters=raters,
        n=len({item_id for item_id, _ in each}),
        value=mean_kappa(np.stack(answers, 1)) if answers else fmean(it.value for _, it in each),
        disagreements=len({item_id for item_id, it in each if it.value < DISPUTED_BELOW}),
    )
