import gc

import pytest

from dubito.foreground import FOREGROUND
from dubito.learning.schedule import RoundSchedule
from dubito.service.labelling import editor as editing
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.main_window import MainWindow
from dubito_app.window.training.loop_bridge import TORCH_THREAD
from tests.support.annotator import Annotator

PATIENCE = 60_000


@pytest.fixture
def window(qtbot, monkeypatch):
    monkeypatch.setattr(editing, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(FOREGROUND, "_thread", 0)  # Later tests have no window.
    monkeypatch.setattr(PRIVACY_MODE, "is_on", False)  # Even if this test fails while presenting.
    gc.disable()  # As in the app, Qt objects are never collected on another thread.
    window = MainWindow(
        RoundSchedule(first_round=1, longest_round=1, least_settle=0.5, most_settle=0.5)
    )
    window.showNormal()
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    yield window
    qtbot.waitUntil(lambda: not window.jobs.must_finish, timeout=PATIENCE)
    assert window.close()
    TORCH_THREAD.submit(int).result(timeout=60)
    window.deleteLater()
    qtbot.wait(1)
    gc.collect()
    gc.enable()


@pytest.fixture
def hand(window):
    return Annotator(window)


@pytest.fixture
def until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)


@pytest.fixture
def opened(window, until):
    """Opens a study, given as a folder or as an open `Study`, and waits for its first item."""

    def open_study(study):
        if hasattr(study, "folder"):
            study.close()
        window.open_study(getattr(study, "folder", study))
        until(lambda: window.workspace)
        window.switch_view(is_scoring=False)
        window.turns.finish()
        until(lambda: window.workspace.editor.item and window.workspace.is_ready)
        return window.workspace

    return open_study
