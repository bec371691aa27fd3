"""The command that adds labels. It imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito.exchange.options import ImportChoices, Unmarked
from dubito.steps import Progress
from dubito_app import messages, user_folders
from dubito_app.cli import console
from dubito_app.cli.arguments import (
    DrawnOnOption,
    FileColumn,
    MatchByName,
    NewPatients,
    Paths,
    PatientColumn,
    SiteColumn,
    StudyFolder,
    chosen_columns,
)

if TYPE_CHECKING:
    from dubito.service.session import Session

_SAY_WHAT_IT_MEANS = "Say what each means with --map THEIRS=OURS."


def import_(
    study: StudyFolder,
    paths: Paths,
    rater: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Who made the labels that do not say. Default: your login."
        ),
    ] = None,
    rules: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="THEIRS=OURS",
            help="A class name, mask value, colour (#rrggbb) or *, to a class, background or skip.",
        ),
    ] = None,
    unmarked: Annotated[
        Unmarked | None,
        typer.Option(
            case_sensitive=False, help="Default: background for masks and COCO, else unlabelled."
        ),
    ] = None,
    image: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The image that they are for, whatever their names."),
    ] = None,
    match_by_name: MatchByName = False,
    drawn_on: DrawnOnOption = None,
    cell_outlines: Annotated[
        bool,
        typer.Option("--cell-outlines", help="Take QuPath's whole cells, and not their nuclei."),
    ] = False,
    file_column: FileColumn = None,
    label_column: Annotated[
        str | None, typer.Option(metavar="HEADING", help="The table's column of labels.")
    ] = None,
    patient_column: PatientColumn = None,
    site_column: SiteColumn = None,
    new_patients: NewPatients = False,
    skip_unknown_files: Annotated[
        bool,
        typer.Option("--skip-unknown-files", help="Leave out a table's rows for other images."),
    ] = False,
) -> None:
    """Add labels from masks, annotation files, DICOM SEG, tables, or a folder for each class."""
    from dubito.exchange.imports import class_mapping
    from dubito.service.evaluation import guarantee_warning
    from dubito.service.session import Session

    with Session.open(study) as session, console.progress_bar("Importing") as progress:
        of_tables = session.settings.spec.labels_from_tables
        choices = ImportChoices(
            mapping=class_mapping.parsed(rules or [], session.classes, not of_tables),
            unmarked=unmarked,
            drawn_on=drawn_on,
            cell_outlines=cell_outlines,
            by_name_alone=match_by_name,
            columns=chosen_columns(
                file=file_column, label=label_column, patient=patient_column, site=site_column
            ),
            new_patients=new_patients,
            skip_unknown_files=skip_unknown_files,
        )
        rater = rater or user_folders.login_name()
        if of_tables:
            words = _import_tables(session, paths, rater, choices)
        else:
            words = _import_masks(session, paths, image, rater, choices, progress)
        warning = guarantee_warning(session, progress)
    console.say(words)
    if warning:
        console.warn(f"{warning} {messages.SEE_GUARANTEE}")


def _import_masks(
    session: "Session",
    paths: list[Path],
    image: Path | None,
    rater: str,
    choices: ImportChoices,
    progress: Progress,
) -> str:
    from dubito.exchange.imports.labels import UnmappedClassesError
    from dubito.service.exchange import imports

    survey = imports.survey(
        session, paths, image=image, by_name_alone=choices.by_name_alone, progress=progress
    )
    try:
        report = imports.import_surveyed(session, survey, rater, choices, progress)
    except UnmappedClassesError as error:
        raise DubitoError(f"{error} {_SAY_WHAT_IT_MEANS}") from error
    console.list_problems(report.problems)
    if survey.contradicted:
        console.warn(messages.MATCH_BY_NAME)
    if not (report.labels or report.by_model or report.unchanged or report.withdrawn):
        hint = " If the files are for one image, name it with --image." if survey.unnamed else ""
        raise DubitoError(f"No label was imported.{hint}")
    words = messages.imported(report)
    for name, class_name in report.guesses.items():
        words += f"\nThe files’ only class, “{name}”, was taken for “{class_name}”."
    is_foreign = any(not found.records for found in survey.outlines)
    if report.partial and is_foreign and choices.unmarked is None:
        words += "\nIf every object is outlined, import again with --unmarked background."
    return words


def _import_tables(
    session: "Session", paths: list[Path], rater: str, choices: ImportChoices
) -> str:
    from dubito.exchange.finding_cells import NoLabelsError
    from dubito.exchange.imports.label_tables import BadRowsError, UnknownPatientsError
    from dubito.exchange.tables import MissingColumnsError
    from dubito.service.exchange.imports import import_tables

    try:
        report = import_tables(session, paths, rater, choices)
    except (MissingColumnsError, NoLabelsError) as error:
        hint = "Name its own with --file-column, --label-column and --patient-column."
        raise DubitoError(f"{error} {hint}") from error
    except UnknownPatientsError as error:
        raise DubitoError(f"{error} If none of them was, add --new-patients.") from error
    except BadRowsError as error:
        console.list_problems(error.rows)
        hints = {
            "To import the others, add --skip-unknown-files.": error.usable,
            messages.MATCH_BY_NAME: error.contradicted,
            _SAY_WHAT_IT_MEANS: error.unknown_classes,
        }
        raise DubitoError(" ".join([str(error), *filter(hints.get, hints)])) from error
    words = messages.imported_rows(report)
    if report.blanks_as_absent and report.blank:
        words += " If blank rows have no finding, import again with --unmarked background."
    return words
