"""Painting tumour and other tissue in the scoring view."""

from PySide6.QtCore import Qt

from tests.app.test_cases import Pathologist
from tests.support.tumour import NEST, count_as, study_with_nests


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
