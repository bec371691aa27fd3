"""What has become of a guarantee's answers, and whether it still holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from dubito.decisions.bounds import Bound
from dubito.decisions.guarantee import bound_of, passes, proved
from dubito.evaluation.frozen_answers import FrozenAnswers, Judgement, frozen_answers
from dubito.steps import Progress, unwatched
from dubito.study.ranking.guarantee_attempts import (
    AttemptItem,
    AttemptState,
    GuaranteeAttempt,
    PlannedTest,
)
from dubito.study.study import Study

_LEEWAY = 1.25
"""As its items leave, a guarantee states a higher share of errors, up to this times the first."""
_FAR_MORE, _BY_CHANCE = 2, 0.001


@dataclass(frozen=True)
class Limit:
    """How many mistakes of one kind a guarantee allows, and how many people have found."""

    class_id: int | None
    """The class that is missed. None for all errors."""
    allowed: int
    found: int


@dataclass(frozen=True, kw_only=True)
class CoveredAnswers:
    """Those above one test's cut-off, as they now stand."""

    test: PlannedTest
    bound: Bound
    """With the spot checks that were amended since."""
    is_supported: bool
    """Whether those still pass."""
    check_wrong: list[bool]
    waiting: list[AttemptItem]
    accepted: list[AttemptItem]
    answered: int
    """By people, since."""
    mistakes: int
    """Among those."""
    misses: list[int]
    """The same for each class that has a limit."""

    @property
    def level(self) -> float:
        """How sure the model is at the cut-off."""
        return self.test.levels[self.test.cut_offs.sizes.index(self.bound.items)]

    @property
    def count(self) -> int:
        return len(self.waiting) + len(self.accepted)

    def times_found(self, class_id: int) -> int | None:
        """In how many of the `count` answers the model finds it. None for masks."""
        answers = [item.present for item in (*self.waiting, *self.accepted)]
        return None if None in answers else sum(class_id in (k or ()) for k in answers)

    @property
    def most_wrong(self) -> int:
        """Among the `count` answers. Mistakes that were found do not come off it.

        They may as well mean that the bound is false, so they must never make it tighter.
        """
        return min(self.count, self.bound.most_wrong)

    @property
    def most_missed(self) -> list[int]:
        return [min(self.most_wrong, most) for most in self.bound.most_missed]

    @property
    def limits(self) -> list[Limit]:
        """On all errors, and then on each class's misses."""
        of_classes = zip(self.test.found, self.bound.most_missed, self.misses, strict=True)
        return [
            Limit(None, self.bound.most_wrong, self.mistakes),
            *(Limit(class_id, most, found) for (class_id, _), most, found in of_classes),
        ]

    @property
    def used_up(self) -> list[Limit]:
        """Going on at a limit would mean promising that no other answer is wrong."""
        return [limit for limit in self.limits if limit.found >= max(1, limit.allowed)]

    @property
    def in_doubt(self) -> list[Limit]:
        """Those whose mistakes turn up far more often than they would among random answers."""
        whole, seen = self.bound.unchecked, self.answered
        return [
            limit
            for limit in self.limits
            if limit.found * whole > _FAR_MORE * limit.allowed * seen
            and scipy.stats.hypergeom.sf(limit.found - 1, whole, limit.allowed, seen) < _BY_CHANCE
        ]

    @property
    def is_disproved(self) -> bool:
        return not self.is_supported or bool(self.used_up)

    @property
    def has_lapsed(self) -> bool:
        """The answers that have left may all have been right."""
        return self.most_wrong > _LEEWAY * self.test.cut_offs.error * self.count


@dataclass(frozen=True)
class GuaranteeStanding:
    attempt: GuaranteeAttempt
    covered: list[CoveredAnswers]
    """For each test that passed."""
    is_on_crops: bool = False

    @property
    def is_disproved(self) -> bool:
        was = self.attempt.state is AttemptState.DISPROVED
        return was or any(each.is_disproved for each in self.covered)

    @property
    def holds(self) -> bool:
        return not self.is_disproved and not any(each.has_lapsed for each in self.covered)

    @property
    def accepted(self) -> int:
        return sum(len(each.accepted) for each in self.covered)


def standing_of(
    study: Study, attempt: GuaranteeAttempt, progress: Progress = unwatched
) -> GuaranteeStanding:
    """Of an attempt that has passed. If it is found disproved, that is stored for good."""
    answers = frozen_answers(study, attempt)
    with study.queues.refilling:
        frozen = study.guarantee_attempts.items_of(attempt.id)
    bounds = list(enumerate(attempt.passed))
    relevant = [k for k in frozen if k.is_check or any(k.is_covered(*each) for each in bounds)]
    judged = answers.judge(relevant, progress)
    covered = [_covered(answers, k, relevant, judged, bound) for k, bound in bounds if bound]
    standing = GuaranteeStanding(attempt, covered, answers.is_on_crops)
    if standing.is_disproved and attempt.state is not AttemptState.DISPROVED:
        if study.writable:
            study.guarantee_attempts.set_state(attempt.id, AttemptState.DISPROVED)
        return replace(standing, attempt=replace(attempt, state=AttemptState.DISPROVED))
    return standing


def check_results(
    test: PlannedTest,
    check_ids: Sequence[int],
    frozen: Sequence[AttemptItem],
    judged: Mapping[int, Judgement],
) -> tuple[np.ndarray, np.ndarray]:
    """bool: which checks count as wrong (checks), and as missing each class (checks, classes).

    What is skipped, unsure, only partly labelled or lost counts against the model.
    """
    said = {item.item_id: item.present or () for item in frozen if item.is_check}
    wrong, missed = np.ones(len(check_ids), bool), np.ones((len(check_ids), len(test.found)), bool)
    for row, item_id in enumerate(check_ids):
        if (found := judged.get(item_id)) and found.is_answered(test.finding_id):
            wrong[row] = found.is_wrong(test.finding_id)
            missed[row] = [class_id in found.missed for class_id, _ in test.found]
        else:
            missed[row] = [class_id not in said.get(item_id, ()) for class_id, _ in test.found]
    return wrong | missed.any(1), missed


def _covered(
    answers: FrozenAnswers,
    number: int,
    frozen: Sequence[AttemptItem],
    judged: Mapping[int, Judgement],
    passed: Bound,
) -> CoveredAnswers:
    plan = answers.attempt.plan
    test = plan.tests[number]
    wrong, missed = check_results(test, plan.check_ids, frozen, judged)
    # A check whose image has gone since, or cannot be read today, keeps the result that it had.
    at_hand = [k.item_id for k in frozen if k.item_id in judged or not answers.own_label(k)]
    is_kept = np.isin(plan.check_ids, at_hand)
    counted = is_kept & (np.array(test.places) < passed.items)
    errors = max(passed.errors, int(wrong[counted].sum()))
    misses = np.maximum(passed.misses, missed[counted].sum(0)).astype(int).tolist()
    bound, is_supported = passed, True
    if (errors, misses) != (passed.errors, passed.misses):
        amended = bound_of(passed.items, passed.checks, errors, misses, test.cut_offs.risk)
        bound, is_supported = proved(amended, test.cut_offs), passes(amended, test.cut_offs)
    theirs = [item for item in frozen if item.is_covered(number, passed)]
    accepted = {k.item_id: k for k in theirs if answers.is_accepted(k, test.finding_id)}
    later = [
        found
        for item in theirs
        if (found := judged.get(item.item_id)) and found.is_answered(test.finding_id)
    ]
    return CoveredAnswers(
        test=test,
        bound=bound,
        is_supported=is_supported,
        check_wrong=(wrong & is_kept).tolist(),
        waiting=[item for item in theirs if item.is_free and item.item_id not in accepted],
        accepted=list(accepted.values()),
        answered=len(later),
        mistakes=sum(found.is_wrong(test.finding_id) for found in later),
        misses=[sum(class_id in found.missed for found in later) for class_id, _ in test.found],
    )
