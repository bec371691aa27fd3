"""A cut-off above which few unchecked answers are wrong, from spot checks drawn uniformly.

Items are taken surest first, so a cut-off is a number of items. It passes only if the errors and
every class's misses are all within their limits. Such a joint test needs no share of the risk
for each part.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import ArrayLike

from dubito.decisions.bounds import Bound, CutOffTest


@lru_cache(2**14)
def upper_bound(items: int, checks: int, hits: int, risk: float) -> int:
    """The most hits among the unchecked items, with confidence 1 − `risk` (hypergeometric)."""
    low, high = hits, items - (checks - hits)
    while low < high:
        middle = (low + high + 1) // 2
        if not checks or scipy.stats.hypergeom.cdf(hits, items, middle, checks) > risk:
            low = middle
        else:
            high = middle - 1
    return low - hits


def allowance(unchecked: ArrayLike, error: float) -> np.ndarray:
    """How many may be wrong. The share then still holds when one item in 200 has left."""
    count = np.asarray(unchecked)
    return np.floor(error * (count - count // 200) + 1e-9).astype(int)


def bound_of(items: int, checks: int, errors: int, misses: list[int], risk: float) -> Bound:
    most_wrong, *most_missed = (upper_bound(items, checks, k, risk) for k in (errors, *misses))
    return Bound(items, checks, errors, most_wrong, misses, most_missed)


def has_few_errors(found: Bound, test: CutOffTest) -> bool:
    return found.unchecked > 0 and bool(found.most_wrong <= allowance(found.unchecked, test.error))


def overlooked(found: Bound, test: CutOffTest) -> list[int]:
    """The places of the classes that may be missed too often."""
    return [k for k, most in enumerate(test.most_missed) if found.most_missed[k] > most]


def passes(found: Bound, test: CutOffTest) -> bool:
    return has_few_errors(found, test) and not overlooked(found, test)


def last_to_pass(
    test: CutOffTest, places: np.ndarray, wrong: np.ndarray, missed: np.ndarray
) -> tuple[Bound | None, Bound | None]:
    """What is proved at the last cut-off that passed, and what was found at the one that failed.

    `places` are the checked items' places in the order, from 0. `wrong` is bool (checks), and
    `missed` is bool (checks, classes).
    """
    sizes = np.array(test.sizes, int)
    above = (places < sizes[:, None]).astype(int)
    checks, hits = above.sum(1), above @ np.column_stack([wrong, missed])
    most_missed = np.tile(np.array(test.most_missed, int), (len(sizes), 1))
    limits = np.column_stack([allowance(sizes - checks, test.error), most_missed])
    within = _is_within(sizes[:, None], checks[:, None], hits, limits, test.risk).all(1)
    first_failure = int(np.append(within & (checks < sizes), False).argmin())

    def found_at(k: int) -> Bound:
        errors, *misses = hits[k].tolist()
        return bound_of(test.sizes[k], int(checks[k]), errors, misses, test.risk)

    return (
        proved(found_at(first_failure - 1), test) if first_failure else None,
        found_at(first_failure) if first_failure < len(sizes) else None,
    )


def _is_within(
    items: np.ndarray, checks: np.ndarray, hits: np.ndarray, limit: np.ndarray, risk: float
) -> np.ndarray:
    """`upper_bound(...) <= limit`, for many at once."""
    too_many = np.minimum(items, limit + hits + 1)
    chance = scipy.stats.hypergeom.cdf(hits, items, too_many, checks)
    return (limit >= items - checks) | (chance <= risk)


def proved(found: Bound, test: CutOffTest) -> Bound:
    """The checks chose the cut-off, so only the limits that were tested may be stated of it.

    After the loosest cut-off the sequence can go on to ever fewer errors, at no further risk.
    """
    is_last = found.items == test.sizes[-1]
    most_wrong = found.most_wrong if is_last else int(allowance(found.unchecked, test.error))
    most_missed = [min(most, most_wrong) for most in test.most_missed]
    return replace(found, most_wrong=most_wrong, most_missed=most_missed)
