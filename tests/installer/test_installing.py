import importlib
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PINS = (ROOT / "installer/constraints.txt").read_text().splitlines()
LAPTOP = {"system": "linux", "machine": "x86_64", "python": (3, 12), "release": (2, 39)}
MAC = {"system": "darwin", "machine": "arm64", "release": (15, 1)}
WINDOWS = {"system": "win32", "release": ()}
posix = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")


@pytest.fixture
def computer(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "installer")
    return importlib.import_module("computer")


@pytest.fixture
def install(computer, tmp_path, monkeypatch):
    """Installs with a stand-in for the environment's Python, and returns what it was told to do."""
    monkeypatch.delenv("UV_TORCH_BACKEND", raising=False)
    environment = importlib.import_module("environment").Environment(tmp_path)
    environment.python.parent.mkdir(parents=True)
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "installer").mkdir()
    (tmp_path / "installer/constraints.txt").write_text("\n".join(PINS))

    def run(pip_settings="", failing="nothing", **traits):
        environment.python.write_text(
            f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n'
            f'case "$*" in *config*) echo "{pip_settings}";; *{failing}*) exit 1;; esac\n'
        )
        environment.python.chmod(0o755)
        environment.install(computer.Computer(**LAPTOP | traits), "")
        return [c for c in (tmp_path / "calls").read_text().splitlines() if " install " in c]

    run.environment = environment
    return run


@pytest.mark.parametrize(
    ("traits", "words"),
    [
        (MAC | {"machine": "x86_64"}, "Intel Macs"),
        (MAC | {"release": (12, 7)}, "macOS 13 or later, and this is 12.7"),
        ({"release": (2, 17)}, "glibc 2.28 or later"),
        ({"release": (2, 28), "machine": "arm64"}, "glibc 2.31 or later"),
        ({"release": ()}, "no glibc"),
        (WINDOWS | {"machine": "arm64"}, "x64"),
        (WINDOWS | {"machine": "32-bit"}, "64-bit"),
    ],
)
def test_a_computer_with_no_wheels_is_refused_with_the_reason(computer, traits, words):
    assert words in computer.refusal(computer.Computer(**LAPTOP | traits))


@pytest.mark.parametrize(
    ("traits", "unpinned"),
    [
        ({"python": (3, 14)}, set()),
        (WINDOWS, set()),
        (MAC, set()),
        (MAC | {"release": (14, 7)}, {"opencv-python-headless"}),
        ({"release": (2, 31)}, {"PySide6_Essentials", "shiboken6"}),
    ],
)
def test_only_pins_without_a_wheel_are_dropped(computer, traits, unpinned):
    described = computer.Computer(**LAPTOP | traits)
    assert computer.refusal(described) is None
    dropped = set(PINS) - set(computer.usable_pins(described, PINS))
    assert {pin.partition("==")[0] for pin in dropped} == unpinned


@posix
@pytest.mark.parametrize(
    ("traits", "backends"),
    [
        ({}, ["cpu"]),
        ({"card": (3, 5)}, ["cpu"]),
        ({"card": (6, 1)}, ["cu126"]),
        (WINDOWS | {"card": (8, 6)}, ["auto"]),
        (WINDOWS, []),
        (MAC, []),
    ],
)
def test_torch_suits_the_computer_and_nothing_is_compiled(install, traits, backends):
    calls = install(**traits)
    assert [call.split()[-2] for call in calls if "--torch-backend" in call] == backends
    assert all("--only-binary :all:" in call and "--quiet" not in call for call in calls)
    assert calls[-1].endswith("--editable .") and install.environment.is_current("")


@posix
@pytest.mark.parametrize("setting", ["global.index-url='mirror'", ":env:.find-links='wheels'"])
def test_a_source_that_pip_was_given_is_the_only_one_tried(install, setting):
    assert len(install(pip_settings=setting)) == 1


@posix
def test_the_usual_torch_serves_where_the_best_cannot_be_had(install, capfd):
    assert install(failing="torch-backend")[-1].endswith("--editable .")
    assert "the usual one" in capfd.readouterr().err and install.environment.is_current("")


@posix
def test_a_new_python_gets_highdicom_without_what_must_be_compiled(install):
    assert install(python=(3, 14))[-1].endswith("--no-deps highdicom")


@posix
def test_a_failed_install_is_explained_and_tried_again(install):
    with pytest.raises(SystemExit, match="not built for this Python"):
        install(failing="editable")
    assert not install.environment.is_current("")


@posix
@pytest.mark.parametrize(("script", "card"), [("echo 6.1; echo 12.0", (12, 0)), ("exit 9", ())])
def test_the_driver_is_asked_for_the_best_card(computer, tmp_path, monkeypatch, script, card):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    found = computer.this_computer()
    assert found.card == card and computer.refusal(found) is None
