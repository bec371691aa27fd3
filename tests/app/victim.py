"""Works a study in the real window, and says when it has reached the moment to be killed."""

import sys
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from dubito.learning.events import Activity
from dubito.learning.pace import Pace
from dubito_app.window.launch import prepare
from dubito_app.window.main_window import MainWindow
from tests.annotator import Annotator
from tests.benchmarks.harness import wait_for
from tests.synthetic import truth_of

folder, moment = sys.argv[1:]
app = QApplication([])
prepare(app)
window = MainWindow(Pace(first_round=600, longest_round=600))
window.show()
window.open_study(Path(folder))
workspace, hand = window.workspace, Annotator(window)
wait_for(lambda: window.isActiveWindow() and workspace.canvas.pyramid.drawn)
item = workspace.editor.item
if moment == "mid-stroke":
    hand.stroke((5, 10), (55, 10))
    hand.stroke((5, 50), (55, 50), release=False)
else:
    hand.correct(truth_of(item))
    hand.key(Qt.Key.Key_Return)
    wait_for(lambda: workspace.learner.working.activity is Activity.TRAINING)
print(item.id, flush=True)
app.exec()
