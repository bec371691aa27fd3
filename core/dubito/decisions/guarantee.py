"""A DHC cut-off above which few unchecked items are wrong, from spot checks drawn uniformly.

Items are taken in order of DHC, highest first, so a cut-off is a number of items.
"""

from bisect import bisect
from collections.abc import Sequence
from functools import lru_cache
from math import ceil, floor

import numpy as np
from scipy.stats import hypergeom

from dubito.decisions.bounds import Bound

_STEPS = 40
_FIRST_TOLERANCE = 0.4
"""The first cut-off can pass with this share of the accepted error among its checks."""
_EARLY_TOLERANCE = 0.5
_FIRST_SHARE = 0.4
"""The checks that are proposed let the test begin at this share of the items. An earlier start
spares few items and can lose all, so it needs the higher tolerance."""


@lru_cache(2**14)
def bound(items: int, checks: int, errors: int, risk: float) -> Bound:
    """With confidence 1 − `risk`, by the hypergeometric distribution."""
    low, high = errors, items - (checks - errors)
    while low < high:
        middle = (low + high + 1) // 2
        if not checks or hypergeom.cdf(errors, items, middle, checks) > risk:
            low = middle
        else:
            high = middle - 1
    return Bound(items, checks, errors, low - errors)


def _has_power(size: int, items: int, all_checks: int, error: float, risk: float) -> bool:
    """One that passes only with no errors would usually stop the test at its first step."""
    checks = size * all_checks // items
    tolerance = _FIRST_TOLERANCE if size >= _FIRST_SHARE * items else _EARLY_TOLERANCE
    tolerated = max(1, floor(tolerance * error * checks))
    return checks >= tolerated and bound(size, checks, tolerated, risk).holds(error)


def cut_offs(items: int, checks: int, error: float, risk: float) -> list[int]:
    """From strict to loose. They depend on no answer. None if so few checks can prove nothing."""
    sizes = sorted({ceil(items * k / _STEPS) for k in range(1, _STEPS + 1)})
    able = (k for k, n in enumerate(sizes) if _has_power(n, items, checks, error, risk))
    last_resort = -1 if errors_allowed(items, checks, error, risk) >= 0 else len(sizes)
    return sizes[next(able, last_resort) :]


def errors_allowed(items: int, checks: int, error: float, risk: float) -> int:
    """The most with which a cut-off still passes, or −1."""
    return (
        bisect(range(checks), False, key=lambda k: not bound(items, checks, k, risk).holds(error))
        - 1
    )


def proposed_checks(items: int, error: float, risk: float) -> int | None:
    """At most half of the items. None if even that many can prove nothing."""
    first, most = ceil(_FIRST_SHARE * items), items // 2
    for checks in sorted({10 * round(1.07**k) for k in range(130)}):
        if checks > most:
            break
        if _has_power(first, items, checks, error, risk):
            return checks
    return most if most and cut_offs(items, most, error, risk) else None


def last_to_pass(
    places: np.ndarray, wrong: np.ndarray, sizes: Sequence[int], error: float, risk: float
) -> tuple[Bound | None, Bound | None]:
    """The last cut-off that passed, and the one that stopped the test.

    `places` are the checked items' places in the order, from 0, and `wrong` is bool for each.
    """
    passed = None
    for size in sizes:
        above = places < size
        found = bound(size, int(above.sum()), int(wrong[above].sum()), risk)
        if not found.holds(error):
            return passed, found
        passed = found
    return passed, None
