"""Telling what kind of file something is by its first bytes."""

from pathlib import Path

from dubito.errors import UnreadableFileError

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PHOTO_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"BM")
_BARE_DICOM_STARTS = (b"\x08\x00", b"\x02\x00")


def first_bytes(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise UnreadableFileError("It is not an ordinary file.")
    with path.open("rb") as file:
        start = file.read(132)
    if not start:
        raise UnreadableFileError("The file is empty.")
    return start


def is_dicom(start: bytes) -> bool:
    return start[128:] == b"DICM" or start.startswith(_BARE_DICOM_STARTS)
