"""An earlier model and the one in use, side by side on the same items."""

from functools import partial
from operator import itemgetter

from PySide6.QtWidgets import QCheckBox, QDialog, QPushButton, QWidget

from dubito.evaluation.version_comparison import Comparison, VersionPair
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.reports import comparison_text
from dubito.service.session import Session
from dubito_app import theme
from dubito_app.messages import counted
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.tile_cache import TileCache
from dubito_app.window.presentation.pictures import AnswerWall, answer_in_words, draw_mask
from dubito_app.window.widgets.image_area import canvas_for
from dubito_app.workers import close_pools

_THUMBNAIL_BYTES = 20_000_000


def comparison_view(session: Session, comparison: Comparison) -> QWidget:
    is_wall = not session.settings.spec.has_outlines and comparison.pairs[0].quality is not None
    return (_Walls if is_wall else _Pairs)(session, comparison)


class _Sides(QWidget):
    def _lay_out(self, comparison: Comparison, pictures: list[QWidget], *below: QWidget) -> None:
        self.captions = [theme.label(wrap=True) for _ in pictures]
        sides = theme.row(spacing=12)
        for side, when in enumerate(("Before", "After")):
            title = f"{when}: version {comparison.versions[side].id}"
            taught = f"It has learned from {counted(comparison.taught[side], 'label')} here."
            words = theme.label(title, "question"), theme.label(taught, "muted")
            column = theme.column(*words, self.captions[side], pictures[side], spacing=3)
            column.setStretchFactor(pictures[side], 1)
            sides.addLayout(column, 1)
        bottom = theme.row(*below)
        bottom.setStretchFactor(below[0], 1)
        self.setLayout(layout := theme.column(sides, bottom, margin=10))
        layout.setStretchFactor(sides, 1)


class _Walls(_Sides):
    """Whole images, all at once. One image looks the same whatever is said of it."""

    def __init__(self, session: Session, comparison: Comparison) -> None:
        super().__init__()
        thumbnails = TileCache(self, _THUMBNAIL_BYTES)
        right = {pair.item: [q == 1 for q in pair.quality or ()] for pair in comparison.pairs}
        each = [[(item, both[side]) for item, both in right.items()] for side in (0, 1)]
        for answers in each:
            answers.sort(key=itemgetter(1))  # The crosses then make two bars to compare.
        mended = sum(after > before for before, after in right.values())
        spoiled = sum(after < before for before, after in right.values())
        key = (
            f"A cross marks a wrong answer. The later version puts {mended:,} right, and newly "
            f"gets {spoiled:,} wrong. Always giving the commonest answer would be right on "
            f"{comparison.commonest:,}."
        )
        walls: list[QWidget] = [AnswerWall(session, thumbnails, answers) for answers in each]
        self._lay_out(comparison, walls, theme.label(key, wrap=True))
        what = "Right" if session.settings.exclusive else "Every finding right"
        for caption, answers in zip(self.captions, each, strict=True):
            count = sum(is_right for _, is_right in answers)
            caption.setText(f"{what} on {count:,} of these {len(answers):,} images.")


class _Pairs(_Sides):
    def __init__(self, session: Session, comparison: Comparison) -> None:
        super().__init__()
        self._session, self._pairs, self._place = session, comparison.pairs, 0
        self._versions = comparison.versions
        self.canvases: list[Canvas] = [canvas_for(session) for _ in comparison.versions]
        self._which = theme.eliding_label("muted")
        self.doubt = QCheckBox("Show its doubt", self)
        self.doubt.setVisible(session.settings.spec.has_outlines)
        self.doubt.toggled.connect(self._show_pair)
        following = QPushButton("Next item", autoDefault=False)
        following.setEnabled(len(self._pairs) > 1)
        following.clicked.connect(self._next)
        self._lay_out(comparison, [*self.canvases], self._which, self.doubt, following)
        for canvas, other in zip(self.canvases, self.canvases[::-1], strict=True):
            canvas.overview.setEnabled(False)
            canvas.view_changed.connect(partial(other.follow, canvas))
        self._show_pair()

    def _next(self) -> None:
        self._place = (self._place + 1) % len(self._pairs)
        self._show_pair()

    def _show_pair(self) -> None:
        pair, count = self._pairs[self._place], len(self._pairs)
        order = f", {self._place + 1} of {count}, the largest change first" if count > 1 else ""
        self._which.setText(PRIVACY_MODE.name(pair.item) + order)
        for side, (canvas, caption) in enumerate(zip(self.canvases, self.captions, strict=True)):
            canvas.show_item(pair.item, keep_view=canvas.item == pair.item)
            caption.setText(self._caption(pair, side))
            if isinstance(said := pair.predictions[side], MaskPrediction):
                version = self._versions[side]
                draw_mask(canvas, self._session, version, said, self.doubt.isChecked())

    def _caption(self, pair: VersionPair, side: int) -> str:
        found, settings = pair.predictions[side], self._session.settings
        if not isinstance(found, MaskPrediction):
            return f"It says {answer_in_words(self._session, found)}."
        if pair.quality:
            return f"{comparison_text.metric_name(settings)} {pair.quality[side]:.2f} on this item."
        if (count := found.score.object_count) is not None:
            return f"It draws {counted(count, 'outline')}."
        return f"It outlines {(found.mask > 0).mean():.0%} of this item."


class ComparisonDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, comparison: Comparison) -> None:
        super().__init__(parent)
        self.setWindowTitle("Before and after")
        self.resize(parent.size() * 0.94)
        verdict = comparison_text.verdict(comparison, session.settings)
        self.summary, close = theme.label(verdict, "answer", wrap=True), QPushButton("Close")
        close.clicked.connect(self.reject)
        top, sides = theme.row(self.summary, close, margin=10), comparison_view(session, comparison)
        top.setStretchFactor(self.summary, 1)
        self.setLayout(layout := theme.column(top, sides, margin=4, spacing=0))
        layout.setStretchFactor(sides, 1)
        self.finished.connect(lambda: close_pools(self))
