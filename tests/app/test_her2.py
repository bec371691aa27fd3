"""A membrane stain from its refusal as a nuclear one to its signed score, tables and report."""

import csv
from dataclasses import replace

import pytest
import shapely
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QLabel

from dubito.errors import DubitoError
from dubito.exchange.exports.naming import Naming
from dubito.quantify.nuclei import centroids
from dubito.quantify.rois import PROPOSED, Region, ScoredRegions
from dubito.quantify.stain_site import Refusal
from dubito.reports.result_text import stated_result
from dubito.reports.worklist_text import count_in_short
from dubito.scoring.field_detector import count_slides
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.slide_stains import refusal_of
from dubito.scoring.worklist import worklist
from dubito.service.cases import signing
from dubito.service.cases.editing import SlideEditor
from dubito.service.cases.protocol import overrule_refusal
from dubito.service.cases.signing import Decision, Signature
from dubito.service.session import Session
from dubito.study.study import Study
from dubito_app.window.scoring.sign_dialog import SignDialog
from tests.support.annotator import shown
from tests.support.clinical import write_slide
from tests.support.ki67 import census_of, ki67_study
from tests.support.membranes import CELLS, sheet


@pytest.fixture
def folder(tmp_path, dubito):
    with ki67_study(tmp_path, []) as study:
        for k, density in enumerate((0.7, 1.8)):
            study.catalogue.add([write_slide(tmp_path / f"{k}.svs", sheet(density, 0.25)[0])])
    dubito("protocol", study.folder, "HER2", "--enough", CELLS // 2)
    return study.folder


def rows_in(dubito, folder):
    dubito("export", folder, "--format", "scores", "--out", folder.parent / "out")
    with (folder.parent / "out/scores.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def editor_of(session, slide_id):
    editor = SlideEditor(session, "signer")
    editor.current.select(slide_id)
    editor.current.reload()
    return editor


def test_a_nuclear_protocol_gives_no_percentage_until_a_person_overrules_it(folder, dubito):
    for row in rows_in(dubito, folder):
        assert row["warning"] == "Not nuclear" and "membranes" in row["notes"]
        assert not any(row[name] for name in ("positive_percent", "count_percent", "positive"))
    with Session.open(folder) as session:
        unsigned = signing.result_to_sign(editor_of(session, 1).current)
        with pytest.raises(DubitoError, match="not graded"):
            signing.sign(session, unsigned, Signature(Decision.ACCEPTED, "signer"))
        signing.sign(session, unsigned, Signature(Decision.NOT_ASSESSABLE, "signer", "HER2"))
        signing.amend(session, 1, "It is nuclear")
        overrule_refusal(session, 1, Refusal.NOT_NUCLEAR)
        first, second = (census_of(session.study, k).scored_slide.score for k in (1, 2))
        assert first.index and first.basis.overruled and second.index is None
        signing.give_up_amending(session, 1)
        assert session.study.slides.get(1).overruled is None


def test_a_membrane_stain_is_refused_though_no_tumour_is_proposed(folder):
    with Study(folder) as study:
        count_slides(study)
        slide, loader = study.slides.get(1), SlideLoader(study)
        nothing = Region(1, PROPOSED, True, shapely.Polygon(), taught_by=1)
        regions = ScoredRegions([nothing], slide.image.bounds)
        found = refusal_of(loader.grading(slide), study.detections.fields(slide), regions)
    assert found is Refusal.NOT_NUCLEAR


def test_a_pool_s_patterns_add_up_and_the_signer_s_score_is_the_result(folder, dubito):
    with Session.open(folder) as session:
        study = session.study
        study.slides.set_thresholds(1, (0.6, 0.9, 1.9))
        for slide_id in (1, 2):
            study.slides.assign(slide_id, "A1", "HER2")
        count_slides(study)
        editor = editor_of(session, 2)
        cells = editor.current.scored.nuclei()
        before = editor.current.scored.score.whole.amounts
        editor.flip(editor.current.scored.nucleus_at(*centroids(cells[cells["grade"] == 3])[0]))
        assert editor.current.scored.score.whole.amounts[::3] == [before[0] + 1, before[3] - 1]
        unsigned = signing.result_to_sign(editor.current)
        assert unsigned.score.whole.amounts == pytest.approx([1, 0, CELLS, CELLS - 1], abs=4)
        assert unsigned.score.her2_proposal == 3 and unsigned.score.index is None
        for unchosen in (None, 2):
            with pytest.raises(DubitoError, match="score"):
                signing.sign(session, unsigned, Signature(Decision.ACCEPTED, "a", her2=unchosen))
        signing.sign(session, unsigned, Signature(Decision.OVERRIDDEN, "signer", her2=2))
        finding = stated_result(worklist(study)[0], Naming(study, False))
        assert finding.headline == "Score 2+ (equivocal)"
    (row,) = rows_in(dubito, folder)
    assert (row["her2_score"], row["her2_proposal"]) == ("2+", "3+")
    assert not any(row[name] for name in ("intense_complete_percent", "positive_percent", "allred"))


def test_too_few_cells_give_their_shares_and_no_proposal(folder, dubito):
    dubito("protocol", folder, "HER2", "--enough", 2 * CELLS)
    dubito("patients", folder, "--marker", "HER2")
    for row in rows_in(dubito, folder):
        assert row["intense_complete_percent"] and not row["her2_proposal"]


def test_the_window_offers_her2_and_signs_only_a_score_that_was_chosen(window, folder, until):
    window.open_study(folder)
    until(lambda: window.workspace.is_ready and window.workspace.current.scored)
    view = window.workspace
    until(lambda: view.image_area.banner.advice.action == "as_her2")
    assert "%" not in view.scores.number.text() and view.doubts.heatmap
    window.commands["as_her2"].trigger()
    until(lambda: view.current.scored and view.current.scored.score.her2_proposal)
    slide_id, proposed = view.current.slide_id, view.current.scored.score.her2_proposal
    assert view.doubts.heatmap is None
    unfamiliar = replace(view.current.scored.score, unfamiliar=1)
    assert count_in_short(unfamiliar) == f"Proposal: {proposed}+"
    window.commands["sign"].trigger()
    until(lambda: window.findChild(SignDialog))
    dialog = shown(window, SignDialog)
    said = " ".join(label.text() for label in dialog.findChildren(QLabel))
    assert "Counted: intense, complete " in said
    dialog.rater.setText("signer")
    QTest.keyClick(dialog, Qt.Key.Key_Return)
    assert "Choose the score" in dialog.error.text()
    QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Space)
    dialog.accept()
    until(lambda: view.session.study.results.of(slide_id))
    (result,) = view.session.study.results.of(slide_id)
    assert (result.signature.her2, result.signature.decision) == (proposed, Decision.ACCEPTED)


def test_a_slide_joins_a_patient_s_her2_score_only_if_that_is_wanted(window, folder, until):
    with Session.open(folder) as session:
        session.study.slides.assign(1, "A1", "ER")
        session.study.slides.assign(2, "A1", "HER2")
    window.open_study(folder)
    until(lambda: window.workspace.is_ready and window.commands["as_her2"].isEnabled())
    window.commands["as_her2"].trigger()
    slides = window.workspace.session.study.slides
    assert slides.get(1).marker == "ER"
    shown(window, QDialog).accept()
    assert slides.get(1).marker == "HER2"
