"""The command that gives slides their patients and markers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import (
    FileColumn,
    MarkerColumn,
    NewPatients,
    PatientColumn,
    PatientTable,
    Patterns,
    StudyFolder,
    chosen_columns,
)

if TYPE_CHECKING:
    from dubito.service.session import Session

_EXAMPLES = 3


def patients(
    study: StudyFolder,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH...]", help="Some of its files or folders.")
    ] = None,
    table: PatientTable = None,
    pattern: Patterns = None,
    patient: Annotated[str | None, typer.Option(help="The patient of those files.")] = None,
    marker: Annotated[
        str | None, typer.Option(help="The marker of those files, or else of all that have none.")
    ] = None,
    part: Annotated[
        str | None, typer.Option(help='The part of the specimen, such as B, or "" for none.')
    ] = None,
    leave_out: Annotated[
        str | None, typer.Option(metavar="REASON", help="Do not score those files.")
    ] = None,
    take_in: Annotated[bool, typer.Option("--take-in", help="Score them again.")] = False,
    file_column: FileColumn = None,
    patient_column: PatientColumn = None,
    marker_column: MarkerColumn = None,
    new_patients: NewPatients = False,
) -> None:
    """Give slides their patients and markers, or list those that they have."""
    from dubito.service.cases import assigning
    from dubito.service.images import add_images
    from dubito.service.session import Session

    is_of_some = (patient, part, leave_out) != (None, None, None) or take_in
    if is_of_some and not paths:
        raise DubitoError("Name the files or folders that this is meant for.")
    if paths and (table or pattern):
        raise DubitoError("A table or a pattern is for the whole study, so name no files with it.")
    is_changing = bool(is_of_some or table or pattern or marker is not None)
    with Session.open(study, writable=is_changing) as session:
        slides, reports = assigning.slides_at(session, paths), []
        if table is not None:
            columns = chosen_columns(file=file_column, patient=patient_column, marker=marker_column)
            reports.append(
                add_images(
                    session, [], patient_table=table, columns=columns, new_patients=new_patients
                )
            )
        if paths and (patient, marker, part) != (None, None, None):
            reports.append(
                assigning.assign(session, slides, patient, marker, new_patients, part=part)
            )
        elif pattern or marker:
            reports.append(assigning.read_names(session, pattern, marker or "", new_patients))
        if leave_out is not None or take_in:
            assigning.leave_out(session, [slide.id for slide in slides], leave_out)
        rows = [
            (slide.name, slide.patient, slide.marker, slide.part, slide.left_out or "")
            for slide in assigning.slides_at(session, paths)
        ]
        console.print_columns([("slide", "patient", "marker", "part", "left out"), *rows])
        for report in reports:
            console.list_problems(report.problems)
            console.say(messages.assigned(report))
        if suggestion := suggested_patterns(session):
            console.say(suggestion)
    if any(report.problems and not report.assigned for report in reports):
        raise DubitoError("No slide was changed.")


def suggested_patterns(session: "Session") -> str | None:
    """Names are never read until a person has agreed."""
    from dubito.service.cases import assigning

    slides = assigning.slides_at(session, None) if assigning.has_markers(session) else []
    kept = assigning.name_patterns(session)
    if not (found := assigning.proposed(slides, kept)):
        return None
    examples = [
        f"“{slide.name}” as {given.marker} of {given.patient or 'no patient'}"
        for slide, given in assigning.reading(slides, [*kept, *found], kept).items()
        if given.marker != slide.marker
    ]
    return (
        f"The names seem to give patients and markers: {'; '.join(examples[:_EXAMPLES])}. To read "
        "them so, run “dubito patients STUDY --pattern auto”."
    )
