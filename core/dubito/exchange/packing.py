"""A study as one file that names nobody, and back.

It is a ZIP archive of the database, the models, and each image written afresh.
"""

import os
import re
import shutil
import stat
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from dubito.errors import DubitoError, StorageError, UnreadableFileError, explained_failures
from dubito.exchange.options import PACK_SUFFIX
from dubito.images.files import STUDY_MARKER
from dubito.images.identity import ImageFile
from dubito.images.readers.packed import tile_count, write_packed
from dubito.saving import put_in_place
from dubito.steps import Progress, unwatched
from dubito.study.catalogue.image_rows import images_in
from dubito.study.db.deidentify import copy_in_memory, write_anonymous
from dubito.study.records import Problem, StoredImage
from dubito.study.study import Study

MAX_MEMBERS = 1_000_000
_MAX_EXPANSION = 200
_MEMBER = re.compile(
    r"study\.db|images/Image \d+\.tif|models/version-\d+\.safetensors"
    r"|models/backbone-[0-9a-f]+/(config\.json|preprocessor_config\.json|model\.safetensors|title\.txt)"
)
"""Nothing else is packed or unpacked, so no name can lead out of the folder."""
_TIME_NS = 946_684_800 * 10**9
"""Of every packed file. Its own would say when the patient was seen."""
_LEFT_OUT = "It may have a name burned into its pixels, so it was left out, with its labels."
_SCRATCH_PREFIX = ".dubito-unfinished-"


@dataclass
class PackReport:
    path: Path
    images: int
    left_out: list[StoredImage] = field(default_factory=list)
    """They may show a name, and nobody has looked."""
    problems: list[Problem] = field(default_factory=list)
    lacks_guidelines: bool = False
    """Whether any were left out, since nobody has said that they name nobody."""


def pack_study(study: Study, path: Path, progress: Progress = unwatched) -> PackReport:
    """Only a file that is named in full is replaced. Nothing is written until it names nobody."""
    if path.is_dir() or path.suffix != PACK_SUFFIX:
        path = _free(path / "Study" if path.is_dir() else path, PACK_SUFFIX)
    with copy_in_memory(study.database) as copy:
        images = images_in(copy, study.folder)
        if missing := [image for image in images if not image.path.exists()]:
            raise DubitoError(
                f"“{missing[0].name}” cannot be packed, since it is missing. Find it, or remove "
                f"it from the study. Missing in all: {len(missing):,}."
            )
        suspected = {image.id: image for image in study.catalogue.captions.suspected()}
        images = [image for image in images if image.id not in suspected]
        report, files = PackReport(path, len(images), list(suspected.values())), {}
        report.problems += [Problem(image.path, _LEFT_OUT) for image in report.left_out]
        report.lacks_guidelines = study.guidelines.has_private_parts()
        with _scratch_beside(path) as scratch:
            (scratch / "images").mkdir()
            for number, image in enumerate(images):
                target = scratch / "images" / f"Image {image.id:03d}.tif"
                report.problems += _write_image(image, target, number, len(images), progress)
                files[image.id] = ImageFile.at(target)
            write_anonymous(copy, files, scratch / STUDY_MARKER)
            with zipfile.ZipFile(scratch / "archive", "w") as archive:
                _add_members(archive, scratch, scratch.rglob("*"), take=True)
                models = (study.folder / "models").rglob("*")
                _add_members(archive, study.folder, models, take=False)
            put_in_place(scratch / "archive", path)
    return report


def unpack_study(path: Path, folder: Path, progress: Progress = unwatched) -> Path:
    """Into a new folder of that name or, if it is taken, of that name with a number."""
    folder = _free(folder)
    try:
        with _scratch_beside(folder) as scratch:
            _extract(path, scratch / "study", progress)
            with Study(scratch / "study") as study, explained_failures():
                places = {image.path.parent for image in study.catalogue.images()}
            if places - {study.folder / "images"}:
                raise UnreadableFileError("It refers to images outside itself.")
            put_in_place(scratch / "study", folder)
    except UnreadableFileError as error:
        raise DubitoError(f"“{path.name}” is not a whole packed study. {error}") from error
    return folder


def _free(path: Path, suffix: str = "") -> Path:
    names = (Path(f"{path} {k}{suffix}" if k > 1 else f"{path}{suffix}") for k in count(1))
    return next(name for name in names if not name.exists())


def _write_image(
    image: StoredImage, target: Path, number: int, images: int, progress: Progress
) -> list[Problem]:
    def report_tile() -> None:
        if not progress(100 * number + 100 * next(done) // tiles, 100 * images):
            raise DubitoError("Stopped. No file was written.")

    try:
        source = image.file.open()
        done, tiles = count(), tile_count(source)
        report_tile()  # The writer reports no last tile, which may be the only one.
        write_packed(source, target, report_tile)
    except UnreadableFileError as error:
        raise DubitoError(f"“{image.name}” cannot be packed. {error}") from error
    os.utime(target, ns=(_TIME_NS, _TIME_NS))
    is_damaged = any(source.damage(0, image.bounds, 1))
    return [Problem(image.path, "Its damaged parts are blank in the pack.")] if is_damaged else []


def _add_members(archive: zipfile.ZipFile, folder: Path, paths: Iterator[Path], take: bool) -> None:
    """`take` deletes each once it is in, so that the disk need not hold everything twice."""
    for path in sorted(paths):
        if _MEMBER.fullmatch(name := path.relative_to(folder).as_posix()):
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | 0o644) << 16
            # Learning may delete an old version meanwhile.
            with (
                suppress(FileNotFoundError),
                path.open("rb") as source,
                archive.open(member, "w", force_zip64=True) as target,
            ):
                shutil.copyfileobj(source, target)
            if take:
                path.unlink()


def _extract(path: Path, folder: Path, progress: Progress) -> None:
    with explained_failures():
        archive = zipfile.ZipFile(path)
    with archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        size = sum(member.file_size for member in members)
        if not all(_MEMBER.fullmatch(member.filename) for member in members):
            raise UnreadableFileError("It holds files that Dubito never packs.")
        if STUDY_MARKER not in archive.namelist():
            raise UnreadableFileError("It holds no database.")
        if len(members) > MAX_MEMBERS or size > _MAX_EXPANSION * path.stat().st_size:
            raise UnreadableFileError("It unpacks to far more than Dubito ever packs.")
        if size > shutil.disk_usage(folder.parent).free:
            raise StorageError(f"Unpacking needs {size / 1e9:.1f} GB, which the disk lacks.")
        for done, member in enumerate(members):
            if not progress(done, len(members)):
                raise DubitoError("Stopped. Nothing was unpacked.")
            with explained_failures():
                os.utime(archive.extract(member, folder), ns=(_TIME_NS, _TIME_NS))


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """What is made in it appears under its own name whole, or not at all."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear_leftovers(path.parent)
        with (
            tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=path.parent) as name,
            _lock_of(Path(name)),
        ):
            yield Path(name).resolve()
    except OSError as error:
        raise StorageError(f"Cannot write “{path}”: {error.strerror}.") from error


def _clear_leftovers(folder: Path) -> None:
    """Of work that was killed, which has let go of its lock."""
    for scratch in folder.glob(f"{_SCRATCH_PREFIX}*"):
        if scratch.is_dir() and not scratch.is_symlink():
            with suppress(Timeout, OSError):
                with _lock_of(scratch):
                    pass
                shutil.rmtree(scratch)


def _lock_of(scratch: Path) -> BaseFileLock:
    return FileLock(scratch / "lock", timeout=0)
