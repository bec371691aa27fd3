"""A study's learning loop on a background thread, and what it last said of itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, wait
from functools import partial
from typing import Protocol

from dubito.learning import events
from dubito.learning.events import Activity, Event, Working
from dubito.learning.loop import LearningLoop
from dubito.learning.quick_fit import QuickFitRequest
from dubito.learning.schedule import RoundSchedule
from dubito.learning.tasks.registry import task_for, warm_up
from dubito.scoring.field_detector import FieldDetector
from dubito.scoring.graded_prediction import PredictionGrader
from dubito.service.news import News
from dubito.service.team.audience import Audience
from dubito.study.records import Problem, Version
from dubito.study.study import Study

_STOP_WAIT_SECONDS = 0.4


class LoopRequests(Protocol):
    """What a view asks of the loop, wherever that runs. `LearningLoop` says what each means."""

    def predict_items(self, item_ids: Sequence[int]) -> None: ...

    def predict_visible_fields(self, item_ids: Sequence[int]) -> None: ...

    def count(self, item_ids: Sequence[int], are_visible: bool = False) -> None: ...

    def refit(self, request: QuickFitRequest) -> None: ...

    def labels_changed(self) -> None: ...

    def items_changed(self) -> None: ...

    def train(self, seconds: float) -> None: ...

    def set_paused(self, paused: bool) -> None: ...

    def suspend(self, suspended: bool) -> None: ...

    def roll_back(self, version_id: int) -> None: ...


class Runner(ABC):
    """It outlives the views that listen to it, so a change of view stops no round."""

    loop: LoopRequests

    def __init__(self) -> None:
        self._listener: Callable[[News], None] | None = None
        self.device_name = ""
        self.working = Working(Activity.STARTING)
        self.failure: events.Failed | None = None
        self.unreadable: set[Problem] = set()
        self.is_paused = self.is_counting_stopped = False
        self.opened_with_id = self.active_id()

    def listen(self, listener: Callable[[News], None]) -> None:
        """It may be called on any thread."""
        self._listener = listener

    def announce(self, news: News) -> None:
        if (listener := self._listener) is not None:
            listener(news)

    def forget_view(self) -> None:
        """Drop the listener, and all that was asked for because it was on screen."""
        self._listener = None
        self.loop.predict_items([])
        self.loop.predict_visible_fields([])
        self._drop_counting()
        self.loop.suspend(False)

    def set_paused(self, is_paused: bool) -> None:
        self.loop.set_paused(is_paused)
        self.is_paused = is_paused

    def train_more(self, seconds: float) -> None:
        self.set_paused(False)
        self.loop.train(seconds)

    def set_counting_stopped(self, is_stopped: bool) -> None:
        self.is_counting_stopped = is_stopped
        self._drop_counting()

    @abstractmethod
    def versions(self) -> list[Version]: ...

    @abstractmethod
    def active_id(self) -> int | None: ...

    @abstractmethod
    def is_kept(self, version_id: int) -> bool: ...

    @abstractmethod
    def stop(self) -> None: ...

    def _drop_counting(self) -> None:
        self.loop.count([], are_visible=True)
        self.loop.count([])


class LoopRunner(Runner):
    """At the study's own computer."""

    loop: LearningLoop

    def __init__(self, study: Study, schedule: RoundSchedule, thread: Executor) -> None:
        self._study = study
        super().__init__()
        self.loop = LearningLoop(
            study, self._on_event, schedule, detector=FieldDetector, grader=PredictionGrader(study)
        )
        self.loop.warm_up(warm_up)
        self.audience = Audience(self.loop, self.active_id)
        self.relay: Callable[[News], None] | None = None
        """While the study is shared, it hears all that the view hears."""
        self._run = partial(thread.submit, self.loop.run, partial(task_for, study, spare_cores=1))
        self._running: Future[None] | None = None

    def listen(self, listener: Callable[[News], None]) -> None:
        """The first listener starts the loop."""
        super().listen(listener)
        self.start()

    def start(self) -> None:
        self._running = self._running or self._run()

    def announce(self, news: News) -> None:
        super().announce(news)
        if (relay := self.relay) is not None:
            relay(news)

    def versions(self) -> list[Version]:
        return self._study.versions.all()

    def active_id(self) -> int | None:
        return self._study.versions.standing().active_id

    def is_kept(self, version_id: int) -> bool:
        return self._study.versions.is_kept(version_id)

    def stop(self) -> None:
        """The thread may still be within a long step afterwards, but stores nothing more."""
        self._listener = None
        self.loop.stop()
        if self._running is not None and not self._running.cancel():
            wait([self._running], _STOP_WAIT_SECONDS)

    def _on_event(self, event: Event) -> None:
        match event:
            case events.Predicted() if self.failure and self.failure.while_predicting:
                self.failure = None
            case events.VersionMade() | events.RolledBack():
                self.failure = None
            case events.Ready(device_name):
                self.device_name, self.failure = device_name, None
            case Working(activity):
                self.working = event
                if activity in (Activity.TRAINING, Activity.CHECKING):
                    # The round has seen labels, whose items must now stay in train.
                    self._study.catalogue.is_learning = True
            case events.Unreadable(problem):
                if problem in self.unreadable:
                    return
                self.unreadable.add(problem)
            case events.Failed():
                self.failure = event
        self.announce(event)
