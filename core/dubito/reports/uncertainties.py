"""Figures on the two kinds of uncertainty, after Ghoshal, Figs. 4.4 to 4.6."""

import numpy as np

from dubito.evaluation.audit_results import AuditChoices, AuditResults
from dubito.metrics.findings import auroc
from dubito.reports.figures import (
    MIN_FOR_A_CURVE,
    Figure,
    Plot,
    Series,
    histograms,
    right_and_wrong,
)
from dubito.reports.reliability import counted_choices

_MIN_OF_EACH = 5
_LEAST = 1e-5
_MOST_MARKS = 400
_PROBABILITY_BINS = 20
_ALEATORIC, _EPISTEMIC = "Unclear in the image", "Needs more labels"
_MEANINGS = {
    _ALEATORIC: ("aleatoric", "doubt that more labels may not remove", "4.4"),
    _EPISTEMIC: ("epistemic", "doubt that comes from what the model has yet to learn", "4.5"),
}


def uncertainties(audit: AuditResults) -> list[Figure | None]:
    answers, counted = audit.answers, counted_choices(audit)
    fewest = np.bincount(answers.right, minlength=2).min()
    if len(answers.right) < MIN_FOR_A_CURVE or fewest < _MIN_OF_EACH:
        return []
    return [
        _distribution(_ALEATORIC, answers.aleatoric, answers.right, counted),
        _distribution(_EPISTEMIC, answers.epistemic, answers.right, counted),
        _joint(answers, counted),
        _by_probability(answers, counted),
    ]


def _axis(name: str) -> str:
    return f"{name} ({_MEANINGS[name][0]} uncertainty)"


def _logarithms(values: np.ndarray) -> tuple[np.ndarray, tuple[float, float], dict[float, str]]:
    """Uncertainties differ by powers of ten. With the range and the ticks of their axis."""
    logs = np.log10(values.clip(_LEAST))
    low = np.floor(logs.min() + 1e-6)
    high = max(low + 1, np.ceil(logs.max()))
    ticks = {k: np.format_float_positional(10**k, 6, trim="-") for k in np.arange(low, high + 1)}
    if values.min() < _LEAST:
        ticks[low] = f"≤ {ticks[low]}"
    return logs, (low, high), ticks


def _distribution(name: str, values: np.ndarray, right: np.ndarray, counted: str) -> Figure | None:
    logs, limits, ticks = _logarithms(values)
    if not np.ptp(logs):
        return None
    kind, meaning, number = _MEANINGS[name]
    series, area = histograms(logs, right, np.linspace(*limits, 21)), auroc(~right, values)
    top = 1.3 * max(s.y.max() for s in series)
    return Figure(
        f"“{name}” is {meaning}. Of a right and a wrong answer, the wrong one has more of it "
        f"{area:.0%} of the time. Guessing would give 50%.",
        Plot(
            _axis(name),
            "Share of each (%)",
            series,
            (limits[0] - 0.2, limits[1]),
            (0, top),
            x_ticks=ticks,
            legend="top left",
        ),
        f"On {counted}. The mean {kind} uncertainty is {values[right].mean():.4f} where the "
        f"likeliest answer is right, and {values[~right].mean():.4f} where it is wrong. After "
        f"Ghoshal, Fig. {number}.",
        name,
    )


def _joint(answers: AuditChoices, counted: str) -> Figure | None:
    (x, x_range, x_ticks), (y, y_range, y_ticks) = (
        _logarithms(values) for values in (answers.aleatoric, answers.epistemic)
    )
    if not (np.ptp(x) and np.ptp(y)):
        return None
    order = np.random.default_rng(0).permutation(len(x))
    shown = np.r_[*(order[answers.right[order] == side][:_MOST_MARKS] for side in (True, False))]
    return Figure(
        "Each mark is one answer. Mistakes should gather at the top right, where both kinds of "
        "doubt are high.",
        Plot(
            _axis(_ALEATORIC),
            _axis(_EPISTEMIC),
            right_and_wrong(x[shown], y[shown], answers.right[shown]),
            x_range,
            y_range,
            x_ticks=x_ticks,
            y_ticks=y_ticks,
            legend="top left",
        ),
        f"On {counted}, of which up to {_MOST_MARKS} right and {_MOST_MARKS} wrong ones are drawn. "
        "After Ghoshal, Fig. 4.6.",
        "Both together",
    )


def _by_probability(answers: AuditChoices, counted: str) -> Figure | None:
    if answers.confidence is None:
        return None
    places = (answers.confidence * _PROBABILITY_BINS).astype(int).clip(0, _PROBABILITY_BINS - 1)
    counts = np.bincount(places)
    if (used := counts >= _MIN_OF_EACH).sum() < 3:
        return None
    x, aleatoric, epistemic = (
        np.bincount(places, values)[used] / counts[used]
        for values in (100 * answers.confidence, answers.aleatoric, answers.epistemic)
    )
    series = [
        Series("line", "second", _ALEATORIC, x, aleatoric),
        Series("line", "third", _EPISTEMIC, x, epistemic),
    ]
    return Figure(
        "Both kinds of doubt should fall as the model’s probability rises.",
        Plot(
            "The probability of its likeliest answer (%)",
            "Mean uncertainty",
            series,
            (5 * np.floor(x[0] / 5), 100),
            (0, 1.1 * max(aleatoric.max(), epistemic.max())),
            legend="top right",
        ),
        f"On {counted}, in bins of 5 points. After Ghoshal, Fig. 4.6.",
        "Against the probability",
    )
