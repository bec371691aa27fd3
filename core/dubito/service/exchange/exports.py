"""Writing out a study's labels, predictions and cases, or all of it as a pack."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from dubito.cluster.choice import Cluster
from dubito.errors import DubitoError
from dubito.exchange.exports.case_reports import CaseReports
from dubito.exchange.exports.naming import Naming
from dubito.exchange.exports.reports import ExportReport
from dubito.exchange.exports.score_columns import Row
from dubito.exchange.exports.scores import TABLES, score_tables
from dubito.exchange.exports.study_export import export_study
from dubito.exchange.imports.assigning import unread_slides
from dubito.exchange.names import safe_stems
from dubito.exchange.options import ExportChoices, ExportFormat
from dubito.exchange.packing import PackReport, pack_study
from dubito.quantify.protocol import ScoreKind
from dubito.saving import write_file
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.worklist import cases_of, refreshed, stored_entries
from dubito.service.cases.counting import count_all_slides
from dubito.service.cases.worklist import entry_of, list_cases
from dubito.service.images import clear_burned_in_text, with_burned_in_text
from dubito.service.session import Session
from dubito.steps import Progress, unwatched
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.cases.slides import Slide
from dubito.study.records import Problem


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
        unreadable = count_all_slides(session, progress)
    report = export_study(session.study, form, folder, choices, progress)
    report.problems[:0] = unreadable
    return report


def has_imported_predictions(session: Session) -> bool:
    """Masks that another model predicted are no labels, but are exported without a model."""
    return session.settings.spec.has_outlines and session.study.items.any_has_proposal()


def case_formats(session: Session) -> list[ExportFormat]:
    """A study that measures areas has no nuclei to export."""
    formats = [form for form in ExportFormat if form.of_cases]
    if class_roles_of(session.study).kind is ScoreKind.AREAS:
        formats.remove(ExportFormat.NUCLEI)
    return formats


def case_report_name(slide: Slide) -> str:
    """The file name that is offered."""
    own = "_".join(filter(None, (slide.image.path.stem, slide.core_name)))
    return f"{safe_stems([slide.patient or own])[0]}.pdf"


def save_case_report(session: Session, slide: Slide, path: Path) -> Path:
    """Of all the slides of its patient, as PDF. Returns the path with its suffix."""
    study, loader = session.study, SlideLoader(session.study)
    for case in cases_of(stored_entries(study, loader), unread_slides(study)):
        if entry_of(list(case.pools), slide.id):
            break
    else:
        raise DubitoError("This slide is no longer in the study.")
    case = replace(case, pools=tuple(refreshed(study, loader, entry) for entry in case.pools))
    content = CaseReports(study, Naming(study, pseudonyms=False), loader).pdf(case)
    if path.suffix.lower() != ".pdf":
        path = path.with_name(f"{path.name}.pdf")
    write_file(path, content)
    return path


def pack(
    session: Session, path: Path, *, include_burned_in: bool = False, progress: Progress = unwatched
) -> PackReport:
    """Images that may have a name in their pixels are left out, unless a person has looked."""
    if include_burned_in:
        clear_burned_in_text(session, with_burned_in_text(session))
    return pack_study(session.study, path, progress)


def case_scores(
    session: Session,
    cluster: Cluster | None = None,
    tell: Callable[[str], None] = lambda words: None,
) -> tuple[list[Row], list[Problem]]:
    """The rows of the table of cases, after counting them, and the images that were unreadable."""
    unreadable = count_all_slides(session, cluster=cluster, tell=tell)
    naming = Naming(session.study, pseudonyms=False)
    header, rows = score_tables(session.study, list_cases(session), naming)[TABLES[0]]
    return [{name: row.get(name) for name in header} for row in rows], unreadable
