"""What a task supplies to the loop."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from dubito.errors import UnreadableFileError
from dubito.metrics.intervals import SampleFigure, mean_estimate
from dubito.metrics.mask_counts import MaskCounts
from dubito.metrics.mask_sample import MaskSample
from dubito.steps import Progress, Steps
from dubito.study.labels.label_issues import LabelIssue
from dubito.study.labels.labels import CurrentLabel
from dubito.study.records import Item, ItemScore, Problem, RoundMetrics, Version
from dubito.study.study import Study

NO_LABELS = "There is no label to learn from yet. The Label queue asks for items that teach."
T = TypeVar("T")


class Prediction(Protocol):
    @property
    def score(self) -> ItemScore: ...

    @property
    def nbytes(self) -> int: ...


class Model(Protocol):
    """Fixed weights, and all else that decides a prediction."""

    @property
    def stored_config(self) -> dict[str, Any]: ...

    @property
    def aim(self) -> object:
        """What the user asked of it. A version with another aim is no fair rival."""

    def weights(self) -> bytes: ...


class Quality(NamedTuple):
    """Of one prediction. Higher is better."""

    shown: float
    """The task's metric, in 0..1."""
    judged: float
    """What promotion goes by."""
    counts: MaskCounts | None = None
    """Of a mask, since crops are pooled."""
    expected: float | None = None
    """Of a mask: the model's own forecast for the whole item, before any recalibration."""


@runtime_checkable
class Forecasting(Model, Protocol):
    """A model that forecasts its own quality."""

    @property
    def forecast_shift(self) -> float: ...

    def recalibrated(self, checks: Sequence[Quality]) -> "Forecasting":
        """With its forecast corrected by how it fared on these blind checks, and no others."""


def overall(qualities: Sequence[Quality], labels: Sequence[CurrentLabel]) -> SampleFigure:
    """The task's metric over a sample, given the quality on each of its labels."""
    groups = np.array([label.group_id for label in labels])
    if counts := [quality.counts for quality in qualities if quality.counts]:
        return MaskSample(counts, [label.item_id for label in labels], groups).dice()
    return mean_estimate(np.array([quality.shown for quality in qualities]), groups)


def by_item(labels: Iterable[CurrentLabel]) -> dict[int, list[CurrentLabel]]:
    """An item that was checked on several crops is predicted once."""
    found: dict[int, list[CurrentLabel]] = {}
    for label in labels:
        found.setdefault(label.item_id, []).append(label)
    return found


class CrossCheck(NamedTuple):
    """How labels are checked against models that never saw them."""

    folds: int
    steps: int
    least_suspicion: float


class Trainer(Protocol):
    remembers: bool
    """Whether its model owes something to labels that it no longer takes."""

    @property
    def is_done(self) -> bool:
        """Whether more steps on these labels would gain nothing."""

    def resume(self, figures: RoundMetrics, learned_from: set[int]) -> None:
        """Take up the work where the round that made its starting model left it."""

    def with_progress(self, figures: RoundMetrics) -> RoundMetrics:
        """A round's figures, with what `resume` will need."""

    def set_labels(
        self,
        labels: Sequence[CurrentLabel],
        progress: Progress = ...,
        most_masks: int | None = None,
    ) -> Steps[tuple[set[int], list[Problem]]]:
        """Train on these from now on. Returns the revisions taken, and the unreadable images."""

    def step(self) -> None: ...

    def candidate(self) -> Steps[Model]: ...


M = TypeVar("M", bound=Model)
P = TypeVar("P", bound=Prediction)


class Task(Protocol[M, P]):
    most_checked: int
    """A round checks on at most this many labels of a split, taken in a fixed random order."""
    cross_check: CrossCheck
    at_once: int
    """How many items `predict_first` may have use for."""
    audits_given_model: bool
    """Whether a model from outside is measured, to give the learning curve its start."""

    @property
    def device_name(self) -> str: ...

    def missing_labels(self, labels: Sequence[CurrentLabel]) -> str | None:
        """What a person must still label before there is anything to learn."""

    def reason_to_wait(self) -> str | None:
        """Why no round may start now, whatever the labels."""

    def restore(self, version: Version) -> M: ...

    def trainer(self, start: Model | None, seed: int) -> Trainer: ...

    def predict_first(
        self, model: M, items: Sequence[Item], in_full: bool = False
    ) -> Steps[list[P | UnreadableFileError]]:
        """For as many of the first items as take a moment, and at least one.

        `in_full` adds what only a person who looks at the item needs.
        """

    def cache_prediction(self, item: Item, version_id: int, prediction: P) -> ItemScore:
        """Cache what the window may want of it again, and give what the database keeps."""

    def embed(self, item_ids: Sequence[int]) -> Steps[int]:
        """Work out and store their embeddings. Returns for how many that succeeded."""

    def quality(self, model: M, prediction: P, label: CurrentLabel) -> Quality | None:
        """None if the label settles nothing."""

    def suspicion(self, prediction: P, label: CurrentLabel) -> LabelIssue:
        """How surely the prediction contradicts the label."""

    def use_less_memory(self) -> None: ...


@runtime_checkable
class FeatureCaching(Protocol):
    """A task that is slow only the first time that it reads an item, and keeps no maps."""

    def unread(self, item_ids: Sequence[int]) -> list[int]: ...

    def predict_cached(
        self, model: Any, item_ids: Sequence[int]
    ) -> Iterator[Mapping[int, Prediction]]:
        """Of those that need not be read, some at a time."""

    def provisional_trainer(self) -> Trainer:
        """It reads no image but those of its labels, and takes no `step`."""


def in_batches(
    study: Study,
    item_ids: Iterable[int],
    at_once: int,
    work: Callable[[Sequence[Item]], Steps[list[T]]],
) -> Iterator[tuple[Item, T] | None]:
    """Each item with its result, and None wherever the work may be interrupted.

    `work` answers for some of the first items that it is given.
    """
    later, items = iter(item_ids), deque[Item]()
    while (more := list(islice(later, at_once - len(items)))) or items:
        items += study.items.several(more)
        for result in (yield from work(list(items))) if items else ():
            yield items.popleft(), result
        yield None


def each_prediction(
    study: Study, task: Task[M, P], model: M, item_ids: Iterable[int], in_full: bool = False
) -> Iterator[tuple[Item, P | UnreadableFileError] | None]:
    work = partial(task.predict_first, model, in_full=in_full)
    return in_batches(study, item_ids, 1 if in_full else task.at_once, work)
