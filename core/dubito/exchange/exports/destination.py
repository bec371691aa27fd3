"""The folder that an export writes into, whose files and tables must always agree."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from dubito.errors import DubitoError
from dubito.saving import put_in_place, replacing

MANIFEST = ".dubito-export"
"""For each export in the folder, the files that it wrote and their checksums."""
SCRATCH = ".dubito-exporting-"
"""A folder that is named so may be deleted."""
_CLUTTER = ".DS_Store", "Thumbs.db", "desktop.ini"

Manifest = dict[str, dict[str, str]]


class StoppedError(DubitoError):
    def __init__(self) -> None:
        super().__init__("Stopped. Nothing was written.")


@contextmanager
def writing_into(folder: Path, export: str, names: Iterable[str]) -> Iterator[Path]:
    """Yields a scratch folder, whose files then replace all that this `export` wrote there before.

    `names` are the files and subfolders that it may write. Nothing else is ever overwritten or
    joined: not another export's files, not a data set's own, and not one that was edited since.
    """
    try:
        _require_room(folder, names, read_manifest(folder).get(export, {}))
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder) as scratch:
                yield Path(scratch)
                _move_in(Path(scratch), folder, export)
        finally:
            if is_new and not any(folder.iterdir()):
                folder.rmdir()
    except OSError as error:
        raise DubitoError(f"Cannot write into “{folder}”: {error.strerror}.") from error


def _require_room(folder: Path, names: Iterable[str], earlier: dict[str, str]) -> None:
    there = {file for name in names for file in files_at(folder / name)}
    for file in sorted(there | {folder / name for name in earlier if (folder / name).is_file()}):
        name = file.relative_to(folder).as_posix()
        require_as_exported(folder, name, earlier.get(name))


def require_as_exported(folder: Path, name: str, checksum: str | None) -> None:
    """`checksum` is what the earlier export noted of a file that is there, if it wrote it."""
    if checksum is None:
        raise DubitoError(
            f"“{folder}” holds other files, such as “{name}”, that this would overwrite or "
            "join. Choose a new folder."
        )
    if file_checksum(folder / name) != checksum:
        raise DubitoError(
            f"“{name}” in “{folder}” has been changed since it was exported, and this would "
            "overwrite it. Choose a new folder."
        )


def _move_in(scratch: Path, folder: Path, export: str) -> None:
    """Tables go first and come last, so that one never speaks of files that are not its own."""
    new = {file.relative_to(scratch).as_posix(): file_checksum(file) for file in files_at(scratch)}
    manifest = read_manifest(folder)
    earlier = manifest.get(export, {})
    if not new:
        return
    _require_room(folder, {PurePosixPath(name).parts[0] for name in new}, earlier)
    for name in sorted(earlier, key=lambda name: not name.endswith(".csv")):
        (folder / name).unlink(missing_ok=True)
    with replacing(folder / MANIFEST) as unfinished:
        unfinished.write_text(json.dumps(manifest | {export: new}), encoding="ascii")
    for name in sorted(new, key=lambda name: name.endswith(".csv")):
        (folder / name).parent.mkdir(exist_ok=True)
        put_in_place(scratch / name, folder / name)
    for leftover in set(folder.glob(f"{SCRATCH}*")) - {scratch}:
        shutil.rmtree(leftover, ignore_errors=True)


def read_manifest(folder: Path) -> Manifest:
    """One that is damaged, or that names files elsewhere, vouches for nothing."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        paths = [Path(name) for files in manifest.values() for name in dict(files)]
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, AttributeError):
        return {}
    return {} if any(path.anchor or ".." in path.parts for path in paths) else manifest


def files_at(path: Path) -> Iterator[Path]:
    """Less the hidden ones that file managers leave. It holds no list, however many there are."""
    if path.is_dir():
        with os.scandir(path) as entries:
            for entry in entries:
                if not (entry.is_symlink() and entry.is_dir()):
                    yield from files_at(path / entry.name)
    elif path.is_file() and path.name not in _CLUTTER and not path.name.startswith("._"):
        yield path


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]
