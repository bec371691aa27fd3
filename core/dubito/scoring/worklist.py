"""The pools in the order in which they need a person, and the cases that they belong to."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from dubito.quantify.protocol import Score, ScoreKind, ScoringProtocol
from dubito.quantify.scored_slide import SlideScore
from dubito.quantify.stain_site import Refusal
from dubito.scoring.pools import PoolMember, SlidePool, in_pools
from dubito.scoring.slide_loader import SlideLoader
from dubito.steps import Progress, unwatched
from dubito.study.cases.assignments import Assignment
from dubito.study.cases.slides import Slide
from dubito.study.records import Problem, TeamMessage
from dubito.study.study import Study

TOO_FEW, NO_TUMOUR = "Too few nuclei", "No tumour seen"
_NOT_DAB, _UNFAMILIAR = "Not DAB?", "Unfamiliar"
LEAST_FOR_PERCENT = 100
"""With too few nuclei, and fewer than these, a pool comes last and is listed with no percentage."""
_MOST_IN_A_SCRAP = 30


class ReviewPriority(IntEnum):
    OTHER_SLIDES = 0
    """It is signed, and slides have joined it or left it since."""
    REFERRED = 1
    AMENDING = 2
    CROSSES = 3
    DOUBTFUL = 4
    """Its count may have failed: it has a `flaw` other than its size, or its audit is far off."""
    UNCHECKED = 5
    """It is the model's count, with no audit."""
    UNCOUNTED = 6
    CLEAR = 7
    TOO_FEW = 8
    SIGNED = 9
    NOT_SCORED = 10


@dataclass(frozen=True)
class WorklistEntry(SlidePool):
    protocol: ScoringProtocol
    message: TeamMessage | None = None
    """In a team: a referral to the member whose list this is, or the answer to one of theirs."""

    @property
    def cut_offs(self) -> tuple[float, ...]:
        is_fixed = self.result is not None and not self.is_amending
        return self.result.cut_offs if self.result and is_fixed else self.protocol.cut_offs

    @property
    def crossed(self) -> list[float]:
        return self.score.crossed(self.cut_offs) if self.score else []

    @property
    def is_outdated(self) -> bool:
        """Whether `refreshed` has work to do."""
        return any(member.stamp for member in self.members)

    @property
    def is_open(self) -> bool:
        """Whether it still needs a signature."""
        return not (self.is_signed or self.is_not_scored)

    @property
    def can_be_audited(self) -> bool:
        """Whether its protocol gives a positive index."""
        return Score.INDEX in self.protocol.scores

    @cached_property
    def priority(self) -> ReviewPriority:
        score = self.score
        found = score and flaw(score)
        is_far = self.audit.is_by_person and score is not None and score.audit_contradicts_count
        applies = {
            ReviewPriority.SIGNED: self.is_signed,
            ReviewPriority.REFERRED: self.question is not None,
            ReviewPriority.AMENDING: self.is_amending,
            ReviewPriority.NOT_SCORED: self.is_not_scored,
            ReviewPriority.OTHER_SLIDES: self.has_other_slides,
            ReviewPriority.UNCOUNTED: score is None or score.whole.uncounted > 0,
            ReviewPriority.TOO_FEW: found == TOO_FEW or (score is not None and _is_scrap(score)),
            ReviewPriority.DOUBTFUL: found is not None or (is_far and not self.crossed),
            ReviewPriority.CROSSES: bool(self.crossed),
            ReviewPriority.UNCHECKED: score is not None and score.audit is None,
        }
        return next(
            (priority for priority, holds in applies.items() if holds), ReviewPriority.CLEAR
        )

    @cached_property
    def rank(self) -> tuple[ReviewPriority, float, float, int]:
        """Within one priority, the least confident, and then the nearest to a cut-off."""
        score, first_id = self.score if self.is_open else None, self.members[0].slide.id
        dhc = np.inf if score is None or score.dhc is None else score.dhc
        index = score and score.index
        gaps = [abs(index.value - cut_off) for cut_off in self.cut_offs] if index else []
        if (
            self.priority is ReviewPriority.TOO_FEW
            and score
            and score.whole.nuclei < LEAST_FOR_PERCENT
        ):
            dhc = np.inf
        return self.priority, dhc, min(gaps, default=np.inf), first_id


@dataclass(frozen=True)
class UnreadSlide(Problem):
    """A file that could not be added, and so is missing from its case."""

    given: Assignment


@dataclass(frozen=True)
class Case:
    patient: str
    """Empty for a slide that has none, which is a case of its own."""
    pools: tuple[WorklistEntry, ...]
    unread: tuple[UnreadSlide, ...] = ()
    """Only those that would be scored."""

    @cached_property
    def has_several_parts(self) -> bool:
        scored = (entry.slide.assignment for entry in self.pools if not entry.is_not_scored)
        return len({given.part for given in (*scored, *(u.given for u in self.unread))}) > 1

    def label(self, given: Assignment) -> str:
        """The marker, with the part if that tells any of its slides apart."""
        return given.label(with_part=self.has_several_parts)

    def unread_of(self, entry: WorklistEntry) -> list[UnreadSlide]:
        """Those that would have joined this pool."""
        return [lost for lost in self.unread if lost.given.pool_key == entry.slide.pool_key]

    @cached_property
    def unread_pools(self) -> list[list[UnreadSlide]]:
        """Those that have no slide at all."""
        known, found = {entry.slide.pool_key for entry in self.pools}, defaultdict(list)
        for lost in self.unread:
            if lost.given.pool_key not in known:
                found[lost.given.pool_key or lost.path].append(lost)
        return list(found.values())

    @property
    def has_all_results(self) -> bool:
        """Whether a signed result stands for each pool that is to be scored."""
        return all(entry.result or entry.is_not_scored for entry in self.pools)


def cases_of(entries: Iterable[WorklistEntry], unread: Iterable[UnreadSlide] = ()) -> list[Case]:
    """Each stands where the first of its pools stood. Its pools keep their order."""
    found: dict[str | int, list[WorklistEntry]] = defaultdict(list)
    for entry in entries:
        found[entry.slide.patient or entry.slide.id].append(entry)
    lost = defaultdict(list)
    for each in unread:
        if each.given.patient and each.given.left_out is None:
            lost[each.given.patient].append(each)
    return [
        Case(patient, tuple(pools), tuple(lost[patient]))
        for pools in found.values()
        for patient in [pools[0].slide.patient]
    ]


def flaw(score: SlideScore) -> str | None:
    """What keeps its number from being taken as it is."""
    provenance, stains = score.basis, score.basis.stains
    flaws = {
        "Not nuclear": provenance.refusal is Refusal.NOT_NUCLEAR,
        "Nuclear stain": provenance.refusal is Refusal.NUCLEAR,
        NO_TUMOUR: score.audit_saw_no_tumour,
        _NOT_DAB: (stains.is_foreign and not provenance.overruled)
        if stains
        else provenance.kind is ScoreKind.STAINED,
        "Damaged": score.damaged > 0,
        "Wrong scale?": provenance.is_scale_doubtful,
        _UNFAMILIAR: score.unfamiliar > 0.5,
        TOO_FEW: provenance.kind is not ScoreKind.AREAS
        and score.whole.nuclei < provenance.least_nuclei,
    }
    return next((words for words, holds in flaws.items() if holds), None)


def _is_scrap(score: SlideScore) -> bool:
    """A few nuclei on glass look unfamiliar and show no stain, though nothing has failed."""
    return (
        score.basis.kind is ScoreKind.STAINED
        and score.whole.nuclei < min(_MOST_IN_A_SCRAP, score.basis.least_nuclei)
        and flaw(score) in (_NOT_DAB, _UNFAMILIAR)
    )


def has_failed(score: SlideScore) -> bool:
    """Whether the count is of another stain or scale, or of no tumour, and so has no number.

    An audit does not rest on the scale.
    """
    basis = score.basis
    is_off = score.audit_saw_no_tumour if score.audit else basis.is_scale_doubtful
    return basis.refusal is not None or is_off


def entries_of(study: Study, members: Iterable[PoolMember]) -> list[WorklistEntry]:
    """Every entry is made here: those that are listed and exported, and the one that is signed."""
    protocols = study.protocols.all()
    entries = [
        WorklistEntry(pool, protocols.get(marker) or study.protocols.of(marker))
        for pool in in_pools(members)
        for marker in [pool[0].slide.marker]
    ]
    audited = study.audits.slide_ids()
    return [
        replace(entry, audit=study.audits.progress(slides))
        if entry.is_open and entry.can_be_audited and any(slide.id in audited for slide in slides)
        else entry
        for entry in entries
        for slides in [[member.slide for member in entry.assessed]]
    ]


def stored_entries(study: Study, slide_loader: SlideLoader) -> list[WorklistEntry]:
    """With the scores that are stored, which `refreshed` brings up to date."""
    slides, summaries = study.slides.all(), study.slides.summaries()
    shared = {m: _shared_stamp(study, slide_loader, m) for m in {s.marker for s in slides}}
    latest, counted, found = study.results.latest(), study.detections.stamps(), []
    for slide in slides:
        result, (score, stored) = latest.get(slide.id), summaries.get(slide.id, (None, None))
        if result is not None and slide.is_signed:
            found.append(PoolMember(slide, result.score, result))
            continue
        stamp = _stamp(slide, counted.get(slide.id), shared[slide.marker])
        if slide.id not in counted or slide.left_out is not None:
            score, stored = None, stamp
        found.append(PoolMember(slide, score, result, stamp if stamp != stored else None))
    return sorted(entries_of(study, found), key=lambda entry: entry.rank)


def _shared_stamp(study: Study, slide_loader: SlideLoader, marker: str) -> str:
    """Of what the scores of all a marker's slides rest on."""
    taught = slide_loader.lessons.of(marker).fingerprint, slide_loader.tumour.stamp()
    return repr((taught, study.classes, study.protocols.of(marker)))


def _stamp(slide: Slide, count_stamp: object, shared: str) -> str:
    own = slide.change_count, count_stamp, slide.image.mpp_x, slide.image.downsample
    return hashlib.sha256(repr((shared, own)).encode()).hexdigest()


def refreshed(study: Study, slide_loader: SlideLoader, entry: WorklistEntry) -> WorklistEntry:
    if not entry.is_outdated:
        return entry
    members = (refreshed_member(study, slide_loader, member) for member in entry.members)
    return replace(entry, members=tuple(members))


def refreshed_member(study: Study, slide_loader: SlideLoader, member: PoolMember) -> PoolMember:
    if member.stamp is None:
        return member
    slide = member.slide
    score = slide_loader.scorer(slide).scored_slide.score
    count_stamp = study.detections.stamps(slide.id).get(slide.id)
    stamp = _stamp(slide, count_stamp, _shared_stamp(study, slide_loader, slide.marker))
    # A change since the list was read may be undone, and a file that is away may come back.
    holds = stamp == member.stamp and slide.image.path.exists()
    if study.writable:
        study.slides.keep_summary(slide.id, score, stamp if holds else "")
    return PoolMember(slide, score, member.result)


def worklist(study: Study, progress: Progress = unwatched) -> list[WorklistEntry]:
    slide_loader = SlideLoader(study)
    stored, fresh = stored_entries(study, slide_loader), []
    for done, entry in enumerate(stored):
        if not progress(done, len(stored)):
            return []
        fresh.append(refreshed(study, slide_loader, entry))
    return sorted(fresh, key=lambda entry: entry.rank)
