"""Predicting on image files that need not be in the study."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.exports.destination import StoppedError, writing_into
from dubito.exchange.exports.rasters import RasterWriter, is_written_whole
from dubito.exchange.exports.reports import PredictReport
from dubito.exchange.exports.tiles import ExportTile
from dubito.exchange.exports.whole_images import PredictionTable
from dubito.exchange.names import ExportName, depths_below, export_names
from dubito.exchange.provenance import Provenance
from dubito.exchange.sidecars import PREDICTIONS
from dubito.exchange.tables import write_table
from dubito.images.files import find_files, open_image
from dubito.images.identity import ImageFile
from dubito.images.scaled import ScaledImage
from dubito.images.source import ImageSource
from dubito.learning.model_io.readiness import model_in_use, unseen_classes
from dubito.learning.tasks.segment.prediction import MaskModel
from dubito.steps import Progress, finish, unwatched
from dubito.study.catalogue import fields
from dubito.study.records import Problem
from dubito.study.study import Study
from dubito.study.vocabulary import Origin

if TYPE_CHECKING:
    from dubito.learning.tasks.whole_image.model import WholeImageModel

_COLUMNS = (
    *("file", "dhc", "mask", "model_version", "frame", "x", "y", "width", "height", "unfamiliar"),
    *("image_path", "fingerprint", "study", "checksum"),
)


def predict_files(
    study: Study, paths: Sequence[Path], folder: Path, progress: Progress = unwatched
) -> PredictReport:
    """Write the table of predictions and, for segmentation, masks, objects and uncertainty."""
    names = export_names(depths_below({path: list(find_files([path])) for path in paths}))
    if not names:
        raise DubitoError("There are no images there.")
    version, _, model = model_in_use(study)
    kind = _FindingsOutput if study.settings.whole_images else _MaskOutput
    # A scale that was typed in for one of the study's images holds here too.
    scales = {image.file.fingerprint: image.downsample for image in study.catalogue.images()}
    report, slides_seen = PredictReport(caveat=unseen_classes(version, study.classes)), set()
    with writing_into(folder, "predict", kind.NAMES) as scratch:
        output = kind(study, scratch, version.id, model)
        for done, (file, name) in enumerate(names.items()):
            if not progress(done, len(names)):
                raise StoppedError
            try:
                source = open_image(file)
                if source.info.series and source.info.series in slides_seen:
                    continue
                slides_seen.add(source.info.series)
                fingerprint = ImageFile.at(file).fingerprint
                downsample = scales.get(fingerprint) or study.tiler.downsample_of(source)
                output.add(name, fingerprint, source, downsample)
                report.images += 1
            except UnreadableFileError as error:
                report.problems.append(Problem(file, str(error)))
        if report.images:
            output.finish()
    return report


class _FindingsOutput:
    NAMES: Sequence[str] = (PREDICTIONS,)

    def __init__(
        self, study: Study, folder: Path, version_id: int, model: "WholeImageModel"
    ) -> None:
        self._folder, self._model = folder, model
        self._table = PredictionTable(study, version_id)

    def add(
        self, name: ExportName, fingerprint: str, source: ImageSource, downsample: float
    ) -> None:
        for frame in range(source.info.frames):
            image = ScaledImage(source, frame, downsample)
            features = finish(self._model.source.of_image(image, with_map=False))
            self._table.add(name.short, frame, *self._model.predictions([features]))

    def finish(self) -> None:
        self._table.write(self._folder)


class _MaskOutput:
    NAMES: Sequence[str] = PREDICTIONS, *RasterWriter.NAMES

    def __init__(self, study: Study, folder: Path, version_id: int, model: MaskModel) -> None:
        self._settings, self._version_id, self._model = study.settings, version_id, model
        self._writer = RasterWriter(folder, study.classes)
        self._rows: list[tuple[object, ...]] = []
        self._study_id = study.catalogue.study_id

    def add(
        self, name: ExportName, fingerprint: str, source: ImageSource, downsample: float
    ) -> None:
        info, grid = source.info, None
        if not is_written_whole(info.bounds):
            grid = fields.grid_for(source, downsample, self._settings)
        said = Provenance(
            Origin.PREDICTED,
            model_version=self._version_id,
            image=name.whole,
            fingerprint=fingerprint,
            study=self._study_id,
        )
        pieces = _pieces(self._model, self._version_id, source, downsample, grid)
        stamped = (replace(piece, provenance=said) for piece in pieces)
        written = self._writer.write_frames(
            info.bounds, info.frames, bool(grid), name.stem, stamped
        )
        for piece, mask in written:
            answer = round(piece.dhc or 0, 6), mask, self._version_id
            place = piece.frame + 1, *vars(piece.level0).values()
            identity = said.image, said.fingerprint, said.study, piece.provenance.checksum
            self._rows.append((name.short, *answer, *place, int(piece.unfamiliar), *identity))

    def finish(self) -> None:
        self._writer.finish()
        write_table(self._writer.folder / PREDICTIONS, _COLUMNS, self._rows)


def _pieces(
    model: MaskModel,
    version_id: int,
    source: ImageSource,
    downsample: float,
    grid: fields.FieldGrid | None,
) -> Iterator[ExportTile]:
    for frame in range(source.info.frames):
        scaled = ScaledImage(source, frame, downsample)
        for level0 in fields.places_in(source, frame, grid):
            prediction = finish(model.predict(scaled, level0.reduced(downsample)))
            yield ExportTile.predicted(frame, level0, prediction, version_id)
