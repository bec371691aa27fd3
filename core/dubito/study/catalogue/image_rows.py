"""Between the `images` table and `StoredImage`."""

from itertools import takewhile
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, select

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.identity import CHANGED, ImageFile
from dubito.images.info import ImageKind, Planes
from dubito.study.catalogue.fields import FieldGrid
from dubito.study.db.schema import images
from dubito.study.records import StoredImage
from dubito.text import folded


def stored_image(row: Row[Any], folder: Path) -> StoredImage:
    bounds = Rect(0, 0, row.width, row.height)
    return StoredImage(
        id=row.id,
        file=ImageFile(
            folder / row.path,
            row.fingerprint,
            row.size_bytes,
            row.modified_ns,
            (row.width, row.height, row.frames),
        ),
        kind=ImageKind(row.kind),
        bounds=bounds,
        frames=row.frames,
        planes=Planes(row.time_points, row.time_first),
        has_companions=row.series is not None,
        stack=row.stack,
        origin=(row.origin_x, row.origin_y),
        mpp_x=row.mpp_x,
        mpp_y=row.mpp_y,
        downsample=row.downsample,
        grid=FieldGrid(bounds, row.field_side) if row.field_side else None,
        folder_depth=row.folder_depth,
        nuclear_diameter=row.nuclear_diameter,
        rejected_mpp=row.rejected_mpp,
    )


def images_in(connection: Connection, folder: Path) -> list[StoredImage]:
    rows = connection.execute(select(images).order_by(images.c.id))
    return [stored_image(row, folder) for row in rows]


def file_columns(file: ImageFile, folder: Path, folder_depth: int) -> dict[str, Any]:
    """An image inside the study's folder is stored by its place there, and so moves with it."""
    inside = file.path.is_relative_to(folder)
    return {
        "path": (file.path.relative_to(folder) if inside else file.path).as_posix(),
        "search_name": folded("/".join(_name_parts(file.path, folder_depth))),
        "folder_depth": folder_depth,
        "fingerprint": file.fingerprint,
        "size_bytes": file.size_bytes,
        "modified_ns": file.modified_ns,
    }


def depth_after_move(image: StoredImage, path: Path, found_at_depth: int) -> int:
    """It keeps the folders that moved with it, and gains none from a search that began high up."""
    return min(image.folder_depth, max(shared_ending(image, path) - 1, found_at_depth))


def shared_ending(image: StoredImage, path: Path) -> int:
    """How many of the last parts of the path are those of the image's own."""
    pairs = zip(reversed(image.path.parts), reversed(path.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _name_parts(path: Path, folder_depth: int) -> tuple[str, ...]:
    return path.parts[1:][-1 - folder_depth :]


def require_unchanged(image: StoredImage) -> None:
    """Raises UnreadableFileError if it is missing, or is no longer what the row describes."""
    if image.has_companions:
        image.file.open()
    elif image.file.has_changed():
        raise UnreadableFileError(CHANGED)
