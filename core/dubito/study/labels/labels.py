"""Label revisions. Submitting adds one; none is ever overwritten."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import FromClause, LargeBinary, Text, delete, func, select, type_coerce

from dubito.editing.findings import NO_FINDINGS_TEXT, Findings, from_text
from dubito.editing.merges import Merges, merged_findings, merged_raster
from dubito.editing.raster import unpack
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import drafts, groups, items, raters, revisions
from dubito.study.labels.reviews import IS_SENT_BACK
from dubito.study.labels.revisions import (
    PROPOSAL_ID,
    WITHDRAWAL,
    add_revisions,
    columns_of,
    marks_of,
    next_import_id,
    withdraw_labels,
)
from dubito.study.records import AT_WORKSTATION, OWN_SLOT, Item, LabelSubmission, Revision
from dubito.study.vocabulary import UNREVIEWED, Origin, SelectionReason, Split

_MAX_IN_A_DAY = 5000
_IS_REVIEWED = revisions.c.origin.not_in(UNREVIEWED)
_MAY_TEACH = _IS_REVIEWED & ~IS_SENT_BACK
_IN_FORCE = items.join(groups).join(revisions, revisions.c.id == items.c.revision_id)


@dataclass(frozen=True, kw_only=True)
class CurrentLabel:
    """The one label that a round takes for an item."""

    item_id: int
    revision_id: int
    class_ids: list[int]
    origin: str
    group_id: int
    is_model_assisted: bool
    """Whether it began as a prediction, or a whole image was labelled in sight of one."""
    findings: Findings
    """Empty for a raster."""
    complete: bool = True
    check_number: int | None = None
    """Set if it answers only that check of its item."""

    @property
    def is_crop(self) -> bool:
        """Whether it is a mask that covers one crop, and is unpainted elsewhere."""
        return self.check_number is not None and bool(self.class_ids)


def _is_model_assisted(table: FromClause) -> Any:
    in_sight = table.c.prediction_shown & table.c.findings.is_not(None)
    return (table.c.origin == Origin.ACCEPTED) | in_sight


class Labels:
    def __init__(self, database: Database, merges: Merges) -> None:
        self._database = database
        self._merges = merges

    def submit(self, item_id: int, answer: LabelSubmission) -> None:
        """Store a person's answer in place of the item's own draft."""
        with self._database.all_or_nothing():
            self.add(item_id, columns_of(answer))
            self._drop_drafts([item_id], AT_WORKSTATION)

    def add(self, item_id: int, columns: dict[str, Any], keeps_dispute: bool = False) -> int:
        """A revision, as `columns_of` gives it. Returns its id."""
        with self._database.writing() as connection:
            add_revisions(connection, {item_id: columns}, self._merges, keeps_dispute=keeps_dispute)
            return connection.execute(select(func.max(revisions.c.id))).scalar_one()

    def next_import_id(self) -> int:
        """For an import that is stored in several parts."""
        with self._database.reading(background=True) as connection:
            return next_import_id(connection)

    def import_many(
        self, answers: Mapping[int, LabelSubmission], import_id: int | None = None
    ) -> set[int]:
        """Store many answers, by item id, all or none. Unfinished drafts are kept.

        Returns the items whose `current` revision is now the new one. The other answers only join
        the history: a second rater's, which is an opinion, and a model's, where a person has
        answered. A PREDICTED answer is never in force, so its item stays unlabelled.
        """
        values = {item_id: columns_of(answer) for item_id, answer in answers.items()}
        if not answers:
            return set()
        with self._database.writing(background=True) as connection:
            return add_revisions(connection, values, self._merges, import_id)

    def restore(self, item: Item, revision: Revision, rater: str) -> None:
        """Put an earlier label in force, as a new revision. That settles a disagreement."""
        answer = LabelSubmission(
            self.marks(revision.id),
            rater,
            Origin.ACCEPTED if revision.origin in UNREVIEWED else revision.origin,
            SelectionReason.REVIEW,
            version_id=revision.version_id,
            prediction_shown=revision.prediction_shown or revision.origin in UNREVIEWED,
            objects=self.objects(revision.id),
            amends=True,
            restores_id=revision.id,
        )
        self.import_many({item.id: answer})

    def withdraw(self, item_id: int, rater: str, member_id: int = AT_WORKSTATION) -> None:
        with self._database.all_or_nothing():
            self.withdraw_all([item_id], rater)
            self._drop_drafts([item_id], member_id)

    def withdraw_all(self, item_ids: Sequence[int], rater: str, keep_drafts: bool = True) -> None:
        with self._database.all_or_nothing(), self._database.writing() as connection:
            withdraw_labels(connection, item_ids, rater)
            self._drop_drafts(() if keep_drafts else item_ids, AT_WORKSTATION)

    def _drop_drafts(self, item_ids: Sequence[int], member_id: int) -> None:
        theirs = delete(drafts).where(drafts.c.slot == OWN_SLOT, drafts.c.member_id == member_id)
        with self._database.writing() as connection:
            for chunk in in_chunks(item_ids):
                connection.execute(theirs.where(drafts.c.item_id.in_(chunk)))

    def seconds_spent(self) -> float:
        with self._database.reading(background=True) as connection:
            return connection.scalar(select(func.sum(revisions.c.seconds))) or 0

    def seconds_since(self, start: datetime, rater: str | None = None) -> list[float]:
        """Of each answer that was given in the window, among the latest revisions."""
        query = select(revisions.c.seconds, revisions.c.created_at).order_by(revisions.c.id.desc())
        if rater is not None:
            query = query.join(raters).where(raters.c.name == rater)
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query.limit(_MAX_IN_A_DAY)).all()
        return [seconds for seconds, at in rows if seconds and at.replace(tzinfo=UTC) >= start]

    def shared_opinions(self) -> list[list[Revision]]:
        """Of each item that several raters have labelled on their own."""
        query = select(revisions.c.item_id).where(revisions.c.is_opinion)
        several = query.group_by(revisions.c.item_id).having(func.count() > 1).correlate(None)
        by_item = defaultdict(list)
        for revision in self._revisions(revisions.c.is_opinion & revisions.c.item_id.in_(several)):
            by_item[revision.item_id].append(revision)
        return list(by_item.values())

    def reviewed_count(self) -> int:
        return self._count(_IS_REVIEWED)

    def in_force(self, split: Split | None = None) -> list[CurrentLabel]:
        """Each labelled item's label, in a fixed random order. `current` adds the proposals.

        Those of one split leave out what no person has looked at, and what was sent back. To
        measure or calibrate a model, take `Checks.sample` instead.
        """
        of_split = () if split is None else (groups.c.split == split, _MAY_TEACH)
        return self.matching(revisions.c.id == items.c.revision_id, *of_split)

    def some_in_force(self, split: Split, among: int) -> list[CurrentLabel]:
        """Those of `in_force` that are among so many labels of any split."""
        some = select(items.c.revision_id).where(items.c.revision_id > 0).limit(among)
        is_among = revisions.c.id.in_(some.correlate(None))
        return self.matching(is_among, groups.c.split == split, _MAY_TEACH)

    def current(self) -> list[CurrentLabel]:
        """For exports: each item's label in force or, failing that, its imported prediction.

        For one item, that is `Item.current_id`.
        """
        return self.matching(revisions.c.id == func.coalesce(items.c.revision_id, PROPOSAL_ID))

    def matching(self, *conditions: Any) -> list[CurrentLabel]:
        """Revisions, in their items' fixed random order. Of an item's, the one in force is last."""
        names = "item_id", "origin", "findings", "complete", "check_number"
        query = select(
            items.c.shuffle,
            func.coalesce(revisions.c.id == items.c.revision_id, False),
            revisions.c.id,
            items.c.group_id,
            _is_model_assisted(revisions),
            type_coerce(revisions.c.class_ids, Text),
            *(revisions.c[name] for name in names),
        ).select_from(items.join(groups).join(revisions, revisions.c.item_id == items.c.id))
        found = self._database.rows_by(query.where(*conditions), revisions.c.item_id)
        rows: list[tuple[Any, ...]] = sorted(map(tuple, found))
        # Many labels say the same, and share what is made of it.
        ids_of, findings_of = cache(lambda text: self._ids(json.loads(text))), cache(self._findings)
        return [
            CurrentLabel(
                item_id=item_id,
                revision_id=k,
                class_ids=ids_of(ids),
                origin=origin,
                group_id=group_id,
                is_model_assisted=assisted,
                findings=findings_of(text or NO_FINDINGS_TEXT),
                complete=complete,
                check_number=number,
            )
            for _, _, k, group_id, assisted, ids, item_id, origin, text, complete, number in rows
        ]

    def newest_id(self) -> int:
        """Of the revisions that a model may learn from."""
        query = select(func.max(revisions.c.id)).where(_IS_REVIEWED)
        with self._database.reading() as connection:
            return connection.scalar(query) or 0

    def rival(
        self, item_id: int, rater: str, after_id: int, check_number: int | None = None
    ) -> str | None:
        """Who else has since given the item its label, withdrawn that, or answered that check."""
        label_id = select(items.c.revision_id).where(items.c.id == item_id).scalar_subquery()
        is_withdrawal = (revisions.c.findings == WITHDRAWAL) & revisions.c.check_number.is_(None)
        matters: Any = (revisions.c.id == label_id) | is_withdrawal
        if check_number is not None:
            matters = revisions.c.check_number == check_number
        query = select(raters.c.name).join_from(revisions, raters).order_by(revisions.c.id.desc())
        since = revisions.c.item_id == item_id, revisions.c.id > after_id
        with self._database.reading() as connection:
            return connection.scalar(query.where(*since, raters.c.name != rater, matters).limit(1))

    def class_ids(self, revision_ids: Sequence[int]) -> list[list[int]]:
        """The classes that each of these shows."""
        rows = self._database.rows_in(select(revisions.c.class_ids), revisions.c.id, revision_ids)
        return [self._ids(row.class_ids) for row in rows]

    def raster(self, revision_id: int) -> np.ndarray:
        return merged_raster(unpack(self._cell(revision_id, "raster")), self._merges)

    def findings(self, revision_id: int) -> Findings:
        return self._findings(self._cell(revision_id, "findings"))

    def marks(self, revision_id: int) -> np.ndarray | Findings:
        cells = (self._cell(revision_id, column) for column in ("raster", "findings"))
        return marks_of(next(cells), next(cells), self._merges)

    def latest_imports(self) -> dict[tuple[int, str], Findings]:
        """By item and rater, the findings that were last imported."""
        query = select(revisions.c.item_id, revisions.c.findings, raters.c.name)
        query = query.join_from(revisions, raters).where(
            revisions.c.choice == SelectionReason.IMPORT
        )
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query.order_by(revisions.c.id))
            return {(row.item_id, row.name): self._findings(row.findings) for row in rows}

    def objects(self, revision_id: int) -> np.ndarray | None:
        packed = self._cell(revision_id, "objects")
        return None if packed is None else unpack(packed)

    def history(self, item_id: int) -> list[Revision]:
        """Oldest first, less the checks that stand beside its label."""
        return self._revisions(
            (revisions.c.item_id == item_id) & revisions.c.check_number.is_(None)
        )

    def revisions(self, revision_ids: Sequence[int]) -> dict[int, Revision]:
        found = (self._revisions(revisions.c.id.in_(chunk)) for chunk in in_chunks(revision_ids))
        return {revision.id: revision for some in found for revision in some}

    def _revisions(self, condition: Any) -> list[Revision]:
        light = [column for column in revisions.c if not isinstance(column.type, LargeBinary)]
        query = select(*light, raters.c.name).join_from(revisions, raters)
        with self._database.reading() as connection:
            rows = connection.execute(query.where(condition).order_by(revisions.c.id)).all()
        return [
            Revision(
                id=row.id,
                item_id=row.item_id,
                rater=row.name,
                origin=Origin(row.origin),
                choice=SelectionReason(row.choice),
                version_id=row.version_id,
                prediction_shown=row.prediction_shown,
                seconds=row.seconds,
                complete=row.complete,
                is_opinion=row.is_opinion,
                restores_id=row.restores_id,
                is_withdrawal=row.findings == WITHDRAWAL,
                created_at=row.created_at.replace(tzinfo=UTC),
            )
            for row in rows
        ]

    def _count(self, condition: Any) -> int:
        query = select(func.count()).select_from(_IN_FORCE).where(condition)
        with self._database.reading(background=True) as connection:
            return connection.execute(query).scalar_one()

    def _ids(self, class_ids: list[int]) -> list[int]:
        return sorted({self._merges.get(k, k) for k in class_ids}) if self._merges else class_ids

    def _findings(self, text: str) -> Findings:
        return merged_findings(from_text(text), self._merges)

    def _cell(self, revision_id: int, column: str) -> Any:
        with self._database.reading() as connection:
            query = select(revisions.c[column]).where(revisions.c.id == revision_id)
            return connection.execute(query).scalar_one()
