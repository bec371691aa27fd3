"""What has happened to a guarantee since it passed, in words."""

from collections.abc import Mapping

from dubito.evaluation.guarantee_outlook import percent
from dubito.evaluation.guarantee_standing import CoveredAnswers, GuaranteeStanding, Limit
from dubito.study.ranking.guarantee_attempts import PlannedTest
from dubito.text import counted


def about_finding(test: PlannedTest, names: Mapping[int, str]) -> str:
    return "" if test.finding_id is None else f"“{names[test.finding_id]}”: "


def departures(standing: GuaranteeStanding, count: int) -> list[str]:
    covered, lines = standing.covered, []
    if gone := sum(each.bound.unchecked for each in covered) - count:
        lines.append(
            f"Items that have left it, being answered, asked for, unfamiliar or removed: {gone:,}."
            if standing.attempt.plan.tests[0].finding_id is None
            else f"Answers that have left it, being given by a person or asked for: {gone:,}."
        )
    answered = sum(each.answered for each in covered)
    if answered and not any(each.mistakes for each in covered):
        lines[-1] += f" People have answered {answered:,}, and found no mistake."
    return lines


def mistakes_found(standing: GuaranteeStanding, names: Mapping[int, str]) -> list[str]:
    return [
        f"{about_finding(each.test, names)}{_found(each, limit, names)} That uses up "
        f"{limit.found:,} of the {limit.allowed:,} that it allows in all {each.bound.unchecked:,}."
        for each in standing.covered
        for limit in each.limits
        if limit.found
    ]


def _found(covered: CoveredAnswers, limit: Limit, names: Mapping[int, str]) -> str:
    what = counted(limit.found, "mistake")
    if limit.class_id is not None:
        what = f"“{names[limit.class_id]}” missed {counted(limit.found, 'time')}"
    return f"People have found {what} in {covered.answered:,} of its answers."


def doubts_about(standing: GuaranteeStanding, names: Mapping[int, str]) -> list[str]:
    """A warning, and then its grounds. Nothing if there are none."""
    grounds = [
        f"{about_finding(each.test, names)}{_found(each, limit, names)} It allows about "
        f"{percent(limit.allowed / each.bound.unchecked)}."
        for each in standing.covered
        for limit in each.in_doubt[:1]
    ]
    if not grounds:
        return []
    return [
        "The guarantee is in doubt: mistakes are turning up far more often than it allows.",
        *grounds,
        "Unless somebody sought out just the wrong answers, do not rely on it.",
    ]


def why_no_longer(standing: GuaranteeStanding) -> str:
    used_up = [limit for each in standing.covered for limit in each.used_up]
    is_supported = all(each.is_supported for each in standing.covered)
    why = "later answers have disproved it"
    if not standing.is_disproved:
        why = "too few of its answers are left"
    elif is_supported and used_up and all(k.found == k.allowed for k in used_up):
        why = "the mistakes that it allowed are used up"
    return f"The guarantee no longer holds, because {why}."


def why_it_ended(covered: CoveredAnswers, names: Mapping[int, str]) -> list[str]:
    bound, used_up = covered.bound, covered.used_up
    if not covered.is_supported:
        return [
            f"Spot checks have been amended. Above its cut-off, {bound.errors:,} of "
            f"{bound.checks:,} now count against the model, and the test no longer passes."
        ]
    if not used_up and covered.has_lapsed:
        words = f"It allowed {counted(bound.most_wrong, 'mistake')} in {bound.unchecked:,} answers."
        if covered.answered:
            words += f" {_found(covered, covered.limits[0], names)} That is within the limit."
        return [
            f"{words} But it now covers only {covered.count:,}, which is too few to promise that "
            f"at most {percent(covered.test.cut_offs.error)} of them are wrong."
        ]
    lines = []
    for limit in used_up[:1] if used_up and used_up[0].class_id is None else used_up:
        verdict = f"more than the {limit.allowed:,} that it allowed in all {bound.unchecked:,}."
        if limit.found == limit.allowed:
            verdict = (
                f"as many as it allowed in all {bound.unchecked:,}, so it would hold only if "
                "there were not one more."
            )
        lines.append(f"{_found(covered, limit, names)} That is {verdict}")
    return lines
