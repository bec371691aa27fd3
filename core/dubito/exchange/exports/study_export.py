"""Exporting a study's labels, and its predictions if asked, with where each came from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

from dubito.editing.raster import NOT_SURE
from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.exports.cases import export_cases
from dubito.exchange.exports.destination import StoppedError, writing_into
from dubito.exchange.exports.measurements import MeasurementWriter
from dubito.exchange.exports.naming import Naming
from dubito.exchange.exports.rasters import RasterWriter
from dubito.exchange.exports.reports import ExportReport
from dubito.exchange.exports.tiles import ExportTile, Writer
from dubito.exchange.exports.vectors import CocoWriter, GeoJsonWriter
from dubito.exchange.exports.whole_images import export_findings
from dubito.exchange.options import ExportChoices, ExportFormat
from dubito.exchange.provenance import VERDICT_COLUMNS, Provenance, verdict_cells
from dubito.exchange.sidecars import provenance_table
from dubito.exchange.tables import write_table
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.tasks.segment.prediction import predict_item
from dubito.scoring.graded_prediction import PredictionGrader, classes_by_stain
from dubito.steps import Progress, finish, unwatched
from dubito.study.catalogue.image_rows import require_unchanged
from dubito.study.ranking.queues import Filter
from dubito.study.records import Item, Problem
from dubito.study.study import Study
from dubito.study.task_spec import LabelKind
from dubito.study.vocabulary import Origin

_COLUMNS = (
    *("file", "output", "item", "frame", "x", "y", "width", "height", "split"),
    *("origin", "rater", "model_version", "time", "complete", "dhc", "disputed"),
    *("prediction_shown", "unsure", "image_path", "fingerprint", "study", "checksum"),
    "expected_quality",
)


def export_study(
    study: Study,
    form: ExportFormat,
    folder: Path,
    choices: ExportChoices | None = None,
    progress: Progress = unwatched,
) -> ExportReport:
    choices = choices or ExportChoices()
    if choices.for_archive and (choices.pseudonyms or form is not ExportFormat.DICOM_SEG):
        raise DubitoError("Only DICOM SEG under the images’ own names is for an archive.")
    naming = Naming(study, choices.pseudonyms)
    if form.of_cases:
        return export_cases(study, form, folder, naming, progress)
    by_kind = {LabelKind.MASK: _export_masks, LabelKind.FINDINGS: export_findings}
    return by_kind[study.settings.spec.label_kind](study, form, folder, choices, naming, progress)


def _export_masks(
    study: Study,
    form: ExportFormat,
    folder: Path,
    choices: ExportChoices,
    naming: Naming,
    progress: Progress,
) -> ExportReport:
    with_maps = form is ExportFormat.UNCERTAINTY
    if with_maps or choices.with_predictions:
        ids = study.queues.review(Filter(None))
        version, _, model = model_in_use(study, classes_by_stain(study))
    elif not (ids := [label.item_id for label in study.labels.current()]):
        raise DubitoError("This study has no labels to export yet.")
    by_image: dict[int, list[Item]] = defaultdict(list)
    for item in sorted(
        study.items.several(ids), key=lambda i: (i.image.id, i.frame, i.level0.y, i.level0.x)
    ):
        by_image[item.image.id].append(item)
    report, done = ExportReport(drafts=study.stored_drafts.count()), count()
    grader = PredictionGrader(study)

    def tiles(items: Iterable[Item]) -> Iterator[ExportTile]:
        for item in items:
            if not progress(next(done), len(ids)):
                raise StoppedError
            if with_maps or (item.revision_id is None and choices.with_predictions):
                found = grader.of_item(item, version.id, finish(predict_item(study, model, item)))
                tile = ExportTile.predicted(item.frame, item.level0, found, version.id)
                tile = tile if with_maps else replace(tile, maps={})
            else:
                tile = _label_of(study, item)
            provenance = naming.stamped(tile.provenance, item.image)
            yield replace(tile, provenance=provenance, item_id=item.id, split=item.split)

    table, rows = provenance_table(form), []
    reviewed = (item for items in by_image.values() for item in items if item.review)
    reviews = {} if with_maps else {item.id: item.review for item in reviewed}
    columns = (*_COLUMNS, *VERDICT_COLUMNS) if reviews else _COLUMNS
    stems = {image_id: naming.of(items[0].image).stem for image_id, items in by_image.items()}
    touched = _writer_for(form, folder, study, choices, naming).names
    names = {table, *(name for stem in stems.values() for name in touched(stem))}
    with writing_into(folder, naming.export_key(form), names) as scratch:
        writer = _writer_for(form, scratch, study, choices, naming)
        for image_id, items in by_image.items():
            image = items[0].image
            try:
                if image.path.exists():
                    require_unchanged(image)
                written = writer.write(image, stems[image_id], tiles(items))
                rows += [
                    _row(naming.of(image).short, tile, output)
                    | verdict_cells(reviews.get(tile.item_id or 0))
                    for tile, output in written
                ]
            except UnreadableFileError as error:
                report.problems.append(Problem(image.path, str(error)))
        if rows:
            writer.finish()
            write_table(scratch / table, columns, ([row[k] for k in columns] for row in rows))
    report.predictions = sum(row["origin"] == Origin.PREDICTED for row in rows)
    report.labels = len(rows) - report.predictions
    report.by_model = sum(row["origin"] == Origin.MODEL for row in rows)
    report.partial = sum(not row["complete"] for row in rows)
    report.disputed = sum(bool(row["disputed"]) for row in rows)
    return report


def _writer_for(
    form: ExportFormat, folder: Path, study: Study, choices: ExportChoices, naming: Naming
) -> Writer:
    match form:
        case ExportFormat.DICOM_SEG:
            from dubito.exchange.exports.dicom_seg import DicomSegWriter

            return DicomSegWriter(folder, study.classes, choices.for_archive)
        case ExportFormat.GEOJSON:
            return GeoJsonWriter(folder, study, naming)
        case ExportFormat.COCO:
            return CocoWriter(folder, study.classes, naming)
        case ExportFormat.CSV:
            return MeasurementWriter(folder, study.classes, naming, study.images)
    return RasterWriter(folder, study.classes)


def _label_of(study: Study, item: Item) -> ExportTile:
    revision = next(r for r in study.labels.history(item.id) if r.id == item.current_id)
    raster = study.labels.raster(revision.id)
    provenance = replace(
        Provenance.of(revision, item.is_disputed),
        complete=bool(raster.min() >= 0),
        unsure=bool(raster.min() == NOT_SURE),
    )
    return ExportTile(
        item.frame, item.level0, raster, provenance, study.labels.objects(revision.id)
    )


def _row(name: str, tile: ExportTile, output: str) -> dict[str, object]:
    said = {k: int(v) if isinstance(v, bool) else v for k, v in asdict(tile.provenance).items()}
    return {
        "file": name,
        "image_path": tile.provenance.image,
        "output": output,
        "item": tile.item_id,
        "frame": tile.frame + 1,
        **vars(tile.level0),
        "split": tile.split,
        **said,
        "dhc": tile.dhc,
        "expected_quality": tile.expected_quality,
    }
