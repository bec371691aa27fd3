"""Class masks, object masks and uncertainty maps as picture files."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from dubito.editing.raster import blank
from dubito.exchange.exports.pieces import Piece, Writer
from dubito.exchange.mask_files import (
    not_labelled_value,
    write_class_mask,
    write_plane,
)
from dubito.exchange.names import frame_stem
from dubito.exchange.tables import write_table
from dubito.geometry import Rect
from dubito.quantify.objects import number_objects, renumbered
from dubito.study.records import StoredImage

WHOLE_UP_TO_PIXELS = 40_000_000
"""A larger image is written field by field, as `<stem>_x<left>_y<top>`."""
MAP_FOLDERS = {"entropy": "uncertainty", "aleatoric": "aleatoric", "epistemic": "epistemic"}


def is_written_whole(bounds: Rect) -> bool:
    return bounds.area <= WHOLE_UP_TO_PIXELS


class RasterWriter(Writer):
    """Writes the masks, and the maps too where the pieces have them."""

    def names(self, stem: str) -> list[str]:
        return ["classes.csv", "masks", "objects", *MAP_FOLDERS.values()]

    def write(
        self, image: StoredImage, stem: str, pieces: Iterable[Piece]
    ) -> Iterator[tuple[Piece, str]]:
        return self.write_frames(image.bounds, image.frames, image.grid is not None, stem, pieces)

    def write_frames(
        self, bounds: Rect, frames: int, in_fields: bool, stem: str, pieces: Iterable[Piece]
    ) -> Iterator[tuple[Piece, str]]:
        for frame, of_frame in groupby(pieces, lambda piece: piece.frame):
            name = frame_stem(stem, frame, frames)
            if not in_fields or is_written_whole(bounds):
                yield from self._write_whole(bounds, name, of_frame)
                continue
            for piece in of_frame:
                field = f"{name}_x{piece.level0.x}_y{piece.level0.y}"
                ids = number_objects(piece.class_ids, piece.objects)
                self._save(field, piece.class_ids, ids, piece.maps)
                yield piece, f"masks/{field}.png"

    def finish(self) -> None:
        numbered = ((study_class.id, study_class.name) for study_class in self.classes)
        gap = not_labelled_value(self.classes[-1].id), "not labelled"
        write_table(
            self.folder / "classes.csv", ("value", "class"), [(0, "background"), *numbered, gap]
        )

    def _write_whole(
        self, bounds: Rect, name: str, pieces: Iterable[Piece]
    ) -> Iterator[tuple[Piece, str]]:
        class_ids, known = blank(bounds.shape), None
        maps: dict[str, np.ndarray] = {}
        for piece in pieces:
            piece.paste(piece.class_ids, class_ids)
            if piece.objects is not None:
                known = np.zeros(bounds.shape, np.uint32) if known is None else known
                piece.paste(piece.objects, known)
            for key, values in piece.maps.items():
                if key not in maps:
                    maps[key] = np.full(bounds.shape, np.nan, np.float16)
                piece.paste(values, maps[key])
            yield piece, f"masks/{name}.png"
        self._save(name, class_ids, renumbered(number_objects(class_ids, known)), maps)

    def _save(
        self,
        name: str,
        class_ids: np.ndarray,
        objects: np.ndarray,
        maps: dict[str, np.ndarray],
    ) -> None:
        write_class_mask(self.folder / "masks" / f"{name}.png", class_ids, self.classes)
        write_plane(self.folder / "objects" / f"{name}.tif", objects)
        for key, values in maps.items():
            write_plane(self.folder / MAP_FOLDERS[key] / f"{name}.tif", values.astype(np.float32))
