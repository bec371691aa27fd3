"""The slides in the order in which they need a person."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from dubito.quantify.protocol import ScoreKind
from dubito.quantify.scored_slide import SlideScore
from dubito.scoring.slide_loader import SlideLoader
from dubito.steps import Progress, unwatched
from dubito.study.cases.signed_results import Result
from dubito.study.cases.slides import Slide
from dubito.study.study import Study


class ReviewPriority(IntEnum):
    CROSSES = 0
    REFERRED = 1
    AMENDING = 2
    DOUBTFUL = 3
    """It has a `flaw`."""
    UNCHECKED = 4
    """It is the model's count, with no audit."""
    UNCOUNTED = 5
    CLEAR = 6
    SIGNED = 7


@dataclass(frozen=True)
class WorklistEntry:
    slide: Slide
    score: SlideScore | None
    result: Result | None
    cut_offs: tuple[float, ...]
    stamp: str | None = None
    """If its score is out of date: what a fresh one would rest on."""

    @property
    def crossed(self) -> list[float]:
        return self.score.crossed(self.cut_offs) if self.score else []

    @property
    def priority(self) -> ReviewPriority:
        slide, score = self.slide, self.score
        is_counted = score is not None and not score.whole.uncounted
        applies = {
            ReviewPriority.SIGNED: slide.is_signed,
            ReviewPriority.CROSSES: bool(self.crossed),
            ReviewPriority.REFERRED: slide.question is not None,
            ReviewPriority.AMENDING: slide.amending is not None,
            ReviewPriority.UNCOUNTED: not is_counted,
            ReviewPriority.DOUBTFUL: score is not None and flaw(score) is not None,
            ReviewPriority.UNCHECKED: score is not None and score.audit is None,
        }
        return next(
            (priority for priority, holds in applies.items() if holds), ReviewPriority.CLEAR
        )

    @property
    def rank(self) -> tuple[ReviewPriority, float]:
        """Within one priority, the nearest to a cut-off."""
        if not (index := self.score and self.score.index) or self.slide.is_signed:
            return self.priority, np.inf
        return self.priority, min((abs(index.value - c) for c in self.cut_offs), default=np.inf)


def flaw(score: SlideScore) -> str | None:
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


def stored_entries(study: Study, slide_loader: SlideLoader) -> list[WorklistEntry]:
    """With the scores that are stored, which `refreshed` brings up to date."""
    protocols, summaries = study.protocols.all(), study.slides.summaries()
    latest = study.results.latest()
    shared = slide_loader.correction_models().fingerprint, study.classes
    counted, found = study.detections.stamps(), []
    for slide in study.slides.all():
        result, (score, stored) = latest.get(slide.id), summaries.get(slide.id, (None, None))
        if result is not None and slide.is_signed:
            found.append(WorklistEntry(slide, result.score, result, result.cut_offs))
            continue
        protocol = protocols[slide.marker]
        own = slide.change_count, counted.get(slide.id), slide.image.mpp_x, slide.image.downsample
        stamp = hashlib.sha256(repr((shared, protocol, own)).encode()).hexdigest()
        if slide.id not in counted:
            score, stored = None, stamp
        found.append(
            WorklistEntry(
                slide, score, result, protocol.cut_offs, stamp if stamp != stored else None
            )
        )
    return sorted(found, key=lambda entry: entry.rank)


def refreshed(study: Study, slide_loader: SlideLoader, entry: WorklistEntry) -> WorklistEntry:
    if entry.stamp is None:
        return entry
    score = slide_loader.scorer(entry.slide).scored_slide.score
    if study.writable:
        study.slides.keep_summary(entry.slide.id, score, entry.stamp)
    return WorklistEntry(entry.slide, score, entry.result, entry.cut_offs)


def worklist(study: Study, progress: Progress = unwatched) -> list[WorklistEntry]:
    slide_loader = SlideLoader(study)
    stored, fresh = stored_entries(study, slide_loader), []
    for done, entry in enumerate(stored):
        if not progress(done, len(stored)):
            return []
        fresh.append(refreshed(study, slide_loader, entry))
    return sorted(fresh, key=lambda entry: entry.rank)
