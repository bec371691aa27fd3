"""Commands that fill a study and empty it. Each imports only what it needs."""

import sys
from typing import Annotated

import typer

from dubito.errors import DubitoError
from dubito.exchange.options import KEY_FILE, ExportChoices, ExportFormat
from dubito.study.vocabulary import Split
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import (
    FileColumn,
    MarkerColumn,
    NewPatients,
    OutFolder,
    Paths,
    PatientColumn,
    PatientTable,
    Patterns,
    SiteColumn,
    StudyFolder,
    chosen_columns,
)
from dubito_app.cli.channel_command import report_channels
from dubito_app.cli.patient_command import suggested_patterns


def add(
    study: StudyFolder,
    paths: Paths,
    patients: PatientTable = None,
    pattern: Patterns = None,
    marker: Annotated[str | None, typer.Option(help="The marker of all these files.")] = None,
    split: Annotated[
        Split | None, typer.Option(case_sensitive=False, help="Put them all in this split.")
    ] = None,
    file_column: FileColumn = None,
    patient_column: PatientColumn = None,
    marker_column: MarkerColumn = None,
    site_column: SiteColumn = None,
    new_patients: NewPatients = False,
) -> None:
    """Add images. They stay where they are, and are never written to."""
    from dubito.exchange.tables import MissingColumnsError
    from dubito.service.channels import survey_added
    from dubito.service.images import add_images
    from dubito.service.session import Session

    with Session.open(study) as session, console.progress_bar("Adding") as progress:
        columns = chosen_columns(
            file=file_column, patient=patient_column, marker=marker_column, site=site_column
        )
        try:
            report = add_images(
                session,
                paths,
                patient_table=patients,
                split=split,
                columns=columns,
                new_patients=new_patients,
                patterns=pattern or (),
                marker=marker,
                progress=progress,
            )
        except MissingColumnsError as error:
            hint = "Name its own with --file-column and --patient-column."
            raise DubitoError(f"{error} {hint}") from error
        survey = survey_added(session, report.images, progress)
        suggestion = suggested_patterns(session)
    console.list_problems(report.problems)
    if not (report.images or report.already_there or report.relinked):
        raise DubitoError(
            "No image was added." if report.problems else "There are no images there."
        )
    console.say(messages.added(report))
    if report.scales.resized or report.scales.rejected:
        console.say("Sizes stay in pixels. If you know the scale, set it with “dubito scale”.")
    report_channels(survey)
    if suggestion:
        console.say(suggestion)


def export(
    study: StudyFolder,
    out: OutFolder,
    form: Annotated[
        ExportFormat | None,
        typer.Option(
            "--format", case_sensitive=False, help="Default: masks, or csv for whole images."
        ),
    ] = None,
    predictions: Annotated[
        bool, typer.Option("--predictions", help="Add the model's answers for unlabelled items.")
    ] = False,
    pseudonyms: Annotated[
        bool | None,
        typer.Option(
            "--pseudonyms/--file-names",
            help="What to call the images. Default: asks at a terminal, and else their file names.",
        ),
    ] = None,
    for_archive: Annotated[
        bool,
        typer.Option("--for-archive", help="A DICOM SEG keeps its image's patient and study."),
    ] = False,
) -> None:
    """Write the study's labels, or its cases' scores, reports or nuclei."""
    from dubito.service.evaluation import guarantee_warning
    from dubito.service.exchange import exports
    from dubito.service.folders import require_study
    from dubito.service.session import Session

    require_study(study)
    is_unasked = pseudonyms is None and not for_archive
    if is_unasked and sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty():
        question = "File names may identify patients. Write pseudonyms in their place?"
        pseudonyms, is_unasked = typer.confirm(question, default=None, err=True), False
    choices = ExportChoices(
        with_predictions=predictions, pseudonyms=bool(pseudonyms), for_archive=for_archive
    )
    of_cases = form is not None and form.of_cases
    session = Session.open_as_allowed(study) if of_cases else Session.open(study, writable=False)
    if of_cases and not session.writable:
        console.warn("The study is in use or read-only, so its cases are given as they stand.")
    with session, console.progress_bar("Exporting") as progress:
        report = exports.export(session, out, form, choices, progress)
        warning = guarantee_warning(session, progress) if report.labels else None
    console.list_problems(report.problems)
    if not (report.labels or report.predictions or report.cases):
        raise DubitoError("There is no case to export." if of_cases else "Nothing was exported.")
    console.say(messages.exported(report))
    if warning:
        console.warn(f"{warning} {messages.SEE_GUARANTEE}")
    if pseudonyms:
        console.say(f"The key to the pseudonyms is “{study / KEY_FILE}”.")
    elif is_unasked:
        console.warn(
            "It names the patients and the image files. To hide them, use --pseudonyms."
            if of_cases
            else "It names the image files. If those names identify patients, use --pseudonyms."
        )
