"""From a dropped folder to a signed marker, in the window."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

from dubito.service.cases.signing import Decision
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.scoring.names_dialog import NamesDialog
from dubito_app.window.scoring.patient_dialog import PatientDialog
from dubito_app.window.scoring.sign_dialog import SignDialog
from tests.support.annotator import shown
from tests.support.ki67 import section, truth
from tests.support.synthetic import save

Key = Qt.Key


def test_a_folder_becomes_cases_and_a_marker_is_signed_once(
    window, hand, until, counted_folder, tmp_path, monkeypatch
):
    def dialog(kind):
        until(lambda: shown(window, kind))
        return shown(window, kind)

    def rows():
        return [row.text().name for row in view.list.rows]

    window.open_study(counted_folder)
    view = window.workspace
    until(lambda: view.is_ready and view.list.entries)
    view.worklist.set_stopped(True)
    (folder := tmp_path / "week").mkdir()
    for k, name in enumerate(("lab_ann_ER", "lab_ann_HE")):
        save(folder / f"{name}.png", section("low").pixels[64 * k :, 64 * k :][:64, :64])
    (folder / "lab_ann_PR.png").write_text("Not an image")
    view.file_actions.take_dropped([folder])
    names = dialog(NamesDialog)
    names.preview.setCurrentItem(row := names.preview.topLevelItem(3))
    assert [row.text(column) for column in range(3)] == ["lab_ann_ER.png", "lab_ann", "ER"]
    names.words.patient_buttons[0].click()
    assert row.text(1) == "ann" and "1 not scored" in names.summary.text()
    names.accept()
    until(lambda: rows()[-4:] == ["ann", "ER", "H&E", "PR"])
    assert view.list.rows[-1].text().score == "The file could not be read"

    for slide_id in (1, 2):
        view.list.chosen.emit(slide_id)
        until(lambda: view.controller.is_settled and not view.file_actions.busy)
        window.commands["slide_patient"].trigger()
        by_hand = dialog(PatientDialog)
        by_hand.patient.setText("ANN ")
        by_hand.marker.setCurrentText("ki67")
        by_hand.accept()
        until(lambda: view.current.slide.marker == "Ki-67" and not view.file_actions.busy)
    QTest.keyClicks(view.list.search, "ann ki67")
    until(lambda: rows() == ["ann", "Ki-67 · 2 slides", "low.svs", "near.svs", "PR"])
    until(lambda: f"of {truth('low')[0] + truth('near')[0]:,} nuclei" in view.scores.meaning.text())
    view.list.search.clear()
    visited = []
    for _ in range(4):
        window.commands["next_case"].trigger()
        visited.append(view.current.slide_id)
    assert visited == [4, 3, 1, 2]
    until(lambda: view.current.is_editable)
    view.image_area.sign.click()
    dialog(SignDialog).decisions[Decision.ACCEPTED].click()
    dialog(SignDialog).accept()
    until(lambda: view.progress == "1 of 3 signed" and view.current.slide.marker == "ER")
    QTest.keyClicks(view.list.search, "ann ki67")
    assert view.list.rows[0].text()[:3] == ("ann", "1 of 3 signed", "muted")
    view.list.view.clicked.emit(view.list.view.model().index(len(rows()) - 1))
    buttons = view.window().findChildren(QPushButton)
    next(button for button in buttons if button.text() == "Forget this file").click()
    until(lambda: "PR" not in rows() and view.list.rows[0].text().status == "1 of 2 signed")
    monkeypatch.setattr(PRIVACY_MODE, "is_on", True)
    assert "ann" not in str(rows()) and "Case 1" in rows()
