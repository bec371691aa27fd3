"""Writing out a study's labels, predictions and cases, its model, or all of it as a pack."""

from pathlib import Path

from dubito.exchange.exports.reports import ExportReport
from dubito.exchange.exports.study_export import export_study
from dubito.exchange.options import ExportChoices, ExportFormat
from dubito.exchange.packing import PackReport, pack_study
from dubito.learning.model_io import model_files
from dubito.service.cases.counting import count_all_cases
from dubito.service.images import clear_burned_in_text, with_burned_in_text
from dubito.service.session import Session
from dubito.steps import Progress, unwatched


def export(
    session: Session,
    folder: Path,
    form: ExportFormat | None = None,
    choices: ExportChoices | None = None,
    progress: Progress = unwatched,
) -> ExportReport:
    """Cases are counted first, unless the session only reads or its loop does the counting."""
    form = form or ExportFormat(session.settings.spec.default_export)
    unreadable = []
    if form.of_cases and not session.learns_in_background:
        unreadable = count_all_cases(session, progress)
    report = export_study(session.study, form, folder, choices, progress)
    report.problems[:0] = unreadable
    return report


def save_model(session: Session, path: Path) -> Path:
    """The version in use, as one file. Returns the path with its suffix."""
    return model_files.save_model(session.study, path)


def pack(
    session: Session, path: Path, *, include_burned_in: bool = False, progress: Progress = unwatched
) -> PackReport:
    """Images that may have a name in their pixels are left out, unless a person has looked."""
    if include_burned_in:
        clear_burned_in_text(session, with_burned_in_text(session))
    return pack_study(session.study, path, progress)
