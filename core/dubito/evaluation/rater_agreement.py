"""How far each two raters agree, over the items that both labelled on their own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np

from dubito.editing.findings import Findings, truth_table
from dubito.errors import DubitoError
from dubito.metrics.agreement import agreement, kappa
from dubito.metrics.intervals import bootstrap
from dubito.steps import Progress, unwatched
from dubito.study.records import DISPUTED_BELOW, Revision
from dubito.study.study import Study


@dataclass(frozen=True)
class RaterPair:
    raters: tuple[str, str]
    n: int
    measure: str
    value: float | None
    """Mean Dice, or Cohen's kappa; for several findings, its mean over them."""
    interval: tuple[float, float] | None
    disagreements: int
    led: int
    """Items on which either saw the model's prediction, which makes raters agree."""


def rater_pairs(study: Study, progress: Progress = unwatched) -> list[RaterPair]:
    shared = defaultdict(list)
    for opinions in study.labels.shared_opinions():
        for a, b in combinations(sorted(opinions, key=lambda revision: revision.rater), 2):
            shared[a.rater, b.rater].append((a, b))
    found = (_pair(study, names, shared[names], progress) for names in sorted(shared))
    return [pair for pair in found if pair.n]


def _pair(
    study: Study, names: tuple[str, str], pairs: list[tuple[Revision, Revision]], progress: Progress
) -> RaterPair:
    each, findings, led = [], [], 0
    for done, (a, b) in enumerate(pairs):
        if not progress(done, len(pairs)):
            raise DubitoError("Stopped before all the labels were compared.")
        ours, theirs = study.labels.marks(a.id), study.labels.marks(b.id)
        if (value := agreement(ours, theirs)) is not None:
            each.append(value)
            led += a.prediction_shown or b.prediction_shown
            if not isinstance(ours, np.ndarray) and not isinstance(theirs, np.ndarray):
                findings.append((ours, theirs))
    values, answers = np.array(each), answer_tables(study, findings) if findings else None

    def figure(items: np.ndarray) -> float | None:
        return float(values[items].mean()) if answers is None else mean_kappa(answers[:, items])

    everything, measure = np.arange(len(each)), study.settings.spec.agreement_measure
    value, band = (figure(everything), bootstrap(figure, everything)) if each else (None, None)
    interval = (float(band[0]), float(band[1])) if band and band[0] < band[1] else None
    return RaterPair(
        names, len(each), measure, value, interval, int((values < DISPUTED_BELOW).sum()), led
    )


def answer_tables(study: Study, pairs: Sequence[tuple[Findings, Findings]]) -> np.ndarray:
    """(2, items, groups of answers), negative where not known."""
    ids, exclusive = [c.id for c in study.classes], study.settings.exclusive
    tables = np.array([truth_table(side, ids, exclusive) for side in zip(*pairs, strict=True)])
    return tables.argmax(2, keepdims=True) if exclusive else tables


def mean_kappa(answers: np.ndarray) -> float | None:
    known = (both[:, (both >= 0).all(0)] for both in np.moveaxis(answers, 2, 0))
    values = [value for both in known if (value := kappa(*both)) is not None]
    return fmean(values) if values else None
