"""Slides, DICOM, imports and exports through the window."""

import json

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

from dubito.study.settings import Settings
from dubito.study.study import Study
from dubito_app.window.files.export_dialog import ExportDialog
from dubito_app.window.files.import_dialog import ImportDialog
from dubito_app.window.study.scale_dialog import ScaleDialog
from dubito_app.window.widgets import dialogs
from tests.support.annotator import LEFT, NONE, colour_at, drop
from tests.support.clinical import GLASS, stained, write_dicom, write_slide
from tests.support.synthetic import blobs, label, write_blobs

Key = Qt.Key


@pytest.fixture
def showing(opened, tmp_path):
    def open_files(*paths):
        with Study.create(tmp_path / "s", ["a"], Settings(field_side=128)) as study:
            study.catalogue.add(paths)
        return opened(tmp_path / "s")

    return open_files


def press(dialog, title):
    button = next(b for b in dialog.buttons.buttons() if b.text().startswith(title))
    QTest.mouseClick(button, LEFT)


def test_a_slide_from_the_whole_to_a_field_in_place(showing, tmp_path, hand, until):
    pixels = np.pad(stained((512, 1024))[0], ((0, 256), (0, 0), (0, 0)), constant_values=GLASS)
    workspace = showing(write_slide(tmp_path / "a.svs", pixels, mpp=0.25))
    canvas = workspace.canvas
    hand.key(Key.Key_4, Qt.KeyboardModifier.AltModifier)
    length, words, power = canvas.scale_bar.reading
    assert (canvas.zoom, length, words, power) == (pytest.approx(0.5), 100, "50 µm", "20×")
    QTest.mouseClick(canvas.overview, LEFT, pos=canvas.overview.rect().center())
    assert canvas.view.viewRect().center().x() == pytest.approx(512, abs=10)
    hand.key(Key.Key_O)
    assert not canvas.overview.isVisible()

    on_glass = canvas.to_widget(QPointF(900, 700))
    hand.mouse(QEvent.Type.MouseButtonDblClick, on_glass, LEFT, LEFT)
    until(lambda: workspace.counts.items == 9)
    item = workspace.editor.item
    assert (item.level0.x, item.level0.y, workspace.counts.items) == (768, 512, 9)
    until(lambda: workspace.is_ready)
    hand.stroke((20, 60), (100, 60))
    hand.key(Key.Key_Return)
    assert workspace.session.study.labels.raster(1).shape == (128, 128)
    hand.key(Key.Key_O)
    until(lambda: colour_at(workspace, QPointF(768 + 120, 512 + 121))[0] < 180)


def test_the_visible_fields_are_computed_and_the_rest_is_marked(
    opened, trained, tmp_path, hand, until
):
    trained.catalogue.add(
        [write_slide(tmp_path / "a.svs", np.full((512, 8192, 3), (230, 170, 200), np.uint8))]
    )
    fields = trained.items.of_image(13)
    trained.close()
    workspace = opened(trained.folder)
    hand.key(Key.Key_P, Qt.KeyboardModifier.ControlModifier)
    far = next(f for f in fields[4:] if workspace.session.study.items.get(f.id).dhc is None)
    workspace.navigator.go_to(far.id)
    until(lambda: workspace.session.study.items.get(far.id - 1).dhc is not None)
    assert workspace.session.study.scores.fresh_count(workspace.loop_bridge.active_id) < 12 + len(
        fields
    )
    assert workspace.overlays.marks.isVisible()


def test_window_presets_and_frames_change_the_screen_and_not_the_model(
    showing, tmp_path, hand, until
):
    slices = np.stack([np.full((64, 64), hu + 1024, np.uint16) for hu in (40, 140, -600)])
    path = write_dicom(
        tmp_path / "ct",
        slices,
        RescaleSlope=1,
        RescaleIntercept=-1024,
        WindowCenter=40,
        WindowWidth=400,
    )
    workspace = showing(path)
    workspace.image_area.frames.setValue(0)
    seen = workspace.session.study.image_of(workspace.editor.item)
    before = seen.read(seen.bounds).copy(), seen.normalisation()

    def shows(grey):
        until(lambda: abs(colour_at(workspace, QPointF(30, 30))[0] - grey) <= 1)

    shows(128)
    hand.key(Key.Key_Period)
    assert workspace.editor.item.frame == 1
    shows(192)
    until(lambda: workspace.displays.defaults)
    hand.hover(30, 30)
    until(lambda: "140 HU" in workspace.window().status.pointer.text())
    workspace.image_panel.presets.textActivated.emit("Lung")
    shows(253)
    hand.key(Key.Key_L)
    hand.mouse(QEvent.Type.MouseButtonPress, QPointF(200, 200), LEFT, LEFT)
    hand.mouse(QEvent.Type.MouseMove, QPointF(200, 325), NONE, LEFT)
    hand.release()
    assert workspace.image_panel.window_words.text() == "Level 150, width 1,500"
    shows(126)
    assert not workspace.editor.draft.touched
    assert np.array_equal(seen.read(seen.bounds), before[0]) and seen.normalisation() == before[1]


def test_a_channel_can_be_hidden(showing, tmp_path, until):
    planes = np.zeros((2, 64, 64), np.uint16)
    planes[:, 20:40] = 900
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, metadata={"axes": "CYX"})
    workspace = showing(tmp_path / "a.tif")
    assert colour_at(workspace, QPointF(30, 30)).tolist() == [255, 255, 255]
    until(lambda: workspace.image_panel.stains)
    workspace.image_panel.stains[1].visible.click()
    until(lambda: colour_at(workspace, QPointF(30, 30)).tolist() == [0, 255, 0])


def test_a_missing_scale_is_asked_for_and_can_be_typed(showing, tmp_path, until, window):
    workspace = showing(write_slide(tmp_path / "a.svs", stained((512, 512))[0], mpp=None))
    assert (workspace.image_area.banner.advice.action, workspace.counts.items) == ("scale", 16)
    window.commands["scale"].trigger()
    QTest.keyClicks(window.findChild(ScaleDialog).size_box, "0,25\r")
    until(lambda: workspace.counts.items == 4 and workspace.editor.item)
    assert workspace.image_panel.scale.text() == "0.25 µm per pixel. The model works at 0.5 µm."


def test_dropped_outlines_are_mapped_then_exported(opened, study, tmp_path, until, window):
    ring = [[0, 0], [9, 0], [9, 9], [0, 9]]
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [np.add(ring, 20 * k).tolist()]},
            "properties": {"classification": name},
        }
        for k, name in enumerate(("<b>Tumor", "Fold"))
    ]
    (tmp_path / "unnamed.geojson").write_text(json.dumps(features))
    workspace = opened(study)
    item = workspace.editor.item
    drop(window, tmp_path / "unnamed.geojson")
    until(lambda: window.findChild(dialogs.Message))
    press(window.findChild(dialogs.Message), "They are for")
    until(lambda: window.findChild(ImportDialog))
    dialog = window.findChild(ImportDialog)
    for term, box in dialog.table.boxes.items():
        box.setCurrentText({"<b>Tumor": "blob", "Fold": "Not labelled"}[term.key])
    dialog.background.setChecked(True)
    QTest.keyClick(dialog.rater, Key.Key_Return)
    until(lambda: workspace.counts.labelled == 1)
    assert workspace.editor.draft.strokes[[5, 15, 25], [5, 15, 25]].tolist() == [1, 0, -1]

    window.commands["export"].trigger()
    dialog = window.findChild(ExportDialog)
    dialog.file_names.setChecked(True)
    dialog.forms["geojson"].setChecked(True)
    QTest.keyClick(dialog.folder, Key.Key_Return)
    until(lambda: "Exported 1 label" in workspace.image_area.banner.advice.text)
    assert (tmp_path / "study export" / f"{item.path.stem}.geojson").exists()


def test_adding_shows_progress_and_can_be_stopped(opened, study, tmp_path, until):
    workspace = opened(study)
    workspace.file_actions.add(write_blobs(tmp_path / "more", 1500, first=100))
    dialog = workspace.file_actions.jobs.dialog
    until(lambda: "of 1,500" in dialog.labelText())
    QTest.mouseClick(dialog.findChild(QPushButton), LEFT)
    until(lambda: not workspace.file_actions.busy)
    assert workspace.image_area.banner.advice.text.startswith("Stopped.")
    assert workspace.counts.items < 1512


def test_moved_images_are_offered_for_relinking(opened, study, tmp_path, until):
    label(study, 1)
    (tmp_path / "images").rename(tmp_path / "archive")
    workspace = opened(study)
    until(lambda: workspace.image_area.banner.advice.action == "relink")
    workspace.file_actions.relink(tmp_path)
    until(lambda: workspace.canvas.is_sharp and not workspace.file_actions.broken)
    assert np.array_equal(workspace.session.study.labels.raster(1), blobs(0)[1])
