from collections import Counter

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from dubito_app.window.actions.table import specs_for
from dubito_app.window.study.new_study import NewStudyDialog
from dubito_app.window.widgets import dialogs
from tests.support.annotator import LEFT, NONE, drop
from tests.support.synthetic import save, write_blobs


@pytest.mark.parametrize(
    ("settings", "is_scoring"),
    [
        (Settings(), False),
        (Settings(), True),
        (Settings(TaskKind.MULTILABEL, staining=True), False),
    ],
)
def test_no_two_actions_share_a_key(settings, is_scoring):
    keys = Counter(
        QKeySequence(key).toString() for s in specs_for(settings, is_scoring) for key in s.keys
    )
    assert "" not in keys and max(keys.values()) == 1


def test_a_dropped_folder_becomes_a_study(window, tmp_path, until):
    write_blobs(tmp_path, 3)
    (tmp_path / "images/<b>torn.png").write_bytes(b"\x89PNG torn")
    drop(window, tmp_path / "images")
    dialog = window.findChild(NewStudyDialog)
    dialog.place.setText(str(tmp_path / "studies"))
    QTest.keyClick(dialog.classes, Qt.Key.Key_Return)
    assert "at least one class" in dialog.error.text()
    QTest.keyClicks(dialog.classes, "<i>Tumour, Stroma\r")
    until(lambda: window.workspace)
    until(lambda: window.workspace.editor.item and not window.workspace.file_actions.busy)
    assert [c.name for c in window.workspace.session.study.classes] == ["<i>Tumour", "Stroma"]
    assert window.workspace.counts.items == 3
    assert (
        "<b>torn.png”\nThe file is damaged"
        in window.findChild(dialogs.Message).detail.toPlainText()
    )
    worded = [label for label in window.workspace.findChildren(QLabel) if label.text()]
    assert {label.textFormat() for label in worded} == {Qt.TextFormat.PlainText}
    window.close_study()
    assert window.welcome.recent.topLevelItem(0).text(0) == "images"


def test_the_overlay_lies_on_its_pixels_and_one_key_hides_it(opened, study, hand):
    workspace = opened(study)
    plain = [hand.colour_of(x, 40) for x in (29, 30, 31)]
    workspace.pen.resize(1)
    hand.stroke((30, 5), (30, 60))
    hand.hover(0, 0)
    painted = [hand.colour_of(x, 40) for x in (29, 30, 31)]
    assert [(a != b).any() for a, b in zip(plain, painted, strict=True)] == [False, True, False]
    hand.key(Qt.Key.Key_H)
    assert (hand.colour_of(30, 40) == plain[1]).all()
    hand.key(Qt.Key.Key_H)
    workspace.overlays.label.opacity.setValue(100)
    assert hand.colour_of(30, 40).tolist() == [0x00, 0xD9, 0xA3]
    workspace.overlays.label.form.setCurrentText("Outline")
    assert (hand.colour_of(30, 40) == plain[1]).all()


def test_the_heatmap_and_the_values_under_the_pointer(opened, trained_folder, hand, window):
    workspace = opened(trained_folder)
    entropy = workspace.editor.shown.prediction.maps["entropy"]
    y, x = np.unravel_index(entropy.argmax(), entropy.shape)
    workspace.overlays.prediction.visible.setChecked(False)
    hot = hand.colour_of(x, y)
    workspace.overlays.heat.visible.setChecked(False)
    assert abs(hot - hand.colour_of(x, y)).max() > 20
    hand.hover(x, y)
    assert f"x {x}, y {y}" in window.status.pointer.text()
    assert f"Overall doubt {entropy[y, x]:.2f}" in window.status.pointer.text()


def test_space_pans_without_painting_and_strokes_land_after_it(opened, study, hand):
    workspace = opened(study)
    hand.key(Qt.Key.Key_Plus)
    before = hand.over(10, 10)
    QTest.keyPress(workspace.canvas, Qt.Key.Key_Space)
    hand.mouse(QEvent.Type.MouseButtonPress, QPointF(100, 100), LEFT, LEFT)
    hand.mouse(QEvent.Type.MouseMove, QPointF(160, 130), NONE, LEFT)
    hand.release()
    QTest.keyRelease(workspace.canvas, Qt.Key.Key_Space)
    assert (hand.over(10, 10) - before).toPoint() == QPoint(60, 30)
    assert not workspace.editor.draft.touched
    workspace.pen.resize(1)
    hand.stroke((12, 34))
    assert np.argwhere(workspace.editor.draft.strokes == 1).tolist() == [[34, 12]]


def test_filters_narrow_a_queue_and_a_click_opens_an_item(opened, trained_folder, until):
    workspace = opened(trained_folder)
    queue = workspace.queues.label
    queue.status.setCurrentText("Labelled")
    queue.split.setCurrentText("Test")
    until(lambda: queue.model.ids == [12, 11, 10])
    middle = queue.table.visualRect(queue.model.index(1)).center()
    QTest.mouseClick(queue.table.viewport(), LEFT, pos=middle)
    assert workspace.editor.item.id == 11


def test_a_large_image_is_drawn_from_tiles(opened, tmp_path, hand):
    ramp = np.linspace(0, 255, 1900).astype(np.uint8)
    with Study.create(tmp_path / "s", ["a"]) as study:
        study.catalogue.add([save(tmp_path / "wide.png", np.tile(ramp, (700, 1)))])
    opened(tmp_path / "s")
    for x in (50, 1020, 1030, 1850):
        assert abs(hand.colour_of(x, 350)[0] - int(ramp[x])) <= 2


def test_a_missing_image_says_so(opened, study):
    for image in study.catalogue.images():
        image.path.unlink()
    assert "not there" in opened(study).image_area.banner.advice.text
