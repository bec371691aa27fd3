"""Figures on whether DHC finds the mistakes."""

from functools import partial

import numpy as np

from dubito.evaluation.audit_results import CERTAIN_DHC, AuditResults
from dubito.metrics.findings import auroc, most_confident
from dubito.metrics.intervals import bootstrap, exact
from dubito.metrics.referral import error_detection, kept_means
from dubito.reports.figures import (
    MIN_FOR_A_CURVE,
    Figure,
    Plot,
    Series,
    histograms,
    line,
    of_count,
    of_the,
    rank_ticks,
    right_and_wrong,
    span,
    with_interval,
)

_REVIEWED = np.arange(0, 91, 2)
_DEFAULT_REVIEWED = 28
_MIN_OF_EACH = 3
_MIN_MARKS = 4


def _has_a_curve(audit: AuditResults) -> bool:
    fewest = np.bincount(audit.right, minlength=2).min()
    items = len(set(audit.item_ids))
    return bool(items >= MIN_FOR_A_CURVE and fewest >= _MIN_OF_EACH and np.ptp(audit.dhc))


def review_curve(audit: AuditResults) -> Figure | None:
    dhc, right, groups = audit.dhc, audit.right, audit.groups
    if not _has_a_curve(audit):
        return None

    def curve(items: np.ndarray) -> np.ndarray:
        kept = np.maximum(1, np.round((1 - _REVIEWED / 100) * len(items))).astype(int)
        return 100 * kept_means(dhc[items], right[items])[kept - 1]

    values, band = curve(np.arange(len(dhc))), bootstrap(curve, audit.groups)
    if band is not None:
        # Where there is no mistake to draw, a bootstrap would claim certainty.
        kept = np.maximum(1, np.round((1 - _REVIEWED / 100) * len(dhc)))
        band = np.minimum(band[0], 100 * exact(values / 100 * kept, kept)[0]), band[1]
    found = error_detection(dhc, right, CERTAIN_DHC)
    series = [
        Series("line", "good", "Least sure first", _REVIEWED, values, band),
        line("plain", "Chosen at random", (0, values[0]), (_REVIEWED[-1], values[0])),
    ]
    lowest = 5 * np.floor((band[0] if band else values).min() / 5)
    say = partial(_reviewing, audit)
    return Figure(
        say(_DEFAULT_REVIEWED),
        Plot(
            "Reviewed by a person (%)",
            "Right among the rest (%)",
            series,
            (0, _REVIEWED[-1]),
            (lowest, 100),
            (_DEFAULT_REVIEWED, say),
        ),
        f"With no review, {of_count(right, groups)} are right. Any band is a 95% bootstrap "
        f"interval over patients. AURC {found['aurc']:.3f}, excess AURC "
        f"{found['excess_aurc']:.3f}. This describes the test items. Only spot checks give a "
        "guarantee for others.",
        answer=f"Reviewing the least sure {_DEFAULT_REVIEWED}% of the items would catch "
        f"{_caught(audit, _DEFAULT_REVIEWED).mean():.0%} of the mistakes. Chance would catch "
        f"{_DEFAULT_REVIEWED}%.",
    )


def _caught(audit: AuditResults, percent: float) -> np.ndarray:
    """For each mistake, whether a review of this share of the items would come to it."""
    return ~np.isin(np.flatnonzero(~audit.right), most_confident(audit.dhc, 1 - percent / 100))


def _reviewing(audit: AuditResults, percent: float) -> str:
    dhc, right, groups = audit.dhc, audit.right, audit.groups
    kept = most_confident(dhc, 1 - percent / 100)
    return (
        f"Reviewing the least sure {percent:.0f}%, with a confidence (DHC) below "
        f"{dhc[kept[-1]]:.3f}, catches {of_the(_caught(audit, percent), groups[~right], 'mistake')}"
        f", where chance would catch {percent:.0f}%. "
        f"Of the rest, {of_count(right[kept], groups[kept])} are right."
    )


def confidence_map(
    item_ids: np.ndarray,
    dhc: np.ndarray,
    right: np.ndarray,
    name: str = "",
    noun: str = "items",
    check_numbers: np.ndarray | None = None,
) -> Figure | None:
    """After Ghoshal, Fig. 5.13."""
    if len(dhc) < _MIN_MARKS or not np.ptp(dhc):
        return None
    ranks = np.argsort(np.argsort(dhc, kind="stable")) + 1
    answer = _where_mistakes_lie(ranks[~right], len(dhc), noun)
    hint = " A cross at the right is a confident mistake, of the model or of the label."
    return Figure(
        answer + hint * (not right.all()),
        Plot(
            f"{noun.capitalize()}, least sure first",
            "Confidence (DHC)",
            right_and_wrong(ranks, dhc, right, item_ids, check_numbers),
            (0, len(dhc) + 1),
            span(dhc),
            x_ticks=rank_ticks(len(dhc)),
        ),
        "DHC puts items in order, and is not a probability. After Ghoshal, Fig. 5.13.",
        name,
        answer,
    )


def _where_mistakes_lie(ranks: np.ndarray, count: int, noun: str) -> str:
    if not len(ranks):
        return f"The model made no mistake on these {count:,} {noun}, but it may on others."
    if len(ranks) == count:
        return f"All {count:,} {noun} count as wrong. Teach the model more first."
    low = int((ranks <= (count + 1) // 2).sum())
    if len(ranks) == 1:
        return f"Its one mistake is in the {'less' if low else 'more'} sure half of the {noun}."
    if low == len(ranks):
        return f"Its {low:,} mistakes all lie in the less sure half of the {noun}."
    lie = "lies" if low == 1 else "lie"
    return f"Of its {len(ranks):,} mistakes, {low:,} {lie} in the less sure half of the {noun}."


def right_against_wrong(audit: AuditResults) -> Figure | None:
    dhc, right, groups = audit.dhc, audit.right, audit.groups
    if not _has_a_curve(audit):
        return None
    edges = np.linspace(*span(dhc), 21)
    series = histograms(dhc, right, edges)
    area, certain = auroc(right, dhc), dhc >= CERTAIN_DHC
    interval = bootstrap(lambda k: auroc(right[k], dhc[k]), audit.groups)
    return Figure(
        f"Of a right and a wrong answer, the wrong one has the lower DHC {area:.0%} of the time. "
        "Guessing would give 50%.",
        Plot(
            "Confidence (DHC)",
            "Share of each (%)",
            series,
            (edges[0], edges[-1]),
            (0, max(s.y.max() for s in series)),
            legend="top left",
        ),
        f"AUROC for finding mistakes {with_interval(area, interval)}. Taking DHC {CERTAIN_DHC} or "
        f"more as certain: uncertainty accuracy {of_count(certain == right, groups)}; certain "
        f"items that are right (NPV) {of_count(right[certain], groups[certain])}; mistakes that "
        f"are uncertain (recall) {of_count(~certain[~right], groups[~right])}.",
    )
