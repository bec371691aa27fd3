"""How much each rater has labelled. Revisions are only ever added, so each is read once."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from threading import Lock
from typing import Any, NamedTuple

from sqlalchemy import exists, func, select

from dubito.study.db.database import Database
from dubito.study.db.schema import raters, reviews, revisions
from dubito.study.labels.revisions import WITHDRAWAL
from dubito.study.vocabulary import Origin

_AT_ONCE = 5000
_ANSWERS = (
    select(
        raters.c.name,
        revisions.c.item_id,
        revisions.c.check_number,
        revisions.c.seconds,
        revisions.c.created_at,
    )
    .join_from(revisions, raters)
    .where(
        revisions.c.origin.in_([Origin.DRAWN, Origin.ACCEPTED, Origin.BULK]),
        revisions.c.restores_id.is_(None),
        revisions.c.findings.is_distinct_from(WITHDRAWAL),
    )
)


@dataclass(frozen=True, kw_only=True)
class RaterEffort:
    labels: int = 0
    """Items and checked crops. An amendment adds to the time, but not to these."""
    labels_since: int = 0
    median_seconds: float | None = None
    total_seconds: float = 0
    approved: int = 0
    sent_back: int = 0


class Opinion(NamedTuple):
    revision_id: int
    rater: str
    findings: str | None
    """As they are stored. None for a mask."""


@dataclass
class _Tally:
    answered: set[tuple[int, int | None]] = field(default_factory=set)
    first_answered_at: list[datetime] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    """Both lists are kept sorted."""


class Workload:
    """Threads may share it."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, Lock()
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._read_id = 0

    def efforts(self, since: datetime) -> dict[str, RaterEffort]:
        """By rater. Imported labels do not count."""
        verdicts, start = self._verdicts(), since.astimezone(UTC).replace(tzinfo=None)
        with self._lock:
            self._catch_up()
            return {
                name: RaterEffort(
                    labels=len(tally.answered),
                    labels_since=len(tally.answered) - bisect_left(tally.first_answered_at, start),
                    median_seconds=_median(tally.seconds),
                    total_seconds=sum(tally.seconds),
                    approved=verdicts[name, True],
                    sent_back=verdicts[name, False],
                )
                for name, tally in self._tallies.items()
            }

    def newest_id(self) -> int:
        with self._database.reading(background=True) as connection:
            return connection.scalar(select(func.max(revisions.c.id))) or 0

    def shared_opinions(self) -> dict[int, list[Opinion]]:
        """By item, for those that several raters have labelled on their own."""
        other = revisions.alias("other")
        is_shared = exists().where(
            other.c.item_id == revisions.c.item_id, other.c.id != revisions.c.id, other.c.is_opinion
        )
        query = select(revisions.c.item_id, revisions.c.id, raters.c.name, revisions.c.findings)
        query = query.join_from(revisions, raters).where(revisions.c.is_opinion, is_shared)
        found = defaultdict(list)
        for row in self._database.rows_by(query, revisions.c.item_id):
            found[row.item_id].append(Opinion(row.id, row.name, row.findings))
        return found

    def _catch_up(self) -> None:
        newest_id = self.newest_id()
        while self._read_id < newest_id:
            last = min(newest_id, self._read_id + _AT_ONCE)
            query = _ANSWERS.where(revisions.c.id.between(self._read_id + 1, last))
            with self._database.reading(background=True) as connection:
                rows = connection.execute(query.order_by(revisions.c.id)).all()
            for name, item_id, check_number, seconds, created_at in rows:
                tally = self._tallies[name]
                if (item_id, check_number) not in tally.answered:
                    tally.answered.add((item_id, check_number))
                    insort(tally.first_answered_at, created_at)
                if seconds:
                    insort(tally.seconds, seconds)
            self._read_id = last

    def _verdicts(self) -> Counter[tuple[str, bool]]:
        """By the label's rater, and by whether it was approved."""
        by = raters.c.name, reviews.c.is_approved
        reviewed = reviews.join(revisions).join(raters, raters.c.id == revisions.c.rater_id)
        query: Any = select(*by, func.count().label("labels")).select_from(reviewed).group_by(*by)
        found = Counter[tuple[str, bool]]()
        for row in self._database.rows_by(query, reviews.c.revision_id):
            found[row.name, row.is_approved] += row.labels
        return found


def _median(ordered: list[float]) -> float | None:
    middle = len(ordered) // 2
    return (ordered[middle] + ordered[~middle]) / 2 if ordered else None
