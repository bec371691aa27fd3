"""Collecting garbage on the interface thread alone, since Qt objects must die where they live."""

import gc
import sys

from PySide6.QtCore import QObject, QTimer

_EVERY_MILLISECONDS = 100
"""A collection takes longer, the more objects all threads have made since the last."""
_YOUNG_PER_FULL = 300
_MODULES_OF_A_LIBRARY = 200


class GarbageCollector(QTimer):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, interval=_EVERY_MILLISECONDS)
        gc.disable()
        gc.freeze()
        self._frozen_modules = len(sys.modules)
        self.timeout.connect(self._collect)
        self.start()

    def _collect(self) -> None:
        if gc.get_count()[2] < _YOUNG_PER_FULL:
            gc.collect(1)
        elif len(sys.modules) - self._frozen_modules < _MODULES_OF_A_LIBRARY:
            gc.collect()
        else:
            # Libraries that were imported since would make every full collection a stall.
            self._frozen_modules = len(sys.modules)
            gc.collect(1)
            gc.freeze()
