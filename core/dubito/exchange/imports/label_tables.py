"""Importing tables of whole-image labels: all of their rows, or none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dubito.editing.findings import Findings, Presence, by_model, by_people, having
from dubito.errors import DubitoError
from dubito.exchange.finding_cells import NoLabelsError, RowReader
from dubito.exchange.imports.attribution import ImportCounts
from dubito.exchange.imports.class_folders import tables_from
from dubito.exchange.imports.patients import patients_in
from dubito.exchange.imports.sites import sites_in, store_sites
from dubito.exchange.imports.table_rows import LabelRow, TableRows
from dubito.exchange.options import ImportChoices
from dubito.exchange.tables import read_table
from dubito.study.labels.labels import CurrentLabel
from dubito.study.records import LabelSubmission, Problem, Revision
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED, Origin

_STILL_BLANK = "An import answered only some of its findings. Answer those that are blank."


@dataclass
class TableReport(ImportCounts):
    blank: int = 0
    """Rows that give no answer."""
    unknown_files: int = 0
    with_patient: int = 0
    without_patient: int = 0
    moved_to_train: int = 0
    dealt_afresh: int = 0
    sites: list[str] = field(default_factory=list)
    blanks_as_absent: bool = False
    unanswered: list[str] = field(default_factory=list)
    """Findings that have no column."""


class BadRowsError(DubitoError):
    def __init__(self, rows: TableRows) -> None:
        count = len(rows.bad)
        noun = "row" if count == 1 else "rows"
        super().__init__(f"Nothing was imported, since {count:,} {noun} cannot be used.")
        self.add_note(rows.bad[0].reason)
        self.rows: list[Problem] = rows.bad
        self.usable = len(rows.found) if rows.unknown_files == count else 0
        """How many rows are left without those that name an unknown file, if that is all."""
        self.contradicted = rows.contradicted
        self.unknown_classes = rows.unknown_classes


class UnknownPatientsError(DubitoError):
    def __init__(self, images: int) -> None:
        super().__init__(
            "No label was imported. This study came from a pack that does not say who was in it, "
            "and the table’s patients may have been."
        )
        self.images = images


def table_holds(study: Study, path: Path) -> tuple[bool, bool]:
    """Whether it has patients or sites, and whether it has labels. One with neither is refused."""
    table = read_table(path, ["file"])
    has_patients = table.column("patient") is not None
    try:
        RowReader(table, study.classes, study.settings.exclusive, {})
    except NoLabelsError:
        if not (has_patients or table.column("site") is not None):
            raise
        return True, False
    return has_patients, True


def import_tables(
    study: Study, paths: Sequence[Path], rater: str, choices: ImportChoices | None = None
) -> TableReport:
    """A path may also be a folder that has a subfolder for each class.

    A `patient` column is taken too, so that no patient is both learned from and measured on.
    """
    choices = choices or ImportChoices()
    tables, rows = tables_from(study, paths, choices), TableRows(study, rater, choices)
    report = TableReport()
    for table in tables:
        reader = rows.read(table)
        report.unanswered += reader.unanswered
        report.blanks_as_absent |= reader.blank_is_absent
    if rows.bad:
        raise BadRowsError(rows)
    if not rows.found:
        raise DubitoError("No row gives a label for an image of this study.")
    report.blank, report.unknown_files = rows.blank, rows.unknown_files
    patients: dict[Path, str] = {}
    sites: dict[Path, str] = {}
    for table in tables:
        if table.column("patient") is not None:
            patients |= patients_in(table, rows.index).patients
        sites |= sites_in(table, rows.index)
    if patients:
        report.with_patient = len(patients)
        report.without_patient = len({row.path for row in rows.found.values()} - patients.keys())
        grouped = study.catalogue.add([], patients, new_patients=choices.new_patients)
        if grouped.maybe_packed:
            raise UnknownPatientsError(len(grouped.maybe_packed))
        report.moved_to_train, report.dealt_afresh = grouped.moved_to_train, grouped.dealt_afresh
    report.sites = store_sites(study, sites)
    by_item: dict[int, list[LabelRow]] = defaultdict(list)
    for (item_id, _), row in rows.found.items():
        by_item[item_id].append(row)
    # Each item's first rater gives its label, and the others their opinions.
    for turn in range(max(map(len, by_item.values()))):
        _store(study, {k: each[turn] for k, each in by_item.items() if turn < len(each)}, report)
    return report


def _store(study: Study, rows: Mapping[int, LabelRow], report: TableReport) -> None:
    labels = {label.item_id: label for label in study.labels.in_force() if label.item_id in rows}
    revisions = study.labels.revisions([label.revision_id for label in labels.values()])
    imports, exclusive = study.labels.latest_imports(), study.settings.exclusive
    accepted, answers = {} if exclusive else _accepted_findings(study), {}
    for item_id, row in rows.items():
        label = labels.get(item_id)
        if item_id in accepted and row.maker.origin not in UNREVIEWED:
            row = replace(row, findings={**accepted[item_id], **row.findings})
        standing = (label, revisions[label.revision_id]) if label else None
        if answer := _new_answer(row, standing, imports.get((item_id, row.maker.rater)), exclusive):
            answers[item_id] = answer
    current = study.labels.import_many(answers)
    _keep_in_review(study, {k: answers[k] for k in current})
    report.unchanged += len(rows) - len(answers)
    for item_id, answer in answers.items():
        report.count(answer, item_id in current, item_id in labels)


def _accepted_findings(study: Study) -> dict[int, Findings]:
    """Of the items that only a model has answered. What a row does not speak of stays its."""
    return {
        label.item_id: {k: replace(found, by_model=True) for k, found in label.findings.items()}
        for label in study.labels.current()
        if label.origin == Origin.MODEL
    }


def _keep_in_review(study: Study, answers: Mapping[int, LabelSubmission]) -> None:
    """The findings that a guarantee has left to people still need one."""
    unfinished, count = defaultdict(list), len(study.classes)
    for item_id, answer in answers.items():
        said = answer.marks
        if isinstance(said, Mapping) and by_model(said) and by_people(said) and len(said) < count:
            unfinished[answer.rater].append(item_id)
    for rater, item_ids in unfinished.items():
        study.notes.refer_all(item_ids, rater, _STILL_BLANK)


def _new_answer(
    row: LabelRow,
    standing: tuple[CurrentLabel, Revision] | None,
    imported: Findings | None,
    exclusive: bool,
) -> LabelSubmission | None:
    """Importing a table twice must not bury the corrections that people made in between.

    `imported` is what the same rater's last import said of the item.
    """
    maker, findings = row.maker, row.findings
    if maker.origin in UNREVIEWED and (row.is_own_export or imported == findings):
        return None
    if standing is None or (standing[0].origin in UNREVIEWED and maker.origin not in UNREVIEWED):
        return maker.answer(findings)
    label, revision = standing
    if imported is not None and _laid_over(imported, findings, exclusive) == imported:
        return None
    is_own = revision.rater == maker.rater
    if (is_own or row.is_own_export) and maker.is_older_than(revision):
        return None
    together = _laid_over(label.findings, findings, exclusive)
    is_partial = together.keys() != findings.keys()
    if together == label.findings and (is_own or row.is_own_export):
        return None
    only_adds = together != label.findings and all(
        together.get(k) == old for k, old in by_people(label.findings).items()
    )
    if is_partial and (is_own or maker.amends or only_adds):
        return replace(maker.building_on(revision), amends=True).answer(together)
    if is_own or maker.amends:
        return maker.answer(together)
    return maker.answer(_laid_over(imported or {}, findings, exclusive))


def _laid_over(old: Findings, new: Findings, exclusive: bool) -> Findings:
    """The findings and the staining that a row does not speak of stay as they were."""
    if exclusive:
        return new
    together = {**old, **new}
    for k in {*having(by_people(old), Presence.PRESENT)} & {
        *having(by_people(new), Presence.PRESENT)
    }:
        together[k] = replace(
            new[k],
            intensity=new[k].intensity or old[k].intensity,
            locations=new[k].locations or old[k].locations,
            quantity=new[k].quantity or old[k].quantity,
        )
    return together
