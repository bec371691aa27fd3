"""Where the latest attempt at a guarantee stands, in words. This does not import torch."""

from dataclasses import dataclass
from math import ceil

from dubito.decisions.bounds import Bound
from dubito.learning.trust.guarantees import still_holds
from dubito.study.queues import Filter
from dubito.study.study import Study
from dubito.study.trials import Trial, TrialState
from dubito.study.vocabulary import View


@dataclass(frozen=True)
class Statement:
    state: TrialState | None
    headline: str
    details: list[str]
    acceptable: int = 0
    """How many answers can be accepted now."""
    open_checks: int = 0


def percent(share: float) -> str:
    return f"{round(100 * share, 1):g}%"


def statement(study: Study) -> Statement:
    trial = study.trials.latest()
    if trial is None or trial.state is TrialState.ABANDONED:
        return Statement(None, "There is no guarantee yet.", [])
    plan = trial.plan
    if trial.state is TrialState.CHECKING:
        waiting, total = study.trials.open_checks(), len(plan.checks)
        headline = f"{total - waiting:,} of {total:,} spot checks are answered."
        details = [
            f"They test model version {plan.version_id}. The result shows only after the last, "
            "since stopping at a lucky moment would make it untrue.",
            "One that you skip, or do not answer surely and in full, counts as the model’s "
            "mistake.",
        ]
        return Statement(trial.state, headline, details, open_checks=waiting)
    if trial.passed is None:
        return Statement(
            trial.state, f"No cut-off can be guaranteed at {percent(plan.error)}.", _help(trial)
        )
    return _guarantee(study, trial, trial.passed)


def _help(trial: Trial) -> list[str]:
    if (found := trial.stopped) is None or not (found.checks and found.unchecked):
        return ["Too few spot checks fell among the surest items. More would help."]
    possible = percent(ceil(100 * found.most_wrong / found.unchecked) / 100)
    if found.errors > 0.7 * trial.plan.error * found.checks:
        advice = "Teach the model more, or accept a higher error. More checks are unlikely to help."
    else:
        advice = "That is within your limit, but too few checks to be sure. More checks would help."
    return [
        f"Among the {found.items:,} surest items, {found.errors:,} of {found.checks:,} spot checks "
        f"found the model wrong, so up to {possible} of the others may be.",
        f"{advice} Your answers are kept as labels.",
    ]


def _guarantee(study: Study, trial: Trial, passed: Bound) -> Statement:
    plan = trial.plan
    covered, left = study.trials.covered(), len(study.queues.review(Filter(view=View.LEFT)))
    holds, sure = still_holds(study, trial), f"with {percent(1 - plan.spent)} confidence"
    others = f"other {covered:,}" if left else f"{covered:,} unchecked items"
    headline = (
        f"Review these {left:,} items ({left / max(1, left + covered):.0%}). " * bool(left)
        + f"Of the {others}, at most {percent(plan.error)} are wrong, {sure}."
    )
    if not holds:
        headline = "The guarantee no longer holds, because its items have changed."
    wrong = f"its Dice with a person’s correction is below {plan.least_dice}"
    if plan.least_dice is None:
        wrong = "a person would answer it differently"
    details = [
        f"That is at most {passed.most_wrong:,} items. One is wrong if {wrong}.",
        f"The cut-off is DHC {plan.dhcs[plan.sizes.index(passed.items)]:.3f}. Above it, "
        f"{passed.errors:,} of {passed.checks:,} spot checks found the model wrong.",
        f"It speaks only of model version {plan.version_id}’s answers for these items, and not of "
        "future patients, unfamiliar images or items added since.",
    ]
    if (active_id := study.versions.standing().active_id) != plan.version_id:
        details.append(
            f"Version {active_id} is in use now, and is not covered. Accepting takes the answers "
            f"of version {plan.version_id}, which may differ from those on screen."
        )
    if gone := passed.unchecked - covered:
        details.append(
            f"{gone:,} of its items have since been answered, begun, changed or removed. The "
            "mistakes may all lie among the rest."
        )
    acceptable = len(study.trials.acceptable()) if holds else 0
    return Statement(trial.state, headline, details, acceptable)
