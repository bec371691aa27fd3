"""The ways to answer an item that all tasks share."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

from dubito.errors import DubitoError
from dubito.foreground import FOREGROUND
from dubito.service.labelling.editor import Editor, UncomparedError
from dubito.study.vocabulary import Status
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.preferences import Preferences
from dubito_app.window.widgets import dialogs
from dubito_app.workers import Pool

T = TypeVar("T")

_QUESTIONS = {
    Status.OPEN: (
        "Reply, and put it back",
        "Your reply, which shows with the item. You may leave it empty.",
    ),
    Status.UNUSABLE: ("Unusable", "What is wrong with it? You may leave this empty."),
    Status.REFERRED: ("Ask a pathologist", "Your question, which they will see with the item:"),
}


class SubmitActions(QObject):
    withdrawn = Signal()
    saving = Signal()
    done = Signal()
    """It is time for the next item."""
    refused = Signal(str)
    comparison_wanted = Signal()

    def __init__(self, editor: Editor, canvas: Canvas, preferences: Preferences) -> None:
        super().__init__(canvas)
        self._editor = editor
        self._canvas = canvas
        self._preferences = preferences
        self._pool = Pool(self, threads=1)
        self._storing = Future[Any]()
        self._ending: Callable[[], None] | None = None
        self.refusal = ""
        """Why an answer was last refused."""

    def submit(self, store: Callable[[str], object]) -> None:
        """`store` takes the rater's name. Nothing is answered before the image shows."""
        if self._canvas.pyramid.drawn:
            with self._explained():
                store(self._preferences.rater)
                self.done.emit()

    def submit_in_background(
        self,
        begin: Callable[[str], Callable[[], T] | None],
        end: Callable[[Callable[[], T]], None],
    ) -> None:
        """`begin` takes the rater's name, and returns any work to do. `end` gets its outcome."""
        if not self._canvas.pyramid.drawn:
            return
        with self._explained():
            if (work := begin(self._preferences.rater)) is None:
                self.done.emit()
                return
            self._storing = self._pool.run(work, self._stored)
            self._ending = partial(end, self._storing.result)
            self.saving.emit()

    def finish(self) -> bool:
        """Wait for a label that is being stored, and move on. Whatever comes next calls this.

        False if it could not be stored. What was to come next is then dropped.
        """
        ending, self._ending = self._ending, None
        if ending is None:
            return True
        FOREGROUND.end_work()
        with self._explained():
            ending()
            self.done.emit()
            return True
        return False

    def put_aside(self, status: Status, comment: str = "") -> None:
        with self._explained():
            self._editor.put_aside(status, self._preferences.rater, comment)
            self.done.emit()

    def ask_why(self, status: Status) -> None:
        title, question = _QUESTIONS[status]
        dialogs.ask_text(self._canvas, title, question, "", partial(self.put_aside, status))

    def withdraw(self) -> None:
        with self._explained():
            self._editor.withdraw(self._preferences.rater)
            self.withdrawn.emit()

    def _stored(self, future: Future[Any]) -> None:
        if future is self._storing:
            self.finish()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UncomparedError:
            self.comparison_wanted.emit()
        except DubitoError as error:
            self.refusal = str(error)
            self.refused.emit(self.refusal)
