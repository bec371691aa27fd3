"""The bar of the guided tour, which a presenter's clicker steps through."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QFrame,
    QLineEdit,
    QProgressDialog,
    QPushButton,
    QSizePolicy,
)

from dubito_app import theme
from dubito_app.window.actions.actions import Actions
from dubito_app.window.labelling.segment.workspace import MaskWorkspace
from dubito_app.window.presentation.tour_steps import STEPS, first_words
from dubito_app.window.study_view import StudyView

Key = Qt.Key
_CLICKS = {Key.Key_PageDown: 1, Key.Key_Right: 1, Key.Key_PageUp: -1, Key.Key_Left: -1}


class Tour(QFrame):
    view_wanted = Signal(bool)
    """Whether the view is that of cases."""

    def __init__(self, actions: Actions, workspace: Callable[[], StudyView | None]) -> None:
        super().__init__()
        self.setObjectName("tour")
        self._workspace = workspace
        self.place = 0
        self._waiting = QTimer(self, interval=200)
        self._waiting.timeout.connect(self._show_if_ready)
        self.title, self.words = theme.label(role="strong"), theme.label(wrap=True)
        self.words.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.words.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.back, self.next, end = (QPushButton(title) for title in ("Back", "Next", "End"))
        self.next.setProperty("role", "primary")
        self.next.setToolTip("Or Page Down, the right arrow, or a clicker")
        self.back.clicked.connect(lambda: self.step(-1))
        self.next.clicked.connect(lambda: self.step(1))
        end.clicked.connect(self.end)
        for button in (self.back, self.next, end):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        said = theme.column(self.title, self.words, spacing=0)
        others = (theme.text_button(actions[name]) for name in ("present", "reset_demo"))
        self.setLayout(layout := theme.row(said, self.back, self.next, *others, end))
        layout.setStretchFactor(said, 1)
        said.setStretchFactor(self.words, 1)
        layout.setContentsMargins(14, 4, 10, 2)
        self.hide()

    @property
    def is_waiting(self) -> bool:
        return self._waiting.isActive()

    def begin(self) -> None:
        if app := QApplication.instance():
            app.installEventFilter(self)
        self.show()
        self._go_to(0)

    def end(self) -> None:
        if app := QApplication.instance():
            app.removeEventFilter(self)
        self._waiting.stop()
        self.hide()

    def step(self, by: int) -> None:
        """What the last step opened closes. Work that is under way ends first."""
        opened = [d for d in self.window().findChildren(QDialog) if d.isVisible()]
        if not 0 <= self.place + by < len(STEPS) or any(
            isinstance(d, QProgressDialog) for d in opened
        ):
            return
        for dialog in opened:
            dialog.reject()
        self._go_to(self.place + by)

    def resume(self) -> None:
        """After the window has been built again."""
        self.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 12)
        if (
            self.isVisible()
            and isinstance(self._workspace(), MaskWorkspace)
            and not STEPS[self.place].is_scoring
        ):
            self._waiting.start()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.key() not in _CLICKS:
            return False
        is_elsewhere = QApplication.activePopupWidget() or isinstance(
            QApplication.focusWidget(), QLineEdit
        )
        if is_elsewhere or event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier:
            return False
        if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            self.step(_CLICKS[Key(event.key())])
        event.accept()
        return True

    def _go_to(self, place: int) -> None:
        self.place, step = place, STEPS[place]
        self.title.setText(f"{step.title}  ({place + 1} of {len(STEPS)})")
        self.words.setText(step.words)
        self.back.setEnabled(place > 0)
        self.next.setEnabled(place < len(STEPS) - 1)
        self._waiting.stop()
        self.view_wanted.emit(step.is_scoring)
        self.resume()
        self._show_if_ready()

    def _show_if_ready(self) -> None:
        workspace, step = self._workspace(), STEPS[self.place]
        if isinstance(workspace, MaskWorkspace) and step.waits_for(workspace):
            self._waiting.stop()
            step.show(workspace)
            if self.place == 0:
                self.words.setText(first_words(workspace))
