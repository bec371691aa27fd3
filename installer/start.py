"""Install Dubito into `.venv` beside this folder if need be, then run it.

    python3 installer/start.py demo     opens the demo
    python3 installer/start.py test     runs the tests, with no display
    python3 installer/start.py ...      passes anything else to `dubito`

It uses nothing but the standard library, and all its own output goes to standard error.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import system_libraries

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CONSTRAINTS = ROOT / "installer" / "constraints.txt"
STAMP = VENV / "installed"
DEV = "[dev]"
OLDEST_PYTHON = (3, 11)


def run(*command: object) -> None:
    if subprocess.call([str(word) for word in command], stdout=sys.stderr, cwd=ROOT):
        sys.exit("Dubito could not be installed. The lines above say why.")


def make_environment() -> None:
    pip = [str(PYTHON), "-m", "pip", "--version"]
    if PYTHON.exists() and subprocess.run(pip, capture_output=True).returncode == 0:
        return
    shutil.rmtree(VENV, ignore_errors=True)
    if subprocess.run([sys.executable, "-c", "import ensurepip"], capture_output=True).returncode:
        system_libraries.provide_venv()
    run(sys.executable, "-m", "venv", VENV)


def install(extras: str) -> None:
    """Skipped when neither the requirements nor the checkout's place have changed."""
    wanted = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes() + bytes(ROOT)
    digest = hashlib.sha256(wanted).hexdigest()
    if PYTHON.exists() and STAMP.exists() and STAMP.read_text() in (digest + extras, digest + DEV):
        return
    print("Installing Dubito. This takes a few minutes, the first time only.", file=sys.stderr)
    make_environment()
    # Other Pythons may have no build of a pinned version, and take the ranges instead.
    pins = ["--constraint", CONSTRAINTS] if sys.version_info[:2] <= (3, 13) else []
    run(PYTHON, "-m", "pip", "install", "--quiet", *pins, "--editable", f".{extras}")
    STAMP.write_text(digest + extras)


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("Dubito needs Python 3.11 or later.")
    testing = arguments[:1] == ["test"]
    if testing or arguments[:1] in ([], ["demo"], ["open"], ["--screenshot"]):
        on_screen = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
        system_libraries.provide_qt(on_screen and not testing)
    install(DEV if testing else "")
    if testing:
        return subprocess.call([str(PYTHON), "-m", "pytest", *arguments[1:]], cwd=ROOT)
    # Run from wherever the user is, with that folder's files kept off the import path.
    command = [str(PYTHON), "-P", "-m", "dubito_app", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    return subprocess.call(command)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
