"""The learning loop on its background thread, and what the window knows of it."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

from PySide6.QtCore import QObject, Qt, Signal

from dubito.learning import events
from dubito.learning.events import Activity, Working
from dubito.learning.loop import LearningLoop
from dubito.learning.schedule import RoundSchedule
from dubito.learning.tasks.registry import task_for
from dubito.scoring.field_detector import FieldDetector
from dubito.study.records import Problem, Version
from dubito.study.study import Study
from dubito_app.workers import yield_to_the_window

TORCH_THREAD = ThreadPoolExecutor(1, "dubito-learning", yield_to_the_window)
"""The one thread that imports and runs torch, for whichever study is open."""
_STOP_WAIT_SECONDS = 0.4


class LoopBridge(QObject):
    predicted = Signal(events.Predicted)
    refitted = Signal(events.QuickFitDone)
    scored = Signal(object)
    counted = Signal(events.Counted)
    queries_chosen = Signal()
    version_changed = Signal()
    left_out = Signal()
    progressed = Signal()
    _received = Signal(object)

    def __init__(self, parent: QObject, study: Study, pace: RoundSchedule) -> None:
        super().__init__(parent)
        self._study = study
        self._stopped = False
        self.device_name = ""
        self.working = Working(Activity.STARTING)
        self.failure: events.Failed | None = None
        self._left_out: set[Problem] = set()
        self.versions = study.versions.all()
        self.active_id = self.opened_with_id = study.versions.standing().active_id
        self.is_kept = study.versions.is_kept
        self._received.connect(self._receive, Qt.ConnectionType.QueuedConnection)
        self.loop = LearningLoop(study, self._send, pace, detector=FieldDetector)
        self._running: Future[None] = Future()

    def start(self) -> None:
        """Only once the view is whole, since nothing would stop the loop of one that failed."""
        self._running = TORCH_THREAD.submit(
            self.loop.run, partial(task_for, self._study, spare_cores=1)
        )

    @property
    def active(self) -> Version | None:
        return next((version for version in self.versions if version.id == self.active_id), None)

    def stop(self) -> bool:
        """False if the thread is still within a long step. It stores nothing more either way."""
        self._stopped = True
        self.loop.stop()
        return self._running.cancel() or not wait([self._running], _STOP_WAIT_SECONDS).not_done

    def _send(self, event: events.Event) -> None:
        if not self._stopped:
            self._received.emit(event)

    def _receive(self, event: events.Event) -> None:
        if self._stopped:
            return
        match event:
            case events.Predicted():
                if self.failure and self.failure.while_predicting:
                    self.failure = None
                self.predicted.emit(event)
            case events.QuickFitDone():
                self.refitted.emit(event)
            case events.ItemsScored(item_ids):
                self.scored.emit(item_ids)
            case events.Counted():
                self.counted.emit(event)
            case events.QueriesChosen():
                self.queries_chosen.emit()
            case events.VersionMade() | events.RolledBack():
                self.failure = None
                self.versions = self._study.versions.all()
                self.active_id = self._study.versions.standing().active_id
                self.version_changed.emit()
            case events.Ready(device_name):
                self.device_name, self.failure = device_name, None
            case events.Working():
                self.working = event
            case events.Unreadable(problem) if problem not in self._left_out:
                self._left_out.add(problem)
                self.left_out.emit()
            case events.Failed():
                self.failure = event
        self.progressed.emit()
