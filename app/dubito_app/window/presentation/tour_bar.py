"""The tour's caption and buttons, and the invitation to it."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QPushButton

from dubito_app import theme


class TourBar(QFrame):
    def __init__(self, reset: QAction | None) -> None:
        super().__init__()
        self.setObjectName("tour")
        self.title, self.words = theme.label(role="strong", wrap=True), theme.label(wrap=True)
        self.words.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.back, self.next, self.end = (QPushButton(title) for title in ("Back", "Next", "End"))
        self.next.setProperty("role", "primary")
        self.next.setToolTip("Or Page Down, the right arrow, or a clicker")
        for button in (self.back, self.next, self.end):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        resetting = [theme.text_button(reset)] if reset else []
        buttons = theme.row(self.back, self.next, None, *resetting, self.end, spacing=4)
        self.setLayout(theme.column(buttons, self.title, self.words, margin=10, spacing=4))

    def show_place(self, title: str, place: int, count: int) -> None:
        self.title.setText(f"{place + 1}/{count}  {title}")
        self.back.setEnabled(place > 0)
        self.next.setEnabled(place < count - 1)


class TourInvitation(QFrame):
    """Above the image of a demo that opens afresh."""

    def __init__(self, tour: QAction) -> None:
        super().__init__()
        self.setObjectName("tour")
        words = theme.label("New here? The tour shows this demo step by step.", "strong", wrap=True)
        self.begin, self.dismiss = theme.text_button(tour, "primary"), QPushButton("Not now")
        self.dismiss.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.dismiss.clicked.connect(self.hide)
        self.setLayout(row := theme.row(words, self.begin, self.dismiss, margin=8))
        row.setStretchFactor(words, 1)
