"""Attempts at a guarantee: a frozen version, a frozen set of items, and spot checks among them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select, update

from dubito.decisions.bounds import Bound, CutOffTest
from dubito.study.blindness import OPEN_SPOT_CHECK
from dubito.study.db.database import Database
from dubito.study.db.schema import attempt_items, frozen, items, queries, revisions, trials
from dubito.study.ranking.queues import BEGUN, FREE, GUARANTEED
from dubito.study.vocabulary import SelectionReason, Status


class AttemptState(StrEnum):
    CHECKING = "checking"
    PASSED = "passed"
    FAILED = "failed"
    ABANDONED = "abandoned"
    ACCEPTED = "accepted"
    DISPROVED = "disproved"
    """By answers that people gave after it had passed."""


_WAS_RELIED_ON = trials.c.state.in_([AttemptState.ACCEPTED, AttemptState.DISPROVED])


@dataclass(frozen=True, kw_only=True)
class PlannedTest:
    """The cut-offs for whole answers, or for one finding."""

    finding_id: int | None
    cut_offs: CutOffTest
    levels: list[float]
    """How sure the model is at each cut-off."""
    places: list[int]
    """Of each spot check in this test's order, from 0."""
    check_levels: list[float]
    """How sure the model is of each spot check."""
    found: list[tuple[int, int]]
    """For each class with a limit on misses: its id, and the items that the model finds it in."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "PlannedTest":
        return cls(**{**stored, "cut_offs": CutOffTest(**stored["cut_offs"])})


@dataclass(frozen=True, kw_only=True)
class SamplingPlan:
    """All that is fixed before any answer is seen."""

    version_id: int
    items: int
    """That were unreviewed, before they were narrowed."""
    error: float
    risk: float
    """That this attempt passes wrongly."""
    spent: float
    """The same, with the attempts before it."""
    least_dice: float | None
    """Below which a mask is wrong."""
    measure: str
    """The name of the levels that order the items."""
    is_blind: bool
    """Release 0.1.0 had masks corrected from the prediction."""
    check_ids: list[int]
    tests: list[PlannedTest]

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "SamplingPlan":
        return cls(**{**stored, "tests": list(map(PlannedTest.from_stored, stored["tests"]))})


@dataclass(frozen=True)
class GuaranteeAttempt:
    id: int
    plan: SamplingPlan
    state: AttemptState
    passed: list[Bound | None]
    """For each test, once the checks are counted."""
    stopped: list[Bound | None]
    """The same, at the cut-off that failed."""
    untouched: int | None = None
    """Checks that were not blind, and in which nothing was corrected."""


@dataclass(frozen=True)
class MaskComparison:
    """Of the frozen mask with a person's label."""

    revision_id: int
    dice: float
    missed: list[int]
    """The classes that only the label shows."""


@dataclass(frozen=True, kw_only=True)
class AttemptItem:
    item_id: int
    places: list[int]
    """In the order of each test."""
    present: list[int] | None
    """The version's answer for a whole image. A mask is predicted again when it is needed."""
    is_check: bool
    comparison: MaskComparison | None = None
    is_free: bool = False
    """Whether it is familiar, and nobody has answered it, begun it or been asked to."""
    is_accepted: bool = False
    """Whether all of its label was accepted under a guarantee."""

    def is_covered(self, test: int, passed: Bound | None) -> bool:
        return passed is not None and not self.is_check and self.places[test] < passed.items


class GuaranteeAttempts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[GuaranteeAttempt]:
        """Oldest first."""
        with self._database.reading() as connection:
            rows = connection.execute(select(trials).order_by(trials.c.id)).all()
        return [
            GuaranteeAttempt(
                row.id,
                SamplingPlan.from_stored(row.plan),
                AttemptState(row.state),
                [found and Bound(**found) for found in row.passed or ()],
                [found and Bound(**found) for found in row.stopped or ()],
                row.untouched,
            )
            for row in rows
        ]

    def latest(self) -> GuaranteeAttempt | None:
        return next(reversed(self.all()), None)

    @property
    def is_checking(self) -> bool:
        with self._database.reading() as connection:
            state = connection.scalar(select(trials.c.state).order_by(trials.c.id.desc()).limit(1))
        return state == AttemptState.CHECKING

    def any_accepted(self) -> bool:
        """Whether answers were accepted under one, even if it has been disproved since."""
        with self._database.reading() as connection:
            return bool(connection.scalar(select(exists().where(_WAS_RELIED_ON))))

    def begin(self, plan: SamplingPlan, frozen_items: Sequence[AttemptItem]) -> None:
        values = {
            "version_id": plan.version_id,
            "plan": asdict(plan),
            "state": AttemptState.CHECKING,
            "newest_revision_id": select(func.max(revisions.c.id)).scalar_subquery(),
            "created_at": datetime.now(UTC),
        }
        stored = "item_id", "places", "present", "is_check"
        with self._database.writing(background=True) as connection:
            trial_id = connection.execute(insert(trials).values(values)).lastrowid
            connection.execute(
                insert(attempt_items).values(trial_id=trial_id),
                [{name: getattr(item, name) for name in stored} for item in frozen_items],
            )
            _flag(connection, blind=plan.check_ids)

    def end(self, attempt: GuaranteeAttempt) -> None:
        """Store the latest attempt's results. What it covers is no longer asked for, to teach.

        An earlier attempt keeps its items only if its answers were accepted.
        """
        results = {"passed": attempt.passed, "stopped": attempt.stopped}
        values = {name: [k and asdict(k) for k in found] for name, found in results.items()}
        covered = self._wholly_covered(attempt)
        outdone = select(trials.c.id).where(trials.c.id < attempt.id, ~_WAS_RELIED_ON)
        with self._database.writing(background=True) as connection:
            ended = update(trials).values(
                **values, state=attempt.state, untouched=attempt.untouched
            )
            connection.execute(ended.where(trials.c.id == attempt.id))
            connection.execute(delete(attempt_items).where(attempt_items.c.trial_id.in_(outdone)))
            _flag(connection, covered=covered)
            waiting = select(frozen.c.item_id).join(items).where(items.c.status == Status.OPEN)
            teaches = queries.c.choice != SelectionReason.RANDOM
            connection.execute(delete(queries).where(queries.c.item_id.in_(waiting), teaches))

    def discard_latest(self) -> None:
        """As if it had never begun, so that the one before it stands again."""
        *earlier, latest = self.all()
        covered = self._wholly_covered(earlier[-1]) if earlier else []
        with self._database.writing(background=True) as connection:
            connection.execute(delete(attempt_items).where(attempt_items.c.trial_id == latest.id))
            connection.execute(delete(trials).where(trials.c.id == latest.id))
            _flag(connection, covered=covered)

    def set_state(self, trial_id: int, state: AttemptState) -> None:
        is_latest = ~exists().where(trials.c.id > trial_id)
        with self._database.writing(background=True) as connection:
            connection.execute(update(trials).where(trials.c.id == trial_id).values(state=state))
            if state is AttemptState.DISPROVED:
                connection.execute(delete(frozen).where(is_latest))

    def items_of(self, trial_id: int) -> list[AttemptItem]:
        """Less those whose image has been removed or changed."""
        query = select(attempt_items, FREE.label("is_free"), GUARANTEED.label("is_accepted"))
        query = query.join_from(attempt_items, items).where(attempt_items.c.trial_id == trial_id)
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query.order_by(items.c.id)).all()
        return [
            AttemptItem(
                item_id=row.item_id,
                places=row.places,
                present=row.present,
                is_check=row.is_check,
                comparison=row.comparison and MaskComparison(**row.comparison),
                is_free=bool(row.is_free),
                is_accepted=bool(row.is_accepted),
            )
            for row in rows
        ]

    def relied_on(self, item_ids: Sequence[int]) -> set[int]:
        """Those of them on which a guarantee rests, or an attempt that is under way."""
        standing = AttemptState.CHECKING, AttemptState.PASSED, AttemptState.ACCEPTED
        attempts, found = {k.id: k for k in self.all() if k.state in standing}, set()
        query = select(attempt_items).where(attempt_items.c.trial_id.in_(attempts))
        for row in self._database.rows_in(query, attempt_items.c.item_id, item_ids):
            attempt = attempts[row.trial_id]
            item = AttemptItem(item_id=row.item_id, places=row.places, present=None, is_check=False)
            is_covered = any(item.is_covered(*test) for test in enumerate(attempt.passed))
            if attempt.state is AttemptState.CHECKING or row.is_check or is_covered:
                found.add(row.item_id)
        return found

    def keep_comparisons(self, trial_id: int, by_item: Mapping[int, MaskComparison]) -> None:
        """So that a mask is not predicted again until its label changes."""
        theirs = attempt_items.c.trial_id == trial_id, attempt_items.c.item_id == bindparam("item")
        if rows := [{"item": k, "comparison": asdict(found)} for k, found in by_item.items()]:
            with self._database.writing(background=True) as connection:
                connection.execute(update(attempt_items).where(*theirs), rows)

    def open_checks(self) -> int:
        return self._count_checks(OPEN_SPOT_CHECK)

    def has_any_answer(self) -> bool:
        """Whether a spot check under way was begun, answered or put aside, even if undone since."""
        began = select(trials.c.newest_revision_id).order_by(trials.c.id.desc()).limit(1)
        is_newer = revisions.c.id > func.coalesce(began.scalar_subquery(), 0)
        answered = exists().where(revisions.c.item_id == items.c.id, is_newer)
        return self._count_checks(answered | BEGUN | (items.c.status != Status.OPEN)) > 0

    def _count_checks(self, condition: Any) -> int:
        query = select(func.count()).select_from(frozen.join(items))
        with self._database.reading() as connection:
            return connection.execute(query.where(frozen.c.is_blind, condition)).scalar_one()

    def _wholly_covered(self, attempt: GuaranteeAttempt) -> list[int]:
        if attempt.state not in (AttemptState.PASSED, AttemptState.ACCEPTED):
            return []
        return [
            item.item_id
            for item in self.items_of(attempt.id)
            if all(item.is_covered(*test) for test in enumerate(attempt.passed))
        ]


def _flag(connection: Connection, blind: Sequence[int] = (), covered: Sequence[int] = ()) -> None:
    """Set what the queues know of the latest attempt."""
    connection.execute(delete(frozen))
    if rows := [{"item_id": item_id} for item_id in (*blind, *covered)]:
        connection.execute(insert(frozen).values(is_blind=bool(blind), is_covered=not blind), rows)
