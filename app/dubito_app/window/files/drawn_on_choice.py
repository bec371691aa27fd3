"""The question of which way up an image was when it was labelled in another program."""

from PySide6.QtWidgets import QComboBox

from dubito.exchange.options import DrawnOn

_TITLES = {
    DrawnOn.STORED: "The picture as it is stored, as ImageJ shows it",
    DrawnOn.TURNED: "The picture turned as its file asks, as photo viewers show it",
}


class DrawnOnChoice(QComboBox):
    def __init__(self) -> None:
        super().__init__(placeholderText="Some images ask to be turned. Choose…")
        self.setAccessibleName("Drawn on")
        self.addItems(list(_TITLES.values()))

    def drawn_on(self) -> DrawnOn | None:
        return None if self.currentIndex() < 0 else list(_TITLES)[self.currentIndex()]
