"""The session owns the study and its loop, and a view only looks at them."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QDockWidget

from dubito.images.windows import Window
from dubito.learning.events import Activity


def test_a_round_goes_on_through_a_change_of_view_and_theme(window, opened, trained_folder, until):
    opened(trained_folder)
    runner = window.session.runner
    versions = len(runner.versions())
    runner.loop.train(1)
    until(lambda: runner.working.activity is Activity.TRAINING)
    window.switch_view(is_scoring=True)
    window.turns.finish()
    window.commands["light"].trigger()
    window.commands["light"].trigger()
    window.turns.finish()
    window.switch_view(is_scoring=False)
    window.turns.finish()
    assert window.session.runner is runner and runner.device_name
    until(lambda: len(window.workspace.loop_bridge.versions) > versions)
    until(lambda: window.workspace.is_ready)


def test_a_pause_outlasts_the_view(window, opened, trained_folder, until):
    opened(trained_folder)
    window.commands["pause"].trigger()
    window.switch_view(is_scoring=True)
    window.switch_view(is_scoring=False)
    window.turns.finish()
    assert window.commands["pause"].isChecked()
    until(lambda: window.session.runner.working.activity is Activity.PAUSED)


def test_stopped_counting_and_display_settings_outlast_the_view(
    window, opened, trained_folder, until
):
    opened(trained_folder)
    window.switch_view(is_scoring=True)
    window.turns.finish()
    window.commands["stop_counting"].trigger()
    until(lambda: window.workspace.displays.defaults)
    window.workspace.displays.set_window(Window(10, 90))
    window.commands["light"].trigger()
    window.commands["light"].trigger()
    window.turns.finish()
    until(lambda: window.workspace.displays.defaults)
    assert window.workspace.worklist.is_stopped
    assert window.workspace.displays.current.window == Window(10, 90)


def test_a_view_comes_in_later_turns_and_is_then_painted(window, opened, trained_folder, until):
    opened(trained_folder).findChild(QDockWidget, "Queues").setFloating(True)
    window.close_study()
    window.enter_study(trained_folder)
    assert window.workspace is None and not window.updatesEnabled()
    until(window.updatesEnabled)
    floating = window.workspace.findChild(QDockWidget, "Queues")
    assert floating.isFloating() and floating.widget().updatesEnabled()
    assert window.workspace.canvas.updatesEnabled()


def test_a_window_that_is_resized_between_turns_is_painted(window, trained_folder, until):
    class Watcher(QObject):
        def eventFilter(self, watched, event):
            seen.add(event.type())
            return False

    seen = set()
    window.resize(1000, 700)
    window.enter_study(trained_folder)
    window.status.installEventFilter(Watcher(window))
    until(lambda: window.workspace and QEvent.Type.Paint in seen)


def test_a_study_can_be_left_before_its_view_has_come(window, trained_folder):
    window.enter_study(trained_folder)
    assert window.close_study() and window.updatesEnabled()
    assert window.workspace is None and window.session is None
