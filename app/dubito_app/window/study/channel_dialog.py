"""Choosing the channel of fluorescence in which nuclei are found."""

from PySide6.QtWidgets import QComboBox, QDialog, QWidget

from dubito.images.channel_choice import ALL, AUTO
from dubito.service.channels import ImageChannels
from dubito_app import messages, theme


class ChannelDialog(QDialog):
    def __init__(self, parent: QWidget, channels: ImageChannels) -> None:
        super().__init__(parent)
        self.setWindowTitle("Choose the nuclear channel")
        self.setMinimumWidth(460)
        self.box = QComboBox()
        self.box.setAccessibleName("Nuclear channel")
        self.box.addItem("Automatic: find it in each image", AUTO)
        for name in channels.names:
            self.box.addItem(name, name)
        self.box.addItem("None: read all channels as they are stored", ALL)
        if channels.choice is None:
            self.box.setCurrentIndex(self.box.count() - 1)
        elif channels.choice != AUTO and channels.nuclear:
            self.box.setCurrentIndex(1 + channels.nuclear.index)
        hint = (
            "The choice holds for every fluorescence image of the study, and makes a new model "
            f"version. {messages.CHANNEL_CHANGED}"
        )
        self.setLayout(
            theme.column(
                theme.label("Which channel shows every nucleus?", "strong"),
                self.box,
                theme.label(hint, "muted", wrap=True),
                theme.dialog_buttons(self, "Use this channel"),
                margin=20,
                spacing=10,
            )
        )

    def choice(self) -> str:
        return str(self.box.currentData())
