"""The command that audits scores from a table of marked cells."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, StudyFolder

if TYPE_CHECKING:
    from dubito.service.cases.reference_audits import ReferenceAudit


def audit(
    study: StudyFolder,
    reference: Annotated[
        Path,
        typer.Option(
            metavar="POINTS.csv",
            help="Marked cells: file, x, y, and positive or negative as the label.",
        ),
    ],
    frames: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Just so many, for a 95% interval. Default: 10, 20 or 40, until the interval is "
            "clear of the cut-offs, and 20 if there is none.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Another one draws other frames.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Audit every unsigned score, with a table of marked cells in place of a person."""
    from dubito.reports.case_text import FROM_TABLE
    from dubito.service.cases.reference_audits import audit_from_table
    from dubito.service.session import Session

    with Session.open(study) as session, console.progress_bar("Auditing") as progress:
        report = audit_from_table(session, reference, frames, seed, progress)
    console.list_problems(report.problems)
    for note in report.notes:
        console.warn(note)
    if not report.audits:
        raise DubitoError("No score was audited.")
    if as_json:
        console.print_json([_as_object(found) | {"audit": FROM_TABLE} for found in report.audits])
        return
    header = "case", "audited index", "level", "frames", "cells seen", "model", "all marks"
    console.print_columns([header, *map(_as_row, report.audits)])
    console.say(f"These audits were {FROM_TABLE}, and not by a person.")


def _as_object(found: "ReferenceAudit") -> dict[str, object]:
    index, first = found.index, found.slides[0]
    value, low, high = index.result.rounded(2) if index.result else (None, None, None)
    return {
        "file": first.name,
        "files": [slide.name for slide in found.slides],
        "patient": first.patient,
        "marker": first.marker,
        "part": first.part,
        "positive_percent": value,
        "positive_percent_low": low,
        "positive_percent_high": high,
        "count_percent": found.count_percent and round(found.count_percent, 2),
        "reference_percent": found.reference_percent and round(found.reference_percent, 2),
        "audit_level": round(index.level, 1),
        "audit_frames": index.frames,
        "audit_cells": index.cells,
        "audit_tumour_cells": index.tumour_cells,
    }


def _as_row(found: "ReferenceAudit") -> list[str]:
    from dubito.reports.case_text import ranged

    index, first = found.index, found.slides[0]
    others = found.count_percent, found.reference_percent
    return [
        f"{first.patient} {first.assignment.label()}" if found.slides[1:] else first.name,
        ranged(index.result, unit="%") if index.result else "no tumour seen",
        "exact" if index.is_exact else f"{index.level:.3g}%",
        f"{index.frames:,}",
        f"{index.cells:,}",
        *("–" if percent is None else f"{percent:.1f}%" for percent in others),
    ]
