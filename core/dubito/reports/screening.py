"""Figures on one class against the rest, after Leibig et al."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubito.evaluation.readings import Reading
from dubito.metrics.findings import most_confident
from dubito.metrics.intervals import bootstrap
from dubito.reports.figures import (
    MIN_FOR_A_CURVE,
    Figure,
    Plot,
    Series,
    Tone,
    line,
    of_the,
    right_and_wrong,
    span,
    with_interval,
)
from dubito.text import counted

_MIN_OF_EACH = 5
_PERCENTS_KEPT = range(100, 49, -5)
_TONES: dict[int, Tone] = {100: "plain", 90: "third", 80: "second", 70: "good"}
_STANDARDS = (
    Series("dots", "bad", "BDA: 80% found, 5% false", np.array([5]), np.array([80])),
    Series("crosses", "bad", "NHS: 85% found, 20% false", np.array([20]), np.array([85])),
)
_RETINOPATHY = re.compile(r"retinopath|(?<![a-z-])(r|st|vt|n?p)?dr(?![a-z.])")
_OTHER_RETINOPATHY = re.compile(
    r"hypertens|prematur|chorio|serous|sickle|radiation|(?<![a-z])(hla|rop)(?![a-z])"
)
_NEGATED = re.compile(r"(?<![a-z])(no|not|without|non(?!.?prolif))(?![a-z])")
_RETINOPATHY_SCALE = "mild", "moderate", "proliferative"


def is_of_retinopathy(reading: Reading, class_names: Sequence[str]) -> bool:
    """Whether it asks for diabetic retinopathy, by its name or by the names of its scale."""
    name, names = reading.name.casefold(), " ".join(class_names).casefold()
    if reading.is_or_worse:
        is_scale = all(grade in names for grade in _RETINOPATHY_SCALE)
        return (is_scale and not _OTHER_RETINOPATHY.search(names)) or _names_retinopathy(names)
    return _names_retinopathy(name) and not _NEGATED.search(name)


def _names_retinopathy(words: str) -> bool:
    return bool(_RETINOPATHY.search(words)) and not _OTHER_RETINOPATHY.search(words)


@dataclass(frozen=True)
class ReferralCurve:
    """A reading's AUC, for as long as referral leaves enough items with and without the class."""

    reading: Reading
    kept: list[int]
    """In per cent, from 100 down."""
    areas: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None

    @classmethod
    def of(cls, reading: Reading) -> "ReferralCurve | None":
        def fewest(percent: int) -> int:
            present = reading.present[most_confident(reading.dhc, percent / 100)]
            return int(np.bincount(present, minlength=2).min())

        kept = [percent for percent in _PERCENTS_KEPT if fewest(percent) >= _MIN_OF_EACH]
        if len(reading.dhc) < MIN_FOR_A_CURVE or not kept:
            return None

        def areas(items: np.ndarray | None = None) -> np.ndarray | None:
            found = [reading.auroc(percent / 100, items) for percent in kept]
            return None if None in found else np.array(found)

        return cls(reading, kept, np.array(areas()), bootstrap(areas, reading.groups))

    def said_at(self, percent: int) -> str:
        k, band = self.kept.index(percent), self.band
        area = with_interval(self.areas[k], band and (band[0][k], band[1][k]))
        return f"{100 - percent}% referred: {area}"


def title_of(reading: Reading) -> str:
    return f"{reading.name} or worse" if reading.is_or_worse else reading.name


def roc_under_referral(curve: ReferralCurve, with_standards: bool) -> Figure:
    """Fig. S1, right."""
    from sklearn.metrics import roc_curve

    reading, series = curve.reading, []
    shown = [percent for percent in _TONES if percent in curve.kept]
    for percent in shown:
        kept = most_confident(reading.dhc, percent / 100)
        false, true, _ = roc_curve(reading.present[kept], reading.probability[kept])
        name = f"{100 - percent}% referred: AUC {curve.areas[curve.kept.index(percent)]:.2f}"
        series.append(Series("line", _TONES[percent], name, 100 * false, 100 * true))
    present, groups, title = reading.present, reading.groups, title_of(reading)
    words = (
        f"The model finds {of_the(reading.said[present], groups[present], 'item')} with "
        f"“{title}”, and raises a false alarm in "
        f"{of_the(reading.said[~present], groups[~present], 'other')}. The curves show what "
        "other thresholds would give, once the least sure items have gone to a person."
    )
    statistics = "Area under the curve. " + "; ".join(map(curve.said_at, shown)) + "."
    if with_standards:
        series += _STANDARDS
        words += (
            " The two marks are British standards for finding sight-threatening diabetic "
            "retinopathy. Where milder disease counts too, they are only a point of comparison."
        )
        statistics += " BDA: British Diabetic Association. Leibig et al. mark both for mild and "
        statistics += "for moderate disease."
    return Figure(words, Plot("False alarms (%)", "Found (%)", series), statistics, title)


def auc_under_referral(curve: ReferralCurve) -> Figure | None:
    """Fig. S1, left."""
    kept, areas, title = np.array(curve.kept), curve.areas, title_of(curve.reading)
    if len(kept) < 3 or np.ptp(areas) < 0.002:
        return None
    at = min(len(kept) - 1, _PERCENTS_KEPT.index(70))
    series = [
        Series("line", "good", "Least sure referred", kept, areas, curve.band),
        line("plain", "Referred at random", (kept[-1], areas[0]), (100, areas[0])),
    ]
    return Figure(
        f"For “{title}”, the AUC is {areas[0]:.3f} on all items, and {areas[at]:.3f} on the surest "
        f"{kept[at]}%. DHC helps where the curve lies above the dashed line. An AUC of 1 tells "
        "present from absent perfectly, and guessing gives 0.5.",
        Plot(
            "Items kept by the model (%)",
            "Area under the ROC curve",
            series,
            (kept[-1], 100),
            span(np.r_[areas, *(curve.band or ())]),
        ),
        f"{curve.said_at(100)}; {curve.said_at(kept[at])}. Random referral leaves the AUC as it "
        "is, on average. Any band is a 95% bootstrap interval over patients. After Leibig et al., "
        "Fig. S1.",
        title,
    )


def mean_against_spread(reading: Reading) -> Figure | None:
    """Fig. S2."""
    right, spread, title = reading.said == reading.present, reading.spread, title_of(reading)
    if len(right) < MIN_FOR_A_CURVE or not np.ptp(spread) or not reading.present.any():
        return None
    medians = [
        f"{np.median(spread[part]):.3f} for the {counted(part.sum(), f'{name} answer')}"
        for name, part in (("right", right), ("wrong", ~right))
        if part.any()
    ]
    return Figure(
        f"Each mark is one item’s answer on “{title}”. The model’s looks differ most where their "
        "mean is undecided, and that is where its mistakes should lie.",
        Plot(
            "Mean probability over its looks (μ)",
            "Standard deviation over its looks (σ)",
            right_and_wrong(reading.probability, spread, right, reading.item_ids),
            (0, 1),
            (0, 1.15 * spread.max()),
            legend="top left",
        ),
        f"The median σ is {', and '.join(medians)}. After Leibig et al., Fig. S2.",
        title,
    )
