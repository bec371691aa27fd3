"""What the window shows and asks before an import or an export."""

import numpy as np
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from dubito.editing.findings import PRESENT
from dubito.exchange.imports.add_images import add_images
from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from dubito_app.window.files.export_dialog import ExportDialog
from dubito_app.window.files.import_dialog import ImportDialog
from dubito_app.window.files.table_dialog import ColumnsDialog, LabelTableDialog
from tests.support.annotator import drop, shown
from tests.support.synthetic import blobs, label, save


def words_in(dialog):
    return " ".join(label.text() for label in dialog.findChildren(QLabel) if label.isVisible())


def choose(dialog, key, title, before=None):
    rows = dialog.table.boxes.items()
    (box,) = (box for term, box in rows if (term.key, term.target) == (key, before))
    box.setCurrentText(title)


def test_an_inverted_mask_is_shown_and_asked_about_and_the_others_are_left_alone(
    opened, study, tmp_path, until, window
):
    truths = [blobs(k)[1] > 0 for k in range(2)]
    save(tmp_path / "m/blob000.png", np.where(truths[0], 0, 255).astype(np.uint8))
    save(tmp_path / "m/blob001.png", np.where(truths[1], 255, 0).astype(np.uint8))
    workspace = opened(study)
    workspace.file_actions.import_labels([tmp_path / "m"])
    until(lambda: shown(window, ImportDialog))
    dialog = shown(window, ImportDialog)
    until(lambda: dialog.previews[0].name.text() == "blob000.png")
    dialog.accept()
    assert dialog.isVisible() and "Choose what each row becomes" in words_in(dialog)
    choose(dialog, "0", "blob")
    choose(dialog, "255", "Background")
    until(lambda: f"{truths[0].mean():.0%}" in dialog.previews[0].found.text())
    dialog.accept()
    until(lambda: workspace.counts.labelled == 2)
    for item in workspace.session.study.items.several([1, 2]):
        assert np.array_equal(
            workspace.session.study.labels.raster(item.revision_id), truths[item.id - 1]
        )


def whole_images(tmp_path, *names):
    for seed, name in enumerate(names):
        save(tmp_path / "d" / name, blobs(seed)[0])
    settings = Settings(task=TaskKind.CLASSIFY)
    study = Study.create(tmp_path / "s", ["well", "sick"], settings)
    add_images(study, [tmp_path / "d"])
    return study


def classes_of(study):
    return {label.item_id: dict(label.findings) for label in study.labels.in_force()}


def test_a_table_s_own_headings_and_names_are_chosen(opened, tmp_path, until, window):
    (tmp_path / "t.csv").write_text("Bild;Befund;Fall\na.png;krank;7\nb.png;Well;8\n")
    workspace = opened(whole_images(tmp_path, "a.png", "b.png"))
    drop(window, tmp_path / "t.csv")
    until(lambda: shown(window, LabelTableDialog))
    dialog = shown(window, LabelTableDialog)
    for role, heading in {"file": "Bild", "label": "Befund", "patient": "Fall"}.items():
        dialog.boxes[role].setCurrentText(heading)
    dialog.accept()
    assert dialog.isVisible() and dialog.table.targets() == {"krank": None, "Well": 1}
    dialog.table.boxes["krank"].setCurrentText("sick")
    dialog.accept()
    until(lambda: workspace.counts.labelled == 2)
    assert classes_of(workspace.session.study) == {1: {2: PRESENT}, 2: {1: PRESENT}}
    assert workspace.session.study.items.get(1).by_patient


def test_folders_give_the_classes(opened, tmp_path, until, window):
    workspace = opened(whole_images(tmp_path, "Sick/1.png", "healthy/1.png"))
    assert window.commands["import_folder"].isEnabled()
    workspace.file_actions.import_labels([tmp_path / "d"])
    until(lambda: shown(window, LabelTableDialog))
    dialog = shown(window, LabelTableDialog)
    dialog.table.boxes["healthy"].setCurrentText("well")
    dialog.accept()
    until(lambda: workspace.counts.labelled == 2)
    assert classes_of(workspace.session.study) == {1: {2: PRESENT}, 2: {1: PRESENT}}


def test_a_patient_table_with_other_headings(opened, study, tmp_path, until, window):
    (tmp_path / "t.csv").write_text("Bild,Fall\nblob000,7\n")
    workspace = opened(study)
    drop(window, tmp_path / "t.csv")
    until(lambda: shown(window, ColumnsDialog))
    dialog = shown(window, ColumnsDialog)
    dialog.boxes["file"].setCurrentText("Bild")
    dialog.boxes["patient"].setCurrentText("Fall")
    dialog.accept()
    until(lambda: workspace.session.study.items.get(1).by_patient)


def test_no_name_goes_out_before_a_person_has_chosen(opened, study, tmp_path, until, window):
    label(study, 1)
    workspace = opened(study)
    window.commands["export"].trigger()
    dialog = shown(window, ExportDialog)
    dialog.accept()
    assert dialog.isVisible() and "Choose how to name the images" in words_in(dialog)
    QTest.keyClick(dialog.pseudonyms, " ")
    dialog.accept()
    until(lambda: "pseudonyms.csv" in workspace.image_area.banner.advice.text)
    assert [path.name[:6] for path in (tmp_path / "study export/masks").iterdir()] == ["image-"]
