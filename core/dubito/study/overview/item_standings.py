"""How items stand before and after a change to many of them, and putting them back as they were."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    Connection,
    DateTime,
    Table,
    bindparam,
    exists,
    func,
    insert,
    literal,
    select,
    update,
)

from dubito.geometry import Rect
from dubito.study.blindness import HAS_BLIND_ANSWER, HIDES_MODEL
from dubito.study.cases.detections import forget_around
from dubito.study.catalogue.items import COMMENT
from dubito.study.db.database import Database
from dubito.study.db.schema import (
    groups,
    images,
    items,
    leases,
    messages,
    notes,
    reviews,
    revisions,
    suspicions,
)
from dubito.study.labels.notes import write_notes
from dubito.study.labels.revisions import NEWEST_ID, PROPOSAL_ID, withdraw_labels
from dubito.study.ranking.filters import BEGUN
from dubito.study.team.leases import IS_RUNNING, LeaseKind
from dubito.study.vocabulary import Origin, Split, Status


@dataclass(frozen=True, kw_only=True, slots=True)
class ItemStanding:
    item_id: int
    shape: tuple[int, int]
    """At the study's working scale."""
    status: Status
    revision_id: int | None
    proposal_id: int | None
    origin: Origin | None
    findings: str | None
    class_ids: list[int] | None
    """These three are its label's, as they are stored."""
    agreement: float | None
    opinion_ids: list[int]
    comment: str
    stamp: tuple[object, ...]
    """It changes with whatever a person does to the item, short of a draft."""
    has_draft: bool
    hides_model: bool
    is_with_team: bool
    """Whether a member has it in hand, or a second reading or a message waits on it."""
    measures_model: bool
    """Whether it is held out, and has a blind answer."""

    @property
    def current_id(self) -> int | None:
        return self.revision_id or self.proposal_id


_any = revisions.alias("any")
_IS_ITS = _any.c.item_id == items.c.id
_IS_WITH_TEAM = exists().where(
    leases.c.item_id == items.c.id, IS_RUNNING | (leases.c.kind != LeaseKind.FIRST)
) | exists().where(messages.c.item_id == items.c.id, messages.c.is_open)
_STANDING = select(
    items.c.id,
    *(items.c.x, items.c.y, items.c.width, items.c.height, images.c.downsample),
    items.c.status,
    items.c.revision_id,
    items.c.agreement,
    PROPOSAL_ID.label("proposal_id"),
    revisions.c.origin,
    revisions.c.findings,
    revisions.c.class_ids,
    select(func.group_concat(_any.c.id)).where(_IS_ITS, _any.c.is_opinion).label("opinions"),
    COMMENT,
    select(func.max(_any.c.id)).where(_IS_ITS).label("newest_id"),
    select(func.max(notes.c.id)).where(notes.c.item_id == items.c.id).label("note_id"),
    reviews.c.created_at.label("reviewed_at"),
    BEGUN.label("has_draft"),
    HIDES_MODEL.label("hides_model"),
    _IS_WITH_TEAM.label("is_with_team"),
    ((groups.c.split != Split.TRAIN) & HAS_BLIND_ANSWER).label("measures_model"),
).select_from(
    items.join(images)
    .join(groups)
    .outerjoin(revisions, revisions.c.id == items.c.revision_id)
    .outerjoin(reviews, reviews.c.revision_id == items.c.revision_id)
)


class ItemStandings:
    """Each call takes a few hundred items at most."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, item_ids: Sequence[int]) -> dict[int, ItemStanding]:
        """Less any that have gone."""
        with self._database.reading(background=True) as connection:
            rows = connection.execute(_STANDING.where(items.c.id.in_(item_ids))).all()
        return {row.id: _standing(row) for row in rows}

    def put_back(
        self, standings: Sequence[ItemStanding], relabelled: Sequence[ItemStanding], rater: str
    ) -> None:
        """Make them stand so again. The `relabelled` among them get their labels back too.

        No revision is taken out of a history. The earlier label comes back as a copy, with its own
        rater and origin, and a note says who undid the change.
        """
        restored = update(items).where(items.c.id == bindparam("item"))
        with self._database.writing() as connection:
            _bring_back_labels(connection, relabelled, rater)
            connection.execute(
                restored,
                [
                    {"item": k.item_id, "status": k.status, "agreement": k.agreement}
                    for k in standings
                ],
            )
            write_notes(
                connection, {k.item_id: k.comment for k in standings}, Status.LABELLED, rater
            )


def _standing(row: Any) -> ItemStanding:
    return ItemStanding(
        item_id=row.id,
        shape=Rect(row.x, row.y, row.width, row.height).reduced(row.downsample).shape,
        status=Status(row.status),
        revision_id=row.revision_id,
        proposal_id=row.proposal_id,
        origin=row.origin and Origin(row.origin),
        findings=row.findings,
        class_ids=row.class_ids,
        agreement=row.agreement,
        opinion_ids=[int(k) for k in row.opinions.split(",")] if row.opinions else [],
        comment=row.comment or "",
        stamp=(row.status, row.newest_id, row.note_id, row.reviewed_at),
        has_draft=bool(row.has_draft),
        hides_model=bool(row.hides_model),
        is_with_team=bool(row.is_with_team),
        measures_model=bool(row.measures_model),
    )


def _bring_back_labels(
    connection: Connection, standings: Sequence[ItemStanding], rater: str
) -> None:
    def mark_opinions(condition: Any, value: bool) -> None:
        connection.execute(update(revisions).where(condition).values(is_opinion=value))

    item_ids = [k.item_id for k in standings]
    labelled = [k.item_id for k in standings if k.revision_id]
    originals = [k.current_id for k in standings if k.current_id]
    to_withdraw = select(items.c.id).where(
        items.c.id.in_(item_ids), items.c.id.not_in(labelled), items.c.revision_id.is_not(None)
    )
    withdraw_labels(connection, connection.scalars(to_withdraw).all(), rater)
    mark_opinions(revisions.c.item_id.in_(item_ids), False)
    mark_opinions(revisions.c.id.in_([k for each in standings for k in each.opinion_ids]), True)
    own = {
        "restores_id": revisions.c.id,
        "seconds": literal(0),
        "created_at": literal(datetime.now(UTC), DateTime),
    }
    copied = {c.name: own.get(c.name, c) for c in revisions.c if c is not revisions.c.id}
    copies = select(*copied.values()).where(revisions.c.id.in_(originals))
    connection.execute(insert(revisions).from_select(list(copied), copies))
    mark_opinions(revisions.c.id.in_(originals), False)
    connection.execute(update(items).where(items.c.id.in_(labelled)).values(revision_id=NEWEST_ID))
    for verdicts in (reviews, suspicions):
        _pass_to_copies(connection, verdicts, labelled)
    forget_around(connection, item_ids)


def _pass_to_copies(connection: Connection, verdicts: Table, item_ids: Sequence[int]) -> None:
    """What was said of a label holds for its copy."""
    columns = {column.name: column for column in verdicts.c} | {"revision_id": revisions.c.id}
    in_force = items.join(revisions, revisions.c.id == items.c.revision_id)
    theirs = select(*columns.values()).select_from(
        in_force.join(verdicts, verdicts.c.revision_id == revisions.c.restores_id)
    )
    connection.execute(
        insert(verdicts).from_select(list(columns), theirs.where(items.c.id.in_(item_ids)))
    )
