"""Commands that fill a study and empty it. Each imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito.exchange.options import ExportFormat, Unmarked
from dubito.study.vocabulary import Split
from dubito_app import places, wording
from dubito_app.cli import console
from dubito_app.cli.arguments import OutFolder, Paths, StudyFolder
from dubito_app.cli.case_commands import export_counted

if TYPE_CHECKING:
    from dubito.study.study import Study


def add(
    study: StudyFolder,
    paths: Paths,
    patients: Annotated[
        Path | None, typer.Option(metavar="CSV", help="A table with “file” and “patient” columns.")
    ] = None,
    split: Annotated[
        Split | None, typer.Option(case_sensitive=False, help="Put them all in this split.")
    ] = None,
) -> None:
    """Add images. They stay where they are, and are never written to."""
    from dubito.exchange.intake import add_images
    from dubito.learning.queries import choose_queries
    from dubito.study.study import Study

    with Study(study) as opened, console.progress_bar("Adding") as progress:
        report = add_images(opened, paths, patients, split, progress)
        choose_queries(opened, afresh=True)
    console.list_problems(report.problems)
    if not (report.images or report.already_there or report.relinked):
        raise DubitoError(
            "No image was added." if report.problems else "There are no images there."
        )
    console.say(wording.added(report))


def import_(
    study: StudyFolder,
    paths: Paths,
    rater: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who made the labels. Default: your login.")
    ] = None,
    rules: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="THEIRS=OURS",
            help="A class name, mask value or *, to a class, background or skip.",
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
    skip_unknown_files: Annotated[
        bool,
        typer.Option("--skip-unknown-files", help="Leave out a table's rows for other images."),
    ] = False,
) -> None:
    """Add labels from tables, masks, or QuPath, ASAP, ImageScope, COCO, LabelMe or ImageJ files."""
    from dubito.exchange import class_mapping
    from dubito.exchange.import_survey import survey_files
    from dubito.exchange.label_import import UnmappedClassesError, import_labels
    from dubito.learning.queries import choose_queries
    from dubito.study.study import Study

    with Study(study) as opened, console.progress_bar("Importing") as progress:
        mapping = class_mapping.parsed(
            rules or [], opened.classes, not opened.settings.whole_images
        )
        rater = rater or places.login_name()
        if opened.settings.whole_images:
            console.say(_import_tables(opened, paths, rater, mapping, skip_unknown_files, unmarked))
            return
        survey = survey_files(opened, paths, image, progress)
        try:
            report = import_labels(opened, survey, rater, mapping, unmarked, progress)
        except UnmappedClassesError as error:
            raise DubitoError(f"{error} Say what each means with --map THEIRS=OURS.") from error
        choose_queries(opened)
    console.list_problems(report.problems)
    if not (report.labels or report.unchanged or report.withdrawn):
        raise DubitoError("No label was imported.")
    console.say(wording.imported(report))
    if report.partial and survey.outlines and unmarked is None:
        console.say("If every object is outlined, import again with --unmarked background.")


def _import_tables(
    study: "Study",
    paths: list[Path],
    rater: str,
    mapping: dict[str, int],
    skip_unknown_files: bool,
    unmarked: Unmarked | None,
) -> str:
    from dubito.exchange.table_import import BadRowsError, import_tables
    from dubito.learning.queries import choose_queries

    try:
        report = import_tables(study, paths, rater, mapping, skip_unknown_files, unmarked)
    except BadRowsError as error:
        console.list_problems(error.rows)
        hint = " To import the others, add --skip-unknown-files." * bool(error.usable)
        raise DubitoError(f"{error}{hint}") from error
    choose_queries(study)
    hint = " If blank rows have no finding, import again with --unmarked background."
    return wording.imported_rows(report) + hint * (report.blanks_as_absent and report.blank > 0)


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
) -> None:
    """Write the study's labels, or its cases' scores, reports or nuclei."""
    if form and form.of_cases:
        export_counted(study, form, out)
        return
    from dubito.exchange.exports.study_export import export_study
    from dubito.study.study import Study

    with Study(study, writable=False) as opened, console.progress_bar("Exporting") as progress:
        form = form or (ExportFormat.CSV if opened.settings.whole_images else ExportFormat.MASKS)
        report = export_study(opened, form, out, predictions, progress)
    console.list_problems(report.problems)
    if not report.labels and not report.predictions:
        raise DubitoError("Nothing was exported.")
    console.say(wording.exported(report))
