"""The commands and the window on computers unlike the developer's."""

import json
import os
import sqlite3
import subprocess
import sys

import pytest

from dubito.models.device_choice import VARIABLE, chosen_device
from dubito.study.study import Study
from dubito_app import log
from dubito_app.window.study.device_dialog import DeviceDialog
from tests.support.stand_in_card import stand_in_card
from tests.support.synthetic import label


def finding(printed, name):
    return next(row for row in json.loads(printed.out) if row["name"] == name)


def unread(*words):
    """The exit status of a command whose reader, of both streams, has already left."""
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        command = [sys.executable, "-m", "dubito_app", *map(str, words)]
        return subprocess.call(command, stdout=pipe, stderr=pipe)


def test_a_reader_that_leaves_loses_no_training(study, tmp_path):
    for item_id in (1, 2, 3):
        label(study, item_id)
    study.items.get(2).path.write_bytes(b"damaged, so that there is a warning")
    study.close()
    assert unread("learn", study.folder, "--seconds", 0.1) == 0
    assert unread("queue", study.folder, "--json") == unread("--help") == 0
    assert unread("queue", tmp_path / "no study") == 1
    with Study(study.folder, writable=False) as after:
        assert after.scores.fresh_count(after.versions.active().id) >= 11
    assert not (tmp_path / "home/dubito.log").exists()


@pytest.mark.parametrize("version", [(3, 26, 0), (3, 31, 1)])
def test_an_old_sqlite_is_named_before_any_work(dubito, study, tmp_path, monkeypatch, version):
    dotted = ".".join(map(str, version))
    with monkeypatch.context() as old:
        old.setattr(sqlite3, "sqlite_version_info", version)
        old.setattr(sqlite3, "sqlite_version", dotted)
        assert dotted in dubito("new", tmp_path / "new", "--classes", "a", status=1).err
        assert dotted in dubito("queue", study.folder, status=1).err
        assert finding(dubito("doctor", "--json", status=1), "Database")["state"] == "missing"
    assert not (tmp_path / "new").exists()


def test_a_card_that_does_not_work_is_named_and_cannot_be_chosen(dubito, study):
    def broken(name, result):
        raise RuntimeError("CUDA error: no kernel image")

    words = "Graphics card (Stand-in) failed a trial (CUDA error: no kernel image), and is not used"
    label(study, 1)
    study.close()
    with stand_in_card(broken):
        assert dubito("learn", study.folder, "--seconds", 0.01).err.count(words) == 1
        said = finding(dubito("doctor", "--json"), "Graphics card")
        assert said["state"] == "note" and words in said["detail"]
        listed = dubito("device")
        assert "cuda" not in listed.out and words in listed.err
        assert "does not work here" in dubito("device", "cuda:0", status=1).err
        assert "no device “cuda:1”" in dubito("--device", "cuda:1", "doctor", status=1).err


def test_a_chosen_device_is_remembered_and_one_run_may_differ(dubito):
    def marked(*words):
        os.environ.pop(VARIABLE, None)  # As in a new process.
        return next(k.split()[1] for k in dubito(*words, "device").out.split("\n") if "*" in k)

    assert marked() == "auto"
    dubito("device", "cpu")
    assert [marked(), marked("--device", "auto"), marked()] == ["cpu", "auto", "cpu"]


def test_the_window_moves_an_open_study_to_the_chosen_device(window, opened, study, until, dubito):
    os.environ[VARIABLE] = "auto"
    before = opened(study)
    window.commands["device"].trigger()
    until(lambda: window.findChild(DeviceDialog))
    window.findChild(DeviceDialog).options["cpu"].click()
    window.findChild(DeviceDialog).accept()
    until(lambda: window.workspace)
    until(lambda: window.workspace.loop_bridge.runner.device_name.startswith("Processor"))
    assert window.workspace is not before and chosen_device() == "cpu"
    del os.environ[VARIABLE]
    assert "* cpu" in dubito("device").out


def test_a_lack_of_memory_or_of_highdicom_is_explained_outside_the_loop_too():
    assert "ran out of memory" in log.unexpected(RuntimeError("Invalid buffer size: 9 GB"))
    assert "--no-deps highdicom" in log.unexpected(ModuleNotFoundError(name="highdicom"))
