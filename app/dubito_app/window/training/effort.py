"""How much has been labelled today, and how fast."""

from concurrent.futures import Future
from datetime import datetime
from functools import partial
from statistics import median

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from dubito.study.study import Study
from dubito_app.messages import counted
from dubito_app.workers import Pool

_RECENT = 30


class Effort(QLabel):
    def __init__(self, study: Study) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self._study, self._pool = study, Pool(self, threads=1)
        self.setToolTip(f"The median of the last {_RECENT}. A pause counts as one minute at most.")
        self.recount()

    def recount(self) -> None:
        midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).astimezone()
        self._pool.run(partial(self._study.labels.seconds_since, midnight), self._show)

    def _show(self, future: Future[list[float]]) -> None:
        seconds = future.result()
        pace = f", {median(seconds[:_RECENT]):.1f} s each" if seconds else ""
        self.setText(f"Today: {counted(len(seconds), 'answer')}{pace}")
