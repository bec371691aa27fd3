"""Between the `images` table and `StoredImage`."""

from pathlib import Path
from typing import Any

from sqlalchemy import Row

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.identity import CHANGED, ImageFile
from dubito.images.info import ImageKind, Planes
from dubito.study.fields import FieldGrid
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
    )


def file_columns(file: ImageFile, folder: Path) -> dict[str, Any]:
    """An image inside the study's folder is stored by its place there, and so moves with it."""
    inside = file.path.is_relative_to(folder)
    return {
        "path": (file.path.relative_to(folder) if inside else file.path).as_posix(),
        "search_name": folded(file.path.name),
        "fingerprint": file.fingerprint,
        "size_bytes": file.size_bytes,
        "modified_ns": file.modified_ns,
    }


def require_unchanged(image: StoredImage) -> None:
    """Raises UnreadableFileError if it is missing, or is no longer what the row describes."""
    if image.has_companions:
        image.file.open()
    elif image.file.has_changed():
        raise UnreadableFileError(CHANGED)
