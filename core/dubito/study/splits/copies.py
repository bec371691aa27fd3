"""Finding the images of a study that show the same picture as another."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import product
from math import floor
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, func, select, update

from dubito.errors import UnreadableFileError
from dubito.images.identity import ImageFile
from dubito.images.perceptual_hash import (
    THUMBNAIL_SIDE,
    PerceptualHash,
    allowed_error,
    differ_only_by_compression,
)
from dubito.images.source import ImageSource
from dubito.study.catalogue.image_rows import stored_image
from dubito.study.db.database import in_chunks
from dubito.study.db.schema import groups, images, items, signatures
from dubito.study.records import StoredImage
from dubito.study.splits.splits import Group

PICTURE_ID = func.coalesce(images.c.copy_of, images.c.id)
"""Shared by an image and its copies."""
_MAX_COMPARED = 3
MAX_PATIENTS_OF_A_PICTURE = 5
"""One that more of them share is a title card or the like, and ties none of them together."""


@dataclass
class _Shelf:
    """Pictures of about one brightness."""

    files: list[ImageFile] = field(default_factory=list)
    thumbnails: bytearray = field(default_factory=bytearray)


class PictureIndex:
    """The pictures of one size. Only where a file is lossy need its pixels not be equal."""

    def __init__(self) -> None:
        self._by_digest: dict[str, ImageFile] = {}
        self._lossy_digests: set[str] = set()
        self._shelves: dict[tuple[bool, int], _Shelf] = defaultdict(_Shelf)

    @property
    def is_empty(self) -> bool:
        return not self._shelves

    def add(self, file: ImageFile, signature: PerceptualHash) -> None:
        if self._adds_nothing(signature):
            return
        if signature.digest:
            self._by_digest.setdefault(signature.digest, file)
        if signature.digest and signature.is_lossy:
            self._lossy_digests.add(signature.digest)
        if signature.thumbnail:
            brightness = floor(np.frombuffer(signature.thumbnail, np.float32).mean())
            shelf = self._shelves[signature.is_lossy, brightness]
            shelf.files.append(file)
            shelf.thumbnails += signature.thumbnail

    def copies(self, source: ImageSource, signature: PerceptualHash) -> list[ImageFile]:
        same = [self._by_digest[signature.digest]] if signature.digest in self._by_digest else []
        if self._adds_nothing(signature):
            return same
        others = [file for file in self._lookalikes(signature) if file not in same]
        return same + [file for file in others if _is_resaved(source, file)]

    def _adds_nothing(self, signature: PerceptualHash) -> bool:
        """A JPEG adds to its own PNG that the same pixels may have an original."""
        known = self._lossy_digests if signature.is_lossy else self._by_digest
        return signature.digest in known

    def _lookalikes(self, signature: PerceptualHash) -> list[ImageFile]:
        if signature.thumbnail is None:
            return []
        own = np.frombuffer(signature.thumbnail, np.float32)
        brightness, allowed, near = floor(own.mean()), allowed_error(own), []
        kinds = (True, False) if signature.is_lossy else (True,)
        for key in product(kinds, range(brightness - 2, brightness + 3)):
            if shelf := self._shelves.get(key):
                others = np.frombuffer(shelf.thumbnails, np.float32).reshape(-1, len(own))
                # The first value alone rules most of them out.
                close = np.flatnonzero(abs(others[:, 0] - own[0]) <= allowed * THUMBNAIL_SIDE)
                errors = np.linalg.norm(others[close] - own, axis=1) / THUMBNAIL_SIDE
                best = np.argsort(errors)[:_MAX_COMPARED]
                near += [(errors[k], shelf.files[close[k]]) for k in best if errors[k] <= allowed]
        near.sort(key=lambda pair: pair[0])
        return [file for _, file in near[:_MAX_COMPARED]]


def stored_pictures(
    connection: Connection, folder: Path, size: tuple[int, int, int]
) -> tuple[PictureIndex, list[StoredImage]]:
    """Of that width, height and count of frames; and those images that have no signature yet."""
    index, unsigned = PictureIndex(), []
    query = select(images, signatures).join_from(images, signatures, isouter=True)
    query = query.where(images.c.width == size[0], images.c.height == size[1])
    for row in connection.execute(query.where(images.c.frames == size[2]).order_by(images.c.id)):
        image = stored_image(row, folder)
        if row.image_id is None:
            unsigned.append(image)
        else:
            index.add(image.file, PerceptualHash(row.digest, row.thumbnail, row.is_lossy))
    return index, unsigned


def mark_copies(connection: Connection, image_ids: Collection[int]) -> list[int]:
    """Note that these show one picture. Returns all the images that do, oldest first."""
    pictures = set(connection.scalars(select(PICTURE_ID).where(images.c.id.in_(image_ids))))
    theirs = images.c.id.in_(pictures) | images.c.copy_of.in_(pictures)
    first = min(pictures)
    connection.execute(update(images).where(theirs, images.c.id != first).values(copy_of=first))
    together = (images.c.id == first) | (images.c.copy_of == first)
    return list(connection.scalars(select(images.c.id).where(together).order_by(images.c.id)))


def copies_groups(connection: Connection, image_id: int) -> list[int]:
    """A group for each image that shows this one's picture."""
    picture = connection.scalar(select(PICTURE_ID).where(images.c.id == image_id))
    theirs = (images.c.id == picture) | (images.c.copy_of == picture)
    query = select(func.min(items.c.group_id)).join_from(images, items).where(theirs)
    return list(connection.scalars(query.group_by(images.c.id)))


def is_common(connection: Connection, owners: Collection[int | Group]) -> bool:
    """Whether too many patients share a picture. Each copy has a group, or the id of one."""
    if len(owners) <= MAX_PATIENTS_OF_A_PICTURE:
        return False
    keys = {owner.key for owner in owners if isinstance(owner, Group)}
    for chunk in in_chunks(list({owner for owner in owners if isinstance(owner, int)})):
        joined = select(groups).where(groups.c.id.in_(chunk) | groups.c.merged_into.in_(chunk))
        # A patient's group has swallowed those that the patient's images began in.
        keys |= {
            row.key
            for row in connection.execute(joined)
            if not (row.is_patient and row.key.startswith(("image ", "block ")))
        }
    return len(keys) > MAX_PATIENTS_OF_A_PICTURE


def _is_resaved(source: ImageSource, file: ImageFile) -> bool:
    try:
        return differ_only_by_compression(source, file.open())
    except UnreadableFileError:
        return True  # Their thumbnails agree, and sharing a split is the safe mistake.
