"""Release 0.1.0 beside today's code, so that a speed is a ratio measured in one run."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

ROOT = Path(__file__).parents[2]
RELEASE = "9a9dd1e"


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    peak_gb: float
    output: str


@dataclass(frozen=True)
class Checkout:
    """A copy of the source, which runs with the libraries of this Python."""

    folder: Path
    scratch: Path

    @classmethod
    def today(cls, scratch):
        return cls(ROOT, scratch / "today")

    @classmethod
    def release(cls, scratch):
        folder = scratch / "release" / "source"
        folder.mkdir(parents=True)
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
        return cls(folder, folder.parent)

    def environment(self):
        links = self.scratch / "packages"
        if not links.exists():
            links.mkdir(parents=True)
            (links / "dubito_resources").symlink_to(self.folder / "resources")
        path = os.pathsep.join(map(str, [self.folder / "core", self.folder / "app", links]))
        return {**os.environ, "PYTHONPATH": path, "DUBITO_HOME": str(self.scratch / "home")}

    def python(self, *words):
        """Run Python to its end. Linux and macOS only."""
        command, began = [sys.executable, *map(str, words)], perf_counter()
        with subprocess.Popen(
            command, env=self.environment(), cwd=self.folder, stdout=subprocess.PIPE, text=True
        ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise subprocess.CalledProcessError(status, command, output)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        return Cost(perf_counter() - began, usage.ru_utime + usage.ru_stime, peak, output)

    def dubito(self, *words):
        return self.python("-m", "dubito_app", *words)
