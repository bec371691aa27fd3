"""The classify and multilabel tasks in the window."""

import csv

import huggingface_hub
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog

from dubito.editing.findings import (
    ABSENT,
    PRESENT,
    UNSURE,
    Finding,
    Intensity,
    Location,
    Presence,
    Quantity,
)
from dubito.service.labelling import editor as editing
from dubito.study.settings import TaskKind
from dubito.study.vocabulary import Origin, SelectionReason, Split
from dubito_app.window.files.export_dialog import ExportDialog
from dubito_app.window.files.table_dialog import LabelTableDialog
from dubito_app.window.labelling.whole_image.cost_dialog import CostDialog
from dubito_app.window.labelling.whole_image.gallery import Gallery
from dubito_app.window.study.new_study import NewStudyDialog
from dubito_app.window.widgets.dialogs import Message
from tests.support.annotator import LEFT, colour_at, drop, shown
from tests.support.marked import NAMES, label_truly, marked_study, truth, write_marked
from tests.support.training import learn

Key = Qt.Key
CLASSIFY, MULTILABEL = TaskKind.CLASSIFY, TaskKind.MULTILABEL


@pytest.fixture
def press(hand, until):
    def press_when_drawn(*keys):
        until(lambda: hand.window.workspace.canvas.pyramid.drawn)
        for key in keys:
            hand.key(*key if isinstance(key, tuple) else (key,))

    return press_when_drawn


@pytest.fixture
def taught(tmp_path, small_backbone, opened):
    def teach(task, count=36, **settings):
        study = marked_study(tmp_path, task, count, small_backbone, **settings)
        label_truly(study, [*range(1, 17), *range(count - 3, count + 1)])
        learn(study)
        return opened(study)

    return teach


def new_study(window, tmp_path, until, *dropped):
    drop(window, tmp_path / "images")
    dialog = window.findChild(NewStudyDialog)
    for path in dropped:
        drop(dialog, path)
    dialog.task.setCurrentIndex(1)
    dialog.place.setText(str(tmp_path / "studies"))
    QTest.keyClicks(dialog.classes, ", ".join(NAMES) + "\r")
    until(lambda: shown(window, QDialog, "Download a pretrained network?"))
    return shown(window, QDialog, "Download a pretrained network?")


def test_from_a_new_study_to_an_export_with_no_download(
    window, tmp_path, until, press, monkeypatch
):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: pytest.fail("Unasked"))
    write_marked(tmp_path, 30, exclusive=True)
    new_study(window, tmp_path, until).reject()
    workspace = window.workspace
    until(lambda: workspace.editor.item and not workspace.file_actions.busy)
    window.activateWindow()
    until(window.isActiveWindow)
    for _ in range(12):
        until(lambda: workspace.editor.item and workspace.canvas.pyramid.drawn)
        press(Key(Key.Key_0 + truth(workspace.editor.item.id, True)[0]))
    until(
        lambda: workspace.loop_bridge.active and workspace.loop_bridge.active.figures.labels == 12
    )
    assert "No pretrained network" in workspace.learning.description.text()
    press((Key.Key_E, Qt.KeyboardModifier.ControlModifier))
    export = shown(window, ExportDialog)
    export.predictions.setChecked(True)
    export.file_names.setChecked(True)
    export.accept()
    until(lambda: not workspace.file_actions.busy)
    for name, count in {"labels.csv": 12, "predictions.csv": 18}.items():
        with (tmp_path / "studies/images export" / name).open() as file:
            rows = list(csv.DictReader(file))
        assert [r["label"] for r in rows] == [NAMES[int(r["file"][1:4]) % 3] for r in rows]
        assert len(rows) == count


def test_a_download_is_agreed_to_and_a_table_brings_patients_and_labels(
    window, tmp_path, until, monkeypatch, small_backbone
):
    asked = []
    monkeypatch.setattr(
        huggingface_hub,
        "hf_hub_download",
        lambda repo, name, **_: asked.append(repo) or str(small_backbone / name),
    )
    paths = write_marked(tmp_path, 12, exclusive=True)
    rows = "".join(f"{p.name};p{k // 2};{NAMES[k % 3]}\n" for k, p in enumerate(paths, 1))
    (tmp_path / "t.csv").write_text("file;patient;label\n" + rows + "other.png;x;red\n")
    question = new_study(window, tmp_path, until, tmp_path / "t.csv")
    assert not asked
    question.accept()
    until(lambda: shown(window, LabelTableDialog))
    shown(window, LabelTableDialog).accept()
    until(lambda: shown(window, Message))
    refusal, workspace = shown(window, Message), window.workspace
    assert "Line 14" in refusal.detail.toPlainText() and workspace.counts.labelled == 0
    next(b for b in refusal.buttons.buttons() if "other 12" in b.text()).click()
    until(lambda: workspace.loop_bridge.active)
    assert set(asked) == {"microsoft/resnet-18"} and workspace.session.study.items.get(1).by_patient
    assert workspace.learning.description.text() == "ResNet-18"


def test_enter_accepts_a_key_overrules_and_a_random_check_is_blind(
    taught, until, press, monkeypatch
):
    workspace = taught(CLASSIFY)
    editor, study, blind = workspace.editor, workspace.session.study, 0
    workspace.loop_bridge.loop.set_paused(True)
    for turn in range(6):
        item = editor.item
        until(lambda: editor.has_prediction)
        figures = (
            workspace.findings.rows[1].figures.text() + workspace.image_area.confidence.dhc.text()
        )
        if item.query is SelectionReason.RANDOM:
            blind += 1
            press(Key.Key_Return)
            assert not figures and editor.item.id == item.id
        else:
            assert "%" in figures and "DHC" in figures
        overruled = item.query is SelectionReason.RANDOM or turn == 0
        press(Key.Key_2 if overruled else Key.Key_Return)
        revision = study.labels.history(item.id)[-1]
        assert list(study.labels.findings(revision.id)) == (
            [2] if overruled else [*truth(item.id, True)]
        )
        assert revision.origin is (Origin.DRAWN if overruled else Origin.ACCEPTED)
        assert revision.prediction_shown == (item.query is not SelectionReason.RANDOM)
    assert blind == 1
    monkeypatch.setattr(editing, "SETTLE_SECONDS", 600)
    until(lambda: editor.has_prediction)
    press(Key.Key_Return)
    assert workspace.counts.labelled == 26
    press(Key.Key_Backspace)
    press(Key.Key_U)
    assert set(study.labels.findings(study.items.get(item.id).revision_id).values()) == {UNSURE}


def test_findings_are_corrected_by_keys_and_the_draft_survives_closing(
    taught, window, opened, press, until
):
    workspace = taught(MULTILABEL, staining=True)
    workspace.navigator.go_to(17)
    until(lambda: workspace.editor.has_prediction)
    assert workspace.editor.answer == {1: PRESENT, 2: ABSENT, 3: ABSENT}
    shift, control = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
    press(Key.Key_2, Key.Key_I, Key.Key_I, (Key.Key_M, shift))
    QTest.mouseClick(workspace.findings.staining.quantities[Quantity.FEW], LEFT)
    press((Key.Key_Q, shift), Key.Key_3, Key.Key_U, Key.Key_1)
    window.close_study()
    workspace = opened(workspace.session.study.folder)
    workspace.navigator.go_to(17)
    stained = Finding(
        Presence.PRESENT, Intensity.MODERATE, frozenset({Location.MEMBRANE}), quantity=Quantity.SOME
    )
    assert workspace.editor.answer == {1: ABSENT, 2: stained, 3: UNSURE}
    press((Key.Key_Z, control))
    assert workspace.findings.rows[1].chips[Presence.PRESENT].isChecked()
    QTest.mouseClick(workspace.findings.rows[3].chips[Presence.ABSENT], LEFT)
    press(Key.Key_Return)
    revision = workspace.session.study.labels.history(17)[-1]
    assert workspace.session.study.labels.findings(revision.id) == {
        1: PRESENT,
        2: stained,
        3: ABSENT,
    }
    assert (revision.origin, revision.version_id) == (Origin.ACCEPTED, 1)


def test_the_activation_map_is_drawn_and_hidden(well_taught, opened, until, press):
    workspace = opened(well_taught("classify"))  # A map is as strong as its class is likely.
    until(lambda: workspace.editor.prediction and workspace.canvas.is_sharp)
    heat = workspace.editor.prediction.maps[workspace.editor.picked_id][0]
    row, column = divmod(int(heat.argmax()), heat.shape[1])
    peak = QPointF(column + 0.5, row + 0.5) * 96 / 7
    across_the_hatching = [peak + QPointF(k / 4, 0) for k in range(7)]
    with_map = {point.x(): colour_at(workspace, point) for point in across_the_hatching}
    assert workspace.canvas.legend.isVisible()
    press(Key.Key_H)
    assert any(
        abs(with_map[p.x()] - colour_at(workspace, p)).max() > 20 for p in across_the_hatching
    )
    assert not workspace.canvas.legend.isVisible()


def test_a_cost_changes_the_matrix_as_it_is_typed_and_then_the_decision(taught, window, until):
    workspace = taught(CLASSIFY)
    workspace.navigator.go_to(18)
    window.commands["costs"].trigger()
    until(lambda: shown(window, CostDialog))
    dialog = shown(window, CostDialog)
    assert dialog.confusion.cells.values.trace() == 4 and "cost 0.000" in dialog.outcome.text()
    for said in (0, 2):
        box = dialog.costs.table.indexWidget(dialog.costs.cells.index(1, said))
        box.selectAll()
        QTest.keyClicks(box, "1000000")
    assert dialog.confusion.cells.values[:, 1].sum() == 4 and "cost 0.750" in dialog.outcome.text()
    dialog.accept()
    until(lambda: workspace.editor.prediction and workspace.editor.prediction.present == (2,))
    assert len(workspace.loop_bridge.versions) == 1


def test_a_page_of_the_gallery_is_confirmed_less_one_and_undone(taught, window, until):
    workspace = taught(CLASSIFY, count=60)
    window.commands["gallery"].trigger()
    gallery, study = shown(window, Gallery), workspace.session.study
    until(gallery.confirm.isEnabled)
    spared, *others = [card.item.id for card in gallery.cards if card.item]
    QTest.mouseClick(gallery.cards[0], LEFT)
    QTest.keyClick(gallery, Key.Key_Return)
    bulk = {k.item_id: k.class_ids for k in study.labels.in_force() if k.origin == Origin.BULK}
    assert others and bulk == {k: [*truth(k, True)] for k in others}
    assert len(study.labels.in_force(Split.TRAIN)) == 16
    QTest.mouseClick(gallery.back, LEFT)
    assert workspace.counts.labelled == 20 and gallery.cards[0].item.id == spared
    gallery.reject()
