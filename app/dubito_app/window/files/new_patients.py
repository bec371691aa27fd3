"""Asking about patients whom an unpacked study cannot tell from its own. It shows no name."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from dubito_app import messages
from dubito_app.window.widgets import dialogs


def ask_about_new_patients(parent: QWidget, images: int, agreed: Callable[[], object]) -> None:
    words = (
        "This study came from a pack, which does not say who its patients are. If one of them came "
        "in again, the model could be measured on a patient that it has learned from. Waiting for "
        f"your answer: {messages.counted(images, 'image')}."
    )
    title = "Are these patients new to the study?"
    dialogs.ask(parent, title, words, "They are new", agreed, lambda: None)
