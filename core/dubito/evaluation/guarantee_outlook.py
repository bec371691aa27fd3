"""What spot checks are likely to spare, in words, before anyone begins them."""

from dataclasses import dataclass

import numpy as np

from dubito.decisions.guarantee_design import CheckDesign
from dubito.evaluation.guarantee_offer import GuaranteeCandidates, GuaranteeTerms
from dubito.text import counted

_HOPELESS = 0.1


@dataclass(frozen=True, kw_only=True)
class Outlook:
    can_pass: bool
    checks: int
    answers: int
    """That are unreviewed: one for each item, or one for each of its findings."""
    spared: int
    """On average."""
    spared_range: tuple[int, int]
    """In eight attempts out of ten."""
    chance: float
    """Of any guarantee."""
    headline: str
    details: list[str]


def percent(share: float) -> str:
    return f"{round(100 * share, 1):g}%"


def is_promising(design: CheckDesign) -> bool:
    return design.can_pass and design.chance >= _HOPELESS and design.expected >= 1


def outlook(
    offered: GuaranteeCandidates, terms: GuaranteeTerms, checks: int | None = None
) -> Outlook:
    """With no number of checks, one is proposed."""
    design = offered.design(terms, checks)
    answers, spared = len(offered.item_ids) * len(design.tests), _roughly(design.expected)
    low, high = map(_roughly, np.quantile(design.spared.sum(1), [0.1, 0.9]))
    basis = "This forecast goes by the model’s own confidence, " + (
        f"compared with {offered.held_out:,} labels that it has not learned from."
        if offered.held_out
        else "which no label has tested."
    )
    if not design.can_pass:
        headline, details = "No guarantee is possible.", [obstacle(offered, terms, design)]
    elif not is_promising(design):
        headline = f"{design.checks:,} spot checks will most likely spare nothing."
        details = [_hindrance(offered, terms, design), basis]
    else:
        noun = "items" if len(design.tests) == 1 else "answers on single findings"
        headline = (
            f"{design.checks:,} spot checks are likely to spare you about {spared:,} of "
            f"{answers:,} {noun} ({spared / answers:.0%})."
        )
        odds = f"The chance of any guarantee is about {round(10 * design.chance)} in 10."
        if design.chance >= 0.95:
            odds = "A guarantee is very likely."
        details = [
            f"{odds} Most attempts would spare from {min(low, spared):,} to {max(high, spared):,}.",
            *_left_out(offered, terms, design),
            basis,
        ]
    return Outlook(
        can_pass=design.can_pass,
        checks=design.checks,
        answers=answers,
        spared=spared,
        spared_range=(low, high),
        chance=design.chance,
        headline=headline,
        details=details,
    )


def obstacle(offered: GuaranteeCandidates, terms: GuaranteeTerms, design: CheckDesign) -> str:
    """Why a design could not pass even if its checks found no mistake."""
    count, narrowed = len(offered.item_ids), len(design.drawn_from)
    if narrowed <= max(design.checks, 1) and narrowed < count:
        few = f"only {narrowed:,}" if narrowed else "none"
        return (
            f"The model is sure enough for {percent(terms.error)} error on {few} of the "
            f"{counted(count, 'item')}, so spot checks can prove nothing. Teach it more, or accept "
            "more error."
        )
    if design.checks >= narrowed:
        return (
            f"{design.checks:,} spot checks among {count:,} items leave none to the model, and so "
            "prove nothing."
        )
    return (
        f"{design.checks:,} spot checks among {count:,} scored, unreviewed items can prove "
        f"nothing at {percent(terms.error)}. {_hindrance(offered, terms, design)}"
    )


def _hindrance(offered: GuaranteeCandidates, terms: GuaranteeTerms, design: CheckDesign) -> str:
    lenient = GuaranteeTerms(terms.error, None, terms.least_dice)
    if terms.missed is None or offered.design(lenient, design.checks).chance <= design.chance + 0.1:
        return "Teach the model more, accept more error, or check more items."
    found, class_id = min(
        (int(count), class_id)
        for subject in offered.subjects(terms)
        for class_id, count in zip(subject.class_ids, subject.answers.found, strict=True)
    )
    how_often = f"only about {found:,}" if found else "none"
    return (
        f"The model finds “{offered.names[class_id]}” in {how_often} of the items, so the checks "
        "could not rule out that it misses more. Teach it more, check more items, or accept more "
        "missed positives."
    )


def _left_out(
    offered: GuaranteeCandidates, terms: GuaranteeTerms, design: CheckDesign
) -> list[str]:
    unlikely = [
        f"“{offered.names[subject.finding_id]}”"
        for subject, spared in zip(offered.subjects(terms), design.spared.T, strict=True)
        if subject.finding_id is not None and (spared > 0).mean() < 0.5
    ]
    return [f"These will probably stay with you: {', '.join(unlikely)}."] if unlikely else []


def _roughly(count: float) -> int:
    """Down to two figures."""
    step = 10 ** max(0, len(str(int(count))) - 2)
    return int(count // step * step)
