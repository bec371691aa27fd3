"""The learning loop's events as Qt signals, for one view."""

from concurrent.futures import ThreadPoolExecutor

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from dubito.foreground import FOREGROUND
from dubito.learning import events
from dubito.service import news
from dubito.service.runner import Runner
from dubito.study.records import Version
from dubito_app.workers import yield_to_the_window

TORCH_THREAD = ThreadPoolExecutor(1, "dubito-learning", yield_to_the_window)
"""The one thread that imports and runs torch, for whichever study is open."""


class LoopBridge(QObject):
    predicted = Signal(events.Predicted)
    refitted = Signal(events.QuickFitDone)
    scored = Signal(object)
    counted = Signal(events.Counted)
    counting_finished = Signal()
    queries_chosen = Signal()
    version_changed = Signal()
    rolled_back = Signal()
    left_out = Signal()
    progressed = Signal()
    items_changed, slides_changed = Signal(object), Signal(object)
    """In a shared study, by anybody. With their ids, or None for any."""
    work_changed, link_changed, redefined = Signal(), Signal(), Signal()
    refused = Signal(str)
    _received = Signal(object)

    def __init__(self, parent: QObject, runner: Runner) -> None:
        super().__init__(parent)
        self.runner, self.loop = runner, runner.loop
        self._is_listening = False
        self.versions, self.active_id = runner.versions(), runner.active_id()
        self._received.connect(self._receive, Qt.ConnectionType.QueuedConnection)

    def start(self) -> None:
        """Only once the view is whole. It may have missed a version while it was being built."""
        self._is_listening = True
        self.runner.listen(self._received.emit)
        if len(self.runner.versions()) > len(self.versions):
            self._version_changed()
        QTimer.singleShot(0, self, self.progressed.emit)

    def stop(self) -> None:
        self._is_listening = False
        self.runner.forget_view()

    @property
    def active(self) -> Version | None:
        return next((version for version in self.versions if version.id == self.active_id), None)

    def _receive(self, event: news.News) -> None:
        if not self._is_listening:
            return
        FOREGROUND.begin_work()
        match event:
            case events.Predicted():
                self.predicted.emit(event)
            case events.QuickFitDone():
                self.refitted.emit(event)
            case events.ItemsScored(item_ids):
                self.scored.emit(item_ids)
            case events.Counted():
                self.counted.emit(event)
            case events.CountingFinished():
                self.counting_finished.emit()
            case events.QueriesChosen():
                self.queries_chosen.emit()
            case events.VersionMade():
                self._version_changed()
            case events.RolledBack():
                self._version_changed()
                self.rolled_back.emit()
            case events.Unreadable():
                self.left_out.emit()
            case news.ItemsChanged(item_ids):
                self.items_changed.emit(item_ids)
                return
            case news.SlidesChanged(slide_ids):
                self.slides_changed.emit(slide_ids)
            case news.WorkChanged():
                self.work_changed.emit()
            case news.LinkChanged():
                self.link_changed.emit()
                return
            case news.Refused(reason):
                self.refused.emit(reason)
            case news.StudyRedefined():
                self.redefined.emit()
        self.progressed.emit()

    def _version_changed(self) -> None:
        self.versions, self.active_id = self.runner.versions(), self.runner.active_id()
        self.version_changed.emit()
