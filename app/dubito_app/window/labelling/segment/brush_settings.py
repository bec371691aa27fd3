"""What all tools paint with."""

from PySide6.QtCore import QObject, Signal

MAX_BRUSH = 200


class BrushSettings(QObject):
    changed = Signal()

    def __init__(self, value: int) -> None:
        super().__init__()
        self.value = value
        self.spares_others = False
        self.is_wand = False
        self._diameters = {False: 9, True: 61}

    @property
    def diameter(self) -> int:
        """In the label's pixels. The wand has its own."""
        return self._diameters[self.is_wand]

    def choose(self, value: int) -> None:
        self.value = value
        self.changed.emit()

    def resize(self, diameter: int) -> None:
        self._diameters[self.is_wand] = min(max(diameter, 1), MAX_BRUSH)
        self.changed.emit()

    def grow(self) -> None:
        self.resize(self.diameter + 2 + self.diameter // 10 * 2)

    def shrink(self) -> None:
        self.resize(self.diameter - 2 - self.diameter // 12 * 2)
