"""Predicting on image files, with a study's model or a model file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.exports.cell_table import CellTable
from dubito.exchange.exports.destination import StoppedError, writing_into
from dubito.exchange.exports.rasters import RasterWriter, is_written_whole
from dubito.exchange.exports.reports import PredictReport
from dubito.exchange.exports.tiles import ExportTile
from dubito.exchange.exports.whole_images import PredictionTable
from dubito.exchange.names import ExportName, depths_below, export_names
from dubito.exchange.provenance import Provenance
from dubito.exchange.sidecars import PREDICTIONS
from dubito.exchange.tables import write_table
from dubito.images.channel_choice import checked_channel
from dubito.images.files import find_files
from dubito.images.identity import ImageFile
from dubito.images.nuclear_channel import nuclear_channel, require_channel
from dubito.images.scaled import ScaledImage
from dubito.images.source import ImageSource
from dubito.learning.model_io.model_files import ModelFile, model_of
from dubito.learning.model_io.readiness import version_for_results
from dubito.models.device import best_device
from dubito.prediction.inputs import open_image
from dubito.prediction.runners import MaskRunner, WholeImageRunner, runner_for, scale_for
from dubito.scoring.cell_measurer import CellMeasurer
from dubito.scoring.graded_prediction import PredictionGrader, classes_by_stain
from dubito.steps import Progress, unwatched
from dubito.study.catalogue.fields import FieldGrid, grid_for
from dubito.study.records import ImageScale, Problem, StoredImage, StudyClass
from dubito.study.settings import class_colour
from dubito.study.study import Study
from dubito.study.vocabulary import Origin

_COLUMNS = (
    *("file", "dhc", "mask", "model_version", "frame", "x", "y", "width", "height", "unfamiliar"),
    *("image_path", "fingerprint", "study", "checksum", "nuclear_channel", "expected_quality"),
)


@dataclass(frozen=True, kw_only=True)
class _Model:
    """A model, with what only its study knows."""

    file: ModelFile
    classes: Sequence[StudyClass]
    study_id: str = ""
    version_id: int | None = None
    images: dict[str, StoredImage] = field(default_factory=dict)
    """The study's own, by fingerprint. Each keeps the scale and the grades that it has there."""
    grader: PredictionGrader | None = None

    @classmethod
    def of(cls, model: Study | ModelFile) -> "_Model":
        if isinstance(model, ModelFile):
            named = sorted(model.classes.items())
            classes = [StudyClass(k, name, class_colour(k - 1)) for k, name in named]
            return cls(file=model, classes=classes)
        by_stain = classes_by_stain(model)
        version = version_for_results(model, by_stain)
        return cls(
            file=model_of(model, version),
            classes=model.classes,
            study_id=model.catalogue.study_id,
            version_id=version.id,
            images={i.file.fingerprint: i for i in reversed(model.catalogue.images())},
            grader=PredictionGrader(model) if by_stain else None,
        )


def predict_files(
    study_or_file: Study | ModelFile,
    paths: Sequence[Path],
    folder: Path,
    progress: Progress = unwatched,
    mpp: float | None = None,
    channel: str | None = None,
) -> PredictReport:
    """Write the table of predictions and, for segmentation, masks, objects and uncertainty.

    `mpp` takes the place of every image's own scale, and `channel` of the model's nuclear one.
    """
    names = export_names(depths_below({path: list(find_files([path])) for path in paths}))
    if not names:
        raise DubitoError("There are no images there.")
    model = _Model.of(study_or_file)
    if channel is not None:
        model = replace(model, file=model.file.with_nuclear_channel(checked_channel(channel)))
    runner = runner_for(model.file, best_device())
    output = (
        _MaskOutput(model, runner)
        if isinstance(runner, MaskRunner)
        else _FindingsOutput(model, runner)
    )
    report, slides_seen = PredictReport(caveat=model.file.caveat), set()
    with writing_into(folder, "predict", output.NAMES) as scratch:
        for done, (file, name) in enumerate(names.items()):
            if not progress(done, len(names)):
                raise StoppedError
            try:
                source = open_image(file, mpp=mpp)
                if source.info.series and source.info.series in slides_seen:
                    continue
                slides_seen.add(source.info.series)
                if channel is not None:
                    require_channel(source, model.file.nuclear_channel)
                nuclear = nuclear_channel(source, model.file.nuclear_channel)
                fingerprint = ImageFile.at(file).fingerprint
                known = model.images.get(fingerprint) if mpp is None else None
                scale = known.scale if known else scale_for(model.file, source)
                output.add(scratch, name, fingerprint, source, scale)
                report.scales.add(name.short, scale)
                report.images += 1
                report.channels.update([nuclear] if nuclear else [])
            except UnreadableFileError as error:
                report.problems.append(Problem(file, str(error)))
        if report.images:
            output.finish(scratch)
    return report


def _frames(source: ImageSource, scale: ImageScale) -> list[ScaledImage]:
    return [ScaledImage(source, k, scale.downsample) for k in range(source.info.frames)]


class _FindingsOutput:
    NAMES: Sequence[str] = (PREDICTIONS,)

    def __init__(self, model: _Model, runner: WholeImageRunner) -> None:
        self._runner = runner
        exclusive = model.file.task.spec.exclusive
        self._table = PredictionTable(model.classes, exclusive, model.version_id)

    def add(
        self,
        folder: Path,
        name: ExportName,
        fingerprint: str,
        source: ImageSource,
        scale: ImageScale,
    ) -> None:
        for image in _frames(source, scale):
            self._table.add(name.short, image.frame, self._runner.predict(image))

    def finish(self, folder: Path) -> None:
        self._table.write(folder)


class _MaskOutput:
    NAMES: Sequence[str] = PREDICTIONS, *RasterWriter.NAMES

    def __init__(self, model: _Model, runner: MaskRunner) -> None:
        self._model, self._runner = model, runner
        self._rows: list[tuple[object, ...]] = []
        self._cells = CellTable(model.classes)

    def add(
        self,
        folder: Path,
        name: ExportName,
        fingerprint: str,
        source: ImageSource,
        scale: ImageScale,
    ) -> None:
        model, frames, grid = self._model, _frames(source, scale), None
        if not is_written_whole(source.info.bounds):
            grid = grid_for(source, scale.downsample, model.file.settings)
        said = Provenance(
            Origin.PREDICTED,
            model_version=model.version_id,
            image=name.whole,
            fingerprint=fingerprint,
            study=model.study_id,
        )
        stamped = (
            replace(tile, provenance=said) for tile in self._tiles(frames, grid, fingerprint)
        )
        measured = self._cells.measuring(name.short, CellMeasurer.of(source, scale.mpp), stamped)
        nuclear = nuclear_channel(source, model.file.nuclear_channel)
        written = RasterWriter(folder, model.classes).write_frames(
            source.info.bounds, len(frames), bool(grid), name.stem, measured
        )
        for tile, mask in written:
            answer = round(tile.dhc or 0, 6), mask, model.version_id
            place = tile.frame + 1, *vars(tile.level0).values()
            identity = said.image, said.fingerprint, said.study, tile.provenance.checksum
            self._rows.append(
                (
                    name.short,
                    *answer,
                    *place,
                    int(tile.unfamiliar),
                    *identity,
                    nuclear and nuclear.name,
                    round(tile.expected_quality or 0, 4),
                )
            )

    def finish(self, folder: Path) -> None:
        RasterWriter(folder, self._model.classes).finish()
        write_table(folder / PREDICTIONS, _COLUMNS, self._rows)
        self._cells.write(folder)

    def _tiles(
        self, frames: Sequence[ScaledImage], grid: FieldGrid | None, fingerprint: str
    ) -> Iterator[ExportTile]:
        model = self._model
        for image in frames:
            fields = self._runner.predict(image, grid)
            if model.grader is not None and model.version_id is not None:
                own = model.images.get(fingerprint)
                fields = model.grader.of_frame(own, image, grid, model.version_id, fields)
            for level0, found in fields:
                yield ExportTile.predicted(image.frame, level0, found, self._model.version_id)
