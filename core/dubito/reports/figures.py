"""A figure as plain data, which the window and the report each draw in their own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dubito.metrics.intervals import exact

Tone = Literal["good", "bad", "plain", "second", "third"]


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


@dataclass(frozen=True)
class Plot:
    x_label: str
    y_label: str
    series: list[Series]
    x_range: tuple[float, float] = 0, 100
    y_range: tuple[float, float] = 0, 100
    cursor: tuple[float, Callable[[float], str]] | None = None
    """Where a line that can be dragged begins, and what to say of any place for it."""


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
    """What it shows, or what is missing."""
    body: Plot | FigureTable | None = None
    statistics: str = ""
    name: str = ""
    """Among several for one question."""


@dataclass(frozen=True)
class Question:
    title: str
    figures: list[Figure]


def line(tone: Tone, name: str, start: tuple[float, float], end: tuple[float, float]) -> Series:
    return Series("dashes", tone, name, *np.transpose([start, end]))


def of_count(hits: np.ndarray) -> str:
    """A share of bools with its interval and its n."""
    if not len(hits):
        return "no items"
    low, high = exact(int(hits.sum()), len(hits))
    return f"{hits.mean():.0%} ({100 * low:.0f} to {high:.0%}, n = {len(hits):,})"


def with_interval(value: float | None, interval: tuple[Any, Any] | None) -> str:
    if value is None:
        return "–"
    if interval is None or interval[0] == interval[1]:
        return f"{value:.3f} (no interval)"
    return f"{value:.3f} ({interval[0]:.3f} to {interval[1]:.3f})"
