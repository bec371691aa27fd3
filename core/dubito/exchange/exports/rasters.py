"""Class masks, object masks and uncertainty maps as picture files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby

import numpy as np

from dubito.editing.raster import BACKGROUND, UNPAINTED
from dubito.exchange.exports.mosaic import FrameMosaic, release_freed_memory
from dubito.exchange.exports.planes import write_class_mask, write_plane
from dubito.exchange.exports.tiles import ExportTile, Writer
from dubito.exchange.masks.files import not_labelled_value
from dubito.exchange.names import frame_stem
from dubito.exchange.provenance import raster_checksum
from dubito.exchange.sidecars import CLASSES, MAP_FOLDERS, MASKS, OBJECTS
from dubito.exchange.tables import write_table
from dubito.geometry import Rect
from dubito.quantify.objects import number_objects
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
        for frame, of_frame in groupby(tiles, lambda tile: tile.frame):
            name = frame_stem(stem, frame, image.frames)
            if image.grid is None or is_written_whole(image.bounds):
                yield from self.write_whole(image.bounds, name, of_frame)
            else:
                yield from (self.write_field(name, tile) for tile in of_frame)

    def write_field(self, name: str, tile: ExportTile) -> tuple[ExportTile, str]:
        name = f"{name}_x{tile.level0.x}_y{tile.level0.y}"
        ids = number_objects(tile.class_ids, tile.objects)
        written = tile.written_as(_checksum(tile.class_ids, ids))
        for key, values in tile.maps.items():
            write_plane(self.folder / _map_file(key, name), values)
        return written, self._save(name, tile.class_ids, ids, [written])

    def write_whole(
        self,
        bounds: Rect,
        name: str,
        tiles: Iterable[ExportTile],
        as_one: Callable[[], ExportTile] | None = None,
    ) -> list[tuple[ExportTile, str]]:
        """What no tile covers is not labelled. But if the tiles are the tissue of a slide, it is
        background, and `as_one` gives the one tile that stands for them all once they are through.
        """
        with closing(FrameMosaic(bounds.shape)) as mosaic:
            light = [mosaic.add(tile) for tile in tiles]
            if is_slide := as_one is not None:
                release_freed_memory()
            for key in mosaic.map_names:
                path = self.folder / _map_file(key, name)
                write_plane(path, mosaic.map(key, 0 if is_slide else np.nan), in_tiles=is_slide)
            class_ids = mosaic.class_ids(BACKGROUND if is_slide else UNPAINTED)
            ids = mosaic.objects(class_ids)
        written = [
            tile.written_as(_checksum(class_ids[tile.level0.slices], ids[tile.level0.slices]))
            for tile in ([as_one()] if as_one else light)
        ]
        mask = self._save(name, class_ids, ids, written, is_slide)
        return [(tile, mask) for tile in written]

    def finish(self) -> None:
        numbered = ((study_class.id, study_class.name) for study_class in self.classes)
        gap = not_labelled_value(self.classes[-1].id), "not labelled"
        write_table(self.folder / CLASSES, ("value", "class"), [(0, "background"), *numbered, gap])

    def _save(
        self,
        name: str,
        class_ids: np.ndarray,
        objects: np.ndarray,
        tiles: list[ExportTile],
        in_tiles: bool = False,
    ) -> str:
        mask, records = f"{MASKS}/{name}.png", [tile.record for tile in tiles]
        write_class_mask(self.folder / mask, class_ids, self.classes, records)
        write_plane(self.folder / OBJECTS / f"{name}.tif", objects, records, in_tiles)
        return mask


def _map_file(key: str, name: str) -> str:
    return f"{MAP_FOLDERS[key]}/{name}.tif"


def _checksum(class_ids: np.ndarray, objects: np.ndarray) -> str:
    """Either file may be imported."""
    alike = class_ids.clip(-1) if class_ids.min() < -1 else class_ids
    return f"{raster_checksum(alike)} {raster_checksum(objects)}"
