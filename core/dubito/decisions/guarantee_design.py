"""Where to draw spot checks, and where to begin testing, by playing the test on a forecast.

None of this sees a spot check. A poor forecast spares fewer answers, and breaks no guarantee.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betainc

from dubito.decisions.bounds import CutOffTest
from dubito.decisions.error_forecast import DRAWS, ErrorForecast
from dubito.decisions.guarantee import allowance

_CUT_OFFS = 60
_POINTS = 4
"""Between two cut-offs, so many items stand for all in a forecast."""
_MOST_CHECKS = 1000
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class DoubtedAnswers:
    """One answer for each item: its class, one of its findings, or its mask."""

    doubt: np.ndarray
    """(items): 1 − the probability that it is right."""
    miss_shares: np.ndarray
    """(items, classes): if it is wrong, the chance that it overlooks each class."""
    found: np.ndarray
    """(classes): in how many items the model is expected to have found each rightly."""
    forecast: ErrorForecast

    @cached_property
    def order(self) -> np.ndarray:
        """The items, surest first."""
        return np.argsort(self.doubt, kind="stable")

    @cached_property
    def places(self) -> np.ndarray:
        """Each item's place in that order."""
        return np.argsort(self.order)

    def narrowed(self, error: float) -> int:
        """The longest run of surest items whose mean forecast error is within `error`.

        However good the others are, it ends before an answer that is more likely wrong than right,
        by the forecast or by the probability that people are shown.
        """
        doubt = self.doubt[self.order]
        errors = self.forecast.typical(doubt)
        errors = errors[np.maximum(errors, doubt) <= 0.5].cumsum()
        within = errors <= error * np.arange(1, len(errors) + 1)
        return int(np.flatnonzero(within).max(initial=-1)) + 1


@dataclass(frozen=True)
class GuaranteeLimits:
    error: float
    """The share of the accepted answers that may be wrong."""
    missed: float | None
    """How often each class may be missed, as a share of how often it is found."""
    risk: float
    """Shared among the tests."""


@dataclass(frozen=True)
class CheckDesign:
    """All that is fixed before a spot check is drawn, and what it is likely to bring."""

    limits: GuaranteeLimits
    checks: int
    drawn_from: np.ndarray
    """The items among which the checks are drawn uniformly."""
    tests: list[CutOffTest]
    """For each kind of answer. One that could never pass has no cut-offs."""
    spared: np.ndarray
    """(DRAWS, tests): the answers that need no review, in each play of the test."""

    @property
    def can_pass(self) -> bool:
        return any(test.sizes for test in self.tests)

    @property
    def chance(self) -> float:
        """That any answer is spared."""
        return float(self.spared.any(1).mean())

    @property
    def expected(self) -> float:
        return float(self.spared.sum(1).mean())


def design(answers: Sequence[DoubtedAnswers], limits: GuaranteeLimits, checks: int) -> CheckDesign:
    """With several findings, each has a test of its own on the same checks."""
    drawn_from, risk = _drawn_from(answers, limits.error), limits.risk / len(answers)
    tests, spared = [], []
    for each in answers:
        longest = each.narrowed(limits.error) if 0 < checks < len(drawn_from) else 0
        sizes = np.unique(np.ceil(np.linspace(0, longest, _CUT_OFFS + 1)).astype(int))[1:]
        most_missed = [] if limits.missed is None else (limits.missed * each.found).astype(int)
        whole = CutOffTest(sizes.tolist(), limits.error, risk, list(map(int, most_missed)))
        first, outcomes = _best_start(each, whole, checks, len(drawn_from))
        tests.append(CutOffTest(whole.sizes[first:], limits.error, risk, whole.most_missed))
        spared.append(outcomes)
    return CheckDesign(limits, checks, drawn_from, tests, np.transpose(spared))


def proposed_design(answers: Sequence[DoubtedAnswers], limits: GuaranteeLimits) -> CheckDesign:
    """With the fewest checks that are worth nearly as much as any number would be.

    Checks are worth what they are expected to spare, times the chance that they spare anything.
    """
    most = min(_MOST_CHECKS, 2 * len(_drawn_from(answers, limits.error)) // 3)
    ladder = [n for n in (20, 30, 40, 60, 80, 100, 150, 200, 300, 400, 500, 700) if n < most]
    designs = [design(answers, limits, checks) for checks in [*ladder[-8:], most]]
    designs = [each for each in designs if each.can_pass] or designs[-1:]
    worth = [each.expected * each.chance for each in designs]
    return designs[int(np.argmax(np.array(worth) >= _NEARLY_ALL * max(worth)))]


def _drawn_from(answers: Sequence[DoubtedAnswers], error: float) -> np.ndarray:
    return np.unique(np.concatenate([each.order[: each.narrowed(error)] for each in answers]))


def _best_start(
    answers: DoubtedAnswers, test: CutOffTest, checks: int, population: int
) -> tuple[int, np.ndarray]:
    """The first cut-off that is expected to spare most, and what each play spares from there.

    Too strict a one has too few checks to pass, and too loose a one has too many errors. One
    that would fail even with no mistake among its likely checks is never first.
    """
    sizes = np.array(test.sizes, int)
    likely = sizes * checks // max(1, population)
    limit = np.minimum(
        allowance(sizes - likely, test.error), min(test.most_missed, default=population)
    )
    able = np.flatnonzero(
        (likely > 0) & _proves(sizes, likely, 0 * sizes, limit, test.risk)
    ).tolist()
    if not able:
        return len(test.sizes), np.zeros(DRAWS, int)
    passing, unchecked = _played(answers, test, checks, population)
    spared = np.zeros((DRAWS, len(test.sizes) + 1), int)
    for k in reversed(range(len(test.sizes))):
        spared[:, k] = passing[:, k] * np.maximum(unchecked[:, k], spared[:, k + 1])
    first = able[int(spared[:, able].mean(0).argmax())]
    return first, spared[:, first]


def _played(
    answers: DoubtedAnswers, test: CutOffTest, checks: int, population: int
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each cut-off passes, and its unchecked items: both (DRAWS, cut-offs)."""
    rng, sizes = np.random.default_rng(0), np.array(test.sizes)
    widths = np.diff(sizes, prepend=0)
    within = (np.arange(_POINTS) + 0.5) / _POINTS
    points = answers.order[((sizes - widths)[:, None] + widths[:, None] * within).astype(int)]
    chances = answers.forecast.samples(answers.doubt[points.ravel()]).reshape(-1, *points.shape)
    strata = [*widths, population - sizes[-1]]
    drawn = rng.multivariate_hypergeometric(strata, checks, DRAWS)[:, :-1]
    errors = rng.binomial(drawn, chances.mean(2))
    above = drawn.cumsum(1)
    limit = allowance(sizes - above, test.error)
    passing = (above < sizes) & _proves(sizes, above, errors.cumsum(1), limit, test.risk)
    for k, most in enumerate(test.most_missed):
        if most < limit.max():
            shares = np.add.reduceat(
                answers.miss_shares[answers.order[: sizes[-1]], k], sizes - widths
            )
            misses = rng.binomial(errors, (shares / widths).clip(0, 1)).cumsum(1)
            passing &= _proves(sizes, above, misses, np.array(most), test.risk)
    return passing, sizes - above


def _proves(
    items: np.ndarray, checks: np.ndarray, hits: np.ndarray, limit: np.ndarray, risk: float
) -> np.ndarray:
    """Whether so few hits among the checks prove the limit, nearly as the exact test says.

    For speed, the hypergeometric gives way to the binomial with the same mean and variance.
    """
    share = np.minimum(1, (limit + hits + 1) / items)
    chance = 1 - (1 - share) * (items - checks) / np.maximum(1, items - 1)
    trials = checks * share / np.maximum(chance, 1e-12)
    tail = betainc(np.maximum(trials - hits, 1e-9), hits + 1, (1 - chance).clip(0, 1))
    return (limit >= items - checks) | ((trials > hits) & (tail <= risk))
