"""Bringing what a study of format 2 has stored about its images in line with how they are read.

Labels and signed results stay as they are. An image whose size or frames differ refuses to open.
"""

from contextlib import suppress
from math import isclose
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, delete, or_, select, update

from dubito.errors import UnreadableFileError, explained_failures
from dubito.images.brightfield import BrightfieldImage
from dubito.images.fluorescence import is_fluorescence
from dubito.images.info import ImageKind
from dubito.images.readers import dicom, dicom_tags
from dubito.images.readers.dicom_slide import DicomSlide
from dubito.images.source import ImageSource
from dubito.images.trimmed import trim_of
from dubito.study.cases.detections import forget_image
from dubito.study.catalogue.burned_in import BurnedInStatus
from dubito.study.catalogue.fields import all_places
from dubito.study.catalogue.image_rows import stored_image
from dubito.study.catalogue.tiler import add_missing_items
from dubito.study.db.schema import cases, counts, images, items, looks, scores, study, versions
from dubito.study.records import StoredImage
from dubito.study.vocabulary import Outcome


def reread_images(connection: Connection, folder: Path) -> None:
    """Only images with something at stake are opened. One that is missing is left as it is."""
    _keep_models_on_their_level(connection, folder)
    for row in connection.execute(select(images).where(images.c.kind == ImageKind.DICOM)).all():
        _correct_magnification(connection, row, folder)
    counted = set(connection.scalars(select(cases.c.image_id).join(counts).distinct()))
    at_stake = or_(
        images.c.id.in_(select(cases.c.image_id).join(counts)),
        images.c.series.is_not(None),
        (images.c.kind == ImageKind.TIFF)
        & (images.c.channels.in_((3, 4)) | (images.c.mpp_x != images.c.mpp_y)),
    )
    for row in connection.execute(select(images).where(at_stake)).all():
        if (source := _opened(row, folder)) is not None:
            _follow(connection, row, source, row.id in counted)
            if isinstance(source, DicomSlide | BrightfieldImage) and row.series:
                _add_fields(connection, stored_image(row, folder), source)
        elif (folder / row.path).is_file():
            # It is there and is refused. Counting it again says why, in place of a false score.
            forget_image(connection, row.id)


def _opened(row: Row[Any], folder: Path) -> ImageSource | None:
    with suppress(UnreadableFileError):
        return stored_image(row, folder).file.open()
    return None


def _follow(connection: Connection, row: Row[Any], source: ImageSource, is_counted: bool) -> None:
    info, this = source.info, update(images).where(images.c.id == row.id)
    if info.burned_in:
        connection.execute(this.values(caption=BurnedInStatus.SUSPECTED))
    # A scale that a person has typed in is the same both ways.
    if row.mpp_x != row.mpp_y:
        connection.execute(this.values(mpp_x=info.mpp_x, mpp_y=info.mpp_y))
    if isinstance(source, DicomSlide | BrightfieldImage) or info.channels != row.channels:
        connection.execute(this.values(channels=info.channels))
        theirs = select(items.c.id).where(items.c.image_id == row.id)
        for table in (scores, looks):
            connection.execute(delete(table).where(table.c.item_id.in_(theirs)))
        forget_image(connection, row.id)
    elif is_counted:
        with suppress(UnreadableFileError):
            if is_fluorescence(source):  # Its false colours were taken for DAB.
                connection.execute(
                    update(cases).where(cases.c.image_id == row.id).values(stains=None)
                )
            if any(trim_of(source, frame) for frame in range(info.frames)):
                forget_image(connection, row.id)


def _add_fields(connection: Connection, image: StoredImage, source: ImageSource) -> None:
    """For the tissue in the parts of a slide that were blank."""
    seed = connection.execute(select(study.c.settings)).scalar_one()["seed"]
    with suppress(UnreadableFileError):
        add_missing_items(connection, seed, image, all_places(source, image.grid))


def _correct_magnification(connection: Connection, row: Row[Any], folder: Path) -> None:
    if row.mpp_x is None:
        return
    with suppress(UnreadableFileError):
        with explained_failures():
            header = dicom.read_header(folder / row.path)
            factor, (mpp_x, mpp_y) = dicom_tags.magnification(header), dicom_tags.pixel_size(header)
        if mpp_x and factor != 1 and isclose(row.mpp_x, mpp_x * factor):
            this = update(images).where(images.c.id == row.id)
            connection.execute(this.values(mpp_x=mpp_x, mpp_y=mpp_y))


def _keep_models_on_their_level(connection: Connection, folder: Path) -> None:
    """Deep colour was normalised by its own median. A model that knows no other must go on so."""
    labelled = images.c.id.in_(select(items.c.image_id).where(items.c.revision_id.is_not(None)))
    rows = connection.execute(select(images).where(labelled, images.c.channels >= 3)).all()
    sources = filter(None, (_opened(row, folder) for row in rows))
    any_deep = False
    for source in sources:
        if isinstance(source, BrightfieldImage) and not source.was_8_bit_rgb:
            any_deep = True
        elif source.info.photograph:
            return
    own = versions.c.outcome.not_in((Outcome.STARTER, Outcome.FROM_FILE))
    for row in connection.execute(select(versions).where(own)).all() if any_deep else ():
        if preparation := row.recipe.get("preparation"):
            recipe = row.recipe | {"preparation": preparation | {"keep_colours": False}}
            connection.execute(
                update(versions).where(versions.c.id == row.id).values(recipe=recipe)
            )
