import gc
import json
import logging
import os
import shutil
import sqlite3
import subprocess
import sys
import weakref
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QLabel, QWidget

from dubito.exchange.packing import pack_study
from dubito.service.create import create_study
from dubito.study.caches.maps import MapCache
from dubito.study.db.backups import _TIME
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from dubito.study.study import Study
from dubito_app import doctor, log, user_folders
from dubito_app.window.launch import explain
from dubito_app.window.study.maintenance_actions import RestoreDialog
from dubito_app.window.widgets.dialogs import Message
from tests.support import forks
from tests.support.annotator import drop, shown
from tests.support.clinical import PATIENT_ID, PATIENT_NAME, write_dicom
from tests.support.ki67 import section
from tests.support.synthetic import blobs, label, save

ODD_NAMES = "<b>bold<img src=x>", "=1+1", "\u202eورم", "$\\x{$ & %s {0}"
WATCHED = """
import sys
from dubito_app.cli.main import main

def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("SOCKET", details, flush=True)

sys.addaudithook(watch)
for words in map(str.split, sys.argv[1:]):
    sys.argv = ["dubito", *words]
    try:
        main()
    except SystemExit as end:
        assert not end.code, words
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it caps the size of files")
@pytest.mark.parametrize("command", ["learn", "import", "pack", "export"])
def test_a_disk_with_no_room_gives_a_message_and_leaves_the_study_whole(
    trained_folder, tmp_path, command
):
    with Study(trained_folder) as study:
        masks = study.items.get(1).path.parents[1] / "masks"
    more = {"learn": ["--seconds", 0.1], "import": [masks]}.get(
        command, ["--out", tmp_path / "out"]
    )
    process, pipe = forks.start(forks.with_files_capped, [command, trained_folder, *more], 100)
    ((status, words),) = forks.heard(pipe)
    process.join()
    assert status == 1 and "did not work" not in words and "Traceback" not in words, words
    with Study(trained_folder) as study:
        assert study.items.counts().labelled == 6 and study.versions.weights(1)


def test_a_read_only_study_can_be_looked_at_and_exported(trained_folder, tmp_path):
    as_user = []
    if os.name != "posix" or os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("this user may write anywhere")
        as_user = ["setpriv", "--bounding-set=-dac_override"]
    for path in (trained_folder, *trained_folder.rglob("*")):
        path.chmod(0o555)

    def run(*words):
        command = [*as_user, sys.executable, "-m", "dubito_app", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True)

    assert "cannot be written to" in run("learn", trained_folder).stderr
    assert run("export", trained_folder, "--out", tmp_path / "out").returncode == 0
    assert run("open", trained_folder, "--screenshot", tmp_path / "a.png").returncode == 0
    assert not user_folders.log_path().exists()


def test_images_and_caches_that_fail_while_in_use(window, until, tmp_path, qtbot):
    paths = [save(tmp_path / f"{name}.png", section(name).pixels) for name in ("low", "near")]
    settings = Settings(whole_up_to=256, field_side=256)
    with create_study(tmp_path / "s", [], settings, preset_named("nuclei")) as study:
        study.catalogue.add(paths)
        for item_id in range(1, 10):
            MapCache(study.folder / "cache").put(item_id, 1, np.zeros(3))
    for damaged in (study.folder / "cache").iterdir():
        damaged.write_bytes(b"\x28\xb5\x2f\xfd" + bytes(9))
    window.open_study(study.folder)
    until(lambda: window.workspace.editor.item and window.workspace.is_ready)
    view = window.workspace
    view.navigator.go_to(5)
    until(lambda: view.session.study.maps.get(4, 1) is not None)

    paths[1].unlink()
    window.switch_view(is_scoring=True)
    window.turns.finish()
    until(lambda: window.workspace.file_actions.broken and window.workspace.list.entries)
    until(lambda: window.workspace.list.entries[0].score or window.workspace.list.entries[1].score)
    assert (
        "missing" in window.workspace.image_area.banner.advice.text
        or "not there" in window.workspace.image_area.banner.advice.text
    )


def test_a_damaged_database_offers_its_backups_and_a_newer_one_says_so(window, trained, until):
    trained.backups.make()
    trained.close()
    (trained.folder / "study.db").write_bytes(bytes(5000))
    window.open_study(trained.folder)
    assert "6 labelled" in shown(window, RestoreDialog).list.item(0).text()
    shown(window, RestoreDialog).accept()
    until(lambda: window.workspace)
    assert window.workspace.counts.labelled == 6

    window.close_study()
    with closing(sqlite3.connect(trained.folder / "study.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '999'")
    before = (trained.folder / "study.db").read_bytes()
    window.open_study(trained.folder)
    assert "newer Dubito" in shown(window, Message).words.text()
    assert (trained.folder / "study.db").read_bytes() == before


def test_a_dropped_pack_opens(window, trained, until, tmp_path, monkeypatch):
    monkeypatch.setattr(user_folders, "studies", lambda: tmp_path / "studies")
    drop(window, pack_study(trained, tmp_path / "talk").path)
    until(lambda: window.workspace and window.workspace.editor.item and window.workspace.is_ready)
    assert (
        window.workspace.editor.item.name.startswith("Image 0")
        and window.workspace.editor.has_prediction
    )


def test_odd_names_stay_text_in_the_window_and_in_every_export(
    window, hand, until, tmp_path, dubito
):
    folder = tmp_path / "<i>study"
    paths = [save(tmp_path / "in" / f"{name}.png", blobs(k)[0]) for k, name in enumerate(ODD_NAMES)]
    with create_study(folder, ODD_NAMES, Settings(), preset_named("nuclei")) as study:
        study.catalogue.add(paths)
    window.preferences.rater = ODD_NAMES[0]
    window.open_study(folder)
    until(lambda: window.workspace.editor.item and window.workspace.is_ready)
    hand.stroke((5, 5), (50, 50))
    hand.key(Qt.Key.Key_G)
    hand.key(Qt.Key.Key_Return)
    window.commands["back"].trigger()

    def check():
        for widget in window.findChildren(QWidget):
            page = QTextDocument()
            page.setHtml(widget.toolTip())
            assert "\ufffc" not in page.toPlainText()
            if isinstance(widget, QLabel) and "<" in widget.text():
                assert widget.textFormat() == Qt.TextFormat.PlainText

    for name in ("history", "classes", "keys", "scale", "scoring"):
        window.commands[name].trigger()
        window.turns.finish()
        check()
    until(lambda: window.workspace.is_ready and window.workspace.current.scored)
    window.commands["sign"].trigger()
    until(lambda: window.workspace.controller.is_settled)
    check()
    window.close_study()
    for form in ("csv", "geojson", "coco", "scores", "reports", "nuclei"):
        dubito("export", folder, "--format", form, "--out", tmp_path / "out")
    tables = "".join(path.read_text("utf-8") for path in (tmp_path / "out").glob("*.csv"))
    assert (
        "'=1+1.png" in tables
        and "\n=" not in tables
        and ",=" not in tables
        and ODD_NAMES[2] in tables
    )
    coco = json.loads((tmp_path / "out" / "coco.json").read_text())
    assert tuple(category["name"] for category in coco["categories"]) == ODD_NAMES


def test_no_socket_opens_and_no_patient_is_named(tmp_path, small_backbone):
    for number in range(3):
        write_dicom(tmp_path / "scans" / f"{number}.dcm", blobs(number)[0].astype(np.int16))
        save(tmp_path / "masks" / f"{number}.png", blobs(number)[1].astype(np.uint8))
    (tmp_path / "labels.csv").write_text("file,label\n0.dcm,a\n1.dcm,b\n2.dcm,a\n")
    forms = "masks", "geojson", "coco", "dicom-seg", "csv", "scores", "reports"
    commands = [
        *("new s --classes a", "add s scans", "import s masks", "learn s --seconds 0.1"),
        *(f"export s --format {form} --out out" for form in forms),
        *("pack s --out out/s", "predict s scans --out out/p", "doctor"),
        "new none --task classify --classes a,b",
        f"new c --task classify --classes a,b --backbone {small_backbone}",
        *("add c scans", "import c labels.csv", "learn c --seconds 1", "export c --out out/c"),
        "demo dicom --screenshot demo.png",
    ]
    online = {k: v for k, v in os.environ.items() if not k.startswith("HF_")} | {
        "HF_HOME": str(tmp_path / "hf")
    }
    ran = subprocess.run(
        [sys.executable, "-c", WATCHED, *commands],
        cwd=tmp_path,
        env=online,
        capture_output=True,
        text=True,
    )
    assert (
        ran.returncode == 0 and "SOCKET" not in ran.stdout and (tmp_path / "demo.png").exists()
    ), ran.stderr
    written = [p for top in ("out", "s", "c") for p in (tmp_path / top).rglob("*") if p.is_file()]
    for content in (
        ran.stdout.encode(),
        ran.stderr.encode(),
        *(path.read_bytes() for path in written),
    ):
        assert PATIENT_NAME.encode() not in content and PATIENT_ID.encode() not in content


def test_an_unexpected_error_is_calm_and_its_log_names_nobody(window, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr("threading.excepthook", None)
    log.start()
    try:
        Path(PATIENT_NAME).read_text()
    except OSError as error:
        explain(window, error)
    logging.getLogger("library").warning(f"Odd value {PATIENT_NAME}")
    logging.root.handlers[0].close()
    written = user_folders.log_path().read_text("utf-8")
    assert "is saved" in shown(window, Message).words.text()
    assert "FileNotFoundError" in written and "read_text" in written and PATIENT_NAME not in written


def test_the_doctor_explains_what_is_missing(dubito, monkeypatch):
    def found(status):
        return {
            row["name"]: row for row in json.loads(dubito("doctor", "--json", status=status).out)
        }

    assert found(0)["DICOM codecs"]["state"] == "ok"
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("dubito.models.device.cuda_version", lambda: None)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(doctor, "has_display", lambda: False)
    monkeypatch.setattr("imagecodecs.jpeg2k_decode", lambda data: __import__("no_such_codec"))
    monkeypatch.setitem(sys.modules, "openslide", None)
    said = found(1)
    assert "no display" in said["Display"]["detail"] and "jpeg2k" in said["TIFF codecs"]["detail"]
    assert said["Slides"]["state"] == "missing"
    if sys.platform != "darwin":
        assert all(
            words in said["Graphics card"]["detail"] for words in ("processors only", "pytorch.org")
        )


def test_views_that_were_left_hold_no_memory(window, opened, trained_folder, until):
    opened(trained_folder)
    left = []
    for is_scoring in (True, False, True):
        left.append(weakref.ref(window.workspace.displays))
        window.switch_view(is_scoring)
        window.turns.finish()
        until(lambda: window.workspace.is_ready)
    until(lambda: gc.collect() >= 0 and not any(reference() for reference in left))
    left = [weakref.ref(window.session.study), weakref.ref(window.session.runner.loop)]
    window.close_study()
    until(lambda: gc.collect() >= 0 and not any(reference() for reference in left))


def test_restoring_does_not_push_out_the_chosen_backup(study, opened, window, until):
    for item_id, minutes in ((1, 9), (2, 2)):
        label(study, item_id)
        study.backups.make()
        made = max((study.folder / "backups").glob("*.db"))
        made.rename(made.with_stem(f"{datetime.now(UTC) - timedelta(minutes=minutes):{_TIME}}"))
    label(study, 3)
    opened(study)
    window.commands["restore"].trigger()
    shown(window, RestoreDialog).accept()
    until(lambda: window.jobs.dialog is None and (window.workspace or shown(window, Message)))
    assert window.workspace.counts.labelled == 2
