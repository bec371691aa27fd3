"""The session owns the study and its loop, and a view only looks at them."""

from dubito.images.windows import Window
from dubito.learning.events import Activity


def test_a_round_goes_on_through_a_change_of_view_and_theme(window, opened, trained_folder, until):
    opened(trained_folder)
    runner = window.session.runner
    versions = len(runner.versions())
    runner.loop.train(1)
    until(lambda: runner.working.activity is Activity.TRAINING)
    window.switch_view(is_scoring=True)
    window.commands["light"].trigger()
    window.commands["light"].trigger()
    window.switch_view(is_scoring=False)
    assert window.session.runner is runner and runner.device_name
    until(lambda: len(window.workspace.loop_bridge.versions) > versions)
    until(lambda: window.workspace.is_ready)


def test_a_pause_outlasts_the_view(window, opened, trained_folder, until):
    opened(trained_folder)
    window.commands["pause"].trigger()
    window.switch_view(is_scoring=True)
    window.switch_view(is_scoring=False)
    assert window.commands["pause"].isChecked()
    until(lambda: window.session.runner.working.activity is Activity.PAUSED)


def test_stopped_counting_and_display_settings_outlast_the_view(
    window, opened, trained_folder, until
):
    opened(trained_folder)
    window.switch_view(is_scoring=True)
    window.commands["stop_counting"].trigger()
    until(lambda: window.workspace.displays.defaults)
    window.workspace.displays.set_window(Window(10, 90))
    window.commands["light"].trigger()
    window.commands["light"].trigger()
    until(lambda: window.workspace.displays.defaults)
    assert window.workspace.worklist.is_stopped
    assert window.workspace.displays.current.window == Window(10, 90)
