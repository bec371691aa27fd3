"""Whole-image labels and predictions as tables, and activation maps as pictures."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
import tifffile

from dubito.editing.findings import Findings, Presence, by_model, having
from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.exports.destination import StoppedError, writing_into
from dubito.exchange.exports.naming import Naming
from dubito.exchange.exports.reports import ExportReport
from dubito.exchange.finding_cells import (
    AS_EXPORTED,
    BY_MODEL,
    PROVENANCE_COLUMNS,
    UNSURE_WORD,
    column_name,
    summary,
)
from dubito.exchange.names import frame_stem
from dubito.exchange.options import ExportChoices, ExportFormat
from dubito.exchange.provenance import VERDICT_COLUMNS, Provenance, verdict_cells
from dubito.exchange.sidecars import LABELS, PREDICTIONS
from dubito.exchange.tables import write_table
from dubito.geometry import Rect
from dubito.learning.model_io.readiness import model_in_use, unseen_classes
from dubito.learning.task import each_prediction
from dubito.learning.tasks.whole_image.prediction import Estimates, WholeImagePrediction
from dubito.steps import Progress
from dubito.study.catalogue.image_rows import require_unchanged
from dubito.study.ranking.queues import Filter
from dubito.study.records import Item, Problem, StudyClass
from dubito.study.study import Study
from dubito.study.vocabulary import Origin

MAPS = "activation"
_MAP_SIDE = 256
_BARE_HEADER = ["file", "dhc", "label", "entropy", "information", "model_version", "frame"]
_CELLS = {Presence.PRESENT: 1, Presence.ABSENT: 0, Presence.UNSURE: UNSURE_WORD}


class PredictionTable:
    def __init__(
        self, classes: Sequence[StudyClass], exclusive: bool, version_id: int | None
    ) -> None:
        self._classes = classes
        self._exclusive = exclusive
        self._version_id = version_id
        self.rows: list[dict[str, object]] = []

    def add(self, name: str, frame: int, prediction: WholeImagePrediction, **more: object) -> None:
        self.rows.append(self.row(name, frame, prediction, **more))

    def row(
        self, name: str, frame: int, prediction: WholeImagePrediction, **more: object
    ) -> dict[str, object]:
        amounts = self._amounts(prediction.classes, prediction.or_worse)
        more["unfamiliar"] = int(prediction.score.unfamiliar)
        if self._exclusive:
            more["possible"] = "|".join(
                c.name for c in self._classes if c.id in prediction.possible
            )
        return {
            "file": name,
            "dhc": round(prediction.score.dhc, 6),
            "label": "|".join(c.name for c in self._classes if c.id in prediction.present),
            **{column: round(float(value), 6) for column, value in amounts.items()},
            **more,
            "entropy": round(prediction.entropy, 6),
            "information": round(prediction.information, 6),
            "model_version": self._version_id,
            "frame": frame + 1,
        }

    def write(self, folder: Path) -> None:
        header = list(self.rows[0]) if self.rows else _BARE_HEADER
        write_table(folder / PREDICTIONS, header, (list(row.values()) for row in self.rows))

    def _amounts(self, each: Estimates, or_worse: Estimates | None) -> dict[str, float]:
        kinds = {"p": each.probability, "sd": each.spread}
        if not self._exclusive:
            kinds["dhc"] = each.dhc
        if or_worse is not None:
            kinds |= {"or_worse": or_worse.probability, "sd_or_worse": or_worse.spread}
        return {
            f"{kind}_{study_class.name}": value
            for kind, values in kinds.items()
            for study_class, value in zip(self._classes, values, strict=True)
        }


def export_findings(
    study: Study,
    form: ExportFormat,
    folder: Path,
    choices: ExportChoices,
    naming: Naming,
    progress: Progress,
) -> ExportReport:
    """Predictions go in a table of their own, so that none is ever imported as a label."""
    if form not in (ExportFormat.CSV, ExportFormat.UNCERTAINTY):
        raise DubitoError("A study of whole images is exported as csv, or as uncertainty.")
    with_maps, report = (
        form is ExportFormat.UNCERTAINTY,
        ExportReport(drafts=study.stored_drafts.count()),
    )
    items = study.items.several(sorted(study.queues.review(Filter(None))))
    labelled = [] if with_maps else [item for item in items if item.current_id]
    others = [i for i in items if with_maps or (choices.with_predictions and not i.revision_id)]
    report.withheld = sum(item.is_spot_check for item in others)
    others = [item for item in others if not item.is_spot_check]
    if not labelled and not others:
        raise DubitoError("This study has no labels to export yet.")
    if others:
        version, task, model = model_in_use(study)
    names = {LABELS: labelled, PREDICTIONS: others, MAPS: with_maps}
    with writing_into(folder, naming.export_key(form), [k for k in names if names[k]]) as scratch:
        if labelled:
            _write_labels(study, scratch, labelled, naming)
            report.labels = len(labelled)
            report.by_model = sum(item.origin in (Origin.MODEL, None) for item in labelled)
            report.disputed = sum(item.is_disputed for item in labelled)
        if not others:
            return report
        table = PredictionTable(study.classes, study.settings.exclusive, version.id)
        found = each_prediction(study, task, model, (item.id for item in others), with_maps)
        for done, (item, prediction) in enumerate(filter(None, found)):
            if not progress(done, len(others)):
                raise StoppedError
            try:
                if isinstance(prediction, UnreadableFileError):
                    raise prediction
                require_unchanged(item.image)
            except UnreadableFileError as error:
                report.problems.append(Problem(item.path, str(error)))
                continue
            name = naming.of(item.image)
            table.add(name.short, item.frame, prediction, split=item.split)
            if prediction.maps:
                stem = frame_stem(name.stem, item.frame, item.image.frames)
                _write_maps(scratch / MAPS / f"{stem}.tif", study, item.level0, prediction)
        table.write(scratch)
    report.predictions, report.caveat = len(table.rows), unseen_classes(version, study.classes)
    return report


def _write_labels(study: Study, folder: Path, items: list[Item], naming: Naming) -> None:
    labels = {label.item_id: label for label in study.labels.current()}
    revisions = study.labels.revisions([label.revision_id for label in labels.values()])
    findings = (f for label in labels.values() for f in label.findings.values())
    staining = study.settings.staining or any(f.staining for f in findings)
    parts = ("", "_intensity", "_location", "_quantity") if staining else ("",)
    header = [column_name(c) + part for part in parts for c in study.classes]
    is_shared = any(by_model(label.findings) for label in labels.values())
    last = [*PROVENANCE_COLUMNS, BY_MODEL] if is_shared else list(PROVENANCE_COLUMNS)
    if any(item.review for item in items):
        last += VERDICT_COLUMNS
    rows = []
    for item in items:
        if (label := labels.get(item.id)) is None:
            continue  # It was withdrawn a moment ago.
        said = naming.stamped(
            Provenance.of(revisions[label.revision_id], item.is_disputed), item.image
        )
        about = vars(said) | {
            "frame": item.frame + 1,
            "item": item.id,
            "split": item.split,
            "disputed": int(said.disputed),
            "prediction_shown": int(said.prediction_shown),
            "image_path": said.image,
            AS_EXPORTED: summary(label.findings, study.classes),
            BY_MODEL: "|".join(c.name for c in study.classes if c.id in by_model(label.findings)),
            **verdict_cells(item.review if item.revision_id == label.revision_id else None),
        }
        cells = _cells(study, label.findings, staining)
        rows.append((naming.of(item.image).short, *cells, *(about[k] for k in last)))
    columns = ["label"] if study.settings.exclusive else header
    write_table(folder / LABELS, ("file", *columns, *last), rows)


def _cells(study: Study, findings: Findings, staining: bool) -> Iterable[object]:
    if study.settings.exclusive:
        present = having(findings, Presence.PRESENT)
        yield next((c.name for c in study.classes if c.id in present), UNSURE_WORD)
        return
    each = [findings.get(study_class.id) for study_class in study.classes]
    yield from (_CELLS[finding.presence] if finding else "n/a" for finding in each)
    if staining:
        yield from (finding and finding.intensity for finding in each)
        yield from (finding and "|".join(sorted(finding.locations)) for finding in each)
        yield from (finding and finding.quantity for finding in each)


def _write_maps(path: Path, study: Study, level0: Rect, prediction: WholeImagePrediction) -> None:
    """Two pages for each class that has a map: the map, and its spread over the passes."""
    rows, columns = level0.reduced(max(1, max(level0.shape) / _MAP_SIDE)).shape
    mapped = [c for c in study.classes if c.id in prediction.maps]
    pages = [cv2.resize(page, (columns, rows)) for c in mapped for page in prediction.maps[c.id]]
    path.parent.mkdir(exist_ok=True)
    names = [f"{c.name}{part}" for c in mapped for part in ("", " (spread)")]
    tifffile.imwrite(
        path,
        np.stack(pages),
        photometric="minisblack",
        compression="zlib",
        metadata={"pages": names},
    )
