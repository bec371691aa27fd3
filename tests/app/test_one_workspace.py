import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPointF, Qt

from dubito.quantify.nuclei import centroids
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
