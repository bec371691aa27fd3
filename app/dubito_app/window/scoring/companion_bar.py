"""The row above two slides: which one is beside the open slide, and how they are linked."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QSizePolicy, QWidget

from dubito.service.cases.current_slide import Slide
from dubito.service.viewing.placements import companions, is_same_patient
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions


class CompanionBar(QWidget):
    chosen = Signal(int)
    """A slide's id."""

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.status = theme.eliding_label("muted")
        self.choices = QComboBox(placeholderText="Choose a slide")
        self.choices.setAccessibleName("The slide on the right")
        self.choices.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.choices.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.choices.activated.connect(lambda: self.chosen.emit(self.choices.currentData()))
        self._offered: tuple[Slide | None, list[tuple[int, str, str]]] = None, []
        link, swap = (theme.button(actions[name], "") for name in ("link", "swap"))
        layout = theme.row(self.status, link, swap, self.choices)
        layout.setContentsMargins(12, 3, 8, 3)
        layout.setStretchFactor(self.status, 1)
        layout.setStretchFactor(self.choices, 1)
        self.setLayout(layout)
        if PRIVACY_MODE.is_on:  # It is then in a narrow column.
            self.status.hide()

    def offer(self, slide: Slide, slides: Sequence[Slide], companion: Slide | None) -> None:
        if self._offered != (offered := (slide, [(s.id, s.patient, s.marker) for s in slides])):
            self._offered = offered
            self.choices.clear()
            others = companions(slide, slides)
            for other in others:
                self.choices.addItem(_name(other, slide), other.id)
            if 0 < (own := sum(is_same_patient(slide, other) for other in others)) < len(others):
                self.choices.insertSeparator(own)
            self.choices.view().setMinimumWidth(min(500, self.choices.view().sizeHintForColumn(0)))
        self.choices.setCurrentIndex(self.choices.findData(companion.id) if companion else -1)

    def say(self, words: str) -> None:
        self.status.setText(words)
        self.status.setToolTip(theme.tooltip(words))


def _name(other: Slide, slide: Slide) -> str:
    is_named = not (PRIVACY_MODE.is_on or is_same_patient(slide, other))
    return " · ".join(
        filter(None, (other.patient * is_named, other.marker, PRIVACY_MODE.name(other)))
    )
