from PySide6.QtWidgets import QTabWidget

from dubito.quantify.protocol import Score
from dubito.service.cases import signing
from dubito.service.cases.protocol import protocol_of
from dubito_app.window.scoring.protocol_dialog import ProtocolDialog
from tests.support.annotator import shown


def opened(window, folder, until):
    window.open_study(folder)
    until(lambda: window.workspace.is_ready and window.workspace.current.scored)
    return window.workspace


def test_a_protocol_is_checked_and_stored_only_when_applied(window, counted_folder, until):
    view = opened(window, counted_folder, until)
    window.commands["protocols"].trigger()
    dialog = shown(window, ProtocolDialog)
    dialog.cut_offs.setText("120")
    dialog.markers.setCurrentRow(0)
    assert "between 0 and 100" in dialog.problem.text()
    dialog.cut_offs.setText("2,5; 30%")
    dialog.scores[Score.HOTSPOT].setChecked(False)
    dialog.markers.setCurrentRow(0)
    assert dialog.cut_offs.text() == "20" and not dialog.scores[Score.ALLRED].isVisible()
    assert protocol_of(view.session).cut_offs == ()
    dialog.accept()
    until(lambda: view.current.cut_offs == (2.5, 30))
    assert view.current.scored.score.hotspot is None


def test_an_amendment_s_thresholds_reach_no_other_slide(window, counted_folder, until):
    view = opened(window, counted_folder, until)
    session, slide_id, before = view.session, view.current.slide_id, protocol_of(view.session)
    signature = signing.Signature(signing.Decision.ACCEPTED, "signer")
    signing.sign(session, signing.result_to_sign(view.current), signature)
    signing.amend(session, slide_id, "too pale")
    view.controller.open(slide_id)
    until(lambda: view.current.is_editable)
    tabs = next(tabs for tabs in view.findChildren(QTabWidget) if tabs.isAncestorOf(view.stains))
    tabs.setCurrentIndex(1)
    view.stains.sliders[2].setValue(110)
    until(lambda: view.current.slide.thresholds[2] == 1.1)
    signing.give_up_amending(session, slide_id)
    assert protocol_of(session) == before and session.study.slides.get(slide_id).thresholds is None
