"""Figures on whether DHC finds the mistakes."""

from functools import partial

import numpy as np
from sklearn.metrics import roc_curve

from dubito.evaluation.audit_results import CERTAIN_DHC, AuditResults
from dubito.metrics.findings import auroc, most_confident
from dubito.metrics.intervals import bootstrap, exact
from dubito.metrics.referral import error_detection, kept_means
from dubito.reports.figures import Figure, Plot, Series, Tone, line, of_count, with_interval

_REVIEWED = np.arange(0, 91, 2)
_DEFAULT_REVIEWED = 28
_KEPT: dict[float, Tone] = {1.0: "plain", 0.9: "third", 0.8: "second", 0.7: "good"}
_STANDARDS = (
    Series("dots", "bad", "BDA: 80% found, 5% false", np.array([5]), np.array([80])),
    Series("crosses", "bad", "NHS: 85% found, 20% false", np.array([20]), np.array([85])),
)


def _lacks_both(right: np.ndarray) -> Figure | None:
    if right.all():
        return Figure(
            f"The model made no mistake on these items: {of_count(right)} are right. There is "
            "nothing for DHC to find yet. More audit labels would show whether that lasts."
        )
    return (
        None
        if right.any()
        else Figure(f"All {len(right):,} are wrong. Teach the model more first.")
    )


def review_curve(audit: AuditResults) -> Figure:
    dhc, right = audit.dhc, audit.right
    if lack := _lacks_both(right):
        return lack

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
        Series("line", "good", "Lowest DHC first", _REVIEWED, values, band),
        line("plain", "Chosen at random", (0, values[0]), (_REVIEWED[-1], values[0])),
    ]
    lowest = 5 * np.floor((band[0] if band else values).min() / 5)
    say = partial(_reviewing, dhc, right)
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
        f"With no review, {of_count(right)} are right. The band is a 95% bootstrap interval over "
        f"patients. AURC {found['aurc']:.3f}, excess AURC {found['excess_aurc']:.3f}. This "
        "describes the audit items. Only spot checks give a guarantee for others.",
    )


def _reviewing(dhc: np.ndarray, right: np.ndarray, percent: float) -> str:
    kept = most_confident(dhc, 1 - percent / 100)
    caught = ~np.isin(np.flatnonzero(~right), kept)
    return (
        f"Reviewing the least sure {percent:.0f}%, with DHC below {dhc[kept[-1]]:.3f}, catches "
        f"{of_count(caught)} of the mistakes, where chance would catch {percent:.0f}%. Of the "
        f"rest, {of_count(right[kept])} are right."
    )


def confidence_map(
    item_ids: np.ndarray, dhc: np.ndarray, right: np.ndarray, name: str = ""
) -> Figure:
    """After Ghoshal, Fig. 5.13."""
    ranks = np.argsort(np.argsort(dhc, kind="stable")) + 1
    series = [
        Series("dots", "good", "Right", ranks[right], dhc[right], None, item_ids[right].tolist()),
        Series(
            "crosses", "bad", "Wrong", ranks[~right], dhc[~right], None, item_ids[~right].tolist()
        ),
    ]
    return Figure(
        f"Each mark is one of {len(dhc):,} items. The mistakes should gather at the left: a cross "
        "at the right is a confident mistake, of the model or of the label.",
        Plot("Items, least sure first", "DHC", series, (0, len(dhc) + 1), (0, 1)),
        f"Right: {of_count(right)}.",
        name,
    )


def right_against_wrong(audit: AuditResults) -> Figure:
    dhc, right = audit.dhc, audit.right
    if lack := _lacks_both(right):
        return lack
    edges = np.linspace(min(0.9, np.floor(10 * dhc.min()) / 10), 1, 21)
    parts: list[tuple[Tone, str, np.ndarray]] = [("good", "Right", right), ("bad", "Wrong", ~right)]
    series = [
        Series(
            "steps",
            tone,
            f"{name} (n = {part.sum():,})",
            edges,
            100 * np.histogram(dhc[part], edges)[0] / part.sum(),
        )
        for tone, name, part in parts
    ]
    area, certain = auroc(right, dhc), dhc >= CERTAIN_DHC
    interval = bootstrap(lambda k: auroc(right[k], dhc[k]), audit.groups)
    return Figure(
        f"Of a right and a wrong answer, the wrong one has the lower DHC {area:.0%} of the time. "
        "Guessing would give 50%.",
        Plot(
            "DHC", "Share of each (%)", series, (edges[0], 1), (0, max(s.y.max() for s in series))
        ),
        f"AUROC for finding mistakes {with_interval(area, interval)}. Taking DHC {CERTAIN_DHC} or "
        f"more as certain: uncertainty accuracy {of_count(certain == right)}; certain items that "
        f"are right (NPV) {of_count(right[certain])}; mistakes that are uncertain (recall) "
        f"{of_count(~certain[~right])}.",
    )


def roc_under_referral(
    name: str, present: np.ndarray, probability: np.ndarray, dhc: np.ndarray, groups: np.ndarray
) -> Figure:
    """After Leibig et al., Fig. S1."""
    series, areas = [], []
    for share, tone in _KEPT.items():

        def area(items: np.ndarray, share: float = share) -> float | None:
            kept = items[most_confident(dhc[items], share)]
            return auroc(present[kept], probability[kept])

        if len(dhc) and (value := area(np.arange(len(dhc)))) is not None:
            kept = most_confident(dhc, share)
            false, true, _ = roc_curve(present[kept], probability[kept])
            series.append(
                Series(
                    "line", tone, f"{1 - share:.0%} referred: {value:.2f}", 100 * false, 100 * true
                )
            )
            interval = bootstrap(area, groups)
            areas.append(
                f"{1 - share:.0%} referred: {with_interval(value, interval)}, n = {len(kept):,}"
            )
    if not series:
        return Figure(f"This takes audit items both with and without “{name}”.", name=name)
    series += _STANDARDS
    return Figure(
        f"How many of the {present.sum():,} items with “{name}” can be found for how many false "
        "alarms, once the least sure have gone to a person. The two marks, for comparison, are "
        "British standards for screening for diabetic retinopathy.",
        Plot("False alarms (%)", "Found (%)", series),
        "Area under the curve. " + "; ".join(areas) + ". BDA: British Diabetic Association.",
        name,
    )
