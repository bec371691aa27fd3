"""What the benchmarks share: the real window, frame timing, and peak memory."""

import multiprocessing
import os
import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter

import numpy as np
from PySide6.QtCore import QEvent, QEventLoop, QPointF, Qt, QTimer
from PySide6.QtWidgets import QApplication

from dubito_app.window.launch import prepare
from dubito_app.window.main_window import MainWindow
from tests.benchmarks.measures import DATA, Measure, report  # noqa: F401

FRAME_SECONDS = 1 / 60


def run_dubito(*words):
    command = [sys.executable, "-m", "dubito_app", *words]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def open_window(scratch):
    """The window as `dubito` opens it, with its preferences kept in `scratch`."""
    os.environ["DUBITO_HOME"] = str(scratch / "home")
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    prepare(QApplication([]))
    window = MainWindow()
    window.showNormal()
    window.resize(1400, 860)
    window.activateWindow()
    wait_for(window.isActiveWindow)
    return window


def rest(seconds):
    """Run the event loop, as the app does when nobody touches it."""
    loop = QEventLoop()
    timer = QTimer(timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(loop.quit)
    timer.start(max(0, round(1000 * seconds)))
    loop.exec()


def wait_for(condition, every=0.02, limit=900):
    deadline = perf_counter() + limit
    while not condition():
        if perf_counter() > deadline:
            raise TimeoutError("The window did not reach the expected state.")
        rest(every)


def frame_times(count, act):
    """Milliseconds from when each frame was due, at 60 a second, until `act(k)` was painted."""
    times, due = [], perf_counter()
    for k in range(count):
        rest(due - perf_counter())
        began = min(due, perf_counter())
        act(k)
        for _ in range(3):  # The scene tells the view, and the view asks for a repaint.
            QApplication.processEvents()
        times.append(1000 * (perf_counter() - began))
        due = max(due + FRAME_SECONDS, perf_counter())
    return times


def pan_times(hand, count, offset=lambda k: QPointF(40 * np.sin(k / 9), 30 * np.sin(k / 7))):
    """Drag the image with the right button, which repaints all of it with its overlays."""
    right, none, start = Qt.MouseButton.RightButton, Qt.MouseButton.NoButton, QPointF(300, 300)
    hand.mouse(QEvent.Type.MouseButtonPress, start, right, right)
    times = frame_times(
        count, lambda k: hand.mouse(QEvent.Type.MouseMove, start + offset(k + 1), none, right)
    )
    hand.mouse(QEvent.Type.MouseButtonRelease, start, right, none)
    return times


def in_own_process(function, *arguments):
    """So that each run has its own peak of memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def memory_gb():
    """What is resident now. Linux only."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e9


def peak_memory_gb():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
