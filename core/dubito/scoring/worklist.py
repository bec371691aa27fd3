"""The cases in the order in which they need a person."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from dubito.quantify.protocol import ScoreKind
from dubito.quantify.scored_case import CaseScore
from dubito.scoring.case_loader import CaseLoader
from dubito.steps import Progress, unwatched
from dubito.study.cases.cases import Case
from dubito.study.cases.signed_results import Result
from dubito.study.study import Study


class ReviewPriority(IntEnum):
    CROSSES = 0
    REFERRED = 1
    AMENDING = 2
    SPOT_CHECK = 3
    DOUBTFUL = 4
    """It has a `flaw`."""
    UNCOUNTED = 5
    CLEAR = 6
    SIGNED = 7


@dataclass(frozen=True)
class WorklistEntry:
    case: Case
    score: CaseScore | None
    result: Result | None
    cut_offs: tuple[float, ...]
    stamp: str | None = None
    """If its score is out of date: what a fresh one would rest on."""

    @property
    def crossed(self) -> list[float]:
        return self.score.crossed(self.cut_offs) if self.score else []

    @property
    def priority(self) -> ReviewPriority:
        case, score = self.case, self.score
        is_counted = score is not None and not score.whole.uncounted
        applies = {
            ReviewPriority.SIGNED: case.is_signed,
            ReviewPriority.CROSSES: bool(self.crossed),
            ReviewPriority.REFERRED: case.question is not None,
            ReviewPriority.AMENDING: case.amending is not None,
            ReviewPriority.SPOT_CHECK: case.checked_index is not None,
            ReviewPriority.UNCOUNTED: not is_counted,
            ReviewPriority.DOUBTFUL: score is not None and flaw(score) is not None,
        }
        return next(
            (priority for priority, holds in applies.items() if holds), ReviewPriority.CLEAR
        )

    @property
    def rank(self) -> tuple[ReviewPriority, float]:
        """Within one priority, the nearest to a cut-off by its own interval; else the widest."""
        if not (index := self.score and self.score.whole.index) or self.case.is_signed:
            return self.priority, np.inf
        width = max(index.high - index.low, 1e-6)
        return self.priority, min(
            (abs(index.value - c) / width for c in self.cut_offs), default=-width
        )


def flaw(score: CaseScore) -> str | None:
    """What keeps its number from being taken as it is."""
    provenance, stains = score.basis, score.basis.stains
    flaws = {
        "Not DAB?": stains.is_foreign if stains else provenance.kind is ScoreKind.STAINED,
        "Damaged": score.damaged > 0,
        "Wrong scale?": provenance.is_scale_doubtful,
        "Unfamiliar": score.unfamiliar > 0.5,
        "Too few nuclei": provenance.kind is not ScoreKind.AREAS
        and score.whole.nuclei < provenance.least_nuclei,
    }
    return next((words for words, holds in flaws.items() if holds), None)


def stored_entries(study: Study, case_loader: CaseLoader) -> list[WorklistEntry]:
    """With the scores that are stored, which `refreshed` brings up to date."""
    protocol, summaries = study.cases.protocol(), study.cases.summaries()
    latest = study.results.latest()
    shared = protocol, case_loader.correction_models().fingerprint, study.classes
    counted, found = study.detections.stamps(), []
    for case in study.cases.all():
        result, (score, stored) = latest.get(case.id), summaries.get(case.id, (None, None))
        if result is not None and case.is_signed:
            found.append(WorklistEntry(case, result.score, result, result.cut_offs))
            continue
        own = case.change_count, counted.get(case.id), case.image.mpp_x, case.image.downsample
        stamp = hashlib.sha256(repr((shared, own)).encode()).hexdigest()
        if case.id not in counted:
            score, stored = None, stamp
        found.append(
            WorklistEntry(
                case, score, result, protocol.cut_offs, stamp if stamp != stored else None
            )
        )
    return sorted(found, key=lambda entry: entry.rank)


def refreshed(study: Study, case_loader: CaseLoader, entry: WorklistEntry) -> WorklistEntry:
    if entry.stamp is None:
        return entry
    score = case_loader.scorer(entry.case).scored_case.score
    if study.writable:
        study.cases.keep_summary(entry.case.id, score, entry.stamp)
    return WorklistEntry(entry.case, score, entry.result, entry.cut_offs)


def worklist(study: Study, progress: Progress = unwatched) -> list[WorklistEntry]:
    case_loader = CaseLoader(study)
    stored, fresh = stored_entries(study, case_loader), []
    for done, entry in enumerate(stored):
        if not progress(done, len(stored)):
            return []
        fresh.append(refreshed(study, case_loader, entry))
    return sorted(fresh, key=lambda entry: entry.rank)
