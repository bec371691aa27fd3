import ctypes
import os
import runpy
import shutil
import sys
from pathlib import Path

import pytest

from dubito_app import doctor, system_packages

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


@pytest.mark.parametrize(
    ("manager", "library", "package"),
    [
        ("apt-get", "libxcb-icccm.so.4", "libxcb-icccm4"),
        ("dnf", "libxcb-icccm.so.4", "xcb-util-wm"),
        ("pacman", "libxcb-keysyms.so.1", "xcb-util-keysyms"),
    ],
)
def test_the_window_names_the_package_that_is_missing(monkeypatch, manager, library, package):
    def load(name):
        if name == library or name.endswith("libqxcb.so"):
            raise OSError(f"{library}: cannot open shared object file")

    monkeypatch.setattr(ctypes, "CDLL", load)
    monkeypatch.setattr(shutil, "which", lambda name: name if name == manager else None)
    monkeypatch.setenv("DISPLAY", ":0")
    for name in ("QT_QPA_PLATFORM", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert f"{system_packages.MANAGERS[manager]} {package}'" in doctor.qt_problem()
