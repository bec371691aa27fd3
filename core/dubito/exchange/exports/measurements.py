"""A table of how much of each class each item holds."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from dubito.exchange.exports.naming import Naming
from dubito.exchange.exports.tiles import ExportTile, Writer
from dubito.exchange.sidecars import LABELS
from dubito.exchange.tables import write_table
from dubito.quantify.objects import centred_in, main_classes, number_objects
from dubito.study.records import StoredImage, StudyClass

_COLUMNS = (
    *("file", "item", "frame", "x", "y", "width", "height", "split"),
    *("class", "objects", "area_px", "area_mm2", "labelled_px"),
    *("origin", "rater", "model_version", "time", "dhc", "disputed"),
)


class MeasurementWriter(Writer):
    def __init__(self, folder: Path, classes: Sequence[StudyClass], naming: Naming) -> None:
        super().__init__(folder, classes)
        self._naming = naming
        self._rows: list[tuple[object, ...]] = []

    def names(self, stem: str) -> list[str]:
        return [LABELS]

    def write(
        self, image: StoredImage, stem: str, pieces: Iterable[ExportTile]
    ) -> Iterator[tuple[ExportTile, str]]:
        mm2 = image.mpp_x * image.mpp_y / 1e6 if image.mpp_x and image.mpp_y else None
        for piece in pieces:
            pixel, said = piece.level0.area / piece.class_ids.size, piece.provenance
            ids = number_objects(piece.class_ids, piece.objects)
            where = (
                self._naming.of(image).short,
                piece.item_id,
                piece.frame + 1,
                *vars(piece.level0).values(),
                piece.split,
            )
            labelled = round(pixel * np.count_nonzero(piece.class_ids >= 0))
            present, classes = main_classes(ids, piece.class_ids)
            own = classes[centred_in(present, piece.level0.reduced(image.downsample))]
            for study_class in self.classes:
                area = round(pixel * np.count_nonzero(piece.class_ids == study_class.id))
                count = np.count_nonzero(own == study_class.id)
                amounts = count, area, mm2 and float(f"{area * mm2:.6g}"), labelled
                source = said.origin, said.rater, said.model_version, said.time, piece.dhc
                self._rows.append((*where, study_class.name, *amounts, *source, int(said.disputed)))
            yield piece, LABELS

    def finish(self) -> None:
        write_table(self.folder / LABELS, _COLUMNS, self._rows)
