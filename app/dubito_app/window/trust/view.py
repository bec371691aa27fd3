"""The Trust view: a question, its answer in plain words, and the statistics one click deeper."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QListWidget, QPushButton, QWidget

from dubito.reports.figures import Plot
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.trust.charts import PlotView, TableView
from dubito_app.window.trust.guarantee_dialog import TITLE

if TYPE_CHECKING:
    from dubito.reports.assessment import Assessment


class TrustView(QDialog):
    item_chosen = Signal(int)
    report_wanted = Signal()
    guarantee_wanted = Signal()

    def __init__(self, parent: QWidget, assessment: "Assessment") -> None:
        super().__init__(parent)
        self.setWindowTitle("How far the model can be trusted")
        self.resize(parent.size() * 0.94)
        self._questions = assessment.questions
        self.questions = QListWidget()
        self.questions.setObjectName("questions")
        self.questions.setAccessibleName("Questions")
        self.questions.addItems([question.title for question in self._questions])
        self.questions.setFixedWidth(self.questions.sizeHintForColumn(0) + 30)
        self.title, self.variant = theme.label(role="question"), QComboBox()
        self.variant.setAccessibleName("Which figure")
        self.variant.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.words, self.statistics = (
            theme.label(role="answer", wrap=True),
            theme.label(role="muted", wrap=True),
        )
        self.deeper = QCheckBox("Show the statistics")
        self.body = QWidget()
        self._page = theme.column(
            theme.row(self.title, None, self.variant),
            self.words,
            self.body,
            self.statistics,
            spacing=10,
        )
        report, close = QPushButton("Save as a report…", autoDefault=False), QPushButton("Close")
        report.setEnabled(not PRIVACY_MODE.is_on)
        guarantee = QPushButton(f"{TITLE}…", autoDefault=False)
        middle = theme.row(self.questions, self._page, spacing=20)
        summary = theme.label(" ".join([assessment.summary, *assessment.notes]), "muted", wrap=True)
        layout = theme.column(
            summary,
            middle,
            theme.row(self.deeper, None, guarantee, report, close),
            margin=16,
            spacing=14,
        )
        layout.setStretchFactor(middle, 1)
        self.setLayout(layout)
        self.questions.currentRowChanged.connect(self._show_question)
        self.variant.activated.connect(self._show_figure)
        self.deeper.toggled.connect(self.statistics.setVisible)
        report.clicked.connect(self.report_wanted)
        guarantee.clicked.connect(self.guarantee_wanted)
        close.clicked.connect(self.reject)
        self.statistics.hide()
        self.questions.setCurrentRow(0)

    def _show_question(self) -> None:
        question = self._questions[self.questions.currentRow()]
        self.title.setText(question.title)
        self.variant.clear()
        self.variant.addItems([figure.name for figure in question.figures])
        self.variant.setVisible(len(question.figures) > 1)
        self._show_figure()

    def _show_figure(self) -> None:
        figure = self._questions[self.questions.currentRow()].figures[self.variant.currentIndex()]
        self.words.setText(figure.words)
        self.statistics.setText(figure.statistics)
        body = QWidget()
        if isinstance(figure.body, Plot):
            body = PlotView(figure.body)
            body.described.connect(self.words.setText)
            body.item_chosen.connect(self.item_chosen)
            if any(series.item_ids for series in figure.body.series):
                self.words.setText(f"{figure.words} Click a mark to open its item.")
        elif figure.body is not None:
            body = TableView(figure.body)
        self._page.replaceWidget(self.body, body)
        self._page.setStretchFactor(body, 1)
        self.body.hide()
        self.body.deleteLater()
        self.body = body
