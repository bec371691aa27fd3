"""Painting tumour and other tissue in the scoring view."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from dubito.quantify.tumour.strokes import TissueStrokes
from dubito_app.window.study.scale_dialog import ScaleDialog
from tests.app.test_cases import Pathologist
from tests.support.clinical import write_slide
from tests.support.ki67 import section
from tests.support.tumour import IN_STROMA, IN_TUMOUR, NEST, count_as, study_with_nests


def test_two_strokes_propose_tumour_here_and_in_the_next_slide(window, hand, until, tmp_path):
    with study_with_nests(tmp_path, 2) as study:
        for slide_id in (1, 2):
            count_as(study, slide_id, NEST)
    doctor = Pathologist(window, hand, until)
    doctor.open(study.folder)
    doctor.take_keys()
    view, (everything, _) = doctor.view, doctor.counts
    doctor.key(Qt.Key.Key_B)
    doctor.drag((150, 300), (250, 280), (350, 300))
    until(lambda: "stroma" in view._advice().text)
    doctor.key(Qt.Key.Key_O)
    doctor.drag((600, 150), (620, 400), (600, 600))
    until(lambda: view.current.scored.regions)
    assert 0.7 < doctor.counts[0] / (NEST.area / 24**2) < 1.3
    assert "proposed" in view.scores.notes.text()
    until(lambda: all(entry.score.basis.tumour_from for entry in view.list.entries))
    doctor.key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    until(lambda: doctor.counts[0] == everything)
    until(lambda: not any(entry.score.basis.tumour_from for entry in view.list.entries))


def test_a_proposal_hides_no_missing_scale_and_a_wrong_one_is_mended_in_all(
    window, hand, until, tmp_path
):
    def give(typed, box):
        window.commands["scale"].trigger()
        dialog = next(each for each in window.findChildren(ScaleDialog) if each.isVisible())
        getattr(dialog, box).click()
        dialog.size_box.clear()
        QTest.keyClicks(dialog.size_box, typed + "\r")
        until(lambda: view.current.slide.image.mpp_x == float(typed))
        return [image.mpp_x for image in window.session.study.catalogue.images()]

    with study_with_nests(tmp_path, 2, mpp=None) as study:
        study.catalogue.add([write_slide(tmp_path / "3.svs", section("low").pixels, mpp=0.5)])
        for slide_id in (1, 2, 3):
            count_as(study, slide_id, NEST)
        study.tumour.set_strokes(3, TissueStrokes(IN_TUMOUR, IN_STROMA))
    doctor = Pathologist(window, hand, until)
    doctor.open(study.folder)
    view = doctor.view
    view.controller.open(1)
    until(lambda: view.current.scored and view.current.scored.regions)
    assert view._advice().action == "scale"
    assert "no scale" in view.scores.notes.text() and "scale" not in view.scores.caveats.text()
    assert give("0.5", "others") == [0.5, 0.5, 0.5]
    assert give("0.51", "alike") == [0.51, 0.51, 0.5]
