"""A figure as plain data, which the window and the report each draw in their own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from dubito.metrics.intervals import SampleFigure, mean_estimate
from dubito.text import counted

Tone = Literal["good", "bad", "plain", "second", "third"]

MIN_FOR_A_CURVE = 20
"""With fewer items, a curve or a histogram shows little but chance."""


@dataclass(frozen=True)
class Series:
    kind: Literal["line", "dashes", "dots", "crosses", "steps"]
    tone: Tone
    name: str
    x: np.ndarray
    y: np.ndarray
    interval: tuple[np.ndarray, np.ndarray] | None = None
    """A band about a line, or bars about dots."""
    item_ids: Sequence[int] = ()
    """Of each dot, if it stands for one."""
    check_numbers: Sequence[int] = ()
    """Of each dot, if it stands for one of its item's checks."""


@dataclass(frozen=True)
class Plot:
    x_label: str
    y_label: str
    series: list[Series]
    x_range: tuple[float, float] = 0, 100
    y_range: tuple[float, float] = 0, 100
    cursor: tuple[float, Callable[[float], str]] | None = None
    """Where a line that can be dragged begins, and what to say of any place for it."""
    x_ticks: dict[float, str] = field(default_factory=dict)
    y_ticks: dict[float, str] = field(default_factory=dict)
    """In place of the usual numbers."""
    legend: Literal["top left", "top right", "bottom right"] = "bottom right"
    """The corner that is likeliest to be empty."""


@dataclass(frozen=True)
class FigureTable:
    header: list[str]
    rows: list[list[str]]
    """The first cell names the row."""
    shades: np.ndarray | None = None
    """For the other cells, from −1 (bad) to 1 (good)."""


@dataclass(frozen=True)
class Figure:
    words: str
    """What it shows."""
    body: Plot | FigureTable | None = None
    statistics: str = ""
    name: str = ""
    """Among several for one question."""
    answer: str = ""
    """Its point in a sentence, if that belongs in the summary."""
    anonymous: "Figure | None" = None
    """What presentation mode shows in its place, if it names sites."""


@dataclass(frozen=True)
class Question:
    title: str
    figures: list[Figure]
    is_technical: bool = False
    checked_version_id: int | None = None
    """Set if its marks are checks: the version that they were compared with."""


def line(tone: Tone, name: str, start: tuple[float, float], end: tuple[float, float]) -> Series:
    return Series("dashes", tone, name, *np.transpose([start, end]))


def right_and_wrong(
    x: np.ndarray,
    y: np.ndarray,
    right: np.ndarray,
    item_ids: np.ndarray | None = None,
    check_numbers: np.ndarray | None = None,
) -> list[Series]:
    def ids(part: np.ndarray) -> list[list[int]]:
        return [
            [] if of_all is None else of_all[part].tolist() for of_all in (item_ids, check_numbers)
        ]

    return [
        Series("dots", "good", "Right", x[right], y[right], None, *ids(right)),
        Series("crosses", "bad", "Wrong", x[~right], y[~right], None, *ids(~right)),
    ]


def histograms(values: np.ndarray, right: np.ndarray, edges: np.ndarray) -> list[Series]:
    """Of the right and of the wrong answers, each in per cent of its own number."""
    parts: list[tuple[Tone, str, np.ndarray]] = [("good", "Right", right), ("bad", "Wrong", ~right)]
    values = values.clip(edges[0], edges[-1])
    return [
        Series(
            "steps",
            tone,
            f"{name} (n = {part.sum():,})",
            edges,
            100 * np.histogram(values[part], edges)[0] / part.sum(),
        )
        for tone, name, part in parts
    ]


def span(values: np.ndarray) -> tuple[float, float]:
    """An axis in 0..1 that these values fill."""
    margin = max(0.05 * float(np.ptp(values)), 0.005)
    return max(0, float(values.min()) - margin), min(1, float(values.max()) + margin)


def rank_ticks(count: int) -> dict[float, str]:
    """An axis of a few ranks would otherwise be marked in halves."""
    return {rank: str(rank) for rank in range(1, count + 1)} if count < MIN_FOR_A_CURVE else {}


def of_count(hits: np.ndarray, groups: np.ndarray | None = None) -> str:
    """A share of bools with its interval and its n, or the plain count if it can have no interval.

    Without `groups`, each item is a patient of its own.
    """
    if not (count := len(hits)):
        return "–"
    found = mean_estimate(hits.astype(float), np.arange(count) if groups is None else groups)
    if found.interval is None:
        return f"{hits.sum():,} of {count:,}"
    return f"{as_percent(found).removesuffix(')')}, n = {count:,})"


def of_the(hits: np.ndarray, groups: np.ndarray, noun: str) -> str:
    """As `of_count`, in a sentence that names what is counted."""
    if len(hits) and mean_estimate(hits.astype(float), groups).interval:
        return f"{of_count(hits, groups)} of the {noun}s"
    return f"{hits.sum():,} of the {counted(len(hits), noun)}"


def as_percent(found: SampleFigure) -> str:
    if found.interval is None:
        return f"{found.value:.0%}"
    return f"{found.value:.0%} ({100 * found.interval[0]:.0f} to {found.interval[1]:.0%})"


def as_score(found: SampleFigure) -> str:
    return with_interval(found.value, found.interval, digits=2)


def with_interval(value: float | None, interval: tuple[Any, Any] | None, digits: int = 3) -> str:
    if value is None:
        return "–"
    if interval is None or interval[0] == interval[1]:
        return f"{value:.{digits}f}"
    return f"{value:.{digits}f} ({interval[0]:.{digits}f} to {interval[1]:.{digits}f})"
