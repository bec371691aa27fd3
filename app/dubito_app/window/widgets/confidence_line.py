"""The line under the image that says how far to trust the model's answer for it."""

from PySide6.QtWidgets import QWidget

from dubito.service.confidence_text import ForecastText, rank_words
from dubito.service.session import Session
from dubito.study.records import ItemScore
from dubito_app import theme
from dubito_app.window.labelling.queues.queue_list import DHC_MEANING

_FORECAST_MEANING = (
    "The model’s own forecast, which counts missed, merged and split objects too. The study’s "
    "blind checks correct it as they come in. It does not say which outlines are wrong."
)


class ConfidenceLine(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._shown: tuple[int, ItemScore] | None = None
        self.forecast = theme.eliding_label("strong")
        self.forecast.setToolTip(theme.tooltip(_FORECAST_MEANING))
        self.dhc = theme.label(role="muted")
        self.dhc.setToolTip(theme.tooltip(DHC_MEANING))
        row = theme.row(self.forecast, self.dhc)
        row.setStretchFactor(self.forecast, 1)
        row.setContentsMargins(10, 6, 10, 0)
        self.setLayout(row)

    def show_score(self, item_id: int, score: ItemScore) -> None:
        self._shown = item_id, score
        rank = rank_words(self._session, item_id, score.dhc)
        self.forecast.setText(ForecastText.of(self._session).words(score))
        self.dhc.setText(" · ".join(filter(None, [f"DHC {score.dhc:.3f}", rank])))

    def rank_again(self) -> None:
        """After other items have been scored."""
        if self._shown is not None:
            self.show_score(*self._shown)

    def clear(self) -> None:
        self._shown = None
        self.forecast.setText("")
        self.dhc.setText("")
