"""The words of one file's name as buttons, to point at its patient and its marker."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QToolButton, QWidget

from dubito.exchange.imports.slide_names.patterns import tail_of
from dubito.exchange.imports.slide_names.proposal import pattern_of, words_to_choose
from dubito.exchange.imports.slide_names.words import Word, markers_in, words_in
from dubito.service.cases.assigning import Assignment
from dubito.text import folded
from dubito_app import theme

_MAX_WORDS = 12


class NameWords(QObject):
    pointed = Signal(str)
    """The pattern that the pressed words make. Empty if none is pressed."""

    def __init__(self) -> None:
        super().__init__()
        self.patient_row, self.marker_row = QWidget(), QWidget()
        self.patient_buttons = self._buttons_in(self.patient_row)
        self.marker_buttons = self._buttons_in(self.marker_row)
        self._name = ""
        self._words: list[Word] = []

    def show_name(self, path: Path, levels: int, given: Assignment) -> None:
        """The words that it is read by are pressed."""
        self._name = name = tail_of(path, levels)
        known = markers_in(name)
        found = next((word for word in known[::-1] if word.text == given.marker), None)
        marker = found or next(reversed(known), None)
        self._words = words_to_choose(name, marker)[:_MAX_WORDS]
        patient = self._run_of([folded(word.text) for word in words_in(given.patient)])
        for place in range(_MAX_WORDS):
            word = self._words[place] if place < len(self._words) else None
            for button in (self.patient_buttons[place], self.marker_buttons[place]):
                button.setVisible(word is not None)
                button.setText(name[word.start : word.end][:20].replace("&", "&&") if word else "")
            is_marker = word is not None and (word == marker or word.text == given.marker)
            self.patient_buttons[place].setChecked(place in patient)
            self.marker_buttons[place].setChecked(is_marker)

    def _run_of(self, wanted: list[str]) -> list[int]:
        """The places of these words: side by side if they are, or else wherever they are."""
        texts = [folded(word.text) for word in self._words]
        starts = [k for k in range(len(texts)) if texts[k : k + len(wanted)] == wanted]
        if starts:
            return list(range(starts[-1], starts[-1] + len(wanted)))
        return [k for k, text in enumerate(texts) if text in wanted]

    def _buttons_in(self, row: QWidget) -> list[QToolButton]:
        buttons = [QToolButton() for _ in range(_MAX_WORDS)]
        for place, button in enumerate(buttons):
            button.setCheckable(True)
            button.setProperty("role", "chip")
            button.clicked.connect(lambda _=False, place=place: self._pressed(row, place))
        row.setLayout(theme.row(*buttons, None, spacing=4))
        return buttons

    def _pressed(self, row: QWidget, place: int) -> None:
        """One word is the marker, and no word is both."""
        is_marker = row is self.marker_row
        for other, button in enumerate(self.marker_buttons):
            if (other != place) == is_marker:
                button.setChecked(False)
        if is_marker:
            self.patient_buttons[place].setChecked(False)
        patient, marker = (
            [word for word, button in zip(self._words, buttons, strict=False) if button.isChecked()]
            for buttons in (self.patient_buttons, self.marker_buttons)
        )
        chosen = next(iter(marker), None)
        self.pointed.emit(pattern_of(self._name, patient, chosen) if patient or marker else "")
