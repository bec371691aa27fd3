"""Dubito's own Python environment. Nothing is compiled: every package comes as a wheel."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import system_libraries
from computer import Computer, torch_backend, usable_pins

GUI, DEV = "[gui]", "[dev]"
_NEWEST_PYTHON_FOR_PYJPEGLS = 3, 13
_OWN_SOURCE = re.compile(r"^\S+\.(index-url|no-index|find-links)=", re.MULTILINE)
_FAILED = (
    "Dubito could not be installed. The lines above say why.\n"
    "If they find no version of a package, either this computer is not online, or that package "
    "is not built for this Python. Python 3.13 has the most."
)


@dataclass(frozen=True)
class Environment:
    """The folder `.venv` in a copy of the repository."""

    root: Path

    @property
    def folder(self) -> Path:
        return self.root / ".venv"

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    def is_current(self, extras: str) -> bool:
        """Whether neither the requirements nor the checkout's place have changed."""
        if not (self.python.exists() and self._stamp.exists()):
            return False
        return self._stamp.read_text() in (self._digest() + extras, self._digest() + DEV)

    def install(self, computer: Computer, extras: str) -> None:
        _say("Installing Dubito. This takes a few minutes, the first time only.")
        self._make()
        pins = usable_pins(computer, self._tested.read_text("utf-8").splitlines())
        (self.folder / "pins.txt").write_text("\n".join(pins), "utf-8")
        self._fetch_suitable_torch(computer)
        is_installed = self._pip("--editable", f".{extras}")
        if is_installed and computer.python > _NEWEST_PYTHON_FOR_PYJPEGLS:
            # It asks for pyjpegls, which has no wheel there and which Dubito does without.
            is_installed = self._pip("--no-deps", "highdicom")
        if not is_installed:
            sys.exit(_FAILED)
        self._stamp.write_text(self._digest() + extras)

    @property
    def _tested(self) -> Path:
        return self.root / "installer" / "constraints.txt"

    @property
    def _stamp(self) -> Path:
        return self.folder / "installed"

    def _digest(self) -> str:
        wanted = (self.root / "pyproject.toml").read_bytes() + self._tested.read_bytes()
        return hashlib.sha256(wanted + bytes(self.root)).hexdigest()

    def _make(self) -> None:
        if self.python.exists() and _output(self.python, "-m", "pip", "--version") is not None:
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        if _output(sys.executable, "-c", "import ensurepip") is None:
            system_libraries.provide_venv()
        if not self._run(sys.executable, "-m", "venv", self.folder):
            sys.exit(_FAILED)

    def _fetch_suitable_torch(self, computer: Computer) -> None:
        """From PyTorch's own index, which uv knows. Failing that, pip later takes its usual one."""
        backend = os.environ.get("UV_TORCH_BACKEND")
        if not backend and not self._has_own_source():
            backend = torch_backend(computer)
        if not backend:
            return
        _say("Fetching the build of PyTorch that suits this computer.")
        uv = self.python, "-m", "uv", "pip", "install", "--no-cache", "--python", self.python
        if not (
            self._pip("uv")
            and self._run(*uv, *self._wheels_only, "--torch-backend", backend, "torch")
        ):
            _say("That build could not be fetched, so the usual one is installed instead.")

    def _has_own_source(self) -> bool:
        """Where pip has been told to use a mirror or a folder, no other source is tried."""
        return bool(_OWN_SOURCE.search(_output(self.python, "-m", "pip", "config", "list") or ""))

    @property
    def _wheels_only(self) -> tuple[str, ...]:
        # The path is relative because uv splits this one at spaces.
        return "--only-binary", ":all:", "--constraint", f"{self.folder.name}/pins.txt"

    def _pip(self, *wanted: str) -> bool:
        return self._run(self.python, "-m", "pip", "install", *self._wheels_only, *wanted)

    def _run(self, *command: str | Path) -> bool:
        return subprocess.call(command, stdout=sys.stderr, cwd=self.root) == 0


def _output(*command: str | Path) -> str | None:
    """None if it fails."""
    ran = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return None if ran.returncode else ran.stdout


def _say(words: str) -> None:
    print(words, file=sys.stderr, flush=True)
