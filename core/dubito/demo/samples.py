"""The public images that this computer has for the demos, each known by its checksum."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dubito.demo.sources import SampleFile
from dubito.errors import DubitoError, StorageError
from dubito.steps import Progress, unwatched

MAX_SEARCHED = 1_000_000
"""Files and folders."""


class SamplesMissingError(DubitoError):
    """A demo needs public images that this computer does not have."""


class Samples:
    def __init__(self, home: Path) -> None:
        """`home` is the folder of the demos."""
        self.folder = home / ".samples"

    def path(self, file: SampleFile) -> Path:
        return self.folder / file.sha256

    def missing(self, wanted: Sequence[SampleFile]) -> list[SampleFile]:
        """Those that are not here, or have been damaged."""
        return [file for file in wanted if _checksum(_content(self.path(file))) != file.sha256]

    def take_from(
        self, folder: Path, wanted: Sequence[SampleFile], progress: Progress = unwatched
    ) -> None:
        """Copy those that lie anywhere under a folder, whatever their names.

        Only a file of the right size is read. `progress` hears how many have been found.
        """
        if not folder.is_dir():
            raise DubitoError(f"There is no folder “{folder}”.")
        sought = {file.sha256: file for file in self.missing(wanted)}
        sizes, total = {file.size_bytes for file in sought.values()}, len(sought)
        for number, entry in enumerate(_entries(folder)):
            if not sought or not progress(total - len(sought), total):
                return
            if number >= MAX_SEARCHED:
                raise DubitoError(
                    f"“{folder}” holds more than {MAX_SEARCHED:,} files. Choose a folder within it."
                )
            if _size(entry) in sizes:
                content = _content(Path(entry.path))
                if file := sought.pop(_checksum(content), None):
                    self._keep(file, content)

    def _keep(self, file: SampleFile, content: bytes) -> None:
        """A copy that is cut short fails its checksum, and counts as missing."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self.path(file).write_bytes(content)
        except OSError as error:
            raise self.cannot_keep(error) from error

    def cannot_keep(self, error: OSError) -> StorageError:
        return StorageError(
            f"The images cannot be kept in “{self.folder.parent}”: {error.strerror}."
        )


def _entries(top: Path) -> Iterator[os.DirEntry[str]]:
    """The shallowest first. Links to folders are followed, and no folder is listed twice."""
    folders, seen = [top], set()
    for folder in folders:
        with suppress(OSError):
            if (real := folder.resolve()) in seen:
                continue
            seen.add(real)
            with os.scandir(folder) as entries:
                for entry in entries:
                    if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                        folders.append(Path(entry.path))
                    yield entry


def _size(entry: os.DirEntry[str]) -> int | None:
    """Of a plain file."""
    try:
        return entry.stat().st_size if entry.is_file() else None
    except OSError:
        return None


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
