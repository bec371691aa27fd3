"""The window's part of `first_queue`. It uses only what release 0.1.0 has too.

python first_queue_window.py STUDY [ANSWERS]

ANSWERS is a JSON file that gives each image's key. With it, images are labelled by hand, one a
second, until a prediction shows. It prints the times of day at which things first happened.
"""

import json
import os
import sys
from pathlib import Path
from time import time

from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dubito_app.window.launch import prepare
from dubito_app.window.main_window import MainWindow

SECONDS_FOR_A_LABEL = 1


class Watcher:
    def __init__(self, window, keys):
        self.window, self.keys, self.workspace = window, keys, window.workspace
        self.times, self.acted_at = {}, time()

    def look(self):
        editor, queues = self.workspace.editor, self.workspace.queues
        if "prediction" in self.times:
            queues.setCurrentWidget(queues.review)
            if queues.review.model.ids and queues.review.model.item(0).dhc is not None:
                print(json.dumps(self.times | {"queue": time()}), flush=True)
                self.window.close_study()
                os._exit(0)
        elif editor.item is None or not self.workspace.canvas.is_sharp:
            self.acted_at = time()
        elif editor.prediction is not None:
            self.times["prediction"] = time()
        elif time() - self.acted_at > SECONDS_FOR_A_LABEL:
            self.acted_at = time()
            if self.keys:
                self.press(self.keys[editor.item.path.name])
            elif editor.item.is_blind:
                self.workspace.navigator.advance()

    def press(self, key):
        QTest.keyClick(QApplication.focusWidget() or self.window, Qt.Key(ord(key)))


def main(study, answers=None):
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    app = QApplication([])
    prepare(app)
    window = MainWindow()
    window.show()
    window.activateWindow()
    window.open_study(Path(study))
    watcher = Watcher(window, answers and json.loads(Path(answers).read_text()))
    timer = QTimer(interval=50)
    timer.timeout.connect(watcher.look)
    timer.start()
    app.exec()


if __name__ == "__main__":
    main(*sys.argv[1:])
