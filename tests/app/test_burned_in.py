import zipfile

import numpy as np
import pytest
from PySide6.QtWidgets import QDialog, QFileDialog

from dubito.errors import UnreadableFileError
from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.tile_cache import Pixels, Tile
from dubito_app.window.presentation.burned_in_dialog import BurnedInDialog
from dubito_app.window.presentation.figure import figure_of
from tests.support.annotator import shown
from tests.support.clinical import write_dicom

MAGENTA = 255, 0, 255


def captioned_study(folder, task=TaskKind.SEGMENT):
    """Its two images are magenta, which nothing else in the window is."""
    with Study.create(folder / "study", ["a", "b"], Settings(task=task)) as study:
        for k, tags in enumerate([{"BurnedInAnnotation": "YES"}, {"Modality": "US"}]):
            pixels = np.full((64, 64, 3), MAGENTA, np.uint8)
            pixels[k] = 0
            study.catalogue.add([write_dicom(folder / f"{k}.dcm", pixels, "RGB", **tags)])
    return study.folder


def shows_it(picture):
    picture = picture.convertToFormat(picture.Format.Format_RGB32)
    values = np.frombuffer(picture.constBits(), np.uint8).reshape(-1, 4).astype(int)
    return bool((abs(values[:, :3] - MAGENTA).max(axis=1) < 40).any())


@pytest.fixture
def present(window):
    def switch():
        window.commands["present"].trigger()
        window.turns.finish()

    yield switch
    if PRIVACY_MODE.is_on:
        switch()


def test_the_command_leaves_them_out_and_names_the_option(dubito, tmp_path):
    folder, out = captioned_study(tmp_path), tmp_path / "talk.dubito"
    for options, count in (((), 0), (("--include-burned-in",), 2)):
        said = dubito("pack", folder, "--out", out, *options)
        assert ("--include-burned-in" in str(said)) == (count == 0)
        with zipfile.ZipFile(out) as archive:
            assert sum(name.startswith("images/") for name in archive.namelist()) == count


def test_the_window_shows_each_before_it_is_packed_or_presented(
    window, opened, until, present, tmp_path
):
    def presented(item_id):
        window.workspace.navigator.go_to(item_id)
        until(lambda: window.workspace.editor.item.id == item_id and window.workspace.is_ready)
        return shows_it(figure_of(window.workspace.canvas))

    opened(captioned_study(tmp_path))
    window.commands["pack"].trigger()
    shown(window, QDialog, "Pack the study").accept()
    until(lambda: shown(window, BurnedInDialog))
    dialog = shown(window, BurnedInDialog)
    until(lambda: dialog.agree.isEnabled() and shows_it(dialog.grab().toImage()))
    dialog.keep_out.click()
    until(dialog.agree.isEnabled)
    dialog.agree.click()
    shown(window, QFileDialog).reject()
    present()
    until(lambda: window.workspace.editor.item)
    assert (presented(1), presented(2)) == (False, True)


@pytest.mark.parametrize("task", [TaskKind.SEGMENT, TaskKind.CLASSIFY])
def test_no_list_or_gallery_draws_them_while_presenting(
    window, opened, until, present, tmp_path, task
):
    opened(captioned_study(tmp_path, task))
    until(lambda: shows_it(window.grab().toImage()))
    present()
    until(lambda: window.workspace.editor.item and window.workspace.is_ready)
    until(lambda: "stays hidden" in window.workspace.image_area.banner.advice.text)
    study = window.workspace.session.study
    for item in study.items.several([1, 2]):
        with pytest.raises(UnreadableFileError, match="stays hidden"):
            Pixels(study.images).draw(Tile.showing(item, item.level0, 64))
    assert not shows_it(window.grab().toImage())
