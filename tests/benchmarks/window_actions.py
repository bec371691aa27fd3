"""The longest stall of the interface thread in each slow action, at a usual size and ten times it.

    python -m tests.benchmarks.window_actions [--quick] [--only scoring] [--keep FOLDER]

A timer ticks every 5 ms in a real window, while the model works. A stall is the time between two
ticks, from the start of an action until its result shows and a moment after. `--quick` leaves out
the usual size, and `--keep` makes the studies only once.
"""

import argparse
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter, thread_time

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QTabWidget

from dubito.service.cases.signing import Decision
from dubito_app.viewer.pyramid import from_qt
from dubito_app.window.scoring.audit.dialog import GLANCE_SECONDS
from dubito_app.window.training.loop_bridge import TORCH_THREAD
from dubito_app.window.trust.guarantee_dialog import PlanDialog
from dubito_app.window.trust.view import TrustView
from tests.benchmarks import window_studies
from tests.benchmarks.harness import Measure, in_own_process, open_window, report, rest, wait_for
from tests.support.annotator import LEFT, NONE, Annotator

LONGEST_STALL_MS = 100
_STARTING = "The opening screen, while torch loads"


class Stalls:
    """By action: its longest stall by the clock, and in the thread's own processor time, in ms."""

    def __init__(self):
        self.longest, self._action = {}, None
        self._ticked = perf_counter(), thread_time()
        self._timer = QTimer(timerType=Qt.TimerType.PreciseTimer, interval=5)
        self._timer.timeout.connect(self._tick)
        self._timer.start()

    @contextmanager
    def during(self, action):
        self._tick()
        self._action = action
        yield
        rest(0.25)
        self._tick()
        self._action = None

    def _tick(self):
        before, self._ticked = self._ticked, (perf_counter(), thread_time())
        if self._action is not None:
            stall = 1000 * np.subtract(self._ticked, before)
            self.longest[self._action] = np.maximum(self.longest.get(self._action, 0), stall)


class Player(Annotator):
    """Lets the event loop run between any two things that it does, as a person would."""

    def __init__(self, window):
        super().__init__(window)
        self.stalls = Stalls()
        self.during = self.stalls.during

    @property
    def view(self):
        return self.window.workspace

    def mouse(self, *event):
        super().mouse(*event)
        rest(0.012)

    def do(self, command):
        wait_for(self.window.commands[command].isEnabled, limit=60)
        self.window.commands[command].trigger()
        rest(0.012)

    def drag(self, *level0):
        first, *later = (self.view.canvas.to_widget(QPointF(*map(float, p))) for p in level0)
        self.mouse(QEvent.Type.MouseButtonPress, first, LEFT, LEFT)
        for point in later:
            self.mouse(QEvent.Type.MouseMove, point, NONE, LEFT)
        self.mouse(QEvent.Type.MouseButtonRelease, first, LEFT, NONE)

    def dialog(self, kind=QDialog):
        def found():
            dialog = QApplication.activeModalWidget()
            return dialog if isinstance(dialog, kind) and not self.view.file_actions.busy else None

        wait_for(found, limit=120)
        rest(0.1)
        return found()

    def look_into(self, **commands):
        """Open and close each of these commands' dialogs."""
        for command, action in commands.items():
            with self.during(action):
                self.do(command)
                self.dialog().reject()

    def wait_until_ready(self):
        wait_for(lambda: self.view and self.view.canvas.item and self.view.is_ready, limit=120)

    def open(self, folder):
        with self.during("Opening the study"):
            self.window.enter_study(folder)
            self.wait_until_ready()

    def switch_views(self, *views):
        for view in views:
            with self.during("Switching views"):
                self.do(view)
                self.wait_until_ready()

    def end_a_job(self):
        with self.during("Following a job's changes"):
            self.view.file_actions.jobs.start("A job", lambda _: None, lambda _: None)
            rest(1.5)

    def close(self):
        with self.during("Closing, with its backup"):
            self.do("close")
            wait_for(lambda: not self.window.closer.folders)


def outline(player):
    view = player.view
    editor, side = view.editor, view.editor.item.level0.width
    ids = editor.proposals.objects
    places = np.argwhere(ids == np.roll(ids, 3, 0) * (ids == np.roll(ids, -3, 0)))[:, ::-1]
    places = places[ids[tuple(places.T[::-1])] > 0]
    nucleus = iter(places[len(places) // 10 :: len(places) // 10])
    corners = [side * np.array(xy) for xy in ((0.1, 0.1), (0.4, 0.1), (0.4, 0.4), (0.1, 0.4))]
    across = lambda xy, reach: xy + np.outer([-reach, 0, reach], [1, 0])  # noqa: E731
    gestures = {
        "delete": ("Deleting objects", corners),
        "split": ("Splitting objects", across(next(nucleus), 60)),
        "merge": ("Merging objects", across(next(nucleus), 60)),
        "reclassify": ("Changing an object's class", [next(nucleus)]),
        "polygon": ("A polygon", [corner / 4 for corner in corners]),
        "fill": ("Filling", [next(nucleus)]),
        "brush": ("A stroke and its quick fit", across(next(nucleus), 30)),
    }
    for tool, (action, points) in gestures.items():
        with player.during(action):
            player.do(tool)
            player.drag(*points)
            wait_for(lambda: not view.quick_fit.is_waiting)
    for command, action in (
        ("undo", "Undo and redo"),
        ("redo", "Undo and redo"),
        ("doubt", "The next doubtful spot"),
        ("fit", "The next doubtful spot"),
        ("accept", "Enter"),
        ("back", "Going back to a label"),
    ):
        with player.during(action):
            player.do(command)
            wait_for(lambda: view.canvas.is_sharp and not editor.is_submitting)
    player.do("pause")
    player.look_into(history="An item's history")
    for _ in range(2):
        with player.during("Changing the theme"):
            player.do("light")
            wait_for(lambda: player.view and player.view.canvas.is_sharp)


def sort(player):
    view = player.view
    player.do("pause")
    with player.during("The Review queue"):
        player.do("review_queue")
        wait_for(lambda: not view.queues.current.is_loading)
    with player.during("The Trust view"):
        player.do("trust")
        trust = player.dialog(TrustView)
        for row in range(trust.questions.count()):
            trust.questions.setCurrentRow(row)
            rest(0.05)
        trust.reject()
    with player.during("The spot-check plan"):
        player.do("guarantee")
        plan = player.dialog(PlanDialog)
        wait_for(plan.checks.isEnabled)
        plan.reject()
    player.look_into(
        gallery="The gallery",
        costs="The costs of errors",
        versions="The model's versions",
        classes="The classes",
        export="The export dialog",
        restore="The list of backups",
    )
    player.do("pause")
    for command in ("review_queue", "checks"):
        with player.during("Asking for random checks"):
            player.do(command)
            wait_for(lambda: not view.queues.current.is_loading)
        for _ in range(4):
            with player.during("Answering, and the next item's rank"):
                player.do("class_1")
                wait_for(lambda: view.canvas.is_sharp)
    player.do("back")
    player.do("label_queue")
    player.end_a_job()


def score(player):
    view = player.view
    wait_for(lambda: view.list.entries)

    def settle():
        wait_for(lambda: view.controller.is_settled and view.current.scored)

    with player.during("Stepping through the cases"):
        for _ in range(3):
            player.do("next_case")
            settle()
    with player.during("Finding a case"):
        for text in ("p", "p4", ""):
            view.list.search.setText(text)
            rest(0.05)
    with player.during("Opening the large slide"):
        view.list.chosen.emit(4)
        settle()
        player.wait_until_ready()
    with player.during("Doubtful fields and nuclei"):
        for command in ("doubtful_field", "doubt", "doubt"):
            player.do(command)
    with player.during("Flipping nuclei, and undo"):
        view.canvas.magnify(20)
        middle = view.canvas.view.viewRect()
        nucleus = view.current.scored.nuclei(from_qt(middle))[0]
        view.canvas.centre_on(QPointF(*(place := (float(nucleus["x"]), float(nucleus["y"])))))
        player.drag(place)
        settle()
        player.do("undo")
    with player.during("Moving a threshold"):
        view.findChild(QTabWidget).setCurrentIndex(1)
        for value in (0.3, 0.32, 0.35):
            view.stains.boxes[0].setValue(value)
            rest(0.05)
        wait_for(lambda: view.current.scorer.inputs.basis.thresholds[0] == 0.35)
    player.do("fit")
    side = view.current.slide.bounds.width
    corners = [side * np.array(xy) for xy in ((0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9))]
    for tool, action in (("include", "Outlining a region"), ("hotspot", "Moving the hotspot")):
        with player.during(action):
            player.do(tool)
            player.drag(*corners)
            settle()
    with player.during("Two slides side by side"):
        player.do("side_by_side")
        rest(0.3)
        player.do("side_by_side")
    player.look_into(
        slide_patient="A slide's patient",
        read_names="Patients from file names",
        protocols="The protocols",
    )
    with player.during("The audit"):
        player.do("audit")
        audit = player.dialog()
        for _ in range(10):
            wait_for(lambda: audit.frames.view.draft)
            rest(GLANCE_SECONDS + 0.02)
            QTest.keyClick(audit, Qt.Key.Key_Z)
        wait_for(lambda: audit.is_at_ending)
        rest(0.1)
        audit.reject()
        settle()
    with player.during("Signing"):
        player.do("sign")
        signing = player.dialog()
        signing.decisions[Decision.ACCEPTED].click()
        signing.vouches.setChecked(True)
        signing.accept()
        wait_for(lambda: view.current.slide_id != 4, limit=60)
        settle()
    player.end_a_job()
    player.switch_views("labelling", "scoring")


JOBS = {
    "outlining": (outline, window_studies.make_outlining, [(648,), (2048,)]),
    "sorting": (sort, window_studies.make_sorting, [(10_000,), (100_000,)]),
    "scoring": (score, window_studies.make_scoring, [(100, 7), (1000, 22)]),
}


def play(scratch, job, folders):
    """Returns the stalls in each of these studies."""
    player, stalls = Player(open_window(scratch)), []
    with player.during(_STARTING):
        wait_for(TORCH_THREAD.submit(int).done)
    for folder in folders:
        shutil.rmtree(copy := folder / "copy", ignore_errors=True)
        player.open(shutil.copytree(folder / "study", copy))
        JOBS[job][0](player)
        player.close()
        stalls.append(player.stalls.longest)
        player.stalls.longest = {_STARTING: stalls[0][_STARTING]}
    player.window.close()
    return stalls


def made(parent, job, size):
    folder = parent / "-".join(map(str, (job, *size)))
    if not folder.exists():
        in_own_process(JOBS[job][1], folder, *size)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=JOBS)
    parser.add_argument("--keep", type=Path, help="a folder for the studies")
    options, measures = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        for job in [options.only] if options.only else JOBS:
            sizes = JOBS[job][2][options.quick :]
            folders = [made(options.keep or Path(name), job, size) for size in sizes]
            stalls = in_own_process(play, Path(name) / job, job, folders)
            print(f"\n{job.capitalize():<40}", *(f"{size!s:>16}" for size in sizes))
            for action in stalls[-1]:
                cells = ("{:.0f} ({:3.0f})".format(*each[action]) for each in stalls)
                print(f"  {action:<38}", *(f"{cell:>16}" for cell in cells), flush=True)
            worst = max(clock for each in stalls for clock, _ in each.values())
            measures.append(
                Measure(f"Longest stall, {job} (ms)", [worst], at_most=LONGEST_STALL_MS)
            )
    print("\nIn ms by the clock. The thread's own processor time is in brackets.\n")
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
