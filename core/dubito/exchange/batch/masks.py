"""The masks, maps, rows and cells of one piece, for a model that segments."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import shapely

from dubito.cluster.work import Beat
from dubito.exchange.batch import pieces
from dubito.exchange.batch.model import RunModel
from dubito.exchange.batch.opening import OpenedPiece
from dubito.exchange.batch.pieces import ImageBlock, ShardReader
from dubito.exchange.batch.run_folder import RunFolder
from dubito.exchange.batch.shard_files import ShardWriter
from dubito.exchange.exports.cell_table import CELLS, CellTable
from dubito.exchange.exports.rasters import RasterWriter, is_written_whole
from dubito.exchange.exports.tiles import ExportTile
from dubito.exchange.exports.vectors import TracedObject, objects_of
from dubito.exchange.names import frame_stem
from dubito.exchange.provenance import Provenance
from dubito.exchange.sidecars import PREDICTIONS
from dubito.geometry import Rect
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.prediction.runners import MaskRunner
from dubito.prediction.whole_slides import tissue_grid, tissue_places, weighed, whole_score
from dubito.quantify.objects import centred_in, main_classes, number_objects
from dubito.scoring.cell_measurer import CellMeasurer
from dubito.scoring.graded_prediction import PredictionGrader
from dubito.study.catalogue.fields import FieldGrid, grid_for, places_in
from dubito.study.records import ItemScore
from dubito.study.study import Study
from dubito.study.vocabulary import Origin

BLOCK_FIELDS = 32
Row = dict[str, object]


class MaskOutput:
    batch = 1

    def __init__(
        self, model: RunModel, runner: MaskRunner, grading: Study | None, run: RunFolder
    ) -> None:
        self._model, self._runner, self._run = model, runner, run
        self._grader = grading and PredictionGrader(grading)
        own = reversed(grading.catalogue.images()) if grading else ()
        self._own = {image.file.fingerprint: image for image in own}

    def blocks(self, opened: OpenedPiece) -> list[ImageBlock]:
        source, grid = opened.source, self._grid(opened)
        frames = [replace(opened.block, frame=k) for k in range(source.info.frames)]
        if grid is None or is_written_whole(source.info.bounds):
            return frames if len(frames) > 1 else []
        blocks = []
        for frame in frames:
            fields = list(places_in(source, frame.frame, grid))
            for first in range(0, len(fields), BLOCK_FIELDS):
                some = fields[first : first + BLOCK_FIELDS]
                blocks.append(replace(frame, fields=some, first=first))
            if self._measurer(opened):
                blocks.append(replace(frame, first=len(fields), measures_cells=True))
        return blocks

    def prepare(self, batch: Sequence[OpenedPiece]) -> None:
        pass

    def write(self, opened: OpenedPiece, shard: ShardWriter, beat: Beat) -> None:
        if opened.block.measures_cells:
            self._write_cells_of_blocks(opened, shard, beat)
            return
        fields, grid = self._predicted(opened, beat), self._grid(opened)
        if not self._model.writes_masks:
            rows = self._counted(opened, fields)
        elif opened.block.fields:
            rows = self._write_fields(opened, fields, shard)
        else:
            rows = self._write_whole(opened, fields, grid is not None, shard, beat)
        shard.table(PREDICTIONS, list(rows[0]), [list(row.values()) for row in rows])
        if self._model.writes_masks:
            shard.stage_pictures()

    def _write_fields(
        self, opened: OpenedPiece, fields: Iterable[tuple[Rect, MaskPrediction]], shard: ShardWriter
    ) -> list[Row]:
        """A cell may reach into another block, so its outline waits for them all."""
        writer, rows = RasterWriter(shard.pictures, self._model.classes), []
        has_cells = self._measurer(opened) is not None
        for number, field in enumerate(fields, opened.block.first):
            tile = self._tile(opened, *field)
            for found in objects_of(tile, number) if has_cells else ():
                shard.line(pieces.OUTLINE, vars(found) | {"geometry": found.geometry.wkb_hex})
            row = self._row(opened, *writer.write_field(self._stem(opened), tile))
            rows.append(row | {"weight": weighed(field[1])[1]})
        return rows

    def _write_whole(
        self,
        opened: OpenedPiece,
        fields: Iterable[tuple[Rect, MaskPrediction]],
        is_slide: bool,
        shard: ShardWriter,
        beat: Beat,
    ) -> list[Row]:
        scores: list[tuple[ItemScore, int]] = []

        def tiles() -> Iterator[ExportTile]:
            for level0, found in fields:
                scores.append(weighed(found))
                yield self._tile(opened, level0, found)

        cells, bounds = CellTable(self._model.classes), opened.source.info.bounds
        measured = cells.measuring(opened.piece.name.short, self._measurer(opened, beat), tiles())
        as_one = (lambda: self._as_one(opened, scores)) if is_slide else None
        writer = RasterWriter(shard.pictures, self._model.classes)
        written = writer.write_whole(bounds, self._stem(opened), measured, as_one)
        if header := cells.header():
            shard.table(CELLS, header, cells.rows())
        return [self._row(opened, tile, mask) for tile, mask in written]

    def _write_cells_of_blocks(self, opened: OpenedPiece, shard: ShardWriter, beat: Beat) -> None:
        with closing(ShardReader(self._run.shards)) as reader:
            parts = [
                TracedObject(**said | {"geometry": shapely.from_wkb(said["geometry"])})
                for extent in opened.piece.earlier
                for kind, said in reader.lines(extent)
                if kind == pieces.OUTLINE
            ]
        cells, block = CellTable(self._model.classes), opened.block
        if measurer := self._measurer(opened, beat):
            origins = [Origin.PREDICTED] * block.first
            cells.measure(opened.piece.name.short, measurer, block.frame, parts, origins)
            shard.table(CELLS, cells.header(), cells.rows())

    def _counted(
        self, opened: OpenedPiece, fields: Iterable[tuple[Rect, MaskPrediction]]
    ) -> list[Row]:
        """The rows that masks would have had, with how much of each class they would have shown."""
        tiles, scores, amounts = [], [], []
        for level0, found in fields:
            tiles.append(self._tile(opened, level0, found).written_as(""))
            scores.append(weighed(found))
            amounts.append(self._amounts(level0, found, opened.block.scale.downsample))
        if opened.block.fields:
            amounts = [each | {"weight": k} for each, (_, k) in zip(amounts, scores, strict=True)]
        elif self._grid(opened):
            tiles = [self._as_one(opened, scores)]
            amounts = [{name: sum(each[name] for each in amounts) for name in amounts[0]}]
        return [self._row(opened, tile) | each for tile, each in zip(tiles, amounts, strict=True)]

    def _amounts(self, level0: Rect, found: MaskPrediction, downsample: float) -> dict[str, int]:
        present, classes = main_classes(number_objects(found.mask, found.objects), found.mask)
        objects = Counter(classes[centred_in(present, level0.reduced(downsample))].tolist())
        pixel, amounts = level0.area / found.mask.size, {}
        for each in self._model.classes:
            amounts[f"objects_{each.name}"] = objects[each.id]
            amounts[f"area_px_{each.name}"] = round(pixel * np.count_nonzero(found.mask == each.id))
        return amounts

    def _predicted(self, opened: OpenedPiece, beat: Beat) -> Iterator[tuple[Rect, MaskPrediction]]:
        image, grid, version_id = opened.image, self._grid(opened), self._model.version_id
        places = opened.block.fields or tissue_places(image, grid)
        fields = self._runner.predict_at(image, places)
        own = self._own.get(opened.block.fingerprint)
        graded = self._grader and self._grader.of_frame(own, image, grid, version_id or 0, fields)
        for field in graded or fields:
            beat()
            yield field

    def _grid(self, opened: OpenedPiece) -> FieldGrid | None:
        cut = tissue_grid if is_written_whole(opened.source.info.bounds) else grid_for
        return cut(opened.source, opened.block.scale.downsample, self._model.file.settings)

    def _measurer(self, opened: OpenedPiece, beat: Beat = lambda: None) -> CellMeasurer | None:
        if not self._model.writes_masks:
            return None
        measurer = CellMeasurer.of(opened.source, opened.block.scale.mpp)
        return measurer and replace(measurer, after_each_piece=beat)

    def _stem(self, opened: OpenedPiece) -> str:
        return frame_stem(opened.piece.name.stem, opened.block.frame, opened.source.info.frames)

    def _tile(self, opened: OpenedPiece, level0: Rect, found: MaskPrediction) -> ExportTile:
        said = Provenance(
            Origin.PREDICTED,
            model_version=self._model.version_id,
            image=opened.piece.name.whole,
            fingerprint=opened.block.fingerprint,
            study=self._model.study_id,
        )
        tile = ExportTile.predicted(opened.block.frame, level0, found, self._model.version_id)
        return replace(tile, provenance=said)

    def _as_one(self, opened: OpenedPiece, scores: Sequence[tuple[ItemScore, int]]) -> ExportTile:
        whole = MaskPrediction(whole_score(scores), np.empty(0), {})
        return self._tile(opened, opened.source.info.bounds, whole)

    def _row(self, opened: OpenedPiece, tile: ExportTile, mask: str | None = None) -> Row:
        said = tile.provenance
        return {
            "file": opened.piece.name.short,
            "dhc": round(tile.dhc or 0, 6),
            **({"mask": mask} if mask else {}),
            "model_version": said.model_version,
            "frame": tile.frame + 1,
            **vars(tile.level0),
            "unfamiliar": int(tile.unfamiliar),
            "image_path": said.image,
            "fingerprint": said.fingerprint,
            "study": said.study,
            **({"checksum": said.checksum} if mask else {}),
            "nuclear_channel": opened.nuclear and opened.nuclear.name,
            "expected_quality": round(tile.expected_quality or 0, 4),
        }
