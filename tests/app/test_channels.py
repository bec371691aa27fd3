import pytest
from skimage.measure import regionprops

import dubito
from dubito.service import channels
from dubito_app.window.study.channel_dialog import ChannelDialog
from tests.support.annotator import shown
from tests.support.fluorescence import write_panel


def test_the_channel_is_told_and_changed_and_a_cell_is_measured(
    window, opened, hand, until, tmp_path
):
    planes, nuclei, classes = write_panel(path := tmp_path / "images" / "a.tif")
    with dubito.create_study(tmp_path / "s", preset="nuclei") as study:
        dubito.add_images(study, path)
    view = opened(tmp_path / "s")
    panel = view.channel_panel
    until(lambda: "“DAPI”, by its name" in panel.nuclear.text() and view.editor.shown)
    view.image_panel.parent().parent().parent().parent().setCurrentIndex(1)
    cell = next(r for r in regionprops(nuclei, planes["CD3"]) if classes[*r.coords[0]] == 2)
    hand.hover(*cell.centroid[::-1])
    until(lambda: panel.means.topLevelItem(0).text(1))
    name, mean = (panel.means.topLevelItem(0).text(column) for column in (0, 1))
    assert name == "CD3"
    assert float(mean.replace(",", "")) == pytest.approx(cell.intensity_mean, rel=0.1)

    view.file_actions.ask_for_channel(panel.channels)
    dialog = shown(window, ChannelDialog)
    dialog.box.setCurrentText("Keratin")
    dialog.accept()
    until(lambda: "“Keratin”, as chosen" in panel.nuclear.text())
    until(lambda: view.editor.shown and view.editor.shown.version_id == 2)
    assert channels.chosen_channel(view.session) == "Keratin"
