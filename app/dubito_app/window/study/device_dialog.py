"""Choosing where the model runs."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QDialog, QRadioButton, QWidget

from dubito.models.device_choice import AUTO, chosen_device
from dubito_app import devices, theme
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs

_WITH_CARD = "The model learns faster on a graphics card. Your choice holds for every study."
_WITHOUT_CARD = (
    "No graphics card that works was found, and everything runs without one. "
    "Help > Check this computer says more."
)


class DeviceDialog(QDialog):
    def __init__(self, parent: QWidget, offered: dict[str, str], cautions: list[str]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Processor or graphics card")
        self.setMinimumWidth(460)
        self.options = {key: QRadioButton(title) for key, title in offered.items()}
        self.options.get(chosen_device(), self.options[AUTO]).setChecked(True)
        has_card = offered != devices.ALWAYS_THERE
        self.setLayout(
            theme.column(
                theme.label("Where should the model run?", "strong"),
                *self.options.values(),
                theme.label(_WITH_CARD if has_card else _WITHOUT_CARD, "muted", wrap=True),
                *(theme.label(caution, wrap=True) for caution in cautions),
                theme.dialog_buttons(self, "Use it"),
                margin=18,
                spacing=12,
            )
        )

    def choice(self) -> str:
        return next(key for key, option in self.options.items() if option.isChecked())


def ask_for_device(
    window: QWidget, jobs: Jobs, reopen: Callable[[Callable[[], object]], None]
) -> None:
    """A change opens the study again, so that its networks move at once."""

    def take(dialog: DeviceDialog) -> None:
        if dialog.choice() != chosen_device():
            reopen(partial(devices.remember, dialog.choice()))

    def show(found: tuple[dict[str, str], list[str]]) -> None:
        dialog = DeviceDialog(window, *found)
        dialog.accepted.connect(lambda: take(dialog))
        dialogs.present(dialog)

    jobs.start(
        "Looking for graphics cards", lambda _: (devices.offered(), devices.cautions()), show
    )
