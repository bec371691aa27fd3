"""Closing studies in the background, since that stops their learning and backs them up."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.service.session import Session
from dubito_app.window.widgets.jobs import Jobs
from dubito_app.workers import Pool


class StudyCloser(QObject):
    closed = Signal()

    def __init__(self, window: QWidget, jobs: Jobs) -> None:
        super().__init__(window)
        self._jobs, self._pool = jobs, Pool(self, threads=1)
        self._closing: dict[Future[None], Path] = {}

    @property
    def folders(self) -> set[Path]:
        """Of the studies that are still being closed, and so are locked."""
        return {folder for future, folder in self._closing.items() if not future.done()}

    def close(self, session: Session, back_up: bool = True) -> None:
        self._closing[self._pool.run(partial(session.close, back_up), self._ended)] = session.folder

    def when_done(self, then: Callable[[], object]) -> None:
        if self.folders:
            closing = list(self._closing)
            self._jobs.start(
                "Backing the study up", lambda _: wait(closing), lambda _: then(), can_stop=False
            )
        else:
            then()

    def wait(self) -> None:
        wait(self._closing)

    def _ended(self, future: Future[None]) -> None:
        del self._closing[future]
        self.closed.emit()
        future.result()
