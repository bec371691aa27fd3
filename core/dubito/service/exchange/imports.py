"""Importing labels and regions. A survey, a plan and a preview only look, and store nothing."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dubito.exchange.finding_cells import NoLabelsError
from dubito.exchange.imports import label_tables, labels, regions
from dubito.exchange.imports.class_folders import folder_table
from dubito.exchange.imports.label_tables import TableReport
from dubito.exchange.imports.labels import ImportReport
from dubito.exchange.imports.matching import ImageIndex
from dubito.exchange.imports.plan import ImportPlan
from dubito.exchange.imports.preview import ImportPreview, preview
from dubito.exchange.imports.regions import RegionReport, RegionUse
from dubito.exchange.imports.survey import ImportSurvey, survey_files
from dubito.exchange.imports.table_rows import with_file_column
from dubito.exchange.options import DrawnOn, ImportChoices
from dubito.exchange.tables import MissingColumnsError, Table, read_any_table
from dubito.service.images import AddReport, add_images
from dubito.service.session import Session
from dubito.steps import Progress, unwatched


def import_labels(
    session: Session,
    paths: Sequence[Path],
    rater: str,
    choices: ImportChoices | None = None,
    progress: Progress = unwatched,
) -> ImportReport | TableReport:
    """In one step, for any task. `rater` made whatever does not name its own maker."""
    choices = choices or ImportChoices()
    if session.settings.spec.labels_from_tables:
        return import_tables(session, paths, rater, choices)
    found = survey(session, paths, by_name_alone=choices.by_name_alone, progress=progress)
    return import_surveyed(session, found, rater, choices, progress)


def survey(
    session: Session,
    paths: Sequence[Path],
    *,
    image: Path | None = None,
    by_name_alone: bool = False,
    progress: Progress = unwatched,
) -> ImportSurvey:
    """What masks and annotation files hold. `image` is the one that all of them are for."""
    return survey_files(session.study, paths, image, progress, by_name_alone)


def default_plan(session: Session, found: ImportSurvey) -> ImportPlan:
    """What the files become if nobody says otherwise."""
    return ImportPlan(session.study, found, ImportChoices())


def previews(
    session: Session, plan: ImportPlan, places: Sequence[int], side: int
) -> list[ImportPreview | None]:
    return [preview(session.study, plan, place, side) for place in places]


def import_surveyed(
    session: Session,
    found: ImportSurvey,
    rater: str,
    choices: ImportChoices,
    progress: Progress = unwatched,
) -> ImportReport:
    items_before = session.study.items.counts().items
    report = labels.import_labels(session.study, found, rater, choices, progress)
    # A label may lie on a field or a frame that was no item yet.
    if session.study.items.counts().items != items_before:
        session.items_changed()
    session.labels_changed()
    return report


def import_regions(
    session: Session,
    found: ImportSurvey,
    uses: Mapping[str, RegionUse],
    drawn_on: DrawnOn | None = None,
) -> RegionReport:
    report = regions.import_regions(session.study, found, uses, drawn_on)
    session.slides_changed()
    return report


def read_label_table(session: Session, path: Path) -> Table:
    """A table, or a folder with a subfolder for each class, for a person to check."""
    if path.is_dir():
        return folder_table(session.study, path, ImportChoices())
    return with_file_column(read_any_table(path), ImageIndex.of(session.study))


def import_tables(
    session: Session, paths: Sequence[Path], rater: str, choices: ImportChoices
) -> TableReport:
    report = label_tables.import_tables(session.study, paths, rater, choices)
    session.labels_changed()
    return report


def add_with_table(
    session: Session,
    paths: Sequence[Path],
    table: Path,
    *,
    new_patients: bool = False,
    progress: Progress = unwatched,
) -> tuple[AddReport | None, bool]:
    """The table's patients go in with the images, so that the splits are drawn by patient.

    Returns what was added, if anything, and whether the table has labels that are left to import.
    """
    try:
        has_patients, has_labels = label_tables.table_holds(session.study, table)
    except (MissingColumnsError, NoLabelsError):
        has_patients, has_labels = False, True  # A person will say which column is which.
    if has_labels and not paths:
        return None, True
    report = add_images(
        session,
        paths,
        patient_table=table if has_patients else None,
        new_patients=new_patients,
        progress=progress,
    )
    if has_labels:
        # Importing the labels reports the same rows.
        report.problems[:] = [problem for problem in report.problems if problem.path != table]
    return report, has_labels
