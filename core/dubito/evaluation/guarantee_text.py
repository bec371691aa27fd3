"""Where the latest attempt at a guarantee stands, in words."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import ceil

from dubito.decisions.bounds import Bound
from dubito.decisions.guarantee import has_few_errors, overlooked
from dubito.evaluation.guarantee_changes import (
    about_finding,
    departures,
    doubts_about,
    mistakes_found,
    why_it_ended,
    why_no_longer,
)
from dubito.evaluation.guarantee_outlook import percent
from dubito.evaluation.guarantee_standing import CoveredAnswers, GuaranteeStanding
from dubito.evaluation.guarantees import answer_count, model_answers, standings
from dubito.steps import Progress, unwatched
from dubito.study.ranking.guarantee_attempts import (
    AttemptState,
    GuaranteeAttempt,
    PlannedTest,
    SamplingPlan,
)
from dubito.study.ranking.queues import Filter
from dubito.study.study import Study
from dubito.study.vocabulary import View
from dubito.text import counted

_NEAR_THE_LIMIT = 0.7
"""If the checks find more than this share of the accepted error, more of them seldom help."""
_KEPT = "Your answers are kept as labels."


@dataclass(frozen=True)
class MissedPositives:
    name: str
    found: int
    """Among all the items that were unreviewed: how often it is expected to be found rightly."""
    found_in_answers: int | None
    """Among the answers that are left to the model: how many name it. None for masks."""
    most_missed: int
    """Among those same answers."""


@dataclass(frozen=True, kw_only=True)
class StatedCutOff:
    finding: str | None
    """None for whole answers."""
    level: float | None = None
    """None if no cut-off passed, so that all of these answers stay with people."""
    answers: int = 0
    most_wrong: int = 0
    checks: int = 0
    errors: int = 0
    unreviewed: int = 0
    """All the items that waited when the checks began, above the cut-off or not."""
    missed: list[MissedPositives] = field(default_factory=list)
    missing_means: str = ""
    """Of masks: when a class counts as missed."""

    @property
    def lines(self) -> list[str]:
        missed = [self._about(k) for k in self.missed]
        if self.finding is None:
            return [*missed, self.missing_means] if missed and self.missing_means else missed
        if self.level is None:
            return [f"“{self.finding}” has no cut-off, and stays with you."]
        words = (
            f"“{self.finding}” has its cut-off at {self.level:.3f}, with "
            f"{counted(self.answers, 'answer')} above it, of which at most {self.most_wrong:,} "
            "may be wrong."
        )
        return [" ".join([words, *missed])]

    def _about(self, missed: MissedPositives) -> str:
        if self.missing_means:
            return (
                f"Of the {counted(self.answers, 'item')} (images or fields) left to the model, "
                f"“{missed.name}” is wholly missed in at most {missed.most_missed:,}. The model "
                f"expects to outline it in about {missed.found:,} of all {self.unreviewed:,} items "
                "that were unreviewed."
            )
        words = f"misses “{missed.name}” in at most {missed.most_missed:,}"
        if missed.found_in_answers is not None:
            words += f", and finds it in {missed.found_in_answers:,}"
        return (
            f"Among the {counted(self.answers, 'answer')} left to it, the model {words}. Among all "
            f"{self.unreviewed:,} items that were unreviewed, it should find it rightly in about "
            f"{missed.found:,}."
        )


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
    uncovered: int = 0
    """Of those, the ones whose guarantee has ended."""
    cut_offs: list[StatedCutOff] = field(default_factory=list)
    """Of a guarantee that holds."""
    warning: str | None = None
    """That a guarantee which people may rely on has ended, or is in doubt."""

    @property
    def lines(self) -> list[str]:
        """All of it, for where there is no table of the cut-offs."""
        return [self.headline, *self.details, *(line for k in self.cut_offs for line in k.lines)]


def statement(study: Study, progress: Progress = unwatched) -> Statement:
    return stated(study, standings(study, progress))


def stated(study: Study, known: list[GuaranteeStanding]) -> Statement:
    latest = study.guarantee_attempts.latest()
    names = {c.id: c.name for c in study.classes}
    own = next((k for k in known if latest and k.attempt.id == latest.id), None)
    if own is None:
        standing = _without_guarantee(study, latest, names)
    else:
        left = len(study.queues.review(Filter(view=View.LEFT)))
        standing = of_guarantee(own, names, left, study.versions.standing().active_id)
    accepted = answer_count(model_answers(study).values())
    uncovered = sum(each.accepted for each in known if not each.holds)
    details = [
        *standing.details,
        *(line for k in known if k is not own for line in _earlier(k, names)),
    ]
    warnings = [words for k in known if k.holds for words in doubts_about(k, names)]
    if uncovered:
        details.append(
            f"Accepted answers that no guarantee covers any more: {uncovered:,}. Take them back, "
            "so that a person reviews them."
        )
        warnings = [
            why_no_longer(next(k for k in known if k.accepted and not k.holds)),
            details[-1],
        ]
    elif accepted:
        details.append(f"The study holds {counted(accepted, 'answer')} from the model, unreviewed.")
    if accepted and not standing.state:
        imported = "This study has no guarantee. The model’s answers in it were imported."
        standing = replace(standing, headline="There is no newer guarantee." if known else imported)
    warning = " ".join(warnings) or None
    return replace(
        standing, details=details, accepted=accepted, uncovered=uncovered, warning=warning
    )


def _earlier(standing: GuaranteeStanding, names: Mapping[int, str]) -> list[str]:
    plan, passed = standing.attempt.plan, list(filter(None, standing.attempt.passed))
    if not standing.holds:
        return [f"An earlier guarantee, of model version {plan.version_id}, has ended."]
    return [
        f"Earlier, answers of model version {plan.version_id} were accepted: of up to "
        f"{sum(k.unchecked for k in passed):,}, at most {sum(k.most_wrong for k in passed):,} "
        f"may be wrong, with {percent(1 - plan.spent)} confidence.",
        *doubts_about(standing, names),
    ]


def _without_guarantee(
    study: Study, attempt: GuaranteeAttempt | None, names: Mapping[int, str]
) -> Statement:
    if attempt is None or attempt.state is AttemptState.ABANDONED:
        return Statement(None, "There is no guarantee yet.", [])
    plan = attempt.plan
    if attempt.state is not AttemptState.CHECKING:
        return of_failure(attempt, names)
    waiting, total = study.guarantee_attempts.open_checks(), len(plan.check_ids)
    details = [
        f"They test model version {plan.version_id}. The result shows only after the last, "
        "since stopping at a lucky moment would make it untrue.",
        "One that you skip, or do not answer surely and in full, counts as the model’s mistake.",
    ]
    headline = f"{total - waiting:,} of {total:,} spot checks are answered."
    return Statement(attempt.state, headline, details, open_checks=waiting)


def of_failure(attempt: GuaranteeAttempt, names: Mapping[int, str]) -> Statement:
    details = []
    for test, stopped in zip(attempt.plan.tests, attempt.stopped, strict=True):
        why = _why_it_failed(test, stopped, names, attempt.plan.items)
        details.append(about_finding(test, names) + why)
    headline = f"No cut-off can be guaranteed at {percent(attempt.plan.error)}."
    return Statement(attempt.state, headline, [*details, _KEPT])


def _why_it_failed(
    test: PlannedTest, found: Bound | None, names: Mapping[int, str], unreviewed: int
) -> str:
    limits = test.cut_offs
    if found is None:
        return "The model is too unsure of it, or finds it too seldom, for a test."
    if not (found.checks and found.unchecked):
        return "The spot checks fell too unevenly among the surest items. Try again with more."
    among = f"Among the {found.items:,} surest items,"
    if has_few_errors(found, limits) and (classes := overlooked(found, limits)):
        k = classes[0]
        (class_id, count), most = test.found[k], found.most_missed[k]
        return (
            f"{among} the model missed “{names[class_id]}” in {found.misses[k]:,} of "
            f"{found.checks:,} spot checks, so it may miss it in up to {most:,} others. Your "
            f"limit is {limits.most_missed[k]:,}, since it should find it in about {count:,} of "
            f"all {unreviewed:,} unreviewed items. Teach the model more, check more items, or "
            "accept more missed positives."
        )
    possible = found.most_wrong / found.unchecked
    verdict = f"which is too near your limit of {percent(limits.error)}"
    if possible > limits.error + 1e-9:
        possible = ceil(1000 * possible) / 1000
        verdict = f"which is more than your limit of {percent(limits.error)}"
    advice = "The checks were too few to tell. More of them would help."
    if found.errors > _NEAR_THE_LIMIT * limits.error * found.checks:
        advice = "Teach the model more, or accept a higher error. More checks are unlikely to help."
    return (
        f"{among} {found.errors:,} of {found.checks:,} spot checks found the model wrong. Up to "
        f"{percent(possible)} of the others may be, {verdict}. {advice}"
    )


def of_guarantee(
    standing: GuaranteeStanding, names: Mapping[int, str], left: int, active_id: int | None
) -> Statement:
    """`left` is how many items need a person."""
    plan, state, covered = standing.attempt.plan, standing.attempt.state, standing.covered
    if not standing.holds:
        return _ended(standing, names)
    if not (count := sum(each.count for each in covered)):
        return Statement(state, "The guarantee has no answers left to cover.", [])
    shares = [each.most_wrong / each.count for each in covered if each.count]
    error = plan.error if max(shares) <= plan.error + 1e-9 else ceil(1000 * max(shares)) / 1000
    promise = f"at most {percent(error)} are wrong, with {percent(1 - plan.spent)} confidence."
    if plan.tests[0].finding_id is not None:
        headline, details = _of_findings(plan, count, promise)
    else:
        headline, details = _of_whole_answers(plan, covered[0], left, promise)
    if not any(test.found for test in plan.tests):
        details.append(
            "It sets no limit on missed positives: all of the mistakes may fall on one rare class."
        )
    details.append(
        f"It speaks only of model version {plan.version_id}’s answers for these items, as they "
        "were when the checks began, and not of future patients or items added since."
    )
    acceptable = sum(len(each.waiting) for each in covered)
    if acceptable and active_id != plan.version_id:
        details.append(
            f"Version {active_id} is in use now, and is not covered. Accepting takes the answers "
            f"of version {plan.version_id}, which may differ from those on screen."
        )
    details += departures(standing, count)
    if error > plan.error:
        details.append(
            "It allows the same number of mistakes among fewer answers, so the share is now above "
            f"the {percent(plan.error)} you chose."
        )
    details += mistakes_found(standing, names)
    by_finding = {each.test.finding_id: each for each in covered}
    cut_offs = [
        _stated_cut_off(test, by_finding.get(test.finding_id), names, plan.items)
        for test in plan.tests
    ]
    if plan.least_dice is not None:
        details.insert(1, _about_masks(standing))
        cut_offs = [replace(k, missing_means=_missing_means(standing)) for k in cut_offs]
    if doubts := doubts_about(standing, names):
        headline, details = doubts[0], [*doubts[1:], f"It states: {headline}", *details]
    return Statement(state, headline, details, acceptable, cut_offs=cut_offs)


def _of_whole_answers(
    plan: SamplingPlan, covered: CoveredAnswers, left: int, promise: str
) -> tuple[str, list[str]]:
    count, bound = covered.count, covered.bound
    headline = f"Of the {count:,} unchecked items, {promise}"
    if left:
        share, these = left / (left + count), f"these {left:,} items" if left > 1 else "1 item"
        headline = f"Review {these} ({share:.0%}). Of the other {count:,}, {promise}"
    return headline, [
        f"So the model is wrong on at most {counted(covered.most_wrong, 'item')}. The cut-off is "
        f"at a {plan.measure} of {covered.level:.3f}. Above it, {bound.errors:,} of "
        f"{bound.checks:,} spot checks found the model wrong."
    ]


def _of_findings(plan: SamplingPlan, count: int, promise: str) -> tuple[str, list[str]]:
    answers = plan.items * len(plan.tests)
    headline = (
        f"The model can take {count:,} of {answers:,} answers on single findings "
        f"({count / answers:.0%}). Of those for each finding, {promise}"
    )
    return headline, [
        "Each finding has a cut-off of its own, in the probability of the model’s yes or no. Once "
        "you accept, an image asks you only for the findings below their cut-offs."
    ]


def _missing_means(standing: GuaranteeStanding) -> str:
    where = "a random square of the item" if standing.is_on_crops else "the item"
    return (
        f"“Wholly missed” means that {where} holds the class, and the model marks no pixel of it "
        "there. It sets no limit on single objects that are missed beside others that are found."
    )


def _about_masks(standing: GuaranteeStanding) -> str:
    attempt, plan = standing.attempt, standing.attempt.plan
    if not plan.is_blind:
        count = f"{attempt.untouched} of the {len(plan.check_ids)} checks"
        untouched = "" if attempt.untouched is None else f": {count} were accepted as they stood"
        return (
            "A mask counts as wrong if its Dice with a person’s correction is below "
            f"{plan.least_dice:g}. Correcting a prediction flatters it{untouched}."
        )
    if not standing.is_on_crops:
        return (
            f"A mask counts as wrong if its Dice with a person’s own outline is below "
            f"{plan.least_dice:g}. Dice measures area, and says nothing of counts or scores."
        )
    return (
        "A mask counts as wrong, or as missing a class, by one small square of it, drawn at "
        "random. It is wrong if its Dice there with a person’s own outline is below "
        f"{plan.least_dice:g}, and right if both find nothing. So the guarantee says how much of "
        "the area is well outlined. It does not say that a mask is right throughout, nor that "
        "counts or scores are."
    )


def _stated_cut_off(
    test: PlannedTest, covered: CoveredAnswers | None, names: Mapping[int, str], unreviewed: int
) -> StatedCutOff:
    finding = None if test.finding_id is None else names[test.finding_id]
    if covered is None:
        return StatedCutOff(finding=finding)
    return StatedCutOff(
        finding=finding,
        level=covered.level,
        answers=covered.count,
        most_wrong=covered.most_wrong,
        checks=covered.bound.checks,
        errors=covered.bound.errors,
        unreviewed=unreviewed,
        missed=[
            MissedPositives(names[class_id], found, covered.times_found(class_id), most)
            for (class_id, found), most in zip(test.found, covered.most_missed, strict=True)
        ],
    )


def _ended(standing: GuaranteeStanding, names: Mapping[int, str]) -> Statement:
    details = [
        about_finding(each.test, names) + words
        for each in standing.covered
        for words in why_it_ended(each, names)
    ]
    if standing.is_disproved and not any(each.is_disproved for each in standing.covered):
        details = ["Those answers have changed since, but a disproved guarantee stays ended."]
    return Statement(standing.attempt.state, why_no_longer(standing), details)
