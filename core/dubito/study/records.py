"""The immutable values that the store hands out. Any thread may hold them."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from dubito.geometry import Rect
from dubito.study.vocabulary import Choice, Origin, Outcome, Split, Status


@dataclass(frozen=True)
class StudyClass:
    id: int
    name: str
    colour: str


@dataclass(frozen=True)
class Problem:
    """A file that was left out, and why."""

    path: Path
    reason: str


@dataclass(frozen=True)
class Item:
    id: int
    image_id: int
    path: Path
    image_bounds: Rect
    frame: int
    level0: Rect
    field: int | None
    """Its number among the items of its image, if that has several."""
    split: Split
    by_patient: bool
    status: Status
    revision_id: int | None
    dhc: float | None
    scored_by: int | None
    """The model version behind `dhc`."""
    query: Choice | None
    """Why the Label queue asks, or asked, for it."""
    has_draft: bool

    @property
    def name(self) -> str:
        return self.path.name if self.field is None else f"{self.path.name} · {self.field}"


@dataclass(frozen=True)
class Answer:
    """A label as it is submitted."""

    raster: np.ndarray
    """int16 class ids; negative where not labelled."""
    rater: str
    origin: Origin
    choice: Choice
    version_id: int | None = None
    """The version whose prediction was accepted."""
    prediction_shown: bool = False
    seconds: float = 0
    objects: np.ndarray | None = None
    """Object ids, where the source told objects apart."""


@dataclass(frozen=True)
class Revision:
    """A stored label, less its pixels."""

    id: int
    item_id: int
    rater: str
    origin: Origin
    choice: Choice
    version_id: int | None
    prediction_shown: bool
    seconds: float
    complete: bool
    """False if only strokes were submitted."""
    created_at: datetime


@dataclass(frozen=True)
class Score:
    dhc: float
    query_score: float
    """Higher for items that should teach the model more."""
    class_probabilities: list[float]


@dataclass(frozen=True)
class Figures:
    """What a round measured."""

    labels: int
    """Labelled items in all splits when the round began."""
    train_seconds: float
    tune_count: int = 0
    tune_gain: float | None = None
    """Mean paired difference from the version that was in use."""
    audit_count: int = 0
    audit_mean: float | None = None
    audit_error: float | None = None


@dataclass(frozen=True)
class Version:
    id: int
    recipe: dict[str, Any]
    """All that the task needs, besides the weights, to repeat this version's predictions."""
    outcome: Outcome
    figures: Figures
    created_at: datetime
