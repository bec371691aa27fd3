"""Finding image files, and opening them by their content. Each reader is imported when needed."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from dubito.errors import UnreadableFileError, explained_failures
from dubito.images.brightfield import in_colour_if_brightfield
from dubito.images.file_types import PHOTO_STARTS, TIFF_STARTS, first_bytes, is_dicom
from dubito.images.source import ImageSource

STUDY_MARKER = "study.db"
ANNOTATION_SUFFIXES = frozenset({".geojson", ".json", ".roi", ".xml", ".zip"})
SIDECAR_SUFFIXES = frozenset(
    {
        ".csv",
        ".db",
        ".dubito",
        ".htm",
        ".html",
        ".ini",
        ".log",
        ".md",
        ".ndpa",
        ".parquet",
        ".pdf",
        ".qpdata",
        ".qpproj",
        ".tsv",
        ".txt",
        ".ods",
        ".xls",
        ".xlsm",
        ".xlsx",
    }
)
_CONVERT = "Export it as OME-TIFF from the instrument’s software, or with Bio-Formats."
_OTHER_FORMATS = {
    b"ZISRAWFILE": f"It is a kind of Zeiss CZI file that OpenSlide cannot read. {_CONVERT}",
    b"\xda\xce\xbe\x0a": f"It is a Nikon ND2 file, which cannot be read. {_CONVERT}",
    b"\x70\x00\x00\x00": f"It is a Leica LIF file, which cannot be read. {_CONVERT}",
    b"<DataObject": f"It is a Philips iSyntax file, which cannot be read. {_CONVERT}",
    b"PK\x03\x04": "It is a ZIP archive. Unpack it first.",
}


def find_files(
    paths: Iterable[Path], ignored: Collection[str] = SIDECAR_SUFFIXES | ANNOTATION_SUFFIXES
) -> Iterator[Path]:
    """Each named file, and the files under each named folder less clutter, in order of name.

    A folder that cannot be listed comes as if it were a file, so that it is reported as unreadable.
    """
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        unlisted: list[OSError] = []
        for folder, subfolders, names in os.walk(path, onerror=unlisted.append):
            if STUDY_MARKER in names:
                subfolders[:] = set(subfolders) - {"models", "cache", "backups"}
                names = [name for name in names if not name.startswith("study.")]
            # A MIRAX slide keeps its tiles in a folder named after it.
            parts = {Path(name).stem for name in names if name.lower().endswith(".mrxs")}
            subfolders[:] = sorted(
                name
                for name in subfolders
                if not name.startswith((".", "__MACOSX")) and name not in parts
            )
            for name in sorted(names):
                if (
                    not name.startswith(".")
                    and name != "DICOMDIR"
                    and Path(name).suffix.lower() not in ignored
                ):
                    yield Path(folder, name)
        yield from (Path(error.filename) for error in unlisted)


def open_image(path: Path) -> ImageSource:
    """Brightfield colour always comes as 8-bit RGB, and anything else as it was measured."""
    with explained_failures():
        return in_colour_if_brightfield(_open_as_stored(path))


def _open_as_stored(path: Path) -> ImageSource:
    start = first_bytes(path)
    if is_dicom(start):
        return _open_dicom(path)
    if start.startswith(PHOTO_STARTS) and path.suffix.lower() != ".mrxs":
        from dubito.images.readers.photo import open_photo

        return open_photo(path)
    return _open_slide_or_tiff(path, start)


def _open_dicom(path: Path) -> ImageSource:
    from dubito.images.readers import dicom, dicom_series, dicom_slide

    header = dicom.read_header(path)
    if not dicom_series.is_slide(header):
        return dicom.DicomImage(path, header)
    levels = dicom_series.levels_of(path, header)
    slide = _try_slide(path) if all(level.is_one_picture for level in levels) else None
    if slide is None or (slide.info.width, slide.info.height) != levels[0].size:
        return dicom_slide.DicomSlide(path, levels)
    slide.info = replace(slide.info, burned_in=dicom_slide.shows_text(levels))
    return slide


def _open_slide_or_tiff(path: Path, start: bytes) -> ImageSource:
    from openslide import OpenSlide

    from dubito.images.readers import packed, tiff

    vendor = OpenSlide.detect_format(path)
    if start.startswith(TIFF_STARTS) and vendor in (None, "generic-tiff"):
        if packed.is_packed(path):
            return packed.PackedImage(path)
        suits = vendor and tiff.suits_openslide(path)
        return (_try_slide(path) if suits else None) or tiff.open_tiff(path)
    if vendor and (slide := _try_slide(path)):
        return slide
    for signature, reason in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise UnreadableFileError(reason)
    if path.suffix.lower() == ".mrxs":
        raise UnreadableFileError(f"A MIRAX slide needs its whole folder “{path.stem}” beside it.")
    if vendor:
        raise UnreadableFileError(
            f"It is a slide ({vendor}) that is damaged, incomplete or of a kind that OpenSlide "
            "cannot read. Copy it again, or export it as OME-TIFF."
        )
    raise UnreadableFileError("It is not a slide, DICOM, TIFF, PNG or JPEG image.")


def _try_slide(path: Path) -> ImageSource | None:
    from openslide import OpenSlideError

    from dubito.images.readers.slide import OpenSlideImage

    try:
        return OpenSlideImage(path)
    except OpenSlideError:
        return None
