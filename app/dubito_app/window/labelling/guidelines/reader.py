"""All the guidelines in a window of their own, which can stay open while one labels."""

from functools import partial

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QAction, QIcon
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QLabel,
    QSizePolicy,
    QStackedLayout,
    QToolButton,
    QWidget,
)

from dubito.service.guidelines import GuidelineExample
from dubito.text import counted
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.labelling.guidelines.library import GuidelineLibrary, GuidelineSection

_COLUMNS, _PICTURE_SIZE = 3, QSize(196, 150)
_NONE_YET = "This study has no guidelines yet."
_NONE_PUBLIC = "No guidelines are marked as naming nobody, so none show while you present."


def on_withheld(count: int) -> str:
    """It does not say of which class, since that could be the answer."""
    words = f"Hidden until a check or a second opinion is answered: {counted(count, 'example')}."
    return words if count else ""


def _plain_words(text: str, role: str = "") -> QLabel:
    """A long word is cut off, and does not widen the window."""
    words = theme.label(text, role, wrap=True)
    words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    words.setMinimumWidth(1)
    return words


class GuidelinesReader(QDialog):
    def __init__(self, parent: QWidget, library: GuidelineLibrary, edit: QAction) -> None:
        super().__init__(parent)
        self.setWindowTitle("Guidelines")
        self.resize(QSize(700, 640).boundedTo(parent.size()))
        self._library, self._enlarged_id = library, 0
        self._headings: dict[int, QWidget] = {}
        self.buttons: dict[int, QToolButton] = {}
        self._scroller = theme.scrolling(QWidget())
        self.large, self._caption = QLabel(), _plain_words("")
        self.large.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.large.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        enlarged, self._pages = QWidget(), QStackedLayout()
        enlarged.setLayout(layout := theme.column(self.large, self._caption))
        layout.setStretchFactor(self.large, 1)
        self._pages.addWidget(self._scroller)
        self._pages.addWidget(enlarged)
        self.note = theme.label(role="muted", wrap=True)
        buttons = theme.button_box(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        self._back = buttons.addButton("All guidelines", QDialogButtonBox.ButtonRole.ResetRole)
        self._back.clicked.connect(lambda: self.enlarge(0))
        if edit.isVisible() and edit.isEnabled():
            writing = buttons.addButton("Edit…", QDialogButtonBox.ButtonRole.ActionRole)
            writing.clicked.connect(edit.trigger)
        self.setLayout(theme.column(self._pages, self.note, buttons, margin=14, spacing=10))
        library.changed.connect(self._fill)
        library.picture_arrived.connect(self._show_pictures)
        self._fill()

    def turn_to(self, class_id: int) -> None:
        def scroll() -> None:
            heading = self._headings.get(class_id)
            self._scroller.verticalScrollBar().setValue(heading.y() if heading else 0)

        self.enlarge(0)
        QTimer.singleShot(0, self, scroll)  # The page has its size only once it shows.

    def enlarge(self, example_id: int) -> None:
        """One that may not be shown gives the whole page instead."""
        example = next((e for e in self._library.shown.examples if e.id == example_id), None)
        picture = self._library.picture(example.id) if example else None
        self._enlarged_id = example_id if picture else 0
        self._pages.setCurrentIndex(bool(picture))
        self._back.setVisible(bool(picture))
        self.large.clear()
        if example and picture:
            room = self.size() - QSize(30, 130)
            fit = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            self.large.setPixmap(picture.scaled(room, *fit))
            self._caption.setText(example.caption)

    def _fill(self) -> None:
        sections, page, layout = self._library.sections(), QWidget(), theme.column(spacing=8)
        self._headings, self.buttons = {}, {}
        for section in sections:
            layout.addWidget(self._heading(section))
            if section.text:
                layout.addWidget(_plain_words(section.text))
            layout.addLayout(self._examples(section.examples))
        if not sections:
            words = _NONE_PUBLIC if PRIVACY_MODE.is_on else _NONE_YET
            layout.addWidget(theme.label(words, "muted", wrap=True))
        layout.addStretch(1)
        page.setLayout(layout)
        place = self._scroller.verticalScrollBar().value()
        self._scroller.setWidget(page)
        self._scroller.verticalScrollBar().setValue(place)
        self.note.setText(on_withheld(self._library.shown.withheld))
        self.note.setVisible(bool(self.note.text()))
        self._show_pictures()
        self.enlarge(self._enlarged_id)

    def _heading(self, section: GuidelineSection) -> QWidget:
        heading, title = QWidget(), _plain_words(section.title, "question")
        marks = [QLabel(pixmap=theme.swatch(section.colour).pixmap(14))] if section.colour else []
        heading.setLayout(row := theme.row(*marks, title))
        row.setStretchFactor(title, 1)
        self._headings[section.class_id] = heading
        return heading

    def _examples(self, examples: tuple[GuidelineExample, ...]) -> QGridLayout:
        grid = QGridLayout()
        grid.setColumnStretch(_COLUMNS, 1)
        for place, example in enumerate(examples):
            button = self.buttons[example.id] = QToolButton()
            button.setIconSize(_PICTURE_SIZE)
            button.setAccessibleName(example.caption or "Example")
            button.clicked.connect(partial(self._clicked, example.id))
            caption = _plain_words(example.caption, "muted")
            caption.setFixedWidth(_PICTURE_SIZE.width())
            row, column = divmod(place, _COLUMNS)
            grid.addWidget(button, 2 * row, column)
            grid.addWidget(caption, 2 * row + 1, column, Qt.AlignmentFlag.AlignTop)
        return grid

    def _clicked(self, example_id: int, _: bool = False) -> None:
        self.enlarge(example_id)

    def _show_pictures(self) -> None:
        for example_id, button in self.buttons.items():
            if button.icon().isNull() and (thumbnail := self._library.thumbnail(example_id)):
                button.setIcon(QIcon(thumbnail))
