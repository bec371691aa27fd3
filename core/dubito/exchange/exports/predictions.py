"""Predicting on image files that need not be in the study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.exports.destination import writing_into
from dubito.exchange.exports.pieces import Piece
from dubito.exchange.exports.rasters import RasterWriter, is_written_whole
from dubito.exchange.names import output_stems, table_name
from dubito.exchange.tables import write_table
from dubito.images.files import find_files, open_image
from dubito.images.identity import ImageFile
from dubito.images.scaled import ScaledImage
from dubito.images.source import ImageSource
from dubito.learning.evaluation import model_in_use
from dubito.learning.task import Model
from dubito.steps import Progress, finish, unwatched
from dubito.study import fields
from dubito.study.records import Problem
from dubito.study.study import Study

_TABLE = "predictions.csv"
_COLUMNS = ("file", "dhc", "mask", "model_version", "frame", "x", "y", "width", "height")


@dataclass
class PredictReport:
    images: int = 0
    problems: list[Problem] = field(default_factory=list)


def predict_files(
    study: Study, paths: Sequence[Path], folder: Path, progress: Progress = unwatched
) -> PredictReport:
    """Write masks, objects and uncertainty with the version in use."""
    files = list(dict.fromkeys(file.resolve() for file in find_files(paths)))
    if not files:
        raise DubitoError("There are no images there.")
    version, model = model_in_use(study)
    # A scale that was typed in for one of the study's images holds here too.
    scales = {image.file.fingerprint: image.downsample for image in study.catalogue.images()}
    report, writer = PredictReport(), RasterWriter(folder, study.classes)
    rows: list[tuple[object, ...]] = []
    slides_seen = set()
    with writing_into(folder, (_TABLE, *writer.names("")), files):
        for done, (file, stem) in enumerate(zip(files, output_stems(files), strict=True)):
            if not progress(done, len(files)):
                break
            try:
                source = open_image(file)
                if source.info.series and source.info.series in slides_seen:
                    continue
                slides_seen.add(source.info.series)
                info = source.info
                usual = fields.downsample_for(source, info.mpp, study.layout.working_mpp())
                downsample = scales.get(ImageFile.at(file).fingerprint, usual)
                grid = (
                    None
                    if is_written_whole(info.bounds)
                    else fields.grid_for(source, downsample, study.settings)
                )
                pieces = _pieces(model, version.id, source, downsample, grid)
                for piece, mask in writer.write_frames(
                    info.bounds, info.frames, bool(grid), stem, pieces
                ):
                    place = piece.frame + 1, *vars(piece.level0).values()
                    rows.append(
                        (table_name(file, stem), round(piece.dhc or 0, 6), mask, version.id, *place)
                    )
                report.images += 1
            except UnreadableFileError as error:
                report.problems.append(Problem(file, str(error)))
        writer.finish()
        write_table(folder / _TABLE, _COLUMNS, rows)
    return report


def _pieces(
    model: Model,
    version_id: int,
    source: ImageSource,
    downsample: float,
    grid: fields.FieldGrid | None,
) -> Iterator[Piece]:
    for frame in range(source.info.frames):
        scaled = ScaledImage(source, frame, downsample)
        for level0 in fields.places_in(source, frame, grid):
            prediction = finish(model.predict(scaled, level0.reduced(downsample)))
            yield Piece.predicted(frame, level0, prediction, version_id)
