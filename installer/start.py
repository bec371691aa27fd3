"""Install Dubito into `.venv` beside this folder if need be, then run it.

    python3 installer/start.py demo     opens the demo
    python3 installer/start.py test     runs the tests, with no display
    python3 installer/start.py ...      passes anything else to `dubito`

It uses nothing but the standard library, and all its own output goes to standard error.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OLDEST_PYTHON = (3, 11)


def main() -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("Dubito needs Python 3.11 or later.")
    # These come after the check, since an older Python can read only this file.
    sys.path.append(str(ROOT / "app"))
    import system_libraries
    from computer import refusal, this_computer
    from environment import DEV, GUI, Environment

    arguments = sys.argv[1:]
    testing = arguments[:1] == ["test"]
    environment, extras = Environment(ROOT), DEV if testing else GUI
    computer = None if environment.is_current(extras) else this_computer()
    why = refusal(computer) if computer else None
    if why:
        sys.exit(f"Dubito cannot be installed on this computer. {why}")
    if testing or arguments[:1] in ([], ["demo"], ["open"], ["--screenshot"]):
        on_screen = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
        system_libraries.provide_qt(on_screen and not testing)
    if computer:
        environment.install(computer, extras)
    python = str(environment.python)
    if testing:
        # The whole suite runs in two processes, with one core each. The slow files come first.
        options = arguments[1:] or ["--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder"]
        # The tests start Dubito many times, and each start would compile it anew with no bytecode.
        variables = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
        return subprocess.call([python, "-m", "pytest", *options], cwd=ROOT, env=variables)
    # Run from wherever the user is, with that folder's files kept off the import path.
    command = [python, "-P", "-m", "dubito_app", *arguments]
    if os.name != "nt":
        os.execv(python, command)
    return subprocess.call(command)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
