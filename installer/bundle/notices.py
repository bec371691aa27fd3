"""The licences of all that the bundle holds."""

import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.metadata import Distribution, distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_WORDS = "licen", "copying", "notice", "copyright"
_COMMON = Path("/usr/share/common-licenses")
_PREFACE = """Dubito is built on the software below, under each one's own licence.

Qt, PySide6, OpenSlide, GEOS, FFmpeg and some system libraries are under the GNU LGPL. They are
separate files in the folder `_internal`, unchanged, and you may replace them with other builds.
Their source is published by the projects that are named here, for the versions that are named.
The icons are Material Design Icons (Apache 2.0), as QtAwesome carries them.
"""


def needed(name: str = "dubito", extra: str = "gui") -> list[Distribution]:
    """Every distribution that it requires on this system, however indirectly."""
    found: dict[str, Distribution] = {}
    waiting, seen = [Requirement(f"{name}[{extra}]")], set()
    while waiting:
        wanted = waiting.pop()
        key = canonicalize_name(wanted.name)
        if (key, frozenset(wanted.extras)) in seen:
            continue
        seen.add((key, frozenset(wanted.extras)))
        found[key] = distribution(key)
        for more in map(Requirement, found[key].requires or ()):
            extras = "", *wanted.extras
            if not more.marker or any(more.marker.evaluate({"extra": e}) for e in extras):
                waiting.append(more)
    return [found[key] for key in sorted(found) if key != name]


def licence_of(package: Distribution) -> str:
    said = package.metadata
    named = [
        line.split(" :: ")[-1] for line in said.get_all("Classifier", []) if "License ::" in line
    ]
    return str(said["License-Expression"] or ", ".join(named) or said["License"] or "See below")


def write_notices(path: Path, binaries: Sequence[Path]) -> None:
    parts = [*_of_packages(), _of_python(), *_of_system(binaries)]
    sections = (f"\n{'=' * 78}\n{title}\n{'=' * 78}\n\n{text}\n" for title, text in parts)
    path.write_text(_PREFACE + "".join(sections), "utf-8")


def _of_packages() -> Iterator[tuple[str, str]]:
    for package in (*needed(), distribution("pyinstaller")):
        files = [
            Path(str(file.locate()))
            for file in package.files or ()
            if any(word in str(file).lower() for word in _WORDS) and ".py" not in file.suffix
        ]
        texts = dict.fromkeys(
            file.read_text("utf-8", "replace") for file in files if file.is_file()
        )
        addresses = package.metadata.get_all("Project-URL", [])[:1]
        yield (
            f"{package.name} {package.version}",
            "\n\n".join([licence_of(package), *addresses, *texts]),
        )


def _of_python() -> tuple[str, str]:
    places = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    texts = (file.read_text("utf-8") for place in places for file in place.glob("LICENSE.txt"))
    return f"Python {sys.version.split()[0]}", next(texts, "The Python Software Foundation License")


def _of_system(binaries: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Of the libraries that come from a Debian system, with the licences that those refer to."""
    names = [f"*/{path.resolve().name}" for path in binaries if path.parts[1] in ("lib", "usr")]
    if names and shutil.which("dpkg"):
        owners = subprocess.run(["dpkg", "-S", *names], capture_output=True, text=True).stdout
        for owner in sorted({line.split(":")[0] for line in owners.splitlines()}):
            file = Path("/usr/share/doc", owner, "copyright")
            yield owner, file.read_text("utf-8", "replace") if file.exists() else "See its package."
    for file in (_COMMON / name for name in ("LGPL-2.1", "LGPL-3", "GPL-3")):
        if file.exists():
            yield f"The text of the {file.name}", file.read_text("utf-8")
