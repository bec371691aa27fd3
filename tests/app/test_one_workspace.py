import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QRegion

from dubito.quantify.nuclei import centroids
from dubito.study.vocabulary import SelectionReason
from dubito_app.viewer.heatmaps import HEATMAPS
from dubito_app.viewer.pyramid import to_qt
from tests.app.test_cases import Pathologist
from tests.support.annotator import NONE
from tests.support.ki67 import truth

Key, CTRL = Qt.Key, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def doctor(window, hand, until, counted_folder):
    doctor = Pathologist(window, hand, until)
    doctor.open(counted_folder)
    doctor.go_to("low")
    return doctor


def picture(doctor):
    image = doctor.view.canvas.viewport().grab().toImage()
    return np.array(image.constBits())


def test_the_heatmap_and_the_least_confident_fields(doctor, until):
    view, fields = doctor.view, doctor.view.current.scored.least_confident()
    until(lambda: all(row.text().dhc for row in view.list.rows))
    listed = [row.text().dhc for row in view.list.rows]
    assert listed == sorted(listed) and f"DHC {view.doubts.dhc.text().split()[-1]}" in listed
    for _, place in fields[:2]:
        doctor.key(Key.Key_F)
        assert view.canvas.pose.centre.toTuple() == pytest.approx(to_qt(place).center().toTuple())
    assert f"Its DHC is {fields[1][0]:.2f}." in view.image_area.banner.advice.text
    until(lambda: view.canvas.is_sharp and view.image_area.marks.drawn)
    view.doubts.switch.click()
    without = picture(doctor)
    doctor.key(Key.Key_D)
    until(lambda: view.image_area.heat.drawn and (picture(doctor) != without).any())
    doctor.key(Key.Key_D)
    assert view.canvas.legend.heatmap is HEATMAPS[1]
    doctor.key(Key.Key_H)
    assert not view.image_area.heat.isVisible() and not view.image_area.marks.isVisible()


def test_a_nucleus_is_split_merged_and_added_with_the_grade_that_is_meant(doctor, until):
    (total, positive), rows = truth("low"), doctor.view.current.scored.nuclei()
    x, y = centroids(rows[rows["grade"] > 0])[5]
    doctor.key(Key.Key_K)
    doctor.drag((x, y - 9), (x, y), (x, y + 9))
    until(lambda: doctor.counts == (total + 1, positive + 1))
    doctor.key(Key.Key_J)
    doctor.drag((x - 4, y))
    doctor.drag((x + 4, y))
    until(lambda: doctor.counts == (total, positive))
    doctor.key(Key.Key_Z, CTRL)
    assert doctor.counts == (total + 1, positive + 1)

    doctor.key(Key.Key_C)
    doctor.mouse(QEvent.Type.MouseMove, doctor.view.canvas.to_widget(QPointF(762, 4)), NONE, NONE)
    doctor.key(Key.Key_2)
    until(lambda: doctor.counts == (total + 2, positive + 2))


def is_at(canvas, pose):
    now = canvas.pose
    return (*now.centre.toTuple(), *now[1:]) == pytest.approx((*pose.centre.toTuple(), *pose[1:]))


def test_label_and_score_keep_the_view_and_the_grades_and_a_check_stays_blind(doctor, until, qtbot):
    doctor.go_to("near")
    study, scored, canvas = (
        doctor.view.session.study,
        doctor.view.current.scored,
        doctor.view.canvas,
    )
    check, *_ = study.items.of_image(2)
    study.queues.ask([(check.id, SelectionReason.RANDOM)], withdraw=[check.id])
    canvas.show_place(check.level0)
    canvas.turn_by(30)
    pose = canvas.pose
    doctor.key(Key.Key_F2)
    until(lambda: doctor.view.is_ready)
    qtbot.wait(80)
    item, mask = doctor.view.editor.item, doctor.view.editor.draft.proposal.mask
    assert item.image.id == 2 and not item.check and is_at(doctor.view.canvas, pose)
    rows = next(field.nuclei for field in scored.fields if field.level0 == item.level0)
    x, y = (centroids(rows) - (item.level0.x, item.level0.y)).astype(int).T
    assert np.array_equal(mask[y, x], 1 + (rows["grade"] > 0)) and mask.max() == 2

    doctor.view.navigator.go_to(next(i.id for i in study.items.of_image(3) if not i.check))
    doctor.view.canvas.zoom_by(2)
    pose = doctor.view.canvas.pose
    doctor.key(Key.Key_F3)
    doctor.settle()
    assert doctor.view.current.slide.id == 3 and is_at(doctor.view.canvas, pose)

    doctor.key(Key.Key_F2)
    until(lambda: doctor.view.is_ready)
    # The loop may have filled the queue meanwhile, with checks of its own.
    study.queues.ask([(check.id, SelectionReason.RANDOM)], withdraw=[check.id])
    doctor.view.navigator.go_to(check.id)
    doctor.key(Key.Key_F3)
    assert doctor.view.current.slide.id == 3
    assert "blind check" in doctor.view.image_area.banner.advice.text


def test_the_hidden_overview_leaves_no_hole_in_the_overlays(doctor, until):
    study = doctor.view.session.study
    doctor.key(Key.Key_F2)
    until(lambda: doctor.view.is_ready)
    doctor.view.navigator.go_to(next(i.id for i in study.items.of_image(3) if not i.check))
    doctor.view.canvas.show_whole_image()
    doctor.view.canvas.zoom_by(0.8)
    doctor.key(Key.Key_F3)
    doctor.settle()
    viewport = doctor.view.canvas.viewport()
    assert doctor.view.canvas.overview.isHidden()
    assert viewport.visibleRegion() == QRegion(viewport.rect())
