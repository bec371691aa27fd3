"""The line under the image that says how far to trust the model's answer for it."""

from concurrent.futures import Future
from functools import partial

from PySide6.QtWidgets import QBoxLayout, QWidget

from dubito.service.confidence_text import ForecastText, rank_words
from dubito.service.session import Session
from dubito.study.records import ItemScore
from dubito_app import theme
from dubito_app.window.labelling.queues.queue_list import DHC_MEANING
from dubito_app.workers import Pool

_FORECAST_MEANING = (
    "The model’s own forecast, which counts missed, merged and split objects too. The study’s "
    "blind checks correct it as they come in. It does not say which outlines are wrong."
)


class ConfidenceLine(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._shown: tuple[int, ItemScore] | None = None
        self._pool, self._asked = Pool(self, threads=1), Future[tuple[str, str]]()
        self.forecast = theme.eliding_label("strong")
        self.forecast.setToolTip(theme.tooltip(_FORECAST_MEANING))
        self.dhc = theme.label(role="muted")
        self.dhc.setToolTip(theme.tooltip(DHC_MEANING))
        row = self._row = theme.row(self.forecast, self.dhc)
        row.setStretchFactor(self.forecast, 1)
        row.setContentsMargins(10, 6, 10, 0)
        self.setLayout(row)

    def stack_up(self) -> None:
        """For a narrow place beside the image."""
        self._row.setDirection(QBoxLayout.Direction.TopToBottom)
        self._row.setSpacing(0)
        self._row.setContentsMargins(10, 0, 10, 0)
        self.forecast.setVisible(self._session.settings.spec.has_outlines)
        self.forecast.setProperty("role", "")
        self.forecast.setWordWrap(True)
        self.forecast.setFixedHeight(2 * self.fontMetrics().lineSpacing())
        self.dhc.setWordWrap(True)

    def show_score(self, item_id: int, score: ItemScore) -> None:
        """The DHC shows at once, and the words that need the study follow."""
        if self._shown is None or self._shown[0] != item_id:
            self.forecast.setText("")
            self.dhc.setText(_with_rank(score))
        if self._shown != (item_id, score):
            self._shown = item_id, score
            self.rank_again()

    def rank_again(self) -> None:
        """After other items have been scored."""
        if self._shown is not None:
            self._asked.cancel()
            self._asked = self._pool.run(partial(self._words, *self._shown), self._show_words)

    def clear(self) -> None:
        self._shown = None
        self.forecast.setText("")
        self.dhc.setText("")

    def _words(self, item_id: int, score: ItemScore) -> tuple[str, str]:
        """On the pool."""
        rank = rank_words(self._session, item_id, score.dhc)
        return ForecastText.of(self._session).words(score), _with_rank(score, rank)

    def _show_words(self, future: Future[tuple[str, str]]) -> None:
        if future is self._asked and self._shown is not None:
            forecast, dhc = future.result()
            self.forecast.setText(forecast)
            self.dhc.setText(dhc)


def _with_rank(score: ItemScore, rank: str = "") -> str:
    return " · ".join(filter(None, [f"Confidence (DHC) {score.dhc:.3f}", rank]))
