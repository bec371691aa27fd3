"""From an error that is acceptable, through spot checks, to answers that need no review."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy.stats import betabinom

from dubito.decisions.bounds import Bound
from dubito.decisions.guarantee import (
    bound,
    cut_offs,
    errors_allowed,
    last_to_pass,
    proposed_checks,
)
from dubito.decisions.ood import MIN_OOD_POINTS
from dubito.errors import DubitoError
from dubito.evaluation.frozen_answers import frozen_answers
from dubito.learning.model_io.readiness import version_for_results
from dubito.steps import Progress, unwatched
from dubito.study.ranking.guarantee_attempts import AttemptState, GuaranteeAttempt, SamplingPlan
from dubito.study.records import Version
from dubito.study.study import Study
from dubito.study.vocabulary import Origin

RISK = 0.05
_MIN_TO_FORETELL = 10
MIN_DICE = 0.8
_LEEWAY = 1.25
"""As its items change, a guarantee states a higher share of errors, up to this times the first."""


@dataclass(frozen=True)
class GuaranteeCandidates:
    """What an attempt would be made on, if it began now."""

    version: Version
    item_ids: list[int]
    """Highest DHC first."""
    dhcs: list[float]
    risk: float
    spent: float
    audit_wrong: tuple[bool, ...] = ()
    """For each audit item, highest DHC first."""

    def proposed_checks(self, error: float) -> int | None:
        return proposed_checks(len(self.item_ids), error, self.risk)

    def cut_offs(self, checks: int, error: float) -> list[int]:
        count = len(self.item_ids)
        return cut_offs(count, checks, error, self.risk) if 0 < checks < count else []

    def first_hurdle(self, checks: int, error: float) -> tuple[float, int, int] | None:
        """The first cut-off's share of the items, its likely checks, and the errors allowed."""
        if not (sizes := self.cut_offs(checks, error)):
            return None
        above = sizes[0] * checks // sizes[-1]
        return sizes[0] / sizes[-1], above, errors_allowed(sizes[0], above, error, self.risk)

    def chance(self, checks: int, error: float) -> float | None:
        """Of passing the first cut-off, by the audit items that are as sure."""
        hurdle = self.first_hurdle(checks, error)
        if hurdle is None or len(self.audit_wrong) < _MIN_TO_FORETELL:
            return None
        share, above, allowed = hurdle
        wrong = self.audit_wrong[: ceil(share * len(self.audit_wrong))]
        return float(betabinom.cdf(allowed, above, 0.5 + sum(wrong), 0.5 + wrong.count(False)))


def offer(study: Study) -> GuaranteeCandidates:
    """Each attempt since answers were last accepted takes half the risk of the one before."""
    version, earlier = version_for_results(study), list[float]()
    for attempt in study.guarantee_attempts.all():
        earlier = [] if attempt.state is AttemptState.ACCEPTED else [*earlier, attempt.plan.risk]
    if not study.scores.has_ood_scores(version.id):
        raise DubitoError(
            "The model cannot yet tell unfamiliar images, which must never be left to it. That "
            f"takes {MIN_OOD_POINTS} train labels of several patients or images, and their scores."
        )
    risk = RISK / 2 ** len(earlier)
    scored = study.queues.unreviewed(version.id)
    return GuaranteeCandidates(
        version, list(scored), list(scored.values()), risk, risk + sum(earlier)
    )


def begin(
    study: Study,
    offered: GuaranteeCandidates,
    error: float,
    checks: int,
    least_dice: float = MIN_DICE,
) -> None:
    """Freeze the version's answers, and draw the spot checks where nobody can foresee them."""
    if study.guarantee_attempts.is_checking:
        raise DubitoError("Spot checks are under way. Finish them, or give them up.")
    if not (0 < error < 1 and 0 < least_dice < 1):
        raise DubitoError("The error is between 0 and 100%, and the least Dice between 0 and 1.")
    if not (sizes := offered.cut_offs(checks, error)):
        raise DubitoError(
            f"{checks:,} spot checks among {len(offered.item_ids):,} scored, unreviewed items can "
            f"prove nothing at {error:.1%}. Accept more error, or check more items."
        )
    ids = offered.item_ids
    places = np.random.default_rng().choice(len(ids), checks, replace=False).tolist()
    plan = SamplingPlan(
        offered.version.id,
        len(ids),
        error,
        offered.risk,
        offered.spent,
        least_dice if study.settings.spec.guarantee_needs_dice else None,
        sizes,
        [offered.dhcs[size - 1] for size in sizes],
        [(ids[place], place) for place in places],
    )
    study.guarantee_attempts.begin(plan, frozen_answers(study, plan).freeze(ids))


def give_up(study: Study) -> None:
    study.guarantee_attempts.end(
        replace(_latest(study, AttemptState.CHECKING), state=AttemptState.ABANDONED)
    )


def conclude(study: Study, progress: Progress = unwatched) -> GuaranteeAttempt:
    """A check that is skipped, unsure, only partly labelled or lost counts against the model."""
    attempt = _latest(study, AttemptState.CHECKING)
    if waiting := study.guarantee_attempts.open_checks():
        raise DubitoError(f"Spot checks that are still to be answered: {waiting:,}.")
    plan, checks, newest = attempt.plan, study.guarantee_attempts.checks(), study.labels.newest_id()
    right, untouched = frozen_answers(study, plan).judge(checks, progress)
    places = np.array([place for _, place in plan.checks])
    wrong = np.array([item_id not in right for item_id, _ in plan.checks])
    passed, stopped = last_to_pass(places, wrong, plan.sizes, plan.error, plan.risk)
    state = AttemptState.PASSED if passed else AttemptState.FAILED
    study.guarantee_attempts.end(
        attempt := GuaranteeAttempt(attempt.id, plan, state, passed, stopped, newest, untouched)
    )
    return attempt


def conclude_if_due(study: Study, progress: Progress = unwatched) -> None:
    if (
        study.writable
        and study.guarantee_attempts.is_checking
        and not study.guarantee_attempts.open_checks()
    ):
        conclude(study, progress)


def bound_now(study: Study, attempt: GuaranteeAttempt, passed: Bound) -> Bound:
    """With the checks that were amended since, and less the mistakes that were found since."""
    answers = frozen_answers(study, attempt.plan)
    errors, found = answers.errors_now(passed, attempt.newest_revision_id or 0)
    now = bound(passed.items, passed.checks, errors, attempt.plan.risk)
    return replace(now, most_wrong=max(0, now.most_wrong - found))


def accept(study: Study, progress: Progress = unwatched) -> int:
    """Store the frozen version's answers above the cut-off. Returns how many."""
    attempt = _latest(study, AttemptState.PASSED, AttemptState.ACCEPTED)
    if not still_holds(study, attempt):
        raise DubitoError("Too many of its items or checks have changed for the guarantee to hold.")
    waiting = study.guarantee_attempts.acceptable()
    # First, so that no answer of the model's is ever stored without its guarantee.
    study.guarantee_attempts.set_state(attempt.id, AttemptState.ACCEPTED)
    return frozen_answers(study, attempt.plan).accept(waiting, progress)


def still_holds(study: Study, attempt: GuaranteeAttempt) -> bool:
    """The items that have left the set may all have been right."""
    most_wrong = bound_now(study, attempt, attempt.passed).most_wrong if attempt.passed else np.inf
    return most_wrong <= _LEEWAY * attempt.plan.error * study.guarantee_attempts.covered()


def take_back(study: Study, rater: str) -> int:
    """Make every item that has the model's answer open again. Returns how many."""
    item_ids = [k.item_id for k in study.labels.in_force() if k.origin == Origin.MODEL]
    study.labels.withdraw_all(item_ids, rater)
    for attempt in study.guarantee_attempts.all():
        if attempt.state is AttemptState.ACCEPTED:
            study.guarantee_attempts.set_state(attempt.id, AttemptState.PASSED)
    return len(item_ids)


def _latest(study: Study, *states: AttemptState) -> GuaranteeAttempt:
    if (attempt := study.guarantee_attempts.latest()) is None or attempt.state not in states:
        missing = (
            "are no spot checks under way" if AttemptState.CHECKING in states else "is no guarantee"
        )
        raise DubitoError(f"There {missing}.")
    return attempt
