"""Asking where a study is to be shared, and saying what that means."""

from PySide6.QtCore import Qt
from PySide6.QtNetwork import QAbstractSocket, QHostInfo, QNetworkInterface
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QLineEdit, QSpinBox, QWidget

from dubito.service.team.people import LOOPBACK, MAX_NAME_LENGTH, Sharing
from dubito_app import team_text, theme

_WHAT_HAPPENS = {
    "Who can join": "Only people whom you invite, and whose computers can reach this one. You can "
    "take anyone’s access away.",
    "What leaves this computer": "Members see the study’s images, with any text that is burned "
    "into them, and their file names, labels, predictions and notes. Reviewers and owners also see "
    "patients’ ids and their results.",
    "How it travels": "Encrypted, and straight to each member’s computer. Dubito saves no image "
    "there, and uses no service on the internet.",
}
_ONLY_HERE = "No other computer will be able to join. This is for trying things out."
_FIREWALL = "If this computer’s firewall asks, allow Dubito on your local network."


def network_addresses() -> dict[str, str]:
    """By address, the name of its adapter. Private ones come first. Nothing is sent."""
    flags = QNetworkInterface.InterfaceFlag
    found = [
        (address, adapter.humanReadableName())
        for adapter in QNetworkInterface.allInterfaces()
        if adapter.flags() & flags.IsRunning and not adapter.flags() & flags.IsLoopBack
        for address in (entry.ip() for entry in adapter.addressEntries())
        if not address.isLinkLocal()
    ]
    ipv4 = QAbstractSocket.NetworkLayerProtocol.IPv4Protocol
    found.sort(key=lambda it: (it[0].protocol() != ipv4, not it[0].isPrivateUse()))
    return {address.toString(): adapter for address, adapter in found}


class ShareDialog(QDialog):
    def __init__(self, parent: QWidget, before: Sharing, owner: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Share this study")
        self.setMinimumWidth(660)
        self._before = before
        self.owner = QLineEdit(owner, maxLength=MAX_NAME_LENGTH)
        self.host = QComboBox()
        choices = {address: f"{address} ({it})" for address, it in network_addresses().items()}
        name = QHostInfo.localHostName()
        choices |= {name: f"{name} (this computer’s name)", LOOPBACK: "This computer only"}
        if before.port:
            choices.setdefault(before.host, f"{before.host} (as last time)")
        for host, title in choices.items():
            self.host.addItem(title, host)
        self.host.setCurrentIndex(self.host.findData(before.host) if before.port else 0)
        self.port = QSpinBox(minimum=1 if before.port else 0, maximum=65535, value=before.port)
        self.port.setSpecialValueText("" if before.port else "Automatic")
        self.note = theme.label(role="muted", wrap=True)
        self.refusal = theme.label(role="error", wrap=True)

        form = QFormLayout(verticalSpacing=10, horizontalSpacing=16)
        for heading, words in _WHAT_HAPPENS.items():
            labels = theme.label(heading, "strong"), theme.label(words, wrap=True)
            labels[0].setAlignment(Qt.AlignmentFlag.AlignTop)
            form.addRow(*labels)
        form.addRow(theme.label())
        form.addRow("Your name in the team", self.owner)
        form.addRow("Members reach you at", self.host)
        form.addRow("Port", self.port)
        form.addRow("", self.note)
        lead = theme.label("Let others work on this study from their own computers.", "lead")
        buttons = theme.dialog_buttons(self, "Share")
        self.setLayout(theme.column(lead, form, self.refusal, None, buttons, margin=18, spacing=14))
        self.host.currentIndexChanged.connect(self._explain_address)
        self.port.valueChanged.connect(self._explain_address)
        self._explain_address()
        self._fit()

    def show_refusal(self, cause: str, owner: str, host: str | None, port: int | None) -> None:
        """With what was chosen for the attempt that failed."""
        self.refusal.setText(cause)
        self.owner.setText(owner)
        self.port.setValue(port or self._before.port)
        self.host.setCurrentIndex(self.host.findData(host or self._before.host))
        self._fit()

    def _fit(self) -> None:
        """Qt would leave room for its text as it wraps in a far narrower dialog."""
        self.ensurePolished()
        self.resize(self.minimumWidth(), self.heightForWidth(self.minimumWidth()))

    def _explain_address(self) -> None:
        before, chosen = self._before, Sharing(host=self.host.currentData(), port=self.port.value())
        has_moved = before.port and before.address != chosen.address
        words = _ONLY_HERE if chosen.is_loopback else _FIREWALL
        self.note.setText(f"{team_text.MOVED} {words}" if has_moved else words)
