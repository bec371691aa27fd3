"""One class in the list: its key, what the model thinks, and what the answer is."""

from functools import partial

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QGraphicsOpacityEffect, QToolButton, QWidget

from dubito.editing.findings import Finding, Presence
from dubito.learning.tasks.whole_image.prediction import Estimates
from dubito.study.records import StudyClass
from dubito_app import theme

_PRESENCES = {Presence.PRESENT: "Yes", Presence.ABSENT: "No", Presence.UNSURE: "?"}
_MEANING = (
    "The probability, give or take how much it varies from one look of the model’s to the next. "
    "DHC says how firm the yes or no is, from 0 to 1."
)


def percent(estimates: Estimates, place: int) -> str:
    """Never 0% or 100%, which no model can claim."""
    value = round(100 * float(estimates.probability[place]))
    words = "<1" if value < 1 else ">99" if value > 99 else str(value)
    return f"{words}% ± {100 * estimates.spread[place]:.0f}"


def chip(text: str, name: str) -> QToolButton:
    button = QToolButton()
    button.setCheckable(True)
    button.setText(text)
    button.setProperty("role", "chip")
    button.setAccessibleName(name)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


class _Bar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(12)
        self._shown: tuple[float, float, float | None, bool] | None = None

    def show_values(self, mean: float, spread: float, threshold: float | None, won: bool) -> None:
        self._shown = mean, spread, threshold, won
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._shown is None:
            return
        (mean, spread, threshold, won), painter = self._shown, QPainter(self)

        def fill(start: float, end: float, height: float, colour: str) -> None:
            left, right = (self.width() * min(1, max(0, x)) for x in (start, end))
            box = QRectF(left, (self.height() - height) / 2, max(1.5, right - left), height)
            painter.fillRect(box, QColor(theme.COLOURS[colour]))

        fill(0, 1, 6, "line")
        fill(0, mean, 6, "accent" if won else "faint")
        fill(mean - spread, mean + spread, 2, "text")
        if threshold is not None:
            fill(threshold, threshold, 12, "warning")


class ClassRowWidget(QFrame):
    clicked = Signal()
    marked = Signal(Presence)

    def __init__(self, study_class: StudyClass, exclusive: bool) -> None:
        super().__init__()
        self.setObjectName("finding")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName(study_class.name)
        self._exclusive = exclusive
        self.key = theme.label(role="key")
        self.key.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.key.setMinimumWidth(22)
        self.key.setFixedHeight(max(22, self.fontMetrics().height()))
        name = theme.label(study_class.name, "strong", wrap=True)
        name.setMinimumWidth(1)  # One long word must not widen the panel.
        name.setToolTip(theme.tooltip(study_class.name))
        self.tag = theme.label(role="accent")
        self.chips = {
            presence: chip(text, f"{study_class.name}: {presence}")
            for presence, text in _PRESENCES.items()
            if not exclusive
        }
        for presence, button in self.chips.items():
            button.setToolTip(presence.capitalize())
            button.setProperty("presence", str(presence))
            button.clicked.connect(partial(self._mark, presence))
        self._bar = _Bar()
        self.figures = theme.label(role="muted")
        self.figures.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.figures.setFixedWidth(
            self.fontMetrics().horizontalAdvance(
                ">99% ± 50 " if exclusive else ">99% ± 50   ·  DHC 0.00"
            )
        )
        self.figures.setToolTip(theme.tooltip(_MEANING))
        if not exclusive:
            self._bar.setToolTip(theme.tooltip("The model says yes beyond the orange mark."))
        top = theme.row(self.key, name, self.tag, *self.chips.values(), spacing=4)
        top.setStretchFactor(name, 1)
        bottom = theme.row(self._bar, self.figures)
        bottom.setContentsMargins(26, 0, 0, 0)
        self._estimate = QWidget()
        self._estimate.setLayout(bottom)
        self.setLayout(theme.column(top, self._estimate, margin=3, spacing=1))
        self._fading = QGraphicsOpacityEffect(self, opacity=0.55)
        self._fading.setEnabled(False)
        self.setGraphicsEffect(self._fading)

    def show_answer(self, finding: Finding | None, is_own: bool, is_picked: bool) -> None:
        presence = finding.presence if finding else None
        for option, button in self.chips.items():
            button.setChecked(option is presence)
        if self._exclusive:
            is_picked = presence is Presence.PRESENT
            self.tag.setText(("Label" if is_own else "Model’s choice") * is_picked)
        elif finding is not None and finding.by_model:
            self.tag.setText("Accepted")
        elif finding is not None:
            places = "".join(place[0].upper() for place in sorted(finding.locations))
            self.tag.setText(" ".join(filter(None, (finding.intensity, finding.quantity, places))))
        else:
            self.tag.setText("")
        self._show_as_settled(finding is not None and finding.by_model)
        if self.property("picked") != is_picked:
            self.setProperty("picked", is_picked)
            self.style().polish(self)

    def show_estimate(
        self, estimates: Estimates | None, place: int, threshold: float | None, won: bool
    ) -> None:
        self._bar.setVisible(estimates is not None)
        self.figures.setText("")
        if estimates is not None:
            values = float(estimates.probability[place]), float(estimates.spread[place])
            self._bar.show_values(*values, threshold, won)
            dhc = "" if self._exclusive else f"  ·  DHC {estimates.dhc[place]:.2f}"
            self.figures.setText(percent(estimates, place) + dhc)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.rect().contains(
            event.position().toPoint()
        ):
            self.clicked.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def _show_as_settled(self, is_settled: bool) -> None:
        """What a guarantee has answered shrinks and fades, so that the others stand out."""
        self._estimate.setVisible(not is_settled)
        self._fading.setEnabled(is_settled)

    def _mark(self, presence: Presence) -> None:
        self.marked.emit(presence)
