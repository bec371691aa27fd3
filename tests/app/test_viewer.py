"""Turning the view, rulers and arrows, and two slides side by side."""

from math import hypot

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QWheelEvent
from PySide6.QtWidgets import QApplication, QInputDialog

from dubito.quantify.microarray.cores import Core
from dubito.study.study import Study
from dubito_app.window.presentation.figure import figure_of
from dubito_app.window.scoring.audit.dialog import AuditDialog
from dubito_app.window.widgets import dialogs
from tests.app.test_cases import Pathologist
from tests.support.annotator import LEFT, NONE, PLAIN, colour_at
from tests.support.clinical import write_dicom
from tests.support.ki67 import section, truth

Key, CTRL, SHIFT = Qt.Key, Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
RIGHT = Qt.MouseButton.RightButton


def roll(canvas, notches, modifier=PLAIN):
    at, phase = QPointF(50, 50), Qt.ScrollPhase.NoScrollPhase
    event = QWheelEvent(at, at, QPoint(), QPoint(0, 120 * notches), NONE, modifier, phase, False)
    QApplication.sendEvent(canvas.viewport(), event)


def apart(a, b):
    return hypot((a - b).x(), (a - b).y())


def test_a_turned_image_shows_fits_and_is_painted_where_the_pointer_is(
    opened, empty_study, tmp_path, window, hand, until
):
    grey = np.full((64, 96), 60, np.uint16)
    grey[:16, :24], grey[-1, -1] = 200, 0
    empty_study.catalogue.add([write_dicom(tmp_path / "a.dcm", grey, PixelSpacing=[2, 1])])
    workspace = opened(empty_study)
    canvas, corners = workspace.canvas, [QPointF(x, y) for x in (0, 96) for y in (0, 64)]
    hand.key(Key.Key_Right, CTRL)
    assert (hand.over(0, 0) - hand.over(0, 63)).x() > 100 and canvas.compass.words == "90°"
    assert all(map(canvas.is_in_view, corners))
    workspace.pen.resize(1)
    for row, notches, angle in ((40, 7, 55), (45, -25, 180), (50, -18, 270)):
        roll(canvas, notches, SHIFT)
        canvas.fit()
        until(lambda: canvas.is_sharp)
        assert canvas.angle == angle and all(map(canvas.is_in_view, corners))
        assert not canvas.overview.isVisible()
        across, down = (apart(hand.over(0, 0), hand.over(*p)) for p in ((10, 0), (0, 10)))
        assert down / across == pytest.approx(2)
        assert hand.colour_of(10, 8).min() > hand.colour_of(80, 8).max() + 100
        plain = [hand.colour_of(40, y) for y in (row - 1, row, row + 1)]
        hand.stroke((10, row), (80, row))
        hand.hover(0, 0)
        assert np.nonzero(hand.editor.draft.strokes > 0)[0].max() == row
        painted = [hand.colour_of(40, y) for y in (row - 1, row, row + 1)]
        assert [(a != b).any() for a, b in zip(plain, painted, strict=True)] == [False, True, False]

    start, moved = hand.over(40, 30), QPointF(30, 40)
    hand.mouse(QEvent.Type.MouseButtonPress, start, RIGHT, RIGHT)
    hand.mouse(QEvent.Type.MouseMove, start + moved, NONE, RIGHT)
    assert apart(hand.over(40, 30), start + moved) < 1
    middle = QPointF(canvas.width(), canvas.height()) / 2
    hand.mouse(QEvent.Type.MouseButtonPress, middle + QPointF(90, 0), RIGHT, RIGHT, SHIFT)
    hand.mouse(QEvent.Type.MouseMove, middle + QPointF(90, 90), NONE, RIGHT, SHIFT)
    hand.mouse(QEvent.Type.MouseButtonRelease, middle, RIGHT, NONE)
    assert canvas.angle == pytest.approx(315)
    seen = canvas.view.viewRect().adjusted(-0.01, -0.01, 0.01, 0.01)
    assert all(seen.contains(canvas.to_level0(QPointF(x, 0))) for x in (0, canvas.width()))
    drawn = figure_of(canvas).pixelColor((2 * hand.over(40, 45)).toPoint()).getRgb()[:3]
    assert np.abs(drawn - hand.colour_of(40, 45)).max() < 60 < np.ptp(drawn)

    folder = workspace.session.folder
    window.close_study()
    canvas = opened(folder).canvas
    assert canvas.angle == pytest.approx(315)
    hand.key(Key.Key_Up, CTRL)
    assert canvas.angle == 0 and not canvas.compass.isVisible()


def test_rulers_and_arrows_are_drawn_changed_and_undone_in_turn(
    window, hand, until, counted_folder
):
    doctor = Pathologist(window, hand, until)
    doctor.open(counted_folder)
    doctor.go_to("low")
    view, counts, cells = doctor.view, truth("low"), section("low").cells
    roll(view.canvas, -6, SHIFT)

    def shown():
        return [line.words(view.canvas.item.image) for line in view.canvas.lines.lines]

    doctor.key(Key.Key_L, SHIFT)
    doctor.drag((300, 300), (360, 380))
    assert shown() == ["50.0 µm"] and doctor.counts == counts
    doctor.drag((360, 380), (540, 620))
    assert shown() == ["200 µm"] and colour_at(view, QPointF(480, 540)).min() > 200
    doctor.key(Key.Key_C)
    doctor.drag(cells[cells[:, 2] == 1][100, :2])
    assert doctor.counts != counts
    for words in ("200 µm", "50.0 µm"):
        doctor.key(Key.Key_Z, CTRL)
        assert (shown(), doctor.counts) == ([words], counts)

    doctor.key(Key.Key_P, SHIFT)
    doctor.drag((500, 300), (420, 340))
    dialog = doctor.dialog(QInputDialog)
    dialog.setTextValue("<b>mitosis</b>")
    dialog.accept()
    doctor.take_keys()
    assert shown() == ["50.0 µm", "<b>mitosis</b>"]
    assert view.line_list.rows.item(1).text().startswith("<b>mitosis</b>\n")
    doctor.key(Key.Key_H)
    assert shown() == []
    for middle in ((330, 340), (460, 320)):
        doctor.key(Key.Key_V, SHIFT)
        assert view.canvas.pose.centre.toTuple() == pytest.approx(middle)
    assert view.line_list.isVisible() and len(shown()) == 2
    doctor.key(Key.Key_Delete)
    assert shown() == ["50.0 µm"]
    doctor.key(Key.Key_Z, CTRL)

    doctor.key(Key.Key_F5)
    view = doctor.view
    assert shown() == ["50.0 µm"] and view.line_list.rows.count() == 1
    assert view.canvas.angle == 30 and not window.commands["arrow"].isVisible()
    doctor.take_keys()
    doctor.key(Key.Key_F5)
    view = doctor.view
    assert shown() == ["50.0 µm", "<b>mitosis</b>"]


def test_a_box_to_outline_holds_the_same_disc_at_any_angle(opened, study, hand, monkeypatch):
    workspace, prompts = opened(study), []
    monkeypatch.setattr(workspace.clicks, "prepare", lambda items: None)
    monkeypatch.setattr(workspace.clicks, "segment", lambda *asked: prompts.append(asked[2]))
    hand.key(Key.Key_A)
    for angle in (0, 45, 110):
        workspace.canvas.turn_to(angle)
        middle = hand.over(29.5, 29.5)
        reach = QPointF(1, 1) * apart(middle, hand.over(39.5, 29.5))
        hand.mouse(QEvent.Type.MouseButtonPress, middle - reach, LEFT, LEFT)
        hand.mouse(QEvent.Type.MouseMove, middle + reach, NONE, LEFT)
        hand.release()
        assert prompts.pop()[1] == pytest.approx([20, 20, 40, 40])


def test_with_no_scale_a_ruler_gives_pixels_and_asks(opened, study, hand):
    workspace = opened(study)
    hand.key(Key.Key_L, SHIFT)
    hand.stroke((10, 10), (40, 50))
    assert workspace.line_list.rows.item(0).text().startswith("50 pixels")
    assert workspace.image_area.banner.advice.action == "scale"
    hand.stroke((25, 30), (-40, 30))
    (moved,) = workspace.lines.lines
    assert (moved.start[0], moved.length_px) == pytest.approx((0, 50))
    assert not hand.editor.draft.has_strokes
    hand.key(Key.Key_Z, CTRL)
    hand.key(Key.Key_Z, CTRL)
    assert not workspace.canvas.lines.isVisible()


def test_two_slides_move_together_keep_their_offset_and_follow_the_case(
    window, hand, until, counted_folder
):
    with Study(counted_folder) as study:
        for slide_id, patient, marker in ((1, "A", "Ki-67"), (2, "B", "ER"), (3, "A", "PR")):
            study.slides.assign(slide_id, patient, marker)
        study.tiler.set_scale([study.slides.get(3).image], 0.52)
    doctor = Pathologist(window, hand, until)
    doctor.open(counted_folder)
    view = doctor.view
    view.side_by_side.wanted.emit(1)
    doctor.key(Key.Key_F6)
    pair, left, right = view.side_by_side, view.canvas, view.side_by_side.canvas
    until(lambda: pair.marks.isVisible() and "Not aligned" in pair.bar.status.text())
    assert (pair.companion.id, pair.bar.choices.itemData(0)) == (3, 3)
    assert next(iter(right.title.lines)) == "PR" and "%" in list(left.title.lines)[1]

    doctor.key(Key.Key_F7)
    before = left.pose
    right.setFocus()
    doctor.key(Key.Key_Right, CTRL)
    roll(right, 10, SHIFT)
    roll(right, 1)
    right.centre_on(QPointF(200, 300))
    assert left.pose == before and "Outside this image" not in right.title.lines
    right.centre_on(QPointF(9000, 300))
    assert "Outside this image" in right.title.lines
    right.centre_on(QPointF(200, 300))
    doctor.key(Key.Key_F7)
    place = left.pose.centre

    def are_together(here, there):
        shift = QPointF(left.width() - right.width(), 0) / 2
        return apart(left.to_widget(here), right.to_widget(there) + shift) < 0.5

    for canvas in (left, right):
        roll(canvas, 3)
        roll(canvas, 2, SHIFT)
        canvas.pan_on_screen(QPointF(31, -17))
        assert are_together(place, QPointF(200, 300)) and right.zoom / left.zoom == pytest.approx(
            0.52 / 0.5
        )
        assert (right.angle - left.angle) % 360 == pytest.approx(40)
    hand.mouse(QEvent.Type.MouseMove, left.to_widget(place), NONE, NONE)
    assert pair.link.marks[right].pos().toTuple() == pytest.approx((200, 300))

    until(lambda: right.is_sharp and view.current.scored)
    doctor.key(Key.Key_H)
    doctor.key(Key.Key_D, SHIFT)

    def is_brown_alone():
        red, _, blue = np.array(right.grab().toImage().pixelColor(where).getRgb()[:3])
        return red > 235 and blue > 235

    cells = section("inflamed").cells
    right.centre_on(QPointF(*map(float, cells[cells[:, 2] == 1][100, :2])))
    where = right.rect().center()
    until(is_brown_alone)
    assert not pair.marks.isVisible()

    centre = right.pose.centre
    doctor.key(Key.Key_F8)
    assert (view.current.slide_id, pair.companion.id) == (3, 1)
    assert apart(left.pose.centre, centre) < 0.01 and are_together(QPointF(200, 300), place)
    pair.wanted.emit(2)
    assert pair.companion is None and pair.bar.isVisible() and not right.isVisible()
    pair.wanted.emit(1)
    assert pair.companion.id == 3 and pair.bar.status.text() == "Aligned by hand."
    until(window.commands["audit"].isEnabled)
    window.commands["audit"].trigger()
    doctor.dialog(AuditDialog).reject()
    assert view.isVisible()
    assert not (right.isVisible() or left.title.isVisible() or pair.bar.isVisible())


def test_a_study_that_is_only_viewed_is_measured_and_its_cores_compared(
    window, hand, until, counted_folder, monkeypatch, tmp_path
):
    monkeypatch.setattr(dialogs, "choose_new_file", lambda *asked: asked[3](tmp_path / "a.png"))
    with Study(counted_folder) as writer:
        cores = [
            Core(x=200, y=200, radius=150, place=(0, 0), name="A1"),
            Core(x=560, y=560, radius=150, place=(1, 1), name="B2"),
        ]
        writer.cores.store(writer.slides.get(1), cores, {})
        first, second = (slide.id for slide in writer.slides.all() if slide.core)
        doctor = Pathologist(window, hand, until)
        doctor.open(counted_folder)
        view, pair = doctor.view, doctor.view.side_by_side
        pair.wanted.emit(first)
        doctor.key(Key.Key_F6)
        pair.bar.chosen.emit(second)
        until(lambda: "Not aligned" in pair.bar.status.text())
        assert pair.canvas.pose.centre.toTuple() == pytest.approx((560, 560), abs=15)
        doctor.key(Key.Key_L, SHIFT)
        doctor.drag((150, 150), (210, 230))
        assert [line.length_px for line in view.canvas.lines.lines] == pytest.approx([100])
        assert not writer.lines.on(1) and not window.commands["arrow"].isEnabled()
        doctor.key(Key.Key_Escape)
        assert not view.canvas.lines.isVisible()
        window.commands["figure"].trigger()
        assert QImage(str(tmp_path / "a.png")).width() > 2 * (
            view.canvas.width() + pair.canvas.width()
        )
