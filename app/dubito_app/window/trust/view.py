"""The Trust view: the answer in short, and a list of questions that each have their figures."""

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QDialog,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QStackedWidget,
    QWidget,
)

from dubito.reports.figures import Question
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.trust.guarantee_dialog import TITLE
from dubito_app.window.trust.overview import Overview
from dubito_app.window.trust.question_page import QuestionPage

if TYPE_CHECKING:
    from dubito.reports.assessment import Assessment


class TrustView(QDialog):
    item_chosen = Signal(int)
    check_chosen = Signal(int, int, object)
    """The item, the version that it was compared with, and the number of the check, or None."""
    report_wanted = Signal()
    guarantee_wanted = Signal()
    checks_wanted = Signal()

    def __init__(self, parent: QWidget, assessment: "Assessment", may_check: bool) -> None:
        super().__init__(parent)
        self.setWindowTitle("How far the model can be trusted")
        self.resize(parent.size() * 0.94)
        self._questions = {q.title: _presentable(q) for q in assessment.questions}
        self.questions = self._list()
        self.overview = Overview(assessment, [*self._questions.values()], may_check)
        self.page, self._pages = QuestionPage(), QStackedWidget()
        self._pages.addWidget(theme.scrolling(self.overview))
        self._pages.addWidget(self.page)
        report, close = QPushButton("Save as a report…", autoDefault=False), QPushButton("Close")
        report.setEnabled(not PRIVACY_MODE.is_on)
        guarantee = QPushButton(f"{TITLE}…", autoDefault=False)
        middle = theme.row(self.questions, self._pages, spacing=24)
        buttons = theme.row(None, guarantee, report, close)
        self.setLayout(theme.column(middle, buttons, margin=16, spacing=14))
        self.questions.currentTextChanged.connect(self._show)
        self.overview.question_chosen.connect(self.choose)
        self.overview.checks_wanted.connect(self.checks_wanted)
        self.page.item_chosen.connect(self._mark_chosen)
        report.clicked.connect(self.report_wanted)
        guarantee.clicked.connect(self.guarantee_wanted)
        close.clicked.connect(self.reject)
        self.questions.setCurrentRow(0)

    def choose(self, title: str) -> None:
        for found in self.questions.findItems(title, Qt.MatchFlag.MatchExactly):
            self.questions.setCurrentItem(found)

    def _mark_chosen(self, item_id: int, check_number: int | None) -> None:
        question = self._questions[self.questions.currentItem().text()]
        if question.checked_version_id is None:
            self.item_chosen.emit(item_id)
        else:
            self.check_chosen.emit(item_id, question.checked_version_id, check_number)

    def _list(self) -> QListWidget:
        view, questions = QListWidget(self), self._questions.values()
        view.setObjectName("questions")
        view.setAccessibleName("Questions")
        view.addItems(["In short", *(q.title for q in questions if not q.is_technical)])
        if technical := [q.title for q in questions if q.is_technical]:
            heading, font = QListWidgetItem("IN MORE DEPTH", view), view.font()
            font.setBold(True)
            font.setPointSizeF(0.85 * font.pointSizeF())
            heading.setFont(font)
            heading.setForeground(QColor(theme.COLOURS["muted"]))
            heading.setFlags(Qt.ItemFlag.NoItemFlags)
            view.addItems(technical)
        view.setFixedWidth(max(view.sizeHintForColumn(0), 160) + 30)
        return view

    def _show(self, title: str) -> None:
        if question := self._questions.get(title):
            self.page.show_question(question)
        self._pages.setCurrentIndex(int(question is not None))


def _presentable(question: Question) -> Question:
    if not PRIVACY_MODE.is_on:
        return question
    return replace(question, figures=[figure.anonymous or figure for figure in question.figures])
