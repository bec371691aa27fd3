"""Scores and states in the few words that fit a row of the list of cases."""

from collections.abc import Sequence
from math import isfinite

from dubito.quantify.scored_slide import SlideScore
from dubito.quantify.scores import (
    RegionScore,
)
from dubito.reports import her2_text
from dubito.reports.case_text import outcome, ranged, title
from dubito.scoring.pools import PoolMember
from dubito.scoring.worklist import (
    LEAST_FOR_PERCENT,
    TOO_FEW,
    ReviewPriority,
    WorklistEntry,
    flaw,
    has_failed,
)


def pool_name(entry: WorklistEntry) -> str:
    """It tells the pool from the patient's others."""
    slide, count = entry.slide, len(entry.members)
    if slide.patient and not slide.marker:
        return f"{slide.patient} · {slide.name}"
    return title(slide) + f" · {count:,} {'cores' if slide.core else 'slides'}" * (count > 1)


def in_short(entry: WorklistEntry) -> str:
    if entry.result and not entry.is_amending:
        return outcome(entry.result)
    return count_in_short(entry.score) if entry.score else ""


def dhc_in_short(entry: WorklistEntry) -> str:
    """Only where it has a say in the order of the list."""
    dhc = entry.rank[1]
    return f"DHC {dhc:.2f}" if isfinite(dhc) else ""


def member_in_short(entry: WorklistEntry, member: PoolMember) -> str:
    """One slide of several."""
    if member.is_left_out:
        return "Left out"
    if entry.has_other_slides and member.result is None:
        return "New"
    if member.score is None:
        return "Not counted"
    found = flaw(member.score)
    return roi_in_short(member.score, member.score.whole) if found in (None, TOO_FEW) else found


def count_in_short(score: SlideScore) -> str:
    """A count that may have failed gives no percentage, which would be taken for a result."""
    if score.basis.refusal or score.audit_saw_no_tumour:
        return "No score"
    if audit := score.audit:
        return ranged(audit.estimate, unit="%") + ", from a table" * audit.is_from_table
    whole, found = score.whole, flaw(score)
    nuclei = "1 nucleus" if whole.nuclei == 1 else f"{whole.nuclei:,} nuclei"
    if found is None or (score.her2_proposal is not None and not has_failed(score)):
        return roi_in_short(score, whole)
    if found != TOO_FEW:
        return "No score"
    if whole.index and whole.nuclei >= LEAST_FOR_PERCENT:
        return f"{roi_in_short(score, whole)} of only {nuclei}"
    return nuclei


def roi_in_short(score: SlideScore, roi: RegionScore) -> str:
    if score.basis.has_patterns:
        return her2_text.in_short(score, roi)
    if estimate := roi.index or roi.estimates.get("1"):
        return ranged(estimate, unit="%")
    return f"{roi.nuclei:,} nuclei" if roi.nuclei else "–"


def priority_in_words(entry: WorklistEntry) -> str:
    """In a few words."""
    score = entry.score
    match entry.priority:
        case ReviewPriority.CROSSES:
            return "Crosses " + " and ".join(f"{cut_off:g}%" for cut_off in entry.crossed)
        case ReviewPriority.OTHER_SLIDES:
            return "New slide" if entry.unsigned else "Slide moved"
        case ReviewPriority.TOO_FEW:
            return TOO_FEW
        case ReviewPriority.DOUBTFUL:
            return (score and flaw(score)) or "Far from the count"
        case ReviewPriority.UNCOUNTED:
            return f"{int(100 - 100 * score.whole.uncounted)}% counted" if score else "Not counted"
        case ReviewPriority.UNCHECKED:
            return "To score" if score and score.basis.has_patterns else "Not checked"
        case ReviewPriority.CLEAR:
            index = score and score.index
            return _side(index.value, entry.cut_offs) if index and entry.cut_offs else "Checked"
    return entry.priority.name.capitalize().replace("_", " ")


def _side(value: float, cut_offs: Sequence[float]) -> str:
    if value >= max(cut_offs):
        return "Clearly above"
    return "Clearly below" if value < min(cut_offs) else "Between cut-offs"
