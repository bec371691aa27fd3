"""An item's history, with any two of its labels side by side."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QHeaderView,
    QPushButton,
    QTreeWidgetItem,
    QWidget,
)

from dubito.editing.draft import Draft
from dubito.images.display import Display
from dubito.images.identity import ImageFile
from dubito.service.labelling.history import ComparedLabel, ItemHistory, LabelComparison, in_words
from dubito.service.session import Session
from dubito.study.records import Revision
from dubito.study.vocabulary import Origin
from dubito_app import theme
from dubito_app.viewer.colouring import OverlayStyles, Style
from dubito_app.window.labelling.history import text
from dubito_app.window.widgets.image_area import canvas_for
from dubito_app.workers import Pool, close_pools

_STYLES = OverlayStyles(label=Style(opacity=1, filled=False))


class _Side(QWidget):
    def __init__(self, session: Session, history: ItemHistory, name: str) -> None:
        super().__init__()
        self._classes, self._history = session.classes, history
        item = history.item
        self.choice = QComboBox()
        self.choice.setAccessibleName(f"The label on the {name}")
        self.choice.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        for number, label in enumerate(history.labels, 1):
            who = "a model’s prediction" if label.origin is Origin.PREDICTED else label.rater
            in_force = ", in force" if label.id == item.revision_id else ""
            self.choice.addItem(f"Label {number}: {who}{in_force}")
        self.canvas = canvas_for(session)
        self.canvas.set_styles(_STYLES)
        self.said = theme.label(role="answer", wrap=True)
        self.said.setVisible(not session.settings.spec.has_outlines)
        self.use = QPushButton(
            "Settle on this" if item.is_disputed else "Restore this", autoDefault=False
        )
        top = theme.row(self.choice, self.use)
        top.setStretchFactor(self.choice, 1)
        self.setLayout(theme.column(top, self.said, self.canvas))

    @property
    def revision(self) -> Revision:
        return self._history.labels[self.choice.currentIndex()]

    def show_label(self, label: ComparedLabel, with_differences: bool) -> None:
        self.use.setEnabled(self._history.can_restore(self.revision))
        if not isinstance(label.marks, Draft):
            self.said.setText(in_words(label.marks, self._classes))
            return
        self.canvas.overlay.show_draft(self._history.item.level0, label.marks, {})
        self.canvas.overlay.fill_in(label.only_here if with_differences else None)


class HistoryDialog(QDialog):
    restored = Signal(Revision)

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        history: ItemHistory,
        display_for: Callable[[ImageFile], Display | None],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"History of {history.item.name}")
        self._history, labels = history, history.labels
        self._pool, self._asked = Pool(self, threads=1), Future[LabelComparison]()
        numbers = {label.id: number for number, label in enumerate(labels, 1)}
        self.events = theme.table("History", "When", "Who", "What")
        for event in history.events:
            cells = [text.when(event.created_at), text.doer(event), text.deed(event, numbers)]
            QTreeWidgetItem(self.events, cells).setToolTip(2, theme.tooltip(cells[2]))
        for column in (0, 1):
            self.events.header().setSectionResizeMode(
                column, QHeaderView.ResizeMode.ResizeToContents
            )
        self.sides = [_Side(session, history, name) for name in ("left", "right") if labels]
        self.agreement = theme.label(
            "" if labels else "Nobody has labelled this item yet.", "strong"
        )
        self.differences = QCheckBox("Fill in what only that side has")
        self.differences.setChecked(True)
        close = QPushButton("Close")
        close.clicked.connect(self.reject)
        pair = theme.row(*self.sides, spacing=10)
        bottom = theme.row(self.agreement, None, self.differences, close, spacing=16)
        layout = theme.column(pair, self.events, bottom, margin=14, spacing=10)
        self.setLayout(layout)
        self.differences.setVisible(bool(labels) and session.settings.spec.has_outlines)
        self.resize(parent.size() * (0.94 if labels else 0.5))
        self.finished.connect(lambda: close_pools(self))
        if labels:
            layout.setStretchFactor(pair, 1)
            self.events.setFixedHeight(130)
            self._begin(display_for)

    def _begin(self, display_for: Callable[[ImageFile], Display | None]) -> None:
        shown = self._history.pair_to_compare()
        for side, other, label in zip(self.sides, self.sides[::-1], shown, strict=True):
            side.canvas.display_for = display_for
            side.canvas.show_item(self._history.item)
            side.canvas.view_changed.connect(partial(other.canvas.follow, side.canvas))
            side.choice.setCurrentIndex(self._history.labels.index(label))
            side.choice.currentIndexChanged.connect(self._compare)
            side.use.clicked.connect(partial(self._restore, side))
        self.differences.toggled.connect(self._compare)
        self._compare()

    def _compare(self) -> None:
        """No label can be restored before it shows."""
        self.agreement.setText("Comparing…")
        for side in self.sides:
            side.use.setEnabled(False)
        self._asked.cancel()
        work = partial(self._history.compare, *(side.revision for side in self.sides))
        self._asked = self._pool.run(work, self._show_comparison)

    def _show_comparison(self, future: Future[LabelComparison]) -> None:
        if future is not self._asked:
            return
        value, labels = future.result()
        if isinstance(labels[0].marks, Draft):
            said = f"They overlap at Dice {value or 0:.2f}."
        else:
            said = "They agree." if value else "They disagree."
        if self.sides[0].revision == self.sides[1].revision:
            said = "Both sides show the same label."
        self.agreement.setText("They have nothing in common to compare." if value is None else said)
        for side, label in zip(self.sides, labels, strict=True):
            side.show_label(label, self.differences.isChecked())

    def _restore(self, side: _Side) -> None:
        self.accept()
        self.restored.emit(side.revision)
