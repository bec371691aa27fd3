"""Asking before something that affects other people, or cannot be undone."""

from collections.abc import Callable

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QWidget

from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.widgets import dialogs


class Confirmation(QDialog):
    """Enter cancels it, since that key is pressed all day."""

    def __init__(self, parent: QWidget, question: str, consequence: str, yes: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Dubito")
        self.setMinimumWidth(480)
        self.words = theme.label(PRIVACY_MODE.masked(consequence), wrap=True)
        heading = theme.label(PRIVACY_MODE.masked(question), "strong", wrap=True)
        buttons = theme.dialog_buttons(self, yes)
        cancel = buttons.button(QDialogButtonBox.StandardButton.Cancel)
        theme.accepting_button(buttons).setProperty("role", "")
        cancel.setProperty("role", "primary")
        self.setLayout(theme.column(heading, self.words, buttons, margin=18, spacing=12))
        cancel.setDefault(True)
        cancel.setFocus()


def confirm(
    parent: QWidget, question: str, consequence: str, yes: str, agreed: Callable[[], object]
) -> Confirmation:
    dialog = Confirmation(parent, question, consequence, yes)
    dialog.accepted.connect(agreed)
    dialogs.present(dialog)
    return dialog
