"""Knowing a file again, and noticing that its content has changed."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from dubito.cache import ByteCache
from dubito.errors import UnreadableFileError, explained_failures
from dubito.images.files import open_image
from dubito.images.source import ImageSource

_HASH_WHOLE_BYTES = 64_000_000
_SAMPLES = 128
_SAMPLE_BYTES = 128_000


@dataclass(frozen=True)
class ImageFile:
    """A file as it was when a study took it in."""

    path: Path
    fingerprint: str
    size_bytes: int
    modified_ns: int
    extent: tuple[int, int, int] | None = None
    """Width, height and frames, which depend on other files too if it is one of a set."""
    remote_id: int = 0
    """Its image's id, if the file is on a team's server. `path` is then only its name."""

    @classmethod
    def at(cls, path: Path) -> "ImageFile":
        """A large file is known by its size and by samples from all over it."""
        with explained_failures(), path.open("rb") as file:
            status = path.stat()
            if status.st_size <= _HASH_WHOLE_BYTES:
                digest = hashlib.file_digest(file, "sha256")
            else:
                digest = hashlib.sha256(str(status.st_size).encode())
                for number in range(_SAMPLES + 1):
                    file.seek((status.st_size - _SAMPLE_BYTES) * number // _SAMPLES)
                    digest.update(file.read(_SAMPLE_BYTES))
        return cls(path, digest.hexdigest()[:32], status.st_size, status.st_mtime_ns)

    def has_changed(self) -> bool:
        """Raises UnreadableFileError if the file is gone."""
        with explained_failures():
            status = self.path.stat()
        if (status.st_size, status.st_mtime_ns) == (self.size_bytes, self.modified_ns):
            return False
        return ImageFile.at(self.path).fingerprint != self.fingerprint

    def open(self) -> ImageSource:
        """Raises UnreadableFileError if it is not what it was."""
        if self.has_changed():
            raise UnreadableFileError(CHANGED)
        source = open_image(self.path)
        if self.extent not in (None, (source.info.width, source.info.height, source.info.frames)):
            raise UnreadableFileError(OTHER_EXTENT)
        return source


CHANGED = "Its content has changed since it was added, so its labels may no longer fit."
OTHER_EXTENT = (
    "Its size or number of frames has changed since it was added, so its labels would not fit. "
    "If some of its files have been moved, put them back. Otherwise only a part of it was read "
    "then: remove it from the study and add it again, or add it to a new study."
)


_MAX_OPEN = 24


class OpenImages:
    """Keeps recently used images open. Threads may share it."""

    reads_at_once = 2
    """How many threads a view should read them with."""

    def __init__(self, limit_bytes: int = 256_000_000) -> None:
        self._sources: ByteCache[ImageFile, ImageSource] = ByteCache(limit_bytes, _MAX_OPEN)
        # Threads that want the same file wait for one of them to open it.
        self._opening = [Lock() for _ in range(16)]

    def if_open(self, file: ImageFile) -> ImageSource | None:
        """It never reads or waits."""
        return self._sources.get(file)

    def get(self, file: ImageFile) -> ImageSource:
        with self._opening[hash(file) % len(self._opening)]:
            source = self._sources.get(file)
            if source is None:
                source = self._open(file)
                self._sources.put(file, source, source.nbytes)
        return source

    def _open(self, file: ImageFile) -> ImageSource:
        return file.open()
