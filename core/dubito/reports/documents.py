"""The report, as one HTML or PDF file that needs nothing else. It names no image and no person."""

import base64
import io
from dataclasses import dataclass
from datetime import date
from importlib.resources import files
from pathlib import Path

import jinja2
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure as Page

from dubito import NOT_A_DEVICE
from dubito.errors import DubitoError
from dubito.evaluation.guarantee_text import statement
from dubito.reports.assessment import Assessment
from dubito.reports.drawing import draw_plot, draw_table, shade
from dubito.reports.figures import FigureTable, Plot
from dubito.reports.fonts import choose_fonts
from dubito.reports.lines import clipped
from dubito.reports.model_card import model_card
from dubito.reports.pages import LINE, as_plain_text, new_page, write
from dubito.saving import write_file
from dubito.study.study import Study

_ROOM_FOR_A_PARAGRAPH = 0.28


@dataclass(frozen=True)
class _Report:
    title: str
    card: dict[str, str]
    guarantee: list[str]
    assessment: Assessment

    @property
    def answers(self) -> list[str]:
        return [q.figures[0].answer for q in self.assessment.questions if q.figures[0].answer]


def require_report_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".pdf"):
        raise DubitoError("The report’s name must end in .html or .pdf.")


def write_report(study: Study, assessment: Assessment, description: str, path: Path) -> None:
    """`description` says how the model sees images."""
    require_report_name(path)
    card = model_card(study, assessment.version, description, assessment)
    standing = statement(study)
    title = f"{study.name}: how far the model can be trusted, {date.today()}"
    report = _Report(title, card, standing.lines, assessment)
    with as_plain_text():
        content = _as_pdf(report) if path.suffix.lower() == ".pdf" else _as_html(report)
    write_file(path, content)


def _as_html(report: _Report) -> bytes:
    def picture(plot: Plot) -> str:
        page, content = Page((8, 3.6), layout="constrained"), io.BytesIO()
        draw_plot(page.subplots(), plot)
        choose_fonts(page)
        page.savefig(content, format="png", dpi=150)
        return base64.b64encode(content.getvalue()).decode()

    template = jinja2.Template(
        (files("dubito_resources") / "report.html").read_text("utf-8"), autoescape=True
    )
    return template.render(
        **vars(report), answers=report.answers, picture=picture, shade=shade, footer=NOT_A_DEVICE
    ).encode()


def _write_sections(pdf: PdfPages, sections: dict[str, list[str]]) -> None:
    page, top = new_page(), 0.95
    for heading, paragraphs in sections.items():
        top = write(page, top, heading, bold=True)
        for words in paragraphs:
            if top < _ROOM_FOR_A_PARAGRAPH:
                choose_fonts(page)
                pdf.savefig(page)
                page, top = new_page(), 0.95
            top = write(page, top, clipped(words, 1200)) - LINE / 2
        top -= LINE / 2
    choose_fonts(page)
    pdf.savefig(page)


def _as_pdf(report: _Report) -> bytes:
    content = io.BytesIO()
    with PdfPages(content) as pdf:
        assessment = report.assessment
        opening = {
            report.title: [],
            **{words: [basis] for words, basis in assessment.leads},
            "What it shows": report.answers,
            "What to do next": assessment.next_steps,
            "Guarantee": report.guarantee,
        }
        _write_sections(pdf, {k: v for k, v in opening.items() if v or k == report.title})
        _write_sections(pdf, {heading: [words] for heading, words in report.card.items()})
        figures = [
            (f"{q.title}  {figure.name}" if len(q.figures) > 1 else q.title, figure)
            for q in assessment.questions
            for figure in q.figures
        ]
        for first in range(0, len(figures), 2):
            page = new_page()
            for start, (title, figure) in zip((0.95, 0.49), figures[first:], strict=False):
                top = write(page, start, title, bold=True)
                top = write(page, write(page, top, figure.words), figure.statistics)
                bottom = start - 0.39
                if isinstance(figure.body, Plot):
                    draw_plot(page.add_axes((0.15, bottom, 0.54, top - bottom - LINE)), figure.body)
                elif isinstance(figure.body, FigureTable):
                    draw_table(
                        page.add_axes((0.08, bottom, 0.84, top - bottom - LINE)), figure.body
                    )
            choose_fonts(page)
            pdf.savefig(page)
    return content.getvalue()
