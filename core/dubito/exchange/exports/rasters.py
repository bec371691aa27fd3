"""Class masks, object masks and uncertainty maps as picture files."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from dubito.editing.raster import blank
from dubito.exchange.exports.tiles import ExportTile, Writer
from dubito.exchange.masks.files import not_labelled_value, write_class_mask, write_plane
from dubito.exchange.names import frame_stem
from dubito.exchange.provenance import raster_checksum
from dubito.exchange.sidecars import CLASSES, MAP_FOLDERS, MASKS, OBJECTS
from dubito.exchange.tables import write_table
from dubito.geometry import Rect
from dubito.quantify.objects import number_objects, renumbered
from dubito.study.records import StoredImage

WHOLE_UP_TO_PIXELS = 40_000_000
"""A larger image is written field by field, as `<stem>_x<left>_y<top>`."""


def is_written_whole(bounds: Rect) -> bool:
    return bounds.area <= WHOLE_UP_TO_PIXELS


class RasterWriter(Writer):
    """Writes the masks, and the maps too where the tiles have them."""

    NAMES = CLASSES, MASKS, OBJECTS, *MAP_FOLDERS.values()

    def names(self, stem: str) -> Sequence[str]:
        return self.NAMES

    def write(
        self, image: StoredImage, stem: str, tiles: Iterable[ExportTile]
    ) -> Iterator[tuple[ExportTile, str]]:
        return self.write_frames(image.bounds, image.frames, image.grid is not None, stem, tiles)

    def write_frames(
        self, bounds: Rect, frames: int, in_fields: bool, stem: str, tiles: Iterable[ExportTile]
    ) -> Iterator[tuple[ExportTile, str]]:
        for frame, of_frame in groupby(tiles, lambda tile: tile.frame):
            name = frame_stem(stem, frame, frames)
            if not in_fields or is_written_whole(bounds):
                yield from self._write_whole(bounds, name, of_frame)
                continue
            for tile in of_frame:
                field = f"{name}_x{tile.level0.x}_y{tile.level0.y}"
                ids = number_objects(tile.class_ids, tile.objects)
                written = tile.written_as(_checksum(tile.class_ids, ids))
                yield from self._save(field, tile.class_ids, ids, tile.maps, [written])

    def finish(self) -> None:
        numbered = ((study_class.id, study_class.name) for study_class in self.classes)
        gap = not_labelled_value(self.classes[-1].id), "not labelled"
        write_table(self.folder / CLASSES, ("value", "class"), [(0, "background"), *numbered, gap])

    def _write_whole(
        self, bounds: Rect, name: str, tiles: Iterable[ExportTile]
    ) -> Iterator[tuple[ExportTile, str]]:
        class_ids, known = blank(bounds.shape), None
        maps: dict[str, np.ndarray] = {}
        pasted = []
        for tile in tiles:
            tile.paste(tile.class_ids, class_ids)
            if tile.objects is not None:
                known = np.zeros(bounds.shape, np.uint32) if known is None else known
                tile.paste(tile.objects, known)
            for key, values in tile.maps.items():
                if key not in maps:
                    maps[key] = np.full(bounds.shape, np.nan, np.float16)
                tile.paste(values, maps[key])
            pasted.append(tile.written_as(""))
        ids = renumbered(number_objects(class_ids, known))
        written = [
            tile.written_as(_checksum(class_ids[tile.level0.slices], ids[tile.level0.slices]))
            for tile in pasted
        ]
        return self._save(name, class_ids, ids, maps, written)

    def _save(
        self,
        name: str,
        class_ids: np.ndarray,
        objects: np.ndarray,
        maps: dict[str, np.ndarray],
        tiles: list[ExportTile],
    ) -> Iterator[tuple[ExportTile, str]]:
        mask, records = f"{MASKS}/{name}.png", [tile.record for tile in tiles]
        write_class_mask(self.folder / mask, class_ids, self.classes, records)
        write_plane(self.folder / OBJECTS / f"{name}.tif", objects, records)
        for key, values in maps.items():
            write_plane(self.folder / MAP_FOLDERS[key] / f"{name}.tif", values.astype(np.float32))
        return ((tile, mask) for tile in tiles)


def _checksum(class_ids: np.ndarray, objects: np.ndarray) -> str:
    """Either file may be imported."""
    return f"{raster_checksum(class_ids.clip(-1))} {raster_checksum(objects)}"
