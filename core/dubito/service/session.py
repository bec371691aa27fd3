"""An open study, which every use case takes as its first argument."""

from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dubito.errors import StudyInUseError
from dubito.learning.query_selection.queries import choose_queries
from dubito.learning.schedule import RoundSchedule
from dubito.study.records import StudyClass
from dubito.study.settings import Settings
from dubito.study.study import Study

if TYPE_CHECKING:
    from dubito.service.runner import LoopRunner


class Session:
    """An open study, and its learning loop if one runs in the background.

    Close it when you are done, or use it in a `with` block. Only one session at a time may change
    a study.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        """The store. It is for the modules of `dubito.service` alone."""
        self._runner: LoopRunner | None = None

    @classmethod
    def open(cls, folder: Path, writable: bool = True) -> Self:
        return cls(Study(folder, writable))

    @classmethod
    def open_as_allowed(cls, folder: Path) -> Self:
        """For viewing only, if another session has the study or its folder is read-only."""
        try:
            return cls.open(folder)
        except StudyInUseError:
            return cls.open(folder, writable=False)

    @property
    def folder(self) -> Path:
        return self.study.folder

    @property
    def name(self) -> str:
        return self.study.name

    @property
    def settings(self) -> Settings:
        return self.study.settings

    @property
    def classes(self) -> list[StudyClass]:
        return self.study.classes

    @property
    def writable(self) -> bool:
        return self.study.writable

    @property
    def learns_in_background(self) -> bool:
        return self._runner is not None

    @property
    def runner(self) -> "LoopRunner":
        """Of a session that learns in the background."""
        if self._runner is None:
            raise RuntimeError("Call learn_in_background first.")
        return self._runner

    def require_open(self, for_writing: bool = False) -> None:
        """Raises at once what the store would raise partway through."""
        database = self.study.database
        with database.writing() if for_writing else database.reading():
            pass

    def learn_in_background(self, schedule: RoundSchedule, thread: Executor) -> None:
        """`thread` has one worker, which alone runs torch."""
        from dubito.service.runner import LoopRunner

        self._runner = LoopRunner(self.study, schedule, thread)

    def labels_changed(self) -> None:
        """Every use case that changes labels ends with this, so that the queues are refilled."""
        if self._runner is None:
            choose_queries(self.study)
        else:
            self._runner.loop.labels_changed()

    def items_changed(self) -> None:
        """The same, after items were added, removed or cut afresh."""
        # A view's queue is refilled at once, and the loop chooses afresh around the item in view.
        choose_queries(self.study, afresh=self._runner is None)
        if self._runner is not None:
            self._runner.loop.items_changed()

    def close(self, back_up: bool = True) -> None:
        if self._runner is not None:
            self._runner.stop()
        if back_up and self.writable:
            self.study.backups.make_on_leaving()
        self.study.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.close(back_up=failure is None)
