"""Long work that only the interface thread can do, spread over turns of the event loop."""

from collections import deque
from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QWidget

from dubito.foreground import FOREGROUND


class Turns(QTimer):
    """Takes one step in each turn. The window keeps its last picture until all are done."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self._steps: deque[Callable[[], object]] = deque()
        self.timeout.connect(self._step)

    def add(self, *steps: Callable[[], object]) -> None:
        self._steps += steps
        self._window.setUpdatesEnabled(False)
        self.start()

    def finish(self) -> None:
        """Take all the steps that are left, now."""
        while self.isActive():
            self._step()

    def _step(self) -> None:
        FOREGROUND.begin_work()
        if self._steps:
            self._steps.popleft()()
            self.start()  # The next step then goes after the timers that came due during this one.
        else:
            self.stop()
            for window in QApplication.topLevelWidgets():  # A panel may have floated meanwhile.
                window.setUpdatesEnabled(True)
            # If an update was due while they were off, Qt would wait for that one for ever.
            self._window.repaint()
