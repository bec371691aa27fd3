import os
import runpy
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lacks Qt's libraries")
MISSING = {"libX.so": ("libx1", "x", "x")}


@pytest.fixture
def provide(tmp_path, monkeypatch):
    """With a stand-in for apt-get, which only notes how it was called."""
    (tmp_path / "apt-get").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n')
    (tmp_path / "apt-get").chmod(0o755)
    (tmp_path / "sh").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", str(tmp_path))
    return runpy.run_path(str(Path(__file__).parents[2] / "installer/system_libraries.py"))[
        "provide"
    ]


def test_root_installs_what_is_missing(provide, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    provide(MISSING)
    assert (tmp_path / "calls").read_text().endswith("--no-install-recommends libx1\n")


def test_anyone_else_is_given_the_command(provide, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(SystemExit, match=r"sudo sh -c 'apt-get .* libx1'"):
        provide(MISSING)
    assert not (tmp_path / "calls").exists()
