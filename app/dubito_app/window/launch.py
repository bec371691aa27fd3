"""Starting and ending the process that shows the window."""

import builtins
import ctypes
import logging
import os
import platform
import sys
from pathlib import Path
from time import monotonic
from typing import NoReturn

import cv2
from PySide6.QtCore import QAbstractEventDispatcher, QTimer
from PySide6.QtWidgets import QApplication

from dubito.errors import DubitoError
from dubito.foreground import FOREGROUND
from dubito.learning.tasks.registry import warm_up
from dubito_app import log
from dubito_app.window.garbage import GarbageCollector
from dubito_app.window.main_window import MainWindow
from dubito_app.window.study.maintenance_actions import RestoreDialog
from dubito_app.window.training.loop_bridge import TORCH_THREAD
from dubito_app.window.widgets import dialogs

_LONGEST_SCREENSHOT_WAIT_SECONDS = 60
_M_ARENA_MAX = -8


def prepare(app: QApplication, opens_study: bool = False) -> None:
    """Name the application, and keep background work from delaying its frames.

    A study that opens at once warms torch up itself, after its first prediction.
    """
    # PySide inspects each module that is imported, for a feature that Dubito does not use. That is
    # slow, and breaks pydantic's import if two threads are at it.
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
    app.setApplicationName("Dubito")
    sys.setswitchinterval(0.0005)
    QAbstractEventDispatcher.instance().aboutToBlock.connect(FOREGROUND.end_work)
    cv2.setNumThreads(0)
    if platform.libc_ver()[0] == "glibc":
        # It would keep a heap for each thread, and each would hold on to its largest job.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    GarbageCollector(app)
    if not opens_study:
        TORCH_THREAD.submit(warm_up)


def launch(study: Path | None, demo: tuple[str, bool] | None, screenshot: Path | None) -> NoReturn:
    app = QApplication(sys.argv[:1])
    prepare(app, opens_study=study is not None or demo is not None)
    window = MainWindow()
    sys.excepthook = lambda kind, error, trace: explain(window, error)
    window.show()
    if study is not None:
        window.open_study(study)
    if demo is not None:
        window.demos.open(*demo)
    if screenshot is not None:
        _photograph_when_ready(window, screenshot)
    status = app.exec()
    # The study is closed and whole. Leaving at once spares a wait for the last step of torch.
    logging.shutdown()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def explain(window: MainWindow, error: BaseException) -> None:
    """An error that nothing caught. One message is enough, however often it comes."""
    words = log.unexpected(error)
    if window.findChild(dialogs.Message) is None:
        dialogs.tell(window, "Dubito", str(error) if isinstance(error, DubitoError) else words)


def _photograph_when_ready(window: MainWindow, path: Path) -> None:
    deadline = monotonic() + _LONGEST_SCREENSHOT_WAIT_SECONDS

    def check() -> None:
        is_ready = window.workspace.is_ready if window.workspace else window.jobs.dialog is None
        if (is_ready and not window.turns.isActive()) or monotonic() > deadline:
            timer.stop()
            QTimer.singleShot(500, photograph)

    def photograph() -> None:
        refusal = window.findChild(dialogs.Message) or window.findChild(RestoreDialog)
        if refusal is not None:
            print(refusal.words.text(), file=sys.stderr)
        elif not (saved := window.grab().save(str(path))):
            print(f"The picture could not be saved as “{path}”.", file=sys.stderr)
        window.close_study()
        QApplication.exit(0 if refusal is None and saved else 1)

    timer = QTimer(window, interval=100)
    timer.timeout.connect(check)
    timer.start()
