"""The Trust view's first page: the answer, the main findings, and what to do next."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QLayout, QPushButton, QWidget

from dubito.reports.figures import Question
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE

if TYPE_CHECKING:
    from dubito.reports.assessment import Assessment


class Overview(QWidget):
    question_chosen = Signal(str)
    checks_wanted = Signal()

    def __init__(
        self, assessment: "Assessment", questions: Sequence[Question], may_check: bool
    ) -> None:
        super().__init__()
        leads = [
            theme.label(words, role, wrap=True)
            for lead in assessment.leads
            for words, role in zip(lead, ("question", "muted"), strict=True)
        ]
        self.headline = leads[0]
        self.check = QPushButton("Answer random checks", autoDefault=False)
        self.check.setProperty("role", "primary")
        self.check.clicked.connect(self.checks_wanted)
        self.links: dict[str, QPushButton] = {}
        steps = _paragraphs(assessment.next_steps, "answer")
        if may_check and assessment.wants_checks:
            steps.insertLayout(1, theme.row(self.check, None))
        parts: list[QWidget | QLayout] = [
            *leads,
            *_section("WHAT IT SHOWS", self._answers(questions)),
            *_section("WHAT TO DO NEXT", steps),
            *_section("BEAR IN MIND", _paragraphs(assessment.notes, "muted")),
        ]
        self.setLayout(theme.column(*parts, None, spacing=10))

    def _answers(self, questions: Sequence[Question]) -> QLayout:
        grid = QGridLayout()
        grid.setHorizontalSpacing(16)
        grid.setColumnStretch(0, 1)
        for row, question in enumerate(q for q in questions if q.figures[0].answer):
            link = self.links[question.title] = QPushButton("Show", autoDefault=False)
            link.setAccessibleName(question.title)
            link.clicked.connect(partial(self.question_chosen.emit, question.title))
            grid.addWidget(theme.label(question.figures[0].answer, "answer", wrap=True), row, 0)
            grid.addWidget(link, row, 1, Qt.AlignmentFlag.AlignVCenter)
        return grid


def _paragraphs(said: Sequence[str], role: str) -> QBoxLayout:
    return theme.column(
        *(theme.label(PRIVACY_MODE.masked(s), role, wrap=True) for s in said), spacing=10
    )


def _section(heading: str, content: QLayout) -> list[QWidget | QLayout]:
    if not content.count():
        return []
    title = theme.label(heading, "heading")
    title.setContentsMargins(0, 10, 0, 0)
    return [title, content]
