import shapely
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dubito.exchange.exports.score_columns import score_cells
from dubito.quantify.nuclei import Verdict
from dubito.reports import case_text
from dubito.service.cases.signing import Decision
from dubito.study.study import Study
from dubito_app.window.scoring.audit import dialog as audit_dialog
from dubito_app.window.scoring.audit.dialog import AuditDialog
from dubito_app.window.scoring.sign_dialog import SignDialog
from tests.app.test_cases import Pathologist
from tests.support.annotator import LEFT, PLAIN
from tests.support.audits import true_verdict

Key, RIGHT, SHIFT = Qt.Key, Qt.MouseButton.RightButton, Qt.KeyboardModifier.ShiftModifier


def test_frames_are_checked_blind_resumed_and_signed(
    window, hand, until, counted_folder, monkeypatch
):
    with Study(counted_folder) as study:
        study.slides.assign(3, "P1", "PR")
    doctor = Pathologist(window, hand, until)
    doctor.open(counted_folder)
    doctor.view.controller.open(3)
    doctor.settle()

    def begin():
        doctor.take_keys()
        until(window.commands["audit"].isEnabled)
        doctor.key(Key.Key_A)
        dialog = doctor.dialog(AuditDialog)
        until(lambda: dialog.frames.view.draft)
        return dialog, dialog.frames.view

    def click(cell, button=LEFT, modifier=PLAIN):
        QTest.mouseClick(view, button, modifier, view.to_widget(*cell[:2]).toPoint())

    def answer():
        for cell in view.draft.cells:
            if (verdict := true_verdict("inflamed", cell)) is not Verdict.NEGATIVE:
                click(cell, LEFT if verdict is Verdict.POSITIVE else RIGHT)
            assert view.draft.cell_at(*cell[:2], 1).verdict is verdict
        press(Key.Key_Z if view.draft.cells == view.draft.frame.cells else Key.Key_Return)

    def press(key):
        QTest.keyClick(dialog, key)
        until(lambda: view.draft or dialog.is_at_ending)

    monkeypatch.setattr(audit_dialog, "GLANCE_SECONDS", 1e9)
    dialog, view = begin()
    assert not doctor.view.isVisible()
    press(Key.Key_Z)
    monkeypatch.setattr(audit_dialog, "GLANCE_SECONDS", 0)
    QApplication.sendEvent(dialog, QKeyEvent(QEvent.Type.KeyPress, Key.Key_Z, PLAIN, "", True))
    press(Key.Key_Return)
    assert dialog.number == 0 and "Nothing is marked" in dialog.frames.notice.text()

    press(Key.Key_N)
    press(Key.Key_Backspace)
    assert {cell.verdict for cell in view.draft.cells} == {Verdict.IGNORED}
    QTest.keyClick(dialog, Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    middle = view.draft.frame.scored.point_on_surface().coords[0]
    click(middle, modifier=SHIFT)
    click(middle)
    assert view.draft.cells[-1][3:] == (Verdict.POSITIVE, True)
    click(middle, RIGHT)
    assert view.draft.cells == view.draft.frame.cells
    for _ in range(4):
        answer()
    press(Key.Key_P)
    press(Key.Key_Escape)
    assert dialog.isVisible() and "not saved yet" in dialog.frames.notice.text()
    QTest.keyClick(dialog, Key.Key_Escape)
    until(lambda: "6 frames to go" in doctor.view.image_area.banner.advice.text)
    assert "not checked" in doctor.view.scores.meaning.text()

    dialog, view = begin()
    assert dialog.frames.title.text() == "Frame 5 of 10"
    for _ in range(6):
        answer()
    assert dialog.ending.verdict.text() == "Clearly above the cut-off of 1%."
    assert dialog.ending.whose.text() == "P1 · PR"
    number = dialog.ending.title.text()
    QTest.keyClick(dialog, Key.Key_Return)
    assert doctor.dialog(SignDialog).signature().decision is Decision.ACCEPTED
    doctor.dialog(SignDialog).reject()
    until(lambda: "98.3% interval" in doctor.view.scores.meaning.text())
    assert doctor.view.scores.number.text() == number
    assert "Allred score: " in doctor.view.scores.meaning.text()
    doctor.view.controller.editor.add_region(shapely.box(0, 0, 500, 500), True)
    until(lambda: doctor.view.current.scored.regions)
    assert "not checked" in doctor.view.scores.meaning.text()


def test_a_referred_pool_is_shown_in_full_and_overridden_as_under_one(
    window, hand, until, counted_folder
):
    with Study(counted_folder) as study:
        for slide_id in (1, 2):
            study.slides.assign(slide_id, "P1", "PR")
        study.slides.refer(1, "Is it a fold?")
    doctor = Pathologist(window, hand, until)
    doctor.open(counted_folder)
    doctor.settle()
    until(lambda: "Is it a fold?" in doctor.view.scores.question.text())
    doctor.key(Key.Key_Return)
    dialog = doctor.dialog(SignDialog)
    assert "Is it a fold?" in dialog.question.text() and dialog.parts.text().count("%") == 2
    dialog.reason.setText("by eye")
    QTest.keyClicks(dialog.own_index, "5%")
    assert dialog.signature().own_index == 5
    dialog.own_index.setText("5-10")
    dialog.accept()
    assert "one number from 0 to 100" in dialog.error.text()
    dialog.own_index.setText("<1 %")
    dialog.intensity.setCurrentText("Weak")
    dialog.accept()
    results = doctor.view.session.study.results
    until(lambda: results.of(1) and not doctor.view.file_actions.busy)
    (result,) = results.of(1)
    assert case_text.outcome(result) == "Under 1%, overridden"
    row = score_cells(result.pool_score, result, ())
    assert (row["positive_percent"], row["positive_percent_high"], row["allred"]) == (None, 1, 2)
