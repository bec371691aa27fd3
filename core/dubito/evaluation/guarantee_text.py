"""Where the latest attempt at a guarantee stands, in words."""

from dataclasses import dataclass, replace
from math import ceil

from dubito.decisions.bounds import Bound
from dubito.evaluation.frozen_answers import reviewed, verdicts
from dubito.evaluation.guarantees import bound_now, still_holds
from dubito.study.ranking.guarantee_attempts import AttemptState, GuaranteeAttempt
from dubito.study.ranking.queues import Filter
from dubito.study.study import Study
from dubito.study.vocabulary import View


@dataclass(frozen=True)
class Statement:
    state: AttemptState | None
    headline: str
    details: list[str]
    acceptable: int = 0
    """How many answers can be accepted now."""
    open_checks: int = 0
    accepted: int = 0
    """Answers of the model's that stand as labels, under this guarantee or an earlier one."""


def percent(share: float) -> str:
    return f"{round(100 * share, 1):g}%"


def statement(study: Study) -> Statement:
    earlier, latest = study.guarantee_attempts.all()[:-1], study.guarantee_attempts.latest()
    standing, accepted = _of_attempt(study, latest), study.labels.model_count()
    details = [
        f"Earlier, answers of model version {t.plan.version_id} were accepted: of up to "
        f"{t.passed.unchecked:,}, at most {t.passed.most_wrong:,} are wrong, with "
        f"{percent(1 - t.plan.spent)} confidence."
        for t in earlier
        if t.passed and t.state is AttemptState.ACCEPTED
    ]
    if accepted:
        details.append(f"Answers of the model’s that now stand as labels: {accepted:,}.")
    headline = "There is no newer guarantee." if accepted and not standing.state else None
    details = standing.details + details
    return replace(
        standing, headline=headline or standing.headline, details=details, accepted=accepted
    )


def _of_attempt(study: Study, attempt: GuaranteeAttempt | None) -> Statement:
    if attempt is None or attempt.state is AttemptState.ABANDONED:
        return Statement(None, "There is no guarantee yet.", [])
    plan = attempt.plan
    if attempt.state is AttemptState.CHECKING:
        waiting, total = study.guarantee_attempts.open_checks(), len(plan.checks)
        headline = f"{total - waiting:,} of {total:,} spot checks are answered."
        details = [
            f"They test model version {plan.version_id}. The result shows only after the last, "
            "since stopping at a lucky moment would make it untrue.",
            "One that you skip, or do not answer surely and in full, counts as the model’s "
            "mistake.",
        ]
        return Statement(attempt.state, headline, details, open_checks=waiting)
    if attempt.passed is None:
        return Statement(
            attempt.state, f"No cut-off can be guaranteed at {percent(plan.error)}.", _help(attempt)
        )
    return _guarantee(study, attempt, attempt.passed)


def _help(attempt: GuaranteeAttempt) -> list[str]:
    if (found := attempt.stopped) is None or not (found.checks and found.unchecked):
        return ["Too few spot checks fell among the surest items. More would help."]
    possible = percent(ceil(100 * found.most_wrong / found.unchecked) / 100)
    if found.errors > 0.7 * attempt.plan.error * found.checks:
        advice = "Teach the model more, or accept a higher error. More checks are unlikely to help."
    else:
        advice = "That is within your limit, but too few checks to be sure. More checks would help."
    return [
        f"Among the {found.items:,} surest items, {found.errors:,} of {found.checks:,} spot checks "
        f"found the model wrong, so up to {possible} of the others may be.",
        f"{advice} Your answers are kept as labels.",
    ]


def _guarantee(study: Study, attempt: GuaranteeAttempt, passed: Bound) -> Statement:
    plan, now = attempt.plan, bound_now(study, attempt, passed)
    covered, left = (
        study.guarantee_attempts.covered(),
        len(study.queues.review(Filter(view=View.LEFT))),
    )
    if not still_holds(study, attempt):
        details = [
            f"Up to {min(now.most_wrong, covered):,} of its remaining {covered:,} items may be "
            f"wrong. Above its cut-off, {now.errors:,} of {now.checks:,} spot checks now count "
            "against the model."
        ]
        headline = "The guarantee no longer holds, because its items or checks have changed."
        return Statement(attempt.state, headline, details)
    error = max(plan.error, ceil(1000 * now.most_wrong / max(1, covered)) / 1000)
    others = f"other {covered:,}" if left else f"{covered:,} unchecked items"
    headline = (
        f"Of the {others}, at most {percent(error)} are wrong, with "
        f"{percent(1 - plan.spent)} confidence."
    )
    if left:
        headline = f"Review these {left:,} items ({left / (left + covered):.0%}). {headline}"
    details = [
        f"That is at most {now.most_wrong:,} items. The cut-off is DHC "
        f"{plan.dhcs[plan.sizes.index(passed.items)]:.3f}. Above it, {now.errors:,} of "
        f"{now.checks:,} spot checks found the model wrong.",
        _what_is_wrong(study, attempt, passed),
        f"It speaks only of model version {plan.version_id}’s answers for these items, as they "
        "were when the checks began, and not of future patients or items added since.",
    ]
    acceptable = len(study.guarantee_attempts.acceptable())
    if acceptable and (active_id := study.versions.standing().active_id) != plan.version_id:
        details.append(
            f"Version {active_id} is in use now, and is not covered. Accepting takes the answers "
            f"of version {plan.version_id}, which may differ from those on screen."
        )
    if gone := passed.unchecked - covered:
        details.append(
            f"Items that have left it, being answered, asked for, unfamiliar or removed: {gone:,}."
        )
    if error > plan.error:
        details.append(f"Such changes have raised it above the {percent(plan.error)} you chose.")
    return Statement(attempt.state, headline, details, acceptable)


def _what_is_wrong(study: Study, attempt: GuaranteeAttempt, passed: Bound) -> str:
    plan = attempt.plan
    if plan.least_dice is not None:
        return (
            f"A mask counts as wrong if its Dice with a person’s correction is below "
            f"{plan.least_dice}. Correcting a prediction flatters it: {attempt.untouched:,} of the "
            f"{len(plan.checks):,} checks were accepted as they stood."
        )
    right = verdicts(study, study.guarantee_attempts.checks_above(passed.items))
    labels = reviewed(study)
    by_class = {
        c.name: [is_right for k, is_right in right.items() if c.id in labels[k].class_ids]
        for c in study.classes
    }
    worst = sorted(by_class.items(), key=lambda pair: sum(pair[1]) / max(1, len(pair[1])))
    named = [f"{r.count(False)} of {len(r)} with “{name}”" for name, r in worst if not all(r)]
    caveat = "It does not hold for each class: a rare one may bear most of the mistakes."
    if named:
        caveat += f" In those checks the model was wrong on {', '.join(named[:4])}."
    return caveat
