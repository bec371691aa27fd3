"""Blind checks: which are due, their answers, and the sample that measures a model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import exists, func, select

from dubito.study.blindness import CHECK_NUMBER, IS_IMPORTED, OPEN_RANDOM_CHECK, is_blind_answer
from dubito.study.catalogue.items import Items
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import groups, items, queries, revisions
from dubito.study.glass import WORTH_CHECKING
from dubito.study.labels.labels import CurrentLabel, Labels
from dubito.study.labels.late_imports import chosen_imports, first_imports
from dubito.study.labels.revisions import add_revisions, columns_of
from dubito.study.records import Check, Item, LabelSubmission
from dubito.study.vocabulary import Origin, SelectionReason, Split, Status

ENOUGH_CHECKS = {Split.TUNE: 12, Split.AUDIT: 30}
"""A split with fewer items than this is checked on several crops of each."""
MORE_CHECKS = 10
"""How many are asked for at a time, once there are enough."""
_ASKED = exists().where(queries.c.item_id == items.c.id)
_UNASKED = ~_ASKED & ~IS_IMPORTED & WORTH_CHECKING
_WHOLE = None
_Answers = dict[int | None, CurrentLabel]
"""An item's, by the number of the crop."""


@dataclass(frozen=True)
class CheckSample:
    """The answers that may measure or calibrate a model, in the study's fixed random order."""

    labels: list[CurrentLabel]
    """An item may have several, each of another crop."""
    unusable: int
    """Checks that were found unusable, or answered "not sure"."""
    waiting: int
    """Checks that have been asked for, and are not answered."""
    held_back: int
    """Answers that do not count until a check before them is answered."""
    lacking: int
    """How many more answers it takes to have `ENOUGH_CHECKS`."""
    left_out: int
    """Imported labels that do not count, since the model may have chosen their items."""


class Checks:
    def __init__(self, database: Database, labels: Labels, all_items: Items) -> None:
        self._database = database
        self._labels = labels
        self._items = all_items

    def sample(self, split: Split) -> CheckSample:
        """Imports that no model chose, and the random checks up to the first that is still open.

        Leaving out a check that is hard to answer would flatter the model.
        """
        answers, asked = self._answers(groups.c.split == split), self._asked(split)
        fair, chosen = self._imports(split)
        taken: dict[int, Sequence[int | None]] = dict.fromkeys(fair, (_WHOLE,))
        waiting = held_back = 0
        for row in asked:
            if row.id not in taken:
                waiting += row.is_open
                held_back += bool(waiting and not row.is_open)
                taken[row.id] = range(row.check_number + (not waiting))
        found = [
            (number or 0, place, label)
            for place, (item_id, theirs) in enumerate(answers.items())
            for number in taken.get(item_id, ())
            if (label := _answer_to(theirs, number))
        ]
        labels = [label for *_, label in sorted(found, key=lambda entry: entry[:2])]
        unusable = sum(map(len, taken.values())) - len(labels)
        lacking = max(0, ENOUGH_CHECKS[split] - len(labels) - held_back)
        return CheckSample(
            labels, unusable, waiting, held_back, lacking, len(chosen - taken.keys())
        )

    def answers(self, item_ids: Sequence[int]) -> dict[int, CurrentLabel]:
        """By item, the blind answer to its first check, if it has a usable one."""
        return {
            item_id: label
            for chunk in in_chunks(item_ids)
            for item_id, theirs in self._answers(items.c.id.in_(chunk)).items()
            if (label := _answer_to(theirs, 0))
        }

    def answers_of(self, item_id: int) -> list[CurrentLabel]:
        """The usable blind answers to all of its checks."""
        theirs = self._answers(items.c.id == item_id).get(item_id, {})
        return [label for number in theirs if (label := _answer_to(theirs, number))]

    def due(self, split: Split, limit: int) -> list[int]:
        """The items to check next, in the fixed random order, whatever has become of them."""
        return self._unasked(split, limit) or self._due_again(split)[:limit]

    def to_come(self, split: Split) -> int:
        """How many more checks could be answered, up to `ENOUGH_CHECKS`."""
        asked, enough = self._asked(split), ENOUGH_CHECKS[split]
        further = dict.fromkeys(self._unasked(split, enough), 0)
        count = len(further) + sum(row.is_open for row in asked)
        if len(asked) >= enough or not self.sample(split).lacking:
            return min(count, enough)
        further |= {row.id: row.check_number for row in self._with_crops_left(asked)}
        count += sum(max(0, len(self._items.crops(k)) - 1 - n) for k, n in further.items())
        return min(count, enough)

    def count_asked(self) -> tuple[int, int]:
        """The random checks that are closed, and those that are open. Each crop counts."""
        asked = [row for split in Split for row in self._asked(split)]
        waiting = sum(row.is_open for row in asked)
        return sum(row.check_number + 1 for row in asked) - waiting, waiting

    def group_count(self, split: Split) -> int:
        query = select(func.count(items.c.group_id.distinct())).join(groups)
        with self._database.reading(background=True) as connection:
            return connection.execute(query.where(groups.c.split == split)).scalar_one()

    def reopened(self, item: Item, check: Check) -> Item:
        """With the answer that this check of it was given, for amending."""
        return replace(item, check=self._items.with_answer(item.id, check))

    def find_unusable(self, item: Item, check: Check, rater: str) -> None:
        """Close a check that cannot be answered. Its item keeps its label."""
        blank = LabelSubmission({}, rater, Origin.DRAWN, item.choice, check_number=check.number)
        with self._database.writing() as connection:
            add_revisions(connection, {item.id: columns_of(blank, may_be_blank=True)}, merges={})

    def count_beside_labels(self) -> int:
        """Of the crops that have been drawn."""
        crops = select(revisions.c.item_id, revisions.c.check_number).distinct()
        crops = crops.where(revisions.c.check_number.is_not(None), revisions.c.raster.is_not(None))
        with self._database.reading(background=True) as connection:
            return connection.execute(
                select(func.count()).select_from(crops.subquery())
            ).scalar_one()

    def _imports(self, split: Split) -> tuple[set[int], set[int]]:
        """The items whose imported labels count, and those that the model may have chosen.

        Whoever chose it, a label counts once the fixed order has come to its item.
        """
        is_gap = _UNASKED | (OPEN_RANDOM_CHECK & (CHECK_NUMBER == 0))
        gaps = select(items.c.shuffle).join(groups).where(groups.c.split == split, is_gap)
        with self._database.reading(background=True) as connection:
            rows = first_imports(connection, split)
            late = [row for row in rows if row.guarantee_chose or row.dhc_percentile is not None]
            gap = connection.scalar(gaps.order_by(items.c.shuffle).limit(1)) if late else None
            ahead = [row for row in late if gap is not None and row.shuffle > gap]
            chosen = chosen_imports(connection, split, ahead)
        return {row.id for row in rows} - chosen, chosen

    def _unasked(self, split: Split, limit: int) -> list[int]:
        query = select(items.c.id).join(groups).where(groups.c.split == split)
        query = query.where(_UNASKED).order_by(items.c.shuffle).limit(limit)
        with self._database.reading(background=True) as connection:
            return list(connection.scalars(query))

    def _due_again(self, split: Split) -> list[int]:
        """For a further crop. Every item has its turn before any has another."""
        asked = self._asked(split)
        if len(asked) >= ENOUGH_CHECKS[split] or not (able := self._with_crops_left(asked)):
            return []
        turn, sample = min(row.check_number for row in able), self.sample(split)
        if any(row.is_open and row.check_number <= turn for row in asked):
            return []
        wanted = max(0, sample.lacking - sample.waiting)
        return [row.id for row in able if row.check_number == turn][:wanted]

    def _with_crops_left(self, asked: Sequence[Any]) -> list[Any]:
        """A whole label that was given blind leaves none."""
        able = [
            row
            for row in asked
            if row.status != Status.UNUSABLE
            and row.check_number + 1 < len(self._items.crops(row.id))
        ]
        answers = self._answers(items.c.id.in_([row.id for row in able])) if able else {}
        return [row for row in able if _WHOLE not in answers.get(row.id, ())]

    def _asked(self, split: Split) -> Sequence[Any]:
        """In the order of asking. That is the fixed order, until more images are added."""
        query = select(
            items.c.id, items.c.status, queries.c.check_number, OPEN_RANDOM_CHECK.label("is_open")
        ).select_from(items.join(groups).join(queries))
        query = query.where(groups.c.split == split, queries.c.choice == SelectionReason.RANDOM)
        with self._database.reading(background=True) as connection:
            return connection.execute(query.order_by(queries.c.id)).all()

    def _answers(self, condition: Any) -> dict[int, _Answers]:
        """The label in force if it was given blind, and else the latest that was."""
        answers: dict[int, _Answers] = defaultdict(dict)
        for label in self._labels.matching(condition, is_blind_answer(revisions)):
            answers[label.item_id][label.check_number] = label
        return answers


def _answer_to(answers: _Answers, number: int | None) -> CurrentLabel | None:
    """A whole answer stands for the first crop. None if the check was unusable."""
    label = answers.get(number) or (answers.get(_WHOLE) if number == 0 else None)
    return label if label and (label.complete or label.is_crop) else None
