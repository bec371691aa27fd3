"""The line at the foot of the window."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStatusBar, QToolButton

from dubito_app import messages, theme
from dubito_app.privacy_mode import PRIVACY_MODE

_WIDEST_NAME = 160


class StatusLine(QStatusBar):
    def __init__(self) -> None:
        super().__init__(sizeGripEnabled=False)
        self.setContentsMargins(8, 0, 8, 0)
        self.pointer, self._progress = theme.eliding_label("muted"), theme.label(role="muted")
        self.rater = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextOnly)
        self.rater.setToolTip("The name that is stored with your work. Click to change it.")
        self.addWidget(self.pointer, 1)
        for part in (
            self._progress,
            self.rater,
            theme.label(f"   {messages.NOT_A_DEVICE}", "muted"),
        ):
            self.addPermanentWidget(part)

    def show_work(self, progress: str, rater: str) -> None:
        self._progress.setText(progress)
        name = self.fontMetrics().elidedText(rater, Qt.TextElideMode.ElideRight, _WIDEST_NAME)
        self.rater.setText(f"Working as {name}".replace("&", "&&"))
        self.rater.setVisible(not PRIVACY_MODE.is_on)
