"""A table of how much of each class each item holds, and one of fluorescence's cells."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from dubito.exchange.exports.cell_table import CellTable
from dubito.exchange.exports.naming import Naming
from dubito.exchange.exports.tiles import ExportTile, Writer
from dubito.exchange.sidecars import LABELS
from dubito.exchange.tables import write_table
from dubito.images.identity import OpenImages
from dubito.quantify.objects import centred_in, main_classes, number_objects
from dubito.scoring.cell_measurer import CellMeasurer
from dubito.study.records import StoredImage, StudyClass

_COLUMNS = (
    *("file", "item", "frame", "x", "y", "width", "height", "split"),
    *("class", "objects", "area_px", "area_mm2", "labelled_px"),
    *("origin", "rater", "model_version", "time", "dhc", "disputed"),
)


class MeasurementWriter(Writer):
    def __init__(
        self, folder: Path, classes: Sequence[StudyClass], naming: Naming, images: OpenImages
    ) -> None:
        super().__init__(folder, classes)
        self._naming, self._images = naming, images
        self._cells = CellTable(classes)
        self._rows: list[tuple[object, ...]] = []

    def names(self, stem: str) -> list[str]:
        return [LABELS]

    def write(
        self, image: StoredImage, stem: str, tiles: Iterable[ExportTile]
    ) -> Iterator[tuple[ExportTile, str]]:
        mm2 = image.mpp_x * image.mpp_y / 1e6 if image.mpp_x and image.mpp_y else None
        measurer = CellMeasurer.of_stored(self._images, image)
        for tile in self._cells.measuring(self._naming.of(image).short, measurer, tiles):
            pixel, said = tile.level0.area / tile.class_ids.size, tile.provenance
            ids = number_objects(tile.class_ids, tile.objects)
            where = (
                self._naming.of(image).short,
                tile.item_id,
                tile.frame + 1,
                *vars(tile.level0).values(),
                tile.split,
            )
            labelled = round(pixel * np.count_nonzero(tile.class_ids >= 0))
            present, classes = main_classes(ids, tile.class_ids)
            own = classes[centred_in(present, tile.level0.reduced(image.downsample))]
            for study_class in self.classes:
                area = round(pixel * np.count_nonzero(tile.class_ids == study_class.id))
                count = np.count_nonzero(own == study_class.id)
                amounts = count, area, mm2 and float(f"{area * mm2:.6g}"), labelled
                source = said.origin, said.rater, said.model_version, said.time, tile.dhc
                self._rows.append((*where, study_class.name, *amounts, *source, int(said.disputed)))
            yield tile, LABELS

    def finish(self) -> None:
        write_table(self.folder / LABELS, _COLUMNS, self._rows)
        self._cells.write(self.folder)
