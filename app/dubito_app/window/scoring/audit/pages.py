"""The two pages of the audit's window: a frame to mark, and what a look has shown."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QLabel, QProgressBar, QPushButton, QWidget

from dubito.quantify.nuclei import Verdict
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.scoring.audit.frame_view import ContextView, FrameView, dot_icon
from dubito_app.window.scoring.audit.words import Ending

_STEPS = (
    (Verdict.POSITIVE, False, "Click each positive tumour cell."),
    (
        Verdict.IGNORED,
        False,
        "Right-click or Alt-click each cell that is no tumour, and any second dot on one cell.",
    ),
    (Verdict.NEGATIVE, True, "Click a tumour cell that has no dot. Click again if it is positive."),
    (Verdict.NEGATIVE, False, "A dot that stays grey counts as a negative tumour cell."),
)
_ON_CROSSES = "Some dots start as crosses. If one is a tumour cell, right-click it to make it grey."
_SHORTCUTS = (
    "Drag to mark several dots. Shift-click adds a cell beside a dot. H hides the dots, and "
    "Ctrl+Z undoes."
)


class FramePage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.view, self.title = FrameView(), theme.label(role="strong")
        self.context, self.on_crosses = ContextView(), theme.label(_ON_CROSSES, wrap=True)
        self.whose, self.notice = theme.eliding_label("muted"), theme.label(role="error", wrap=True)
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Frames checked")
        self.all_positive = _button("All positive (P)")
        self.all_negative = _button("All negative (Z)")
        self.no_tumour = _button("No tumour here (N)")
        self.next = _button("Next (Enter)", "primary")
        self.back, self.later = _button("Back"), _button("Finish later")
        self.back.setToolTip("The frame before this one (Backspace)")
        self.later.setToolTip("The frames that you have finished are kept (Esc)")
        self.notice.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        side = QWidget()
        lines, margin = (19, 8) if PRIVACY_MODE.is_on else (21, 18)
        side.setFixedWidth(lines * self.fontMetrics().height() + 2 * margin)
        side.setLayout(
            theme.column(
                theme.column(self.title, self.whose, self.bar),
                *(_step(*step) for step in _STEPS),
                self.on_crosses,
                theme.label(_SHORTCUTS, "muted", wrap=True),
                self.context,
                self.notice,
                theme.column(
                    theme.row(self.all_positive, self.all_negative), self.no_tumour, self.next
                ),
                theme.row(self.back, self.later),
                margin=margin,
                spacing=10,
            )
        )
        self.setLayout(theme.row(self.view, side, spacing=0))


class EndingPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.whose, self.title = theme.label(role="muted"), theme.label(role="title")
        self.verdict, self.detail = theme.label(role="strong"), theme.label(role="muted")
        self.caution = theme.label(role="error")
        labels = self.whose, self.title, self.verdict, self.detail, self.caution
        for label in labels:
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
            label.setWordWrap(True)
        self.again, self.leave = _button("Go through them again"), _button("Back to the case")
        self.again.setToolTip("From the first frame, with your marks. Backspace shows the last.")
        self.more, self.sign = _button(""), _button("Sign off…")
        self.usual = self.sign
        """What Enter does."""
        buttons = theme.row(None, self.again, self.leave, self.more, self.sign, None, spacing=10)
        self.setLayout(
            theme.column(None, *labels, theme.label(), buttons, None, margin=40, spacing=12)
        )

    def show_ending(self, ending: Ending, more: str) -> None:
        """`more` is the title of the button that goes on, and empty if there are no more frames."""
        self.title.setText(ending.title)
        self.verdict.setText(ending.verdict)
        self.detail.setText(PRIVACY_MODE.masked(ending.detail))
        self.caution.setText(ending.caution)
        self.more.setText(more)
        self.more.setVisible(bool(more))
        self.sign.setVisible(not ending.wants_more)
        onward = self.more if ending.wants_more else self.sign
        self.usual = self.again if ending.is_suspect else onward
        for button in (self.again, self.more, self.sign):
            button.setProperty("role", "primary" if button is self.usual else "")
            button.style().polish(button)


def _button(title: str, role: str = "") -> QPushButton:
    """The keys are the window's, so no button takes the focus."""
    button = QPushButton(title, autoDefault=False)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    button.setProperty("role", role)
    return button


def _step(verdict: Verdict, is_added: bool, words: str) -> QBoxLayout:
    text = theme.label(words, wrap=True)
    row = theme.row(QLabel(pixmap=dot_icon(verdict, is_added).pixmap(24)), text, spacing=10)
    row.setStretchFactor(text, 1)
    return row
