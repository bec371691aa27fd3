"""Images that may have a patient's name written into their pixels, and who has looked."""

from collections.abc import Collection
from enum import StrEnum
from pathlib import Path

from sqlalchemy import Connection, select, update

from dubito.errors import UnreadableFileError
from dubito.images.file_types import first_bytes, is_dicom
from dubito.images.identity import ImageFile
from dubito.images.info import CAPTIONED_MODALITIES, ImageInfo
from dubito.study.catalogue.image_rows import stored_image
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import images
from dubito.study.records import StoredImage


class BurnedInStatus(StrEnum):
    NONE = "none"
    SUSPECTED = "suspected"
    CLEARED = "cleared"
    """A person has looked, and found that it names nobody."""


def caption_of(info: ImageInfo, path: Path) -> BurnedInStatus:
    # A packed image keeps its modality, but not a tag that denied the text.
    is_suspected = info.burned_in or (
        info.modality in CAPTIONED_MODALITIES and not is_dicom(first_bytes(path))
    )
    return BurnedInStatus.SUSPECTED if is_suspected else BurnedInStatus.NONE


def share_suspicion(connection: Connection, copy_ids: Collection[int]) -> None:
    """A copy shows the same text, though its own file may not say so."""
    theirs = images.c.id.in_(copy_ids)
    if connection.scalar(
        select(images.c.id).where(theirs, images.c.caption == BurnedInStatus.SUSPECTED)
    ):
        unsuspected = update(images).where(theirs, images.c.caption == BurnedInStatus.NONE)
        connection.execute(unsuspected.values(caption=BurnedInStatus.SUSPECTED))


class BurnedInChecks:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder
        self._unsaved: dict[str, BurnedInStatus] = {}
        """By fingerprint, what a study that is open for viewing only cannot keep."""

    def suspected(self) -> list[StoredImage]:
        """Those that nobody has cleared, with any that cannot be read to tell."""
        in_doubt = images.c.caption.is_(None) | (images.c.caption == BurnedInStatus.SUSPECTED)
        with self._database.reading(background=True) as connection:
            rows = connection.execute(select(images).where(in_doubt).order_by(images.c.id)).all()
        found = {row.id: stored_image(row, self._folder) for row in rows}
        asked = {row.id: self._caption(found[row.id].file, row.caption) for row in rows}
        for caption in (BurnedInStatus.NONE, BurnedInStatus.SUSPECTED):
            self._save([r.id for r in rows if not r.caption and asked[r.id] == caption], caption)
        return [
            found[k] for k, caption in asked.items() if caption in (None, BurnedInStatus.SUSPECTED)
        ]

    def is_suspected(self, file: ImageFile) -> bool:
        with self._database.reading() as connection:
            theirs = select(images.c.caption).where(images.c.fingerprint == file.fingerprint)
            stored = set(connection.scalars(theirs))
        return any(self._caption(file, caption) == BurnedInStatus.SUSPECTED for caption in stored)

    def clear(self, seen: Collection[StoredImage]) -> None:
        """A person has looked at these, and they name nobody."""
        if not self._database.writable:
            self._unsaved |= {image.file.fingerprint: BurnedInStatus.CLEARED for image in seen}
        self._save([image.id for image in seen], BurnedInStatus.CLEARED)

    def _caption(self, file: ImageFile, stored: str | None) -> BurnedInStatus | None:
        if stored is not None and self._unsaved.get(file.fingerprint) is not BurnedInStatus.CLEARED:
            return BurnedInStatus(stored)
        if file.fingerprint not in self._unsaved:
            try:
                self._unsaved[file.fingerprint] = caption_of(file.open().info, file.path)
            except UnreadableFileError:
                return None
        return self._unsaved[file.fingerprint]

    def _save(self, image_ids: list[int], caption: BurnedInStatus) -> None:
        for chunk in in_chunks(image_ids) if self._database.writable else ():
            with self._database.writing(background=True) as connection:
                same = select(images.c.fingerprint).where(images.c.id.in_(chunk)).correlate(None)
                theirs = update(images).where(images.c.fingerprint.in_(same))
                connection.execute(theirs.values(caption=caption))
