import pytest
from PySide6.QtWidgets import QDialog

from dubito.exchange.packing import pack_study, unpack_study
from dubito.study.study import Study
from tests.study.test_format_3 import as_older
from tests.support.annotator import drop, shown
from tests.support.clinical import write_dicom
from tests.support.synthetic import blobs


@pytest.fixture
def older_pack(empty_study, tmp_path):
    empty_study.catalogue.add([write_dicom(tmp_path / "a.dcm", blobs(0)[0])])
    folder = unpack_study(pack_study(empty_study, tmp_path / "talk").path, tmp_path / "talk")
    return as_older(Study(folder))


def test_the_command_names_the_option(dubito, older_pack, tmp_path):
    scan = write_dicom(tmp_path / "b.dcm", blobs(1)[0])
    assert "--new-patients" in dubito("add", older_pack, scan, status=1).err
    assert "Added 1 image" in dubito("add", older_pack, scan, "--new-patients").out


def test_a_scan_from_the_audience_opens_after_one_question(
    window, opened, until, older_pack, tmp_path
):
    opened(older_pack)
    window.commands["present"].trigger()
    window.turns.finish()
    try:
        drop(window, write_dicom(tmp_path / "b.dcm", blobs(1)[0]))
        until(lambda: shown(window, QDialog, "Are these patients new to the study?"))
        shown(window, QDialog, "Are these patients new to the study?").accept()
        until(lambda: (item := window.workspace.editor.item) and item.image.id == 2)
    finally:
        window.commands["present"].trigger()
        window.turns.finish()
