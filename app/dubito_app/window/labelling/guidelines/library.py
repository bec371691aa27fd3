"""The guidelines as this window may show them, read in the background and kept up to date."""

from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QImage, QPixmap

from dubito.errors import DubitoError
from dubito.service import guidelines
from dubito.service.classes import ClassRow, class_rows, merged_ids
from dubito.service.guidelines import WHOLE_STUDY, GuidelineExample, Guidelines
from dubito.service.labelling.editor import Editor
from dubito.service.session import Session
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.workers import Pool

THUMBNAIL_SIDE = 240
EVERY_CLASS = "The whole study"


@dataclass(frozen=True)
class GuidelineSection:
    class_id: int
    title: str
    colour: str | None
    text: str
    examples: tuple[GuidelineExample, ...]


def as_picture(rgb: np.ndarray) -> QImage:
    height, width = rgb.shape[:2]
    return QImage(rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()


def reduced(picture: QImage, side: int) -> QImage:
    fit, smooth = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
    return picture.scaled(side, side, fit, smooth)


def _fetch(session: Session, example_id: int) -> tuple[bytes, QImage] | None:
    jpeg = guidelines.example_picture(session, example_id)
    if jpeg is None or (rgb := guidelines.picture_of(jpeg)) is None:
        return None
    return jpeg, reduced(as_picture(rgb), THUMBNAIL_SIDE)


class GuidelineLibrary(QObject):
    changed = Signal()
    picture_arrived = Signal()

    def __init__(self, parent: QObject, session: Session, editor: Editor) -> None:
        super().__init__(parent)
        self._session, self._editor = session, editor
        self._pool, self._fetcher = Pool(self, threads=1), Pool(self, threads=1)
        self._reading = Future[tuple[Guidelines, list[ClassRow], dict[int, int]]]()
        self._stored = self.shown = Guidelines()
        self.rows: list[ClassRow] = []
        """The classes, with those that were merged. Empty until the guidelines have been read."""
        self._merges: dict[int, int] = {}
        self._pictures: dict[int, tuple[bytes, QImage] | None] = {}
        self.reload()

    def reload(self) -> None:
        def read() -> tuple[Guidelines, list[ClassRow], dict[int, int]]:
            session = self._session
            return guidelines.stored_guidelines(session), class_rows(session), merged_ids(session)

        self._reading.cancel()
        self._reading = self._pool.run(read, self._take)

    def follow_item(self) -> None:
        """Checks are drawn and answered all the time, and examples hide and show with them."""
        self._show()
        if self._stored.examples or self._stored.withheld:
            self.reload()

    def sections(self) -> list[GuidelineSection]:
        """The study's, then each class's with that of any merged into it. None is empty."""
        found = [self._section(WHOLE_STUDY, EVERY_CLASS, None, ())]
        for row in (row for row in self.rows if not row.merged_into):
            merged = [self.rows[k - 1] for k, into in self._merges.items() if into == row.id]
            found.append(self._section(row.id, row.name, row.colour, merged))
        return [section for section in found if section.text or section.examples]

    def thumbnail(self, example_id: int) -> QPixmap | None:
        """None until `picture_arrived`."""
        if example_id not in self._pictures:
            self._pictures[example_id] = None
            self._fetcher.run(
                partial(_fetch, self._session, example_id), partial(self._keep, example_id)
            )
        found = self._pictures.get(example_id)
        return QPixmap.fromImage(found[1]) if found else None

    def picture(self, example_id: int) -> QPixmap | None:
        """Of one whose thumbnail has come."""
        found = self._pictures.get(example_id)
        rgb = guidelines.picture_of(found[0]) if found else None
        return None if rgb is None else QPixmap.fromImage(as_picture(rgb))

    def _section(
        self, class_id: int, title: str, colour: str | None, merged: Collection[ClassRow]
    ) -> GuidelineSection:
        texts, ids = self.shown.texts, {class_id, *(row.id for row in merged)}
        earlier = (f"Of “{row.name}”: {texts[row.id]}" for row in merged if row.id in texts)
        text = "\n\n".join(filter(None, (texts.get(class_id), *earlier)))
        examples = tuple(each for each in self.shown.examples if each.class_id in ids)
        return GuidelineSection(class_id, title, colour, text, examples)

    def _take(self, future: Future[tuple[Guidelines, list[ClassRow], dict[int, int]]]) -> None:
        if not isinstance(future.exception(), DubitoError):  # The banner tells of such trouble.
            is_first = not self.rows
            self._stored, self.rows, self._merges = future.result()
            listed = {example.id for example in self._stored.examples}
            self._pictures = {k: found for k, found in self._pictures.items() if k in listed}
            self._show(is_first)

    def _show(self, anyway: bool = False) -> None:
        shown = guidelines.beside(self._stored, self._editor.item)
        shown = guidelines.for_an_audience(shown) if PRIVACY_MODE.is_on else shown
        if anyway or shown != self.shown:
            self.shown = shown
            self.changed.emit()

    def _keep(self, example_id: int, future: Future[tuple[bytes, QImage] | None]) -> None:
        if isinstance(future.exception(), DubitoError):
            self._pictures.pop(example_id, None)
        else:
            self._pictures[example_id] = future.result()
            self.picture_arrived.emit()
