"""Every main view and dialog can be read in full on a screen of 1280 x 720."""

import pytest
from PySide6.QtWidgets import QDialog, QLabel

from dubito_app import theme
from tests.app.test_cases import Pathologist
from tests.support.annotator import shown
from tests.support.layout import SCREEN, faults_of


@pytest.fixture
def walk(window, qtbot, until):
    """Returns the faults of the view in the window, and of the dialogs of some commands."""
    window.resize(SCREEN)

    def faults(*commands):
        qtbot.wait(80)  # The panels take their sizes a moment after the view.
        found = faults_of(window)
        for name in commands:
            window.commands[name].trigger()
            until(lambda: shown(window, QDialog) and not is_busy(window))
            for _ in range(10):  # New words are laid out a few turns after they are set.
                qtbot.wait(1)
                if not (seen := faults_of(dialog := shown(window, QDialog))):
                    break
            found += seen
            dialog.reject()
        return found

    return faults


def is_busy(window):
    return window.workspace is not None and window.workspace.file_actions.busy


def test_the_check_finds_clipped_text_and_a_dialog_that_is_too_tall(window):
    dialog, words = QDialog(window), QLabel("Age-related macular degeneration")
    words.setFixedSize(40, 800)
    dialog.setLayout(theme.column(words))
    dialog.show()
    too_tall, clipped = faults_of(dialog)
    assert "needs" in too_tall and "clipped" in clipped


def test_the_opening_screen_and_outlines(walk, opened, trained_folder):
    assert not walk("new", "join", "keys")
    view = opened(trained_folder)
    assert not walk("export", "versions", "classes", "share")
    assert view.canvas.legend.isVisible()
    assert view.canvas.rect().contains(view.canvas.legend.geometry())


def test_whole_images(walk, opened, well_taught):
    opened(well_taught("multilabel"))
    assert not walk("gallery", "costs", "network", "overview")


def test_cases_keep_their_width_between_views(walk, window, hand, until, counted_folder):
    doctor = Pathologist(window, hand, until)
    doctor.open(counted_folder)
    assert not walk("sign", "protocols", "read_names", "export")
    width = doctor.view.list.width()
    for is_scoring in (False, True, False, True):
        window.switch_view(is_scoring)
        window.turns.finish()
    assert not walk() and doctor.view.list.width() == width
