"""Between the `images` table and `StoredImage`."""

from pathlib import Path
from typing import Any

from sqlalchemy import Row

from dubito.geometry import Rect
from dubito.images.identity import ImageFile
from dubito.images.info import ImageKind
from dubito.study.fields import FieldGrid
from dubito.study.records import StoredImage
from dubito.text import folded


def stored_image(row: Row[Any], folder: Path) -> StoredImage:
    bounds = Rect(0, 0, row.width, row.height)
    return StoredImage(
        id=row.id,
        file=ImageFile(folder / row.path, row.fingerprint, row.size_bytes, row.modified_ns),
        kind=ImageKind(row.kind),
        bounds=bounds,
        frames=row.frames,
        origin=(row.origin_x, row.origin_y),
        mpp_x=row.mpp_x,
        mpp_y=row.mpp_y,
        downsample=row.downsample,
        grid=FieldGrid(bounds, row.field_side) if row.field_side else None,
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
