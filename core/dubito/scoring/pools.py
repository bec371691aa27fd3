"""A pool, which is a patient's slides of one marker and part: its one score and signed result."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from dubito.quantify.pooling import best_hotspot, pooled
from dubito.quantify.scored_slide import SlideScore
from dubito.study.cases.audits import AuditProgress
from dubito.study.cases.signed_results import Decision, Result
from dubito.study.cases.slides import Slide


@dataclass(frozen=True)
class PoolMember:
    slide: Slide
    score: SlideScore | None
    """Its own: as it was signed if it is signed, and None if nothing is counted."""
    result: Result | None
    """Its last."""
    stamp: str | None = None
    """If its score is out of date: what a fresh one would rest on."""

    @property
    def is_left_out(self) -> bool:
        """Whether a person has left it out, or has signed it as not assessable."""
        if self.slide.is_signed and self.result is not None:
            return self.result.signature.decision is Decision.NOT_ASSESSABLE
        return self.slide.left_out is not None


@dataclass(frozen=True)
class SlidePool:
    members: tuple[PoolMember, ...]
    """In the order in which they were added."""
    audit: AuditProgress = field(default=AuditProgress(), kw_only=True)

    @cached_property
    def assessed(self) -> tuple[PoolMember, ...]:
        return tuple(member for member in self.members if not member.is_left_out)

    @property
    def slides(self) -> list[Slide]:
        return [member.slide for member in self.members]

    @cached_property
    def slide(self) -> Slide:
        """The one to show first. It gives the patient and the marker."""
        return (self.unsigned or self.assessed or self.members)[0].slide

    @cached_property
    def result(self) -> Result | None:
        """The one that stands, also while it is amended and after other slides have joined."""
        results = [m.result for m in self.members if m.result and not m.slide.has_moved]
        return max(results, key=lambda r: (r.signing_id, r.id == r.signing_id), default=None)

    @cached_property
    def unsigned(self) -> tuple[PoolMember, ...]:
        """The slides that count, and that no signature in force covers."""
        covered = self.result.slide_ids if self.result else ()
        return tuple(m for m in self.assessed if not (m.slide.is_signed and m.slide.id in covered))

    @cached_property
    def is_amending(self) -> bool:
        return any(member.slide.amending is not None for member in self.members)

    @cached_property
    def has_other_slides(self) -> bool:
        """Whether slides have joined it or left it since its result was signed."""
        if self.result is None:
            return False
        covered, present = set(self.result.slide_ids), {m.slide.id for m in self.members}
        return not {m.slide.id for m in self.assessed} <= covered <= present

    @cached_property
    def is_signed(self) -> bool:
        return self.result is not None and not self.is_amending and not self.has_other_slides

    @property
    def needs_amending(self) -> bool:
        """Whether a slide that counts is signed, so that it cannot be signed as it is."""
        return any(member.slide.is_signed for member in self.assessed)

    @cached_property
    def is_not_scored(self) -> bool:
        """Whether none of it is to be scored, as with H&E."""
        return not self.assessed and self.result is None

    @cached_property
    def count(self) -> SlideScore | None:
        """Of the slides that count now, whatever was signed."""
        each = [member.score for member in self.assessed if member.score]
        if not each:
            return None
        waiting = len(self.assessed) - len(each)
        count = each[0] if len(self.members) == 1 else pooled(each, waiting)
        return replace(count, audit=self.audit.index) if self.audit.index else count

    @property
    def score(self) -> SlideScore | None:
        """As it was signed, unless it is being amended."""
        return self.result.pool_score if self.result and not self.is_amending else self.count

    @property
    def scored_members(self) -> list[PoolMember]:
        """Those that its result rests on, as they were signed, or else those of its count."""
        if self.result is None:
            return list(self.assessed)
        return [
            replace(m, score=m.result.score)
            for m in self.members
            if m.result and m.result.signing_id == self.result.signing_id
            if m.result.signature.decision is self.result.signature.decision
        ]

    @property
    def hotspot_slide(self) -> Slide | None:
        """Of the `scored_members`, the one on which the hotspot lies."""
        scored = [(m.slide, m.score) for m in self.scored_members if m.score]
        best = best_hotspot([score for _, score in scored])
        return None if best is None else scored[best][0]

    @property
    def question(self) -> str | None:
        """Of whoever referred it."""
        return next(filter(None, (member.slide.question for member in self.members)), None)


def by_pool(slides: Iterable[Slide]) -> dict[object, list[Slide]]:
    pools: dict[object, list[Slide]] = {}
    for slide in slides:
        pools.setdefault(slide.pool_key, []).append(slide)
    return pools


def in_pools(members: Iterable[PoolMember]) -> list[tuple[PoolMember, ...]]:
    pools: dict[object, list[PoolMember]] = defaultdict(list)
    for member in members:
        pools[member.slide.pool_key].append(member)
    return [tuple(pool) for pool in pools.values()]
