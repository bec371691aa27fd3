"""What the loop tells whoever runs it. Events are immutable, so any thread may keep them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Generic

from dubito.learning.task import P
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.study.records import Problem, Version


class Activity(StrEnum):
    STARTING = "starting"
    WAITING = "waiting"
    """There is nothing to learn from yet."""
    READING = "reading"
    TRAINING = "training"
    CHECKING = "checking"
    RECALIBRATING = "recalibrating"
    """The version in use, by new blind checks."""
    SCORING = "scoring"
    COUNTING = "counting"
    RESTING = "resting"
    PAUSED = "paused"


@dataclass(frozen=True)
class Ready:
    device_name: str


@dataclass(frozen=True)
class Working:
    activity: Activity
    done: float | None = None
    """The finished share of the activity, in 0..1."""
    detail: str = ""


@dataclass(frozen=True)
class Predicted(Generic[P]):
    """For an item that was asked for with `predict_items`."""

    item_id: int
    version_id: int
    prediction: P


@dataclass(frozen=True)
class QuickFitDone:
    """The quick fit's answer to one request. It is a preview, and never a version."""

    ticket: int
    version_id: int | None
    prediction: MaskPrediction | None
    """None if the strokes teach nothing yet."""


@dataclass(frozen=True)
class VersionMade:
    version: Version


@dataclass(frozen=True)
class RolledBack:
    version_id: int


@dataclass(frozen=True)
class ItemsScored:
    item_ids: tuple[int, ...]


@dataclass(frozen=True)
class Counted:
    """One more field of a case."""

    slide_id: int
    left: int
    """Of the fields that were asked for, in all cases."""


@dataclass(frozen=True)
class CountingFinished:
    """No field that was asked for is left."""


@dataclass(frozen=True)
class QueriesChosen:
    pass


@dataclass(frozen=True)
class Unreadable:
    """An image that the loop had to leave out."""

    problem: Problem


@dataclass(frozen=True)
class Failed:
    message: str
    will_retry: bool
    while_predicting: bool = False
    """Whether it concerned only the items on screen."""


Event = (
    Ready
    | Working
    | Predicted
    | QuickFitDone
    | VersionMade
    | RolledBack
    | ItemsScored
    | Counted
    | CountingFinished
    | QueriesChosen
    | Unreadable
    | Failed
)
