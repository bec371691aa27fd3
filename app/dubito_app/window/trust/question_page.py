"""One question of the Trust view: its answer in plain words, its figure, and the statistics."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QWidget

from dubito.reports.figures import Figure, Plot, Question
from dubito_app import theme
from dubito_app.window.trust.charts import PlotView, TableView


class QuestionPage(QWidget):
    item_chosen = Signal(int, object)

    def __init__(self) -> None:
        super().__init__()
        self._figures: list[Figure] = []
        self.title, self.variant = theme.label(role="question"), QComboBox()
        self.variant.setAccessibleName("Which figure")
        self.variant.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.words = theme.label(role="answer", wrap=True)
        self.statistics = theme.label(role="muted", wrap=True)
        self.deeper = QCheckBox("Show the statistics")
        self.body = QWidget()
        heading = theme.row(self.title, None, self.variant)
        self._layout = theme.column(
            heading, self.words, self.body, self.statistics, self.deeper, spacing=10
        )
        self.setLayout(self._layout)
        self.variant.activated.connect(self._show_figure)
        self.deeper.toggled.connect(self._show_statistics)

    def show_question(self, question: Question) -> None:
        self._figures = question.figures
        self.title.setText(question.title)
        self.variant.clear()
        self.variant.addItems([figure.name for figure in question.figures])
        self.variant.setVisible(len(question.figures) > 1)
        self._show_figure()

    def _show_statistics(self) -> None:
        self.deeper.setVisible(bool(self.statistics.text()))
        self.statistics.setVisible(bool(self.statistics.text()) and self.deeper.isChecked())

    def _show_figure(self) -> None:
        figure = self._figures[self.variant.currentIndex()]
        self.words.setText(figure.words)
        self.statistics.setText(figure.statistics)
        self._show_statistics()
        body = QWidget()
        if isinstance(figure.body, Plot):
            body = PlotView(figure.body)
            body.described.connect(self.words.setText)
            body.item_chosen.connect(self.item_chosen)
            if any(series.item_ids for series in figure.body.series):
                self.words.setText(f"{figure.words} Click a mark to look at it.")
        elif figure.body is not None:
            body = TableView(figure.body)
        self._layout.replaceWidget(self.body, body)
        self._layout.setStretchFactor(body, 1)
        self.body.hide()
        self.body.deleteLater()
        self.body = body
