"""The store under loss of power, on a network share, and with an old SQLite."""

import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import pytest

import dubito
from dubito.study.checkpoints import versions
from dubito.study.checkpoints.backbones import FILES, WEIGHTS
from dubito.study.db import backups
from dubito.study.vocabulary import Outcome
from tests.support.synthetic import label
from tests.support.training import save_model


def add_version(study):
    active = study.versions.active()
    weights = study.versions.weights(active.id)
    return study.versions.add(weights, active.config, Outcome.PROMOTED, active.figures, [], 0)


def test_a_commit_is_synced_to_its_end(study):
    with study.database.reading() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 3  # EXTRA


def test_every_file_is_synced_before_it_is_renamed(trained, tmp_path, monkeypatch):
    synced, renamed, sync, rename = set(), [], os.fsync, Path.replace

    def noting_sync(descriptor):
        synced.add(os.fstat(descriptor).st_ino)
        sync(descriptor)

    def noting_rename(path, target):
        renamed.append(path.stat().st_ino in synced)
        synced.clear()
        return rename(path, target)

    monkeypatch.setattr(os, "fsync", noting_sync)
    monkeypatch.setattr(Path, "replace", noting_rename)
    add_version(trained)
    save_model(trained, tmp_path / "model")
    trained.backbones.add("small", dict.fromkeys(FILES, b"content"))
    trained.backups.make()
    trained.close()
    backups.restore(trained.folder, backups.backups_in(trained.folder)[0])
    assert renamed == [True] * 9


@pytest.mark.skipif(sys.platform == "win32", reason="there these would be real shares")
@pytest.mark.parametrize("name", [r"\\nas\pathology\a.db", r"\\nas.example\Nécrose 5%25 #1?\a.db"])
def test_a_backup_on_a_windows_share_is_read(study, tmp_path, monkeypatch, name):
    """Elsewhere such a path is the name of one file."""
    label(study, 1)
    study.backups.make()
    (backup,) = backups.backups_in(study.folder)
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(backup.path, name)
    assert replace(backup, path=PureWindowsPath(name)).contents() == "1 labelled"


def test_no_model_is_pruned_while_a_backup_is_out_of_reach(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(versions, "MAX_OLD", 0)
    shutil.rmtree(trained.folder / "backups", ignore_errors=True)
    unreachable = trained.folder / "backups/20260101-000000-000000.db"
    unreachable.mkdir(parents=True)
    assert backups.backups_in(trained.folder)[0].contents() == "cannot be read just now"
    old = add_version(trained)
    add_version(trained)
    assert trained.versions.is_kept(old.id)
    unreachable.rmdir()
    add_version(trained)
    assert not trained.versions.is_kept(old.id)


def test_a_stored_backbone_is_left_alone_unless_it_is_damaged(study):
    contents = {name: name.encode() for name in FILES}
    folder = study.backbones.folder(study.backbones.add("small", contents))
    with (folder / WEIGHTS).open("rb") as loaded:
        (folder / FILES[0]).write_text("damaged")
        key = study.backbones.add("renamed", contents)
        assert os.path.samestat(os.fstat(loaded.fileno()), (folder / WEIGHTS).stat())
    assert study.backbones.contents(key) == contents and study.backbones.title(key) == "renamed"


def test_no_statement_needs_a_newer_sqlite_than_the_oldest_allowed():
    newer = re.compile(r"\.returning\(|\bRETURNING \w|\bop\.drop_column|TABLE \w+ DROP|unixepoch")
    sources = Path(dubito.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if newer.search(path.read_text("utf-8"))] == []
