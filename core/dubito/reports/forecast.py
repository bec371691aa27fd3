"""Figures on what the model expects of its own answers."""

from collections.abc import Sequence

import numpy as np

from dubito.evaluation.audit_results import MaskAudit
from dubito.evaluation.forecasts import CheckedForecasts, forecasts_objects
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.learning.tasks.whole_image.decider import Decider
from dubito.reports.figures import Figure, Plot, Series, Tone, line, rank_ticks, span
from dubito.study.ranking.queues import Filter
from dubito.study.records import Item, Version
from dubito.study.study import Study
from dubito.study.vocabulary import Status

_MAX_MARKS = 1000
_MIN_MARKS = 3
_FLAT = 0.01


def of_unlabelled(study: Study, version: Version) -> Figure | None:
    """It needs no checks. Items that wait for a blind answer are not given away."""
    waiting = study.queues.review(Filter(Status.OPEN))
    spaced = study.items.several(waiting[:: 1 + len(waiting) // _MAX_MARKS])
    items = [item for item in spaced if item.scored_by == version.id and not item.hides_model]
    if len(items) < _MIN_MARKS:
        return None
    if study.settings.spec.has_outlines:
        return _of_masks(version, items)
    return _of_images(study, version, items)


def against_measured(audit: MaskAudit) -> Figure | None:
    if (found := CheckedForecasts.of(audit)) is None or len(found.item_ids) < _MIN_MARKS:
        return None
    measure, figures, overall = _measure(audit.version), found.figures, found.overall
    answer = (
        f"For the checked items it forecast {_with_article(measure)} of {figures['forecast']:.2f}, "
        f"and the labels give {overall.value:.2f}."
    )
    if overall.interval and figures["forecast"] > overall.interval[1]:
        answer += " Its forecast is too hopeful."
    elif overall.interval and figures["forecast"] < overall.interval[0]:
        answer += " Its forecast is too modest."
    words = f"{answer} A mark below the line is an item that is worse than the model thinks."
    if audit.noun != "items":
        words += " The marks scatter partly by chance, since a check covers only a small frame."
    low, high = limits = span(np.r_[found.forecast, found.measured])
    series = [
        line("plain", "As forecast", (low, low), (high, high)),
        Series(
            "dots", "good", "Checked item", found.forecast, found.measured, None, found.item_ids
        ),
    ]
    return Figure(
        words,
        Plot(
            f"Forecast {measure}", f"Measured {measure}", series, limits, limits, legend="top left"
        ),
        f"Over {len(found.item_ids):,} items, the forecast is out by {figures['mean_error']:.2f} "
        "on average. Its level is corrected from the study’s checks, these among them.",
        answer=answer,
    )


def _measure(version: Version) -> str:
    return "object F1" if forecasts_objects(version) else "Dice"


def _with_article(measure: str) -> str:
    return "a Dice" if measure == "Dice" else f"an {measure}"


def _of_masks(version: Version, items: Sequence[Item]) -> Figure | None:
    if not (items := [item for item in items if item.expected_quality is not None]):
        return None
    values, measure = np.array([item.expected_quality for item in items]), _measure(version)
    answer = (
        f"On the unlabelled items the model expects {_with_article(measure)} of "
        f"{values.mean():.2f}, from {values.min():.2f} on the worst to {values.max():.2f} on the "
        "best."
    )
    return _spread(answer, items, values, f"Forecast {measure} (1 is perfect)")


def _of_images(study: Study, version: Version, items: Sequence[Item]) -> Figure | None:
    decider = Decider(ClassifierConfig.from_stored(version.config), study.options.get())
    stored = study.scores.probabilities(version.id, [item.id for item in items])
    if decider.carries_costs or not (items := [item for item in items if item.id in stored]):
        return None
    probabilities = np.array([stored[item.id] for item in items])
    answers = decider.answers(probabilities)
    if decider.config.exclusive:
        chances, expects = np.take_along_axis(probabilities, answers, 1)[:, 0], "to be right on"
    else:
        chances = np.where(answers, probabilities, 1 - probabilities).prod(1)
        expects = "to get every finding right on"
    answer = f"The model expects {expects} {chances.mean():.0%} of the unlabelled items."
    return _spread(answer, items, chances, "Forecast chance of being right")


def _spread(answer: str, items: Sequence[Item], values: np.ndarray, axis: str) -> Figure:
    answer += " That is its own forecast, and no measurement."
    order = np.argsort(values, kind="stable")
    values, item_ids = values[order], np.array([item.id for item in items])[order]
    ranks, is_odd = np.arange(1, len(order) + 1), np.array([i.unfamiliar for i in items])[order]
    if is_odd.any():
        answer += (
            f" It may be far out for the {is_odd.sum():,} of {len(items):,} that look unfamiliar."
        )
    statistics = (
        f"Over {len(items):,} items, the median is {np.median(values):.2f}, and the range "
        f"{values[0]:.2f} to {values[-1]:.2f}. A large study is shown by a sample. Items that wait "
        "for a blind check are left out."
    )
    if np.ptp(values) < _FLAT:
        return Figure(f"{answer} It is alike for every item.", None, statistics, answer=answer)
    kinds: list[tuple[Tone, str, np.ndarray]] = [
        ("second", "Unlabelled item", ~is_odd),
        ("bad", "Unfamiliar image", is_odd),
    ]
    series = [
        Series("dots", tone, name, ranks[part], values[part], None, item_ids[part].tolist())
        for tone, name, part in kinds
        if part.any()
    ]
    return Figure(
        f"{answer} Look first at the items on the left.",
        Plot(
            "Items, worst forecast first",
            axis,
            series,
            (0, len(order) + 1),
            span(values),
            x_ticks=rank_ticks(len(order)),
        ),
        statistics,
        answer=answer,
    )
