"""The folder that an export writes into, whose files and tables must always agree."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from dubito.errors import DubitoError
from dubito.saving import put_in_place, replacing

MANIFEST = ".dubito-export"
"""For each export in the folder, the files that it wrote and their checksums."""
_SCRATCH = ".dubito-exporting-"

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
        _require_room(folder, names, _read_manifest(folder).get(export, {}))
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch:
                yield Path(scratch)
                _move_in(Path(scratch), folder, export)
        finally:
            if is_new and not any(folder.iterdir()):
                folder.rmdir()
    except OSError as error:
        raise DubitoError(f"Cannot write into “{folder}”: {error.strerror}.") from error


def _require_room(folder: Path, names: Iterable[str], earlier: dict[str, str]) -> None:
    there = {file for name in names for file in _files_at(folder / name)}
    for file in sorted(there | {folder / name for name in earlier if (folder / name).is_file()}):
        name = file.relative_to(folder).as_posix()
        if name not in earlier:
            raise DubitoError(
                f"“{folder}” holds other files, such as “{name}”, that this would overwrite or "
                "join. Choose a new folder."
            )
        if _checksum(file) != earlier[name]:
            raise DubitoError(
                f"“{name}” in “{folder}” has been changed since it was exported, and this would "
                "overwrite it. Choose a new folder."
            )


def _move_in(scratch: Path, folder: Path, export: str) -> None:
    """Tables go first and come last, so that one never speaks of files that are not its own."""
    new = {file.relative_to(scratch).as_posix(): _checksum(file) for file in _files_at(scratch)}
    manifest = _read_manifest(folder)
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
    for leftover in set(folder.glob(f"{_SCRATCH}*")) - {scratch}:
        shutil.rmtree(leftover, ignore_errors=True)


def _read_manifest(folder: Path) -> Manifest:
    """One that is damaged, or that names files elsewhere, vouches for nothing."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        paths = [Path(name) for files in manifest.values() for name in dict(files)]
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, AttributeError):
        return {}
    return {} if any(path.anchor or ".." in path.parts for path in paths) else manifest


def _files_at(path: Path) -> list[Path]:
    """Less the hidden ones that file managers leave."""
    found = path.rglob("*") if path.is_dir() else [path]
    hidden = ".DS_Store", "Thumbs.db", "desktop.ini"
    return [
        f for f in found if f.is_file() and f.name not in hidden and not f.name.startswith("._")
    ]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]
