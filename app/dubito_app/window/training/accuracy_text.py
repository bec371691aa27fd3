"""A model version's accuracy in words. A handful of answers gives no figure."""

from dubito.metrics.intervals import LEAST_FOR_A_FIGURE
from dubito.study.records import RoundMetrics
from dubito.study.settings import Settings
from dubito.study.vocabulary import Outcome

OUTCOMES = {
    Outcome.UNCHECKED: "not compared",
    Outcome.PROMOTED: "no worse than before",
    Outcome.REJECTED: "worse than before",
    Outcome.STARTER: "the starter model",
    Outcome.FROM_FILE: "from a model file",
}
"""How a version stands against the one before it."""


def has_figure(figures: RoundMetrics) -> bool:
    return figures.audit_mean is not None and figures.audit_count >= LEAST_FOR_A_FIGURE


def accuracy_in_words(settings: Settings, figures: RoundMetrics | None) -> str:
    if figures is None or not figures.audit_count:
        return "Its accuracy shows here once you have answered enough random checks."
    mean, count = figures.audit_mean, figures.audit_count
    if not has_figure(figures):
        return f"Its accuracy shows after {LEAST_FOR_A_FIGURE} checks. It has had {count}."
    if settings.exclusive:
        return f"Right in {mean:.0%} of {count:,} checks"
    what = "Outlines" if settings.spec.has_outlines else "Findings"
    return f"{what} match {mean:.2f} ({settings.metric}), in {count:,} checks"
