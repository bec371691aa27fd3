"""Attempts at a guarantee: a frozen version, a frozen set of items, and spot checks among them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import delete, func, insert, select, update

from dubito.decisions.bounds import Bound
from dubito.study.blindness import OPEN_SPOT_CHECK
from dubito.study.db.database import Database
from dubito.study.db.schema import frozen, items, queries, trials
from dubito.study.ranking.queues import FREE, GUARANTEED
from dubito.study.vocabulary import SelectionReason, Status


class AttemptState(StrEnum):
    CHECKING = "checking"
    PASSED = "passed"
    FAILED = "failed"
    ABANDONED = "abandoned"
    ACCEPTED = "accepted"


@dataclass(frozen=True)
class SamplingPlan:
    """All that is fixed before any answer is seen."""

    version_id: int
    items: int
    error: float
    risk: float
    """That this attempt passes wrongly."""
    spent: float
    """The same, with the attempts before it."""
    least_dice: float | None
    """Below which a mask is wrong."""
    sizes: list[int]
    """The cut-offs, as numbers of items."""
    dhcs: list[float]
    """The DHC at each."""
    checks: list[tuple[int, int]]
    """Each spot check's item id, and its place in the order."""


@dataclass(frozen=True)
class GuaranteeAttempt:
    id: int
    plan: SamplingPlan
    state: AttemptState
    passed: Bound | None
    stopped: Bound | None
    """The cut-off that failed."""
    newest_revision_id: int | None
    """When the checks were counted."""
    untouched: int | None
    """Checks of masks in which nothing was corrected."""


@dataclass(frozen=True)
class AttemptItem:
    item_id: int
    present: list[int] | None
    """The version's answer for a whole image. A mask is predicted again when it is needed."""


class GuaranteeAttempts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[GuaranteeAttempt]:
        """Oldest first. Only the last keeps its items."""
        with self._database.reading() as connection:
            rows = connection.execute(select(trials).order_by(trials.c.id)).all()
        return [
            GuaranteeAttempt(
                row.id,
                SamplingPlan(**row.plan),
                AttemptState(row.state),
                row.passed and Bound(**row.passed),
                row.stopped and Bound(**row.stopped),
                row.newest_revision_id,
                row.untouched,
            )
            for row in rows
        ]

    def latest(self) -> GuaranteeAttempt | None:
        return next(reversed(self.all()), None)

    @property
    def is_checking(self) -> bool:
        return (attempt := self.latest()) is not None and attempt.state is AttemptState.CHECKING

    def begin(self, plan: SamplingPlan, ordered: Sequence[AttemptItem]) -> None:
        checked = {place for _, place in plan.checks}
        rows = [
            {**vars(item), "place": k, "is_check": k in checked, "is_blind": k in checked}
            for k, item in enumerate(ordered)
        ]
        values = {
            "version_id": plan.version_id,
            "plan": asdict(plan),
            "state": AttemptState.CHECKING,
        }
        with self._database.writing(background=True) as connection:
            connection.execute(delete(frozen))
            connection.execute(insert(trials).values(created_at=datetime.now(UTC), **values))
            connection.execute(insert(frozen).values(is_covered=False), rows)

    def end(self, attempt: GuaranteeAttempt) -> None:
        """Store the latest attempt's results. What it covers is no longer asked for, to teach."""
        results = {"passed": attempt.passed, "stopped": attempt.stopped}
        values = vars(attempt) | {name: found and asdict(found) for name, found in results.items()}
        del values["plan"]
        above = frozen.c.place < (attempt.passed.items if attempt.passed else 0)
        covered = queries.c.item_id.in_(select(frozen.c.item_id).where(frozen.c.is_covered))
        with self._database.writing(background=True) as connection:
            connection.execute(update(trials).where(trials.c.id == attempt.id).values(values))
            connection.execute(
                update(frozen).values(is_blind=False, is_covered=above & ~frozen.c.is_check)
            )
            waiting = queries.c.item_id.in_(select(items.c.id).where(items.c.status == Status.OPEN))
            teaches = queries.c.choice != SelectionReason.RANDOM
            connection.execute(delete(queries).where(covered, waiting, teaches))

    def set_state(self, trial_id: int, state: AttemptState) -> None:
        with self._database.writing(background=True) as connection:
            connection.execute(update(trials).where(trials.c.id == trial_id).values(state=state))

    def checks(self) -> list[AttemptItem]:
        """Less those whose image has been removed or changed."""
        return self._frozen(frozen.c.is_check)

    def checks_above(self, size: int) -> list[AttemptItem]:
        return self._frozen(frozen.c.is_check, frozen.c.place < size)

    def open_checks(self) -> int:
        return self._count(OPEN_SPOT_CHECK)

    def acceptable(self) -> list[AttemptItem]:
        return self._frozen(frozen.c.is_covered, FREE)

    def covered(self) -> int:
        """How many are acceptable, or have been accepted."""
        return self._count(frozen.c.is_covered, FREE | GUARANTEED)

    def overruled(self) -> list[AttemptItem]:
        """Those above the cut-off that a person has labelled since."""
        return self._frozen(frozen.c.is_covered, items.c.revision_id.is_not(None), ~GUARANTEED)

    def _frozen(self, *conditions: Any) -> list[AttemptItem]:
        query = select(frozen.c.item_id, frozen.c.present).join(items).where(*conditions)
        with self._database.reading(background=True) as connection:
            return [AttemptItem(*row) for row in connection.execute(query.order_by(frozen.c.place))]

    def _count(self, *conditions: Any) -> int:
        query = select(func.count()).select_from(frozen.join(items)).where(*conditions)
        with self._database.reading() as connection:
            return connection.execute(query).scalar_one()
