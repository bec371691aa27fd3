"""Looking at the images that may have a name in their pixels, one by one."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDialog, QPushButton, QWidget

from dubito.service import images
from dubito.service.session import Session
from dubito.study.records import StoredImage
from dubito_app import theme
from dubito_app.window.widgets.image_area import canvas_for
from dubito_app.workers import close_pools

_QUESTION = "Does this image show a patient’s name, id or date of birth?"
_WHY = (
    "Its file says that text is burned into its pixels, or it is of a kind that often has some, "
    "or it may be a slide’s label. Until you agree, it is left out of packs, and hidden while "
    "you present."
)


class BurnedInDialog(QDialog):
    """It is accepted once every image has an answer. Each answer is kept as it is given."""

    def __init__(self, parent: QWidget, session: Session, suspected: Sequence[StoredImage]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Check images for names")
        self.resize(parent.size() * 0.85)
        self._session, self._suspected, self._place = session, suspected, 0
        self.canvas = canvas_for(session)
        self.frames = theme.slider("Frame", 0, 0)
        self._which = theme.eliding_label("muted")
        self.rest = QPushButton("Keep the rest out", autoDefault=False)
        self.keep_out = QPushButton("Yes: keep it out")
        self.keep_out.setDefault(True)
        self.agree = QPushButton("No: it may be shown", autoDefault=False)
        answers = theme.row(self._which, self.rest, self.keep_out, self.agree)
        answers.setStretchFactor(self._which, 1)
        words = theme.label(_QUESTION, "question"), theme.label(_WHY, wrap=True)
        layout = theme.column(*words, self.canvas, self.frames, answers, margin=14, spacing=10)
        layout.setStretchFactor(self.canvas, 1)
        self.setLayout(layout)
        self.rest.clicked.connect(self.accept)
        self.keep_out.clicked.connect(self._next)
        self.agree.clicked.connect(self._clear)
        self.frames.valueChanged.connect(self._show_frame)
        self.canvas.pictures.arrived.connect(self._enable)
        self.finished.connect(lambda: close_pools(self))
        self._show_image()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.canvas.show_whole_image()

    def _show_image(self) -> None:
        frames = self._suspected[self._place].frames
        with QSignalBlocker(self.frames):
            self.frames.setRange(0, frames - 1)
            self.frames.setValue(0)
        self.frames.setVisible(frames > 1)
        self.rest.setVisible(self._place + 1 < len(self._suspected))
        self._show_frame(0)

    def _show_frame(self, frame: int) -> None:
        image = self._suspected[self._place]
        of_frames = f", frame {frame + 1} of {image.frames}" if image.frames > 1 else ""
        count = f"{self._place + 1:,} of {len(self._suspected):,}"
        self._which.setText(f"{count}: “{image.name}”{of_frames}")
        self.canvas.show_item(images.first_item(self._session, image, frame))
        self.canvas.show_whole_image()
        self._enable()

    def _enable(self) -> None:
        """Nobody can agree to what has not been drawn."""
        tile = self.canvas.overview.tile
        self.agree.setEnabled(tile is not None and self.canvas.pictures.cached(tile) is not None)

    def _clear(self) -> None:
        images.clear_burned_in_text(self._session, [self._suspected[self._place]])
        self._next()

    def _next(self) -> None:
        if self._place + 1 == len(self._suspected):
            self.accept()
        else:
            self._place += 1
            self._show_image()
