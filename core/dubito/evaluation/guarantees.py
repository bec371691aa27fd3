"""From an error that is acceptable, through spot checks, to answers that need no review."""

from collections.abc import Iterator, Sequence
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
from dubito.editing.findings import Presence, having, with_present
from dubito.editing.raster import UNPAINTED, resized
from dubito.errors import DubitoError, UnreadableFileError
from dubito.learning.model_io.readiness import version_for_results
from dubito.learning.task import each_prediction
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.learning.tasks.whole_image.decider import Decider
from dubito.metrics.masks import overlap
from dubito.steps import Progress, unwatched
from dubito.study.catalogue.image_rows import require_unchanged
from dubito.study.labels.labels import CurrentLabel
from dubito.study.ranking.guarantee_attempts import (
    AttemptItem,
    AttemptState,
    GuaranteeAttempt,
    SamplingPlan,
)
from dubito.study.records import Item, LabelSubmission, Version
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED, Origin, SelectionReason, Status

RISK = 0.05
_MIN_TO_FORETELL = 10
MIN_DICE = 0.8
_MASKS_AT_ONCE = 16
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
    for trial in study.guarantee_attempts.all():
        earlier = [] if trial.state is AttemptState.ACCEPTED else [*earlier, trial.plan.risk]
    if not study.scores.tell_strangeness(version.id):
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
    study.guarantee_attempts.begin(plan, list(map(AttemptItem, ids, _answers(study, offered))))


def _answers(study: Study, offered: GuaranteeCandidates) -> Sequence[list[int] | None]:
    if not study.settings.whole_images:
        return [None] * len(offered.item_ids)
    found = study.scores.probabilities(offered.version.id, offered.item_ids)
    if len(found) < len(offered.item_ids):
        raise DubitoError("The model has just changed. Try again once it has scored the items.")
    decider = Decider(ClassifierConfig.from_stored(offered.version.recipe), study.options.get())
    return [list(ids) for ids in decider.present(np.array([found[k] for k in offered.item_ids]))]


def give_up(study: Study) -> None:
    study.guarantee_attempts.end(
        replace(_latest(study, AttemptState.CHECKING), state=AttemptState.ABANDONED)
    )


def conclude(study: Study, progress: Progress = unwatched) -> GuaranteeAttempt:
    """A check that is skipped, unsure, only partly labelled or lost counts against the model."""
    trial = _latest(study, AttemptState.CHECKING)
    if waiting := study.guarantee_attempts.open_checks():
        raise DubitoError(f"Spot checks that are still to be answered: {waiting:,}.")
    plan, checks, newest, untouched = (
        trial.plan,
        study.guarantee_attempts.checks(),
        study.labels.newest_id(),
        0,
    )
    if plan.least_dice is None:
        right = {item_id for item_id, is_right in verdicts(study, checks).items() if is_right}
    else:
        dices = _dices(study, plan, checks, progress)
        right = {item_id for item_id, dice in dices.items() if dice >= plan.least_dice}
        untouched = sum(dice == 1 for dice in dices.values())
    places = np.array([place for _, place in plan.checks])
    wrong = np.array([item_id not in right for item_id, _ in plan.checks])
    passed, stopped = last_to_pass(places, wrong, plan.sizes, plan.error, plan.risk)
    state = AttemptState.PASSED if passed else AttemptState.FAILED
    study.guarantee_attempts.end(
        trial := GuaranteeAttempt(trial.id, plan, state, passed, stopped, newest, untouched)
    )
    return trial


def conclude_if_due(study: Study, progress: Progress = unwatched) -> None:
    if (
        study.writable
        and study.guarantee_attempts.is_checking
        and not study.guarantee_attempts.open_checks()
    ):
        conclude(study, progress)


def reviewed(study: Study) -> dict[int, CurrentLabel]:
    return {k.item_id: k for k in study.labels.in_force() if k.origin not in UNREVIEWED}


def verdicts(study: Study, frozen: Sequence[AttemptItem]) -> dict[int, bool]:
    """Whether the frozen answer is right, for each whole image with a sure label."""
    labels, answered = reviewed(study), 1 if study.settings.exclusive else len(study.classes)
    return {
        item.item_id: having(label.findings, Presence.PRESENT) == item.present
        for item in frozen
        if (label := labels.get(item.item_id))
        and len(label.findings) == answered
        and not having(label.findings, Presence.UNSURE)
    }


def _dices(
    study: Study, plan: SamplingPlan, checks: Sequence[AttemptItem], progress: Progress
) -> dict[int, float]:
    labels, dices = reviewed(study), {}
    checks = [check for check in checks if check.item_id in labels]
    for done, (item, prediction) in enumerate(_masks(study, plan, checks)):
        if not progress(done, len(checks)):
            raise DubitoError("Stopped. The spot checks are kept.")
        raster = study.labels.raster(labels[item.id].revision_id)
        if raster.max() >= 0 and not (raster == UNPAINTED).any():
            dices[item.id] = overlap(resized(prediction.mask, raster.shape), raster).mean_dice
    return dices


def bound_now(study: Study, trial: GuaranteeAttempt, passed: Bound) -> Bound:
    """With the checks that were amended since, and less the mistakes that were found since."""
    checks = study.guarantee_attempts.checks_above(passed.items)
    if trial.plan.least_dice is None:
        right = verdicts(study, checks)
        errors = max(passed.errors, len(checks) - sum(right.values()))
        found = sum(
            not is_right
            for is_right in verdicts(study, study.guarantee_attempts.overruled()).values()
        )
    else:
        counted = trial.newest_revision_id or 0
        items = study.items.several([check.item_id for check in checks])
        amended = sum(
            (item.revision_id or 0) > counted or item.status is Status.OPEN for item in items
        )
        errors, found = min(passed.checks, passed.errors + amended), 0
    now = bound(passed.items, passed.checks, errors, trial.plan.risk)
    return replace(now, most_wrong=max(0, now.most_wrong - found))


def _masks(
    study: Study, plan: SamplingPlan, wanted: Sequence[AttemptItem]
) -> Iterator[tuple[Item, MaskPrediction]]:
    task = task_for(study)
    model = task.restore(study.versions.get(plan.version_id))
    found = each_prediction(study, task, model, (k.item_id for k in wanted))
    for item, prediction in filter(None, found):
        if not isinstance(prediction, UnreadableFileError):
            yield item, prediction


def accept(study: Study, progress: Progress = unwatched) -> int:
    """Store the frozen version's answers above the cut-off. Returns how many."""
    trial = _latest(study, AttemptState.PASSED, AttemptState.ACCEPTED)
    if not still_holds(study, trial):
        raise DubitoError("Too many of its items or checks have changed for the guarantee to hold.")
    waiting, version_id = study.guarantee_attempts.acceptable(), trial.plan.version_id
    how = f"Model version {version_id}", Origin.MODEL, SelectionReason.GUARANTEE, version_id
    # First, so that no answer of the model's is ever stored without its guarantee.
    study.guarantee_attempts.set_state(trial.id, AttemptState.ACCEPTED)
    if study.settings.whole_images:
        of_study = [c.id for c in study.classes], study.settings.exclusive
        intact = set(filter(None, map(_intact, study.items.several([k.item_id for k in waiting]))))
        study.labels.import_many(
            {
                k.item_id: LabelSubmission(with_present(k.present or (), *of_study), *how)
                for k in waiting
                if k.item_id in intact
            }
        )
        return len(intact)
    answers, count = {}, 0
    for item, prediction in _masks(study, trial.plan, waiting):
        if not progress(count, len(waiting)):
            break
        answers[item.id] = LabelSubmission(prediction.mask, *how, objects=prediction.objects)
        count += 1
        if len(answers) == _MASKS_AT_ONCE:
            study.labels.import_many(answers)
            answers.clear()
    study.labels.import_many(answers)
    return count


def _intact(item: Item) -> int | None:
    try:
        require_unchanged(item.image)
    except UnreadableFileError:
        return None
    return item.id


def still_holds(study: Study, trial: GuaranteeAttempt) -> bool:
    """The items that have left the set may all have been right."""
    most_wrong = bound_now(study, trial, trial.passed).most_wrong if trial.passed else np.inf
    return most_wrong <= _LEEWAY * trial.plan.error * study.guarantee_attempts.covered()


def take_back(study: Study, rater: str) -> int:
    """Make every item that has the model's answer open again. Returns how many."""
    item_ids = [k.item_id for k in study.labels.in_force() if k.origin == Origin.MODEL]
    study.labels.withdraw_all(item_ids, rater)
    for trial in study.guarantee_attempts.all():
        if trial.state is AttemptState.ACCEPTED:
            study.guarantee_attempts.set_state(trial.id, AttemptState.PASSED)
    return len(item_ids)


def _latest(study: Study, *states: AttemptState) -> GuaranteeAttempt:
    if (trial := study.guarantee_attempts.latest()) is None or trial.state not in states:
        missing = (
            "are no spot checks under way" if AttemptState.CHECKING in states else "is no guarantee"
        )
        raise DubitoError(f"There {missing}.")
    return trial
