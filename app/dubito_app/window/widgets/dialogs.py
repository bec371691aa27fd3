"""Small dialogs. None of them blocks: the event loop goes on while they are open."""

from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QInputDialog,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QSizePolicy,
    QTextBrowser,
    QWidget,
)

from dubito.study.records import Problem
from dubito.text import MAX_COMMENT
from dubito_app import messages, theme
from dubito_app.privacy_mode import PRIVACY_MODE


def present(dialog: QDialog) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()


class Message(QDialog):
    def __init__(
        self, parent: QWidget, title: str, text: str, detail: QWidget | None = None
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(440 if detail is None else 640)
        self.words = theme.label(PRIVACY_MODE.masked(text), wrap=True)
        self.detail = detail
        self.buttons = theme.button_box(QDialogButtonBox.StandardButton.Ok)
        self.buttons.accepted.connect(self.accept)
        parts = [self.words, *([detail] if detail else []), self.buttons]
        self.setLayout(theme.column(*parts, margin=18, spacing=12))
        self.buttons.setFocus()

    def offer(self, title: str, then: Callable[[], object]) -> None:
        """Add a button that closes the message and does something."""
        button = self.buttons.addButton(title, QDialogButtonBox.ButtonRole.ActionRole)
        button.setAutoDefault(False)
        button.clicked.connect(self.reject)
        button.clicked.connect(lambda: then())


def tell(parent: QWidget, title: str, text: str, problems: Sequence[Problem] = ()) -> Message:
    if problems:
        text += f" Please note, for {messages.counted(len(problems), 'file')}:"
    return tell_lines(parent, title, text, [f"“{p.path}”\n{p.reason}\n" for p in problems])


def tell_lines(parent: QWidget, title: str, text: str, lines: Sequence[str]) -> Message:
    listing = None
    if lines:
        listing = QPlainTextEdit(readOnly=True)
        listing.setPlainText("\n".join(map(PRIVACY_MODE.masked, lines)))
    message = Message(parent, title, text, listing)
    present(message)
    return message


def page_by_heading(said: Mapping[str, str]) -> QWidget:
    page, form = QWidget(), QFormLayout(verticalSpacing=10, horizontalSpacing=16)
    for heading, words in said.items():
        label = theme.label(PRIVACY_MODE.masked(words), wrap=True)
        label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        form.addRow(theme.label(heading, "strong"), label)
    page.setLayout(form)
    return theme.scrolling(page)


def tell_by_heading(parent: QWidget, title: str, text: str, said: Mapping[str, str]) -> Message:
    message = Message(parent, title, text, page_by_heading(said))
    message.resize(parent.size().boundedTo(QSize(1000, 700)) * 0.92)
    present(message)
    return message


def ask(
    parent: QWidget,
    title: str,
    text: str,
    yes: str,
    agreed: Callable[[], object],
    declined: Callable[[], object],
) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setMinimumWidth(480)
    buttons = theme.dialog_buttons(dialog, yes)
    buttons.button(QDialogButtonBox.StandardButton.Cancel).setText("Not now")
    words = theme.label(title, "strong"), theme.label(text, wrap=True)
    dialog.setLayout(theme.column(*words, buttons, margin=18, spacing=12))
    dialog.accepted.connect(agreed)
    dialog.rejected.connect(declined)
    present(dialog)


def choose(
    parent: QWidget, title: str, mode: QFileDialog.FileMode, then: Callable[[list[Path]], None]
) -> None:
    dialog = QFileDialog(parent, title)
    dialog.setFileMode(mode)
    dialog.accepted.connect(lambda: then([Path(name) for name in dialog.selectedFiles()]))
    present(dialog)


def choose_new_file(
    parent: QWidget, title: str, usual: Path, then: Callable[[Path], None], kinds: str = ""
) -> None:
    dialog = QFileDialog(parent, title, str(usual.parent), kinds or f"*{usual.suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(usual.suffix)
    dialog.selectFile(usual.name)
    dialog.accepted.connect(lambda: then(Path(dialog.selectedFiles()[0])))
    present(dialog)


def choose_folder(parent: QWidget, title: str, then: Callable[[Path], None]) -> None:
    choose(parent, title, QFileDialog.FileMode.Directory, lambda paths: then(paths[0]))


def folder_button(parent: QWidget, title: str, then: Callable[[Path], None]) -> QPushButton:
    button = QPushButton("Choose…", autoDefault=False)
    button.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
    button.clicked.connect(lambda: choose_folder(parent, title, then))
    return button


def ask_text(
    parent: QWidget, title: str, question: str, text: str, then: Callable[[str], object]
) -> None:
    dialog = QInputDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setLabelText(question)
    dialog.setTextValue(text)
    dialog.resize(520, dialog.sizeHint().height())
    if (line := dialog.findChild(QLineEdit)) is not None:
        line.setMaxLength(MAX_COMMENT)
    dialog.textValueSelected.connect(then)
    present(dialog)


def show_starter_card(parent: QWidget) -> None:
    card = QTextBrowser(openLinks=False)
    card.setMarkdown((files("dubito_resources") / "starter-nuclei.md").read_text("utf-8"))
    card.setMinimumSize(720, 460)
    words = "Studies of nuclei begin with this model, and go on from it."
    present(Message(parent, "The starter model", words, card))


def show_about(parent: QWidget) -> None:
    tell(
        parent,
        "About Dubito",
        f"Dubito {version('dubito')}\n\n{messages.NOT_A_DEVICE} Your images and labels stay on "
        "this computer, unless you share a study with people whom you invite.\n\n"
        "Its methods follow Ghoshal’s thesis “When the Machine Does Not Know”.",
    )
