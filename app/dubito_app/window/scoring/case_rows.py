"""The rows of the list of cases: patients, their markers, and the slides of the open marker."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from dubito.quantify.markers import STANDARD_PROTOCOLS
from dubito.reports import case_text, worklist_text
from dubito.service.cases.current_slide import Slide
from dubito.service.cases.worklist import (
    Case,
    PoolMember,
    ReviewPriority,
    UnreadSlide,
    WorklistEntry,
    cases_of,
)
from dubito.study.vocabulary import MessageKind
from dubito.text import counted, folded
from dubito_app.privacy_mode import PRIVACY_MODE

_TONES = {
    ReviewPriority.SIGNED: "accent",
    ReviewPriority.CLEAR: "muted",
    ReviewPriority.UNCHECKED: "muted",
    ReviewPriority.UNCOUNTED: "muted",
    ReviewPriority.NOT_SCORED: "muted",
}
_WAITING = {
    MessageKind.QUESTION: "Referred to you",
    MessageKind.ANSWER: "Answered",
    MessageKind.STALE: "Two answers differ",
}
_USUAL_ORDER = {marker: place for place, marker in enumerate(STANDARD_PROTOCOLS)}


class RowKind(Enum):
    CASE = auto()
    POOL = auto()
    SLIDE = auto()
    UNREAD = auto()


class RowText(NamedTuple):
    name: str
    status: str
    tone: str
    """The colour of the status."""
    score: str = ""
    dhc: str = ""


@dataclass(frozen=True, kw_only=True)
class ShownCase(Case):
    """With those of its pools that the search has found."""

    whole: Case


class CaseRow(NamedTuple):
    kind: RowKind
    case: ShownCase
    entry: WorklistEntry
    member: PoolMember | None = None
    unread: UnreadSlide | None = None
    """It has no slide to open, so `entry` is only its patient's first."""

    @property
    def slide(self) -> Slide:
        """The one that it opens."""
        return self.member.slide if self.member else self.entry.slide

    def text(self) -> RowText:
        whole = self.case.whole
        if self.unread is not None:
            name = whole.label(self.unread.given) or "No marker"
            return RowText(name, "Missing", "warning", case_text.UNREAD)
        if self.kind is RowKind.CASE:
            signed = sum(pool.is_signed for pool in whole.pools)
            wanted = sum(not pool.is_not_scored for pool in whole.pools) + len(whole.unread_pools)
            status = f"{signed} of {wanted} signed" if signed else ""
            tone = "accent" if signed == wanted and not whole.unread else "muted"
            return RowText(PRIVACY_MODE.patient(self.slide), status, tone)
        if self.member is not None:
            name = PRIVACY_MODE.name(self.slide).rpartition("/")[2]
            return RowText(name, worklist_text.member_in_short(self.entry, self.member), "muted")
        entry, slide = self.entry, self.slide
        parts = [
            whole.label(slide.assignment) if slide.assignment.pool_key else PRIVACY_MODE.name(slide)
        ]
        parts += [slide.marker] * bool(slide.marker and not (slide.patient or slide.core))
        parts += [counted(len(entry.members), "core" if entry.slide.core else "slide")] * (
            len(entry.members) > 1
        )
        tone = _TONES.get(entry.priority, "warning")
        status = worklist_text.priority_in_words(entry)
        if entry.message is not None:
            status, tone = _WAITING[entry.message.kind], "warning"
        score, dhc = worklist_text.in_short(entry), worklist_text.dhc_in_short(entry)
        return RowText(" · ".join(parts), status, tone, score, dhc)


def pool_title(entry: WorklistEntry) -> str:
    """Whose score it is, of what, and of how many slides."""
    count = len(entry.assessed if entry.is_amending else entry.scored_members)
    what = "core" if entry.slide.core else "slide"
    slides = f" · {counted(count, what)}" if len(entry.members) > 1 else ""
    return PRIVACY_MODE.title(entry.slide) + slides


def shown_cases(
    entries: Sequence[WorklistEntry], sought: str = "", unread: Sequence[UnreadSlide] = ()
) -> list[ShownCase]:
    """With the markers in their usual order, and only those that hold every word of `sought`."""
    words = folded(sought).split()
    cases = cases_of(entries, unread)
    wholes = {case.patient: case for case in cases if case.patient}
    if words:
        cases = cases_of(e for e in entries if all(map(_searched(e).__contains__, words)))
    return [
        ShownCase(
            case.patient,
            case.pools if len(case.pools) == 1 else tuple(sorted(case.pools, key=_place)),
            whole=wholes.get(case.patient, case),
        )
        for case in cases
    ]


def rows_of(cases: Sequence[ShownCase], open_id: int | None) -> list[CaseRow]:
    rows = []
    for case in cases:
        if case.patient:
            rows.append(CaseRow(RowKind.CASE, case, min(case.pools, key=lambda pool: pool.rank)))
        for entry in case.pools:
            rows.append(CaseRow(RowKind.POOL, case, entry))
            if len(entry.members) > 1 and any(m.slide.id == open_id for m in entry.members):
                rows += [CaseRow(RowKind.SLIDE, case, entry, member) for member in entry.members]
        rows += [CaseRow(RowKind.UNREAD, case, case.pools[0], unread=u) for u in case.whole.unread]
    return rows


def _place(entry: WorklistEntry) -> tuple[bool, int, str, str, int]:
    slide = entry.members[0].slide
    usual = _USUAL_ORDER.get(slide.marker, len(_USUAL_ORDER))
    return entry.is_not_scored, usual, slide.marker, slide.part, slide.id


def _searched(entry: WorklistEntry) -> str:
    slide, names = entry.slide, map(PRIVACY_MODE.name, entry.slides)
    marker = f"{slide.assignment.label()} {slide.marker.replace('-', '')}"
    words = PRIVACY_MODE.patient(slide), marker, worklist_text.priority_in_words(entry), *names
    return " ".join(words).casefold()
