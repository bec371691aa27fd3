"""Exporting a study's labels, and its predictions if asked, with where each came from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.exports.cases import export_cases
from dubito.exchange.exports.destination import writing_into
from dubito.exchange.exports.findings import export_findings
from dubito.exchange.exports.measurements import MeasurementWriter
from dubito.exchange.exports.pieces import PREDICTED, Piece, Provenance, Writer
from dubito.exchange.exports.rasters import RasterWriter
from dubito.exchange.exports.reports import ExportReport
from dubito.exchange.exports.vectors import CocoWriter, GeoJsonWriter
from dubito.exchange.names import output_stems, table_name
from dubito.exchange.options import ExportFormat
from dubito.exchange.tables import write_table
from dubito.learning.readiness import model_in_use
from dubito.learning.segment.prediction import predict_item
from dubito.steps import Progress, finish, unwatched
from dubito.study.image_rows import require_unchanged
from dubito.study.queues import Filter
from dubito.study.records import Item, Problem
from dubito.study.study import Study
from dubito.study.vocabulary import Origin

_COLUMNS = (
    *("file", "output", "item", "frame", "x", "y", "width", "height", "split"),
    *("origin", "rater", "model_version", "time", "complete", "dhc"),
)


def needs_model(form: ExportFormat, with_predictions: bool) -> bool:
    return with_predictions or form is ExportFormat.UNCERTAINTY


def export_study(
    study: Study,
    form: ExportFormat,
    folder: Path,
    with_predictions: bool = False,
    progress: Progress = unwatched,
) -> ExportReport:
    """`with_predictions` adds the model's answer for each item that has no label."""
    if form.of_cases:
        return export_cases(study, form, folder, progress)
    if study.settings.whole_images:
        return export_findings(study, form, folder, with_predictions, progress)
    if needs_model(form, with_predictions):
        ids = study.queues.review(Filter(None))
        version, _, model = model_in_use(study)
    elif not (ids := [label.item_id for label in study.labels.in_force()]):
        raise DubitoError("This study has no labels to export yet.")
    by_image: dict[int, list[Item]] = defaultdict(list)
    for item in sorted(
        study.items.several(ids), key=lambda i: (i.image.id, i.frame, i.level0.y, i.level0.x)
    ):
        by_image[item.image.id].append(item)
    images = study.catalogue.images()
    stems = dict(
        zip((image.id for image in images), output_stems([i.path for i in images]), strict=True)
    )
    report = ExportReport(drafts=study.drafts.count())
    done = 0

    def pieces(items: Iterable[Item]) -> Iterator[Piece]:
        nonlocal done
        for item in items:
            if not progress(done, len(ids)):
                return
            done += 1
            if item.revision_id is None or form is ExportFormat.UNCERTAINTY:
                piece = Piece.predicted(
                    item.frame, item.level0, finish(predict_item(study, model, item)), version.id
                )
                piece = piece if form is ExportFormat.UNCERTAINTY else replace(piece, maps={})
            else:
                piece = _label_of(study, item)
            yield replace(piece, item_id=item.id, split=item.split)

    writer = _writer_for(form)(folder, study.classes)
    table = f"provenance-{form}.csv"
    names = [table, *(name for image_id in by_image for name in writer.names(stems[image_id]))]
    rows = []
    with writing_into(folder, dict.fromkeys(names), (image.path for image in images)):
        for image_id, items in by_image.items():
            if not progress(done, len(ids)):
                break
            try:
                if items[0].path.exists():
                    require_unchanged(items[0].image)
                written = writer.write(items[0].image, stems[image_id], pieces(items))
                rows += [
                    _row(table_name(items[0].path, stems[image_id]), piece, output)
                    for piece, output in written
                ]
            except UnreadableFileError as error:
                report.problems.append(Problem(items[0].path, str(error)))
        writer.finish()
        write_table(folder / table, _COLUMNS, ([row[name] for name in _COLUMNS] for row in rows))
    report.predictions = sum(row["origin"] == PREDICTED for row in rows)
    report.labels = len(rows) - report.predictions
    report.by_model = sum(row["origin"] == Origin.MODEL for row in rows)
    report.partial = sum(not row["complete"] for row in rows)
    return report


def _writer_for(form: ExportFormat) -> Callable[..., Writer]:
    if form is ExportFormat.DICOM_SEG:
        from dubito.exchange.exports.dicom_seg import DicomSegWriter

        return DicomSegWriter
    writers = {
        ExportFormat.GEOJSON: GeoJsonWriter,
        ExportFormat.COCO: CocoWriter,
        ExportFormat.CSV: MeasurementWriter,
    }
    return writers.get(form, RasterWriter)


def _label_of(study: Study, item: Item) -> Piece:
    revision = next(r for r in study.labels.history(item.id) if r.id == item.revision_id)
    raster = study.labels.raster(revision.id)
    time = revision.created_at.isoformat(timespec="seconds")
    provenance = Provenance(
        revision.origin, revision.rater, revision.version_id, time, bool(raster.min() >= 0)
    )
    return Piece(item.frame, item.level0, raster, provenance, study.labels.objects(revision.id))


def _row(name: str, piece: Piece, output: str) -> dict[str, object]:
    return {
        "file": name,
        "output": output,
        "item": piece.item_id,
        "frame": piece.frame + 1,
        **vars(piece.level0),
        "split": piece.split,
        **vars(piece.provenance),
        "complete": int(piece.provenance.complete),
        "dhc": piece.dhc,
    }
