"""Which member has which item to label. An item has one lease at most.

A lease that has run out stays its member's until somebody else takes the item.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from time import time
from typing import Any

from sqlalchemy import BindParameter, bindparam, delete, exists, func, insert, select, update

from dubito.study.blindness import CHECK_STATUS
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import (
    items,
    leases,
    members,
    notes,
    queries,
    raters,
    reviews,
    revisions,
)
from dubito.study.records import Member
from dubito.study.vocabulary import Status

LEASE_SECONDS = 15 * 60
"""From a member's last gesture or answer."""
BEGUN_SECONDS = 24 * 3600
"""From the last gesture on the item itself, so that unfinished work outlasts a night."""


class LeaseKind(StrEnum):
    FIRST = "first"
    SECOND = "second"
    """A second reading that the owner wants. It waits for another member if it is not done."""
    OFFERED = "offered"
    """A second opinion that the member has chosen to give."""


@dataclass(frozen=True)
class Lease:
    item_id: int
    kind: LeaseKind
    holder: str | None
    is_running: bool
    is_assigned: bool


_NOW: BindParameter[float] = bindparam("now", callable_=lambda: time())
IS_RUNNING = leases.c.member_id.is_not(None) & (func.coalesce(leases.c.expires_at, _NOW) >= _NOW)
_IS_FIRST = leases.c.kind == LeaseKind.FIRST
_IS_DUE = (_IS_FIRST & (CHECK_STATUS == Status.OPEN)) | (
    ~_IS_FIRST & items.c.revision_id.is_not(None)
)
"""Somebody may have answered its item in another way, such as by an import."""
_DUE = select(leases.c.item_id).join(items).where(_IS_DUE).order_by(leases.c.id)
_LEASES = (
    select(
        leases.c.item_id, leases.c.kind, members.c.name, IS_RUNNING, leases.c.expires_at.is_(None)
    )
    .select_from(leases.join(items).outerjoin(members))
    .where(_IS_DUE)
)
_SECOND_READINGS = _LEASES.where(~_IS_FIRST)
_ON_ITEMS = _LEASES.where(leases.c.item_id.in_(bindparam("ids", expanding=True)))
"""It is built once, since nearly every request asks it."""


class Leases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def held_by(self, member: Member) -> list[int]:
        """The items that they have yet to answer, in the order in which they got them."""
        return self._ids(_DUE.where(leases.c.member_id == member.id))

    def held_by_others(self, member: Member) -> list[int]:
        """The items that others have to give their first label."""
        return self._ids(_DUE.where(leases.c.member_id != member.id, _IS_FIRST, IS_RUNNING))

    def holder_count(self) -> int:
        """Of the members whose leases are running."""
        with self._database.reading() as connection:
            query = select(func.count(leases.c.member_id.distinct())).where(IS_RUNNING)
            return connection.execute(query).scalar_one()

    def second_readings(self) -> list[Lease]:
        return self._leases(_SECOND_READINGS)

    def on(self, item_ids: Sequence[int]) -> dict[int, Lease]:
        found = (self._leases(_ON_ITEMS, ids=some) for some in in_chunks(item_ids))
        return {lease.item_id: lease for some in found for lease in some}

    def second_readings_for(self, member: Member, limit: int) -> list[int]:
        """Those that wait for somebody, and whose items are new to this member."""
        waiting = _DUE.where(leases.c.kind == LeaseKind.SECOND, ~IS_RUNNING)
        is_anothers = leases.c.member_id.is_distinct_from(member.id)
        return self._ids(waiting.where(is_anothers, ~_was_seen_by(member)).limit(limit))

    def new_to(self, member: Member, item_ids: Sequence[int]) -> list[int]:
        """Those that they have not labelled, put aside or reviewed."""
        unseen = select(items.c.id).where(~_was_seen_by(member))
        new = {row.id for row in self._database.rows_in(unseen, items.c.id, item_ids)}
        return [item_id for item_id in item_ids if item_id in new]

    def grant(
        self,
        member: Member | None,
        item_ids: Sequence[int],
        kind: LeaseKind,
        seconds: float | None = LEASE_SECONDS,
    ) -> None:
        """In place of any lease that they have. With no `seconds`, they are assigned for good."""
        terms = {
            "member_id": member and member.id,
            "kind": kind,
            "expires_at": None if seconds is None else time() + seconds,
        }
        with self._database.writing() as connection:
            for some in in_chunks(item_ids):
                connection.execute(delete(leases).where(leases.c.item_id.in_(some)))
                connection.execute(insert(leases), [{"item_id": k, **terms} for k in some])

    def renew(self, member: Member, item_id: int, is_second: bool, is_begun: bool = False) -> None:
        """After their work on an item. Only work from the Label queue keeps all of theirs."""
        theirs = update(leases).where(leases.c.member_id == member.id)
        is_asked = exists().where(queries.c.item_id == item_id)
        renewed = [(LEASE_SECONDS, theirs if is_second else theirs.where(is_asked))]
        if is_begun:
            renewed.append((BEGUN_SECONDS, theirs.where(leases.c.item_id == item_id)))
        with self._database.writing() as connection:
            for seconds, which in renewed:
                end = time() + seconds
                connection.execute(which.where(leases.c.expires_at < end).values(expires_at=end))

    def end(self, item_id: int, *kinds: LeaseKind) -> bool:
        """Whoever has it. False if it has no lease of such a kind."""
        ending = delete(leases).where(leases.c.item_id == item_id, leases.c.kind.in_(kinds))
        with self._database.writing() as connection:
            return bool(connection.execute(ending).rowcount)

    def give_up(self, member: Member, item_id: int | None = None) -> None:
        """One of their leases, or all. A second reading that is wanted waits for somebody else."""
        theirs = leases.c.member_id == member.id
        if item_id is not None:
            theirs &= leases.c.item_id == item_id
        with self._database.writing() as connection:
            connection.execute(delete(leases).where(theirs, leases.c.kind != LeaseKind.SECOND))
            connection.execute(update(leases).where(theirs).values(member_id=None))

    def _ids(self, query: Any) -> list[int]:
        with self._database.reading() as connection:
            return list(connection.scalars(query))

    def _leases(self, query: Any, **values: object) -> list[Lease]:
        with self._database.reading() as connection:
            rows = connection.execute(query, values).all()
        return [
            Lease(item_id, LeaseKind(kind), holder, bool(is_running), bool(is_assigned))
            for item_id, kind, holder, is_running, is_assigned in rows
        ]


def _was_seen_by(member: Member) -> Any:
    theirs = select(raters.c.id).where(raters.c.name == member.name)
    labelled, noted = (
        exists().where(table.c.item_id == items.c.id, table.c.rater_id.in_(theirs))
        for table in (revisions, notes)
    )
    reviewed = exists().where(
        revisions.c.item_id == items.c.id,
        reviews.c.revision_id == revisions.c.id,
        reviews.c.rater_id.in_(theirs),
    )
    return labelled | noted | reviewed
