"""The guideline of the chosen class, in brief."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction, QIcon, QShowEvent
from PySide6.QtWidgets import QToolButton, QWidget

from dubito.service.guidelines import WHOLE_STUDY
from dubito_app import theme
from dubito_app.window.labelling.guidelines.library import GuidelineLibrary

_LINES, _PICTURES, _PICTURE_SIZE = 2, 4, QSize(52, 44)
_MOST_LETTERS = 400


class GuidelineCard(QWidget):
    """It takes no room in a study without guidelines, and the same room for every class."""

    example_wanted = Signal(int)

    def __init__(self, library: GuidelineLibrary, read_all: QAction) -> None:
        super().__init__()
        self._library = library
        self.class_id = WHOLE_STUDY
        self._example_ids: list[int] = []
        self.title, self.words = theme.eliding_label("heading"), theme.eliding_label()
        self.words.setWordWrap(True)
        self.words.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.pictures = [QToolButton() for _ in range(_PICTURES)]
        for place, button in enumerate(self.pictures):
            button.setIconSize(_PICTURE_SIZE)
            button.setAccessibleName(f"Example {place + 1}")
            button.setStyleSheet("padding: 0")
            button.clicked.connect(
                lambda _, k=place: self.example_wanted.emit(self._example_ids[k])
            )
        self._strip = QWidget()
        self._strip.setLayout(theme.row(*self.pictures, None, spacing=2))
        self._strip.setFixedHeight(_PICTURE_SIZE.height() + 4)
        heading = theme.row(self.title, theme.text_button(read_all, "chip"))
        heading.setStretchFactor(self.title, 1)
        self.setLayout(theme.column(heading, self.words, self._strip, spacing=3))
        self.hide()
        library.changed.connect(self._fill)
        library.picture_arrived.connect(self._fill)

    def follow(self, class_id: int) -> None:
        if class_id != self.class_id:
            self.class_id = class_id
            self._fill()

    def showEvent(self, event: QShowEvent) -> None:
        self.words.setFixedHeight(_LINES * self.words.fontMetrics().lineSpacing() + 2)
        super().showEvent(event)

    def _fill(self) -> None:
        sections = {section.class_id: section for section in self._library.sections()}
        self.setVisible(bool(sections))
        self._strip.setVisible(bool(self._library.shown.examples))
        section = sections.get(self.class_id) or sections.get(WHOLE_STUDY)
        is_own = section is not None and section.class_id != WHOLE_STUDY
        self.title.setText(f"GUIDELINE: {section.title}" if section and is_own else "GUIDELINES")
        text = section.text if section else "None is written for this class."
        brief = text if len(text) <= _MOST_LETTERS else f"{text[:_MOST_LETTERS]}…"
        self.words.setText(" ".join(brief.split()))
        self.words.setToolTip(theme.tooltip(brief))
        examples = section.examples[:_PICTURES] if section else ()
        self._example_ids = [example.id for example in examples]
        for place, button in enumerate(self.pictures):
            button.setVisible(place < len(examples))
        for button, example in zip(self.pictures, examples, strict=False):
            thumbnail = self._library.thumbnail(example.id)
            button.setIcon(QIcon(thumbnail) if thumbnail else theme.icon("image-outline", "faint"))
            button.setToolTip(theme.tooltip(example.caption or "Click to enlarge it."))
