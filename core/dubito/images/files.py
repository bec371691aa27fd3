"""Finding image files, and opening them by their content."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dubito.cache import ByteCache
from dubito.errors import UnreadableFileError
from dubito.images.photo import open_photo
from dubito.images.source import ImageSource
from dubito.images.tiff import open_tiff

STUDY_MARKER = "study.db"
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PHOTO_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"BM")
_NEVER_IMAGES = {".csv", ".db", ".ini", ".json", ".log", ".md", ".tsv", ".txt", ".xlsx", ".xml"}


def find_files(paths: Iterable[Path]) -> Iterator[Path]:
    """Each named file, and what may be an image under each named folder, in order of name."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for folder, subfolders, names in os.walk(path):
            if STUDY_MARKER in names and Path(folder) != path:
                subfolders.clear()
                continue
            subfolders[:] = sorted(
                name for name in subfolders if not name.startswith((".", "__MACOSX"))
            )
            for name in sorted(names):
                if not name.startswith(".") and Path(name).suffix.lower() not in _NEVER_IMAGES:
                    yield Path(folder, name)


def is_tiff(path: Path) -> bool:
    """Whether a file is a TIFF rather than a PNG or its like. Anything else is refused."""
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise UnreadableFileError("The file is empty.")
    if not start.startswith(_TIFF_STARTS + _PHOTO_STARTS):
        raise UnreadableFileError("It is not a PNG, JPEG or TIFF image.")
    return start in _TIFF_STARTS


@contextmanager
def explained_failures() -> Iterator[None]:
    """Turn whatever a decoder raises into a cause that a person can act on."""
    try:
        yield
    except (UnreadableFileError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise UnreadableFileError("The file is not there. Was it moved or renamed?") from error
    except PermissionError as error:
        raise UnreadableFileError("You are not allowed to read it.") from error
    except Exception as error:  # Decoders raise every kind of error on damaged input.
        raise UnreadableFileError(
            "The file is damaged or incomplete. Copy or export it again."
        ) from error


def open_image(path: Path) -> ImageSource:
    with explained_failures():
        return open_tiff(path) if is_tiff(path) else open_photo(path)


class OpenImages:
    """Keeps recently used images open. Threads may share it."""

    def __init__(self, limit_bytes: int = 256_000_000) -> None:
        self._sources: ByteCache[Path, ImageSource] = ByteCache(limit_bytes)

    def get(self, path: Path) -> ImageSource:
        source = self._sources.get(path)
        if source is None:
            source = open_image(path)
            self._sources.put(path, source, source.nbytes)
        return source
