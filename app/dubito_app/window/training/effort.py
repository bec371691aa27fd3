"""How much has been labelled today, and how fast."""

from concurrent.futures import Future
from functools import partial
from statistics import median

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from dubito.service.session import Session
from dubito.service.training import seconds_per_label_today
from dubito_app.messages import counted
from dubito_app.workers import Pool

_RECENT = 30


class Effort(QLabel):
    def __init__(self, session: Session) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self._session, self._pool = session, Pool(self, threads=1)
        self.setToolTip(f"The median of the last {_RECENT}. A pause counts as one minute at most.")
        self.recount()

    def recount(self) -> None:
        self._pool.run(partial(seconds_per_label_today, self._session), self._show)

    def _show(self, future: Future[list[float]]) -> None:
        seconds = future.result()
        speed = f", {median(seconds[:_RECENT]):.1f} s each" if seconds else ""
        self.setText(f"Today: {counted(len(seconds), 'answer')}{speed}")
