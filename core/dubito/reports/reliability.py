"""Figures on whether the model's probabilities come true."""

import numpy as np

from dubito.decisions.conformal import MIN_OF_A_CLASS, MISSED
from dubito.evaluation.audit_results import AuditResults, ImageAudit
from dubito.metrics.calibration import BINS, Bins, calibration, perfect_gap
from dubito.metrics.intervals import bootstrap, exact
from dubito.reports.classes import MAX_CLASSES
from dubito.reports.figures import (
    MIN_FOR_A_CURVE,
    Figure,
    FigureTable,
    Plot,
    Series,
    line,
    of_count,
    with_interval,
)

_MAX_FOR_FLOOR = 20_000
_MIN_MASKS = 10
_CLOSE = 0.02
_NAMES = {"brier": "Brier score", "sharpness": "Sharpness"}


def _diagram(
    audit: AuditResults, stated: np.ndarray, happened: np.ndarray, diagonal: str
) -> tuple[list[Series], str]:
    """With the mean gap and its interval."""
    owners, bins = audit.answers.owners, Bins.of(stated, happened)
    gaps, counts = (
        np.zeros((len(audit.dhc), BINS)),
        np.bincount(owners, minlength=len(audit.dhc)),
    )
    np.add.at(gaps, (owners, Bins.places(stated)), happened - stated)
    interval = bootstrap(
        lambda k: abs(gaps[k].sum(0)).sum() / max(1, counts[k].sum()), audit.groups
    )
    # Pixels of one item err together, so a bin counts as no more than the items in it.
    items = np.bincount(np.unique(owners * BINS + Bins.places(stated)) % BINS)
    items = items[items > 0]
    low, high = exact(bins.observed * items, items)
    series = [
        line("plain", diagonal, (0, 0), (100, 100)),
        Series(
            "dots",
            "good",
            "This model",
            100 * bins.stated,
            100 * bins.observed,
            (100 * low, 100 * high),
        ),
    ]
    return series, with_interval(bins.mean_gap, interval)


def counted_choices(audit: AuditResults) -> str:
    answers, items = len(audit.answers.owners), len(audit.dhc)
    kind = "answers" if isinstance(audit, ImageAudit) else "sampled pixels"
    checked = f"{items:,} {audit.noun}"
    return checked if answers == items else f"{answers:,} {kind} of {checked}"


def _has_a_diagram(audit: AuditResults, stated: np.ndarray) -> bool:
    least = MIN_FOR_A_CURVE if isinstance(audit, ImageAudit) else _MIN_MASKS
    return len(audit.dhc) >= least and len(np.unique(Bins.places(stated))) > 1


def reliability(audit: AuditResults) -> Figure | None:
    confidence, right = audit.answers.confidence, audit.answers.right
    if confidence is None or not _has_a_diagram(audit, confidence):
        return None
    series, gap = _diagram(audit, confidence, right, "A perfect model")
    bins, floor = Bins.of(confidence, right), perfect_gap(confidence[:_MAX_FOR_FLOOR])
    lean = "too sure" if confidence.mean() > right.mean() else "too modest"
    verdict = "That is close." if bins.mean_gap < _CLOSE else f"It is mostly {lean}."
    if bins.mean_gap <= 1.5 * floor:
        verdict = "That is about as close as so few items can show."
    return Figure(
        f"On {counted_choices(audit)}, the model’s stated probability is {100 * bins.mean_gap:.1f} "
        "points from how often it is right. Chance alone gives a perfect model "
        f"{100 * floor:.1f}. {verdict}",
        Plot(
            "The probability that it states (%)",
            "How often it is right (%)",
            series,
            legend="top left",
        ),
        f"ECE {gap} in {BINS} bins, with a floor of {floor:.3f}; MCE {bins.largest_gap:.3f}. "
        f"Temperature {audit.temperature:.2f}.",
        "Probability",
    )


def uncertainty_reliability(audit: AuditResults) -> Figure | None:
    if not _has_a_diagram(audit, audit.answers.doubt):
        return None
    series, gap = _diagram(
        audit, audit.answers.doubt, ~audit.answers.right, "Wrong as often as it doubts"
    )
    return Figure(
        f"On {counted_choices(audit)}: the more doubt, the more often the model should be wrong. "
        "The dots should rise. Even a perfect model’s lie below the line, since a guess is often "
        "right.",
        Plot(
            "Its doubt (% of the most there can be)",
            "How often it is wrong (%)",
            series,
            legend="top left",
        ),
        f"UCE {gap}. Doubt is the entropy over the logarithm of the number of answers.",
        "Doubt",
    )


def all_measures(audit: ImageAudit) -> Figure | None:
    if len(audit.dhc) < MIN_FOR_A_CURVE:
        return None
    (options, truth), owners = audit.choices, audit.answers.owners
    by_item = np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1)

    def measures(items: np.ndarray) -> np.ndarray:
        answers = np.concatenate([by_item[k] for k in items])
        return np.array(list(calibration(options[answers], truth[answers]).values()))

    found, band = calibration(options, truth), bootstrap(measures, audit.groups)
    rows = [
        [_NAMES.get(name, name.upper()), with_interval(value, band and (band[0][k], band[1][k]))]
        for k, (name, value) in enumerate(found.items())
    ]
    return Figure(
        f"The usual measures, on {counted_choices(audit)}. Lower is better, except for PLL.",
        FigureTable(["Measure", "Value (95% interval)"], rows),
        "ECE and MCE are the mean and largest gap between probability and accuracy, and UCE and "
        "MUCE between doubt and error. Those with an A use bins with equal numbers of items. PLL "
        "is the mean log-likelihood, and NLPD its negative. Resampling widens gaps, so the "
        "intervals of the binned measures lean high.",
        "All measures",
    )


def conformal_sets(audit: ImageAudit, names: list[str]) -> Figure | None:
    """None while it rules nothing out."""
    limits = np.broadcast_to(audit.decider.config.least_possible, len(names))
    if not limits.any():
        return None
    sizes, holds = np.array([len(p.possible) for p in audit.predictions]), audit.sets_hold_truth
    rows = [
        [
            name,
            of_count(holds[theirs], audit.groups[theirs]),
            f"{sizes[theirs].mean():.1f}" if theirs.any() else "–",
            f"{limit:.2%}" if limit else "Never: too few labels",
        ]
        for name, theirs, limit in zip(
            names[:MAX_CLASSES], audit.table.T == 1, limits, strict=False
        )
    ]
    return Figure(
        "For each item the model lists the classes that it cannot rule out. The list should hold "
        f"the truth for {1 - MISSED:.0%} of each class. Over all items it does for "
        f"{of_count(holds, audit.groups)}.",
        FigureTable(
            ["It truly is", "The list holds it", "Classes in the list", "Ruled out below"], rows
        ),
        "Conformal sets. The promise holds on average, for items like those of the selection set. "
        f"A class is ruled out only once {MIN_OF_A_CLASS} of those have it, by labels that were "
        "imported or given blind.",
    )
