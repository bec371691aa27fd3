"""Writing the guidelines, and choosing their examples. Nothing is stored until they are saved."""

from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QFileDialog,
    QLineEdit,
    QListView,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QPushButton,
    QWidget,
)

from dubito.errors import DubitoError
from dubito.service import guidelines
from dubito.service.guidelines import WHOLE_STUDY, GuidelineChanges, NewExample
from dubito.service.session import Session
from dubito.text import counted
from dubito_app import theme
from dubito_app.window.labelling.guidelines.library import (
    EVERY_CLASS,
    THUMBNAIL_SIDE,
    GuidelineLibrary,
    as_picture,
    reduced,
)
from dubito_app.window.labelling.guidelines.reader import on_withheld
from dubito_app.window.team.confirming import confirm
from dubito_app.window.widgets import dialogs
from dubito_app.workers import Pool, close_pools

_PICTURE_SIZE = QSize(128, 96)
_MOST_NAMED = 3
_STILL_READING = "Some pictures are still being read. Save once they show."


@dataclass(eq=False)
class _Example:
    class_id: int
    caption: str
    stored_id: int = 0
    new: NewExample | None = None


def _in_brief(refusals: list[str]) -> str:
    named, more = refusals[:_MOST_NAMED], len(refusals) - _MOST_NAMED
    rest = [f"{counted(more, 'more file')} could not be added."] if more > 0 else []
    return "\n".join(named + rest)


class GuidelinesDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        library: GuidelineLibrary,
        class_id: int,
        view: NewExample | str,
    ) -> None:
        """`view` is what is on screen, or why that cannot be an example."""
        super().__init__(parent)
        self.setWindowTitle("Edit the guidelines")
        self.resize(QSize(860, 620).boundedTo(parent.size()))
        self._session, self._library, self._view = session, library, view
        self._before, self._pool = library.shown, Pool(self, threads=1)
        self._texts = dict(self._before.texts)
        self._examples = [_Example(e.class_id, e.caption, e.id) for e in self._before.examples]
        self._class_ids: list[int] = []
        self._unread = 0
        self._make_parts()
        self._list_classes()
        self.sections.currentRowChanged.connect(self._show_section)
        self.sections.setCurrentRow(self._class_ids.index(class_id))
        self._unchanged = self._changes()
        library.picture_arrived.connect(self._show_pictures)
        self.finished.connect(lambda: close_pools(self))
        self.text.setFocus()

    def add_view(self) -> None:
        if isinstance(self._view, str):
            self.problem.setText(self._view)
        else:
            self._add(replace(self._view, class_id=self._class_id))
            self.caption.setFocus()

    def add_files(self, paths: list[Path]) -> None:
        refusals: list[str] = []

        def add(path: Path, future: Future[NewExample]) -> None:
            self._unread -= 1
            if not self._unread and self.problem.text() == _STILL_READING:
                self.problem.setText(_in_brief(refusals))
            try:
                self._add(future.result())
            except DubitoError as error:
                refusals.append(f"“{path.name}” was not added. {error}")
                self.problem.setText(_in_brief(refusals))

        self.problem.clear()
        if len(paths) > self._room - self._unread:
            self.problem.setText(guidelines.NO_ROOM)
            return
        self._unread += len(paths)
        for path in paths:
            work = partial(guidelines.example_from_file, path, self._class_id)
            self._pool.run(work, partial(add, path))

    def accept(self) -> None:
        if self._unread:
            self.problem.setText(_STILL_READING)
            return
        try:
            guidelines.change_guidelines(self._session, self._changes())
        except DubitoError as error:
            self.problem.setText(str(error))
        else:
            super().accept()

    def reject(self) -> None:
        changes = self._changes()
        if not (changes.added or self._unread) and changes == self._unchanged:
            super().reject()
        else:
            words = "What you have changed here is not saved."
            confirm(self, "Discard your changes?", words, "Discard", super().reject)

    @property
    def _class_id(self) -> int:
        return self._class_ids[self.sections.currentRow()]

    @property
    def _listed(self) -> list[_Example]:
        return [example for example in self._examples if example.class_id == self._class_id]

    @property
    def _room(self) -> int:
        return guidelines.MAX_EXAMPLES - self._before.withheld - len(self._examples)

    def _make_parts(self) -> None:
        self.sections, self.pictures = QListWidget(), QListWidget()
        self.pictures.setIconSize(_PICTURE_SIZE)
        self.sections.setFixedWidth(200)
        self.sections.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.pictures.setViewMode(QListView.ViewMode.IconMode)
        self.pictures.setMovement(QListView.Movement.Static)
        self.pictures.setResizeMode(QListView.ResizeMode.Adjust)
        self.pictures.setFixedHeight(_PICTURE_SIZE.height() + 40)
        self.text = QPlainTextEdit(tabChangesFocus=True)
        self.text.setPlaceholderText("What belongs here, what does not, and what to do in doubt.")
        self.caption = QLineEdit(maxLength=guidelines.MAX_CAPTION)
        self.caption.setPlaceholderText("What the chosen example shows")
        names = {self.sections: "Classes", self.pictures: "Examples", self.text: "Guideline"}
        for widget, name in (*names.items(), (self.caption, "Caption")):
            widget.setAccessibleName(name)
        self.take_view = QPushButton("Add the view on screen", autoDefault=False)
        self.take_file = QPushButton("Add picture files…", autoDefault=False)
        self.remove = QPushButton("Remove", autoDefault=False)
        self.is_public = QCheckBox(
            "These words and pictures name nobody, so presentations and packs may show them"
        )
        before = self._before
        is_all_public = before.is_public and all(e.is_public for e in before.examples)
        self.is_public.setChecked(is_all_public and bool(before.texts or before.examples))
        self.problem = theme.label(on_withheld(before.withheld), "error", wrap=True)
        section = theme.column(
            self.text,
            theme.row(theme.label("EXAMPLES", "heading"), None, self.take_view, self.take_file),
            self.pictures,
            theme.row(self.caption, self.remove),
        )
        parts = theme.row(self.sections, section, spacing=12), self.is_public, self.problem
        self.setLayout(
            theme.column(*parts, theme.dialog_buttons(self, "Save"), margin=16, spacing=10)
        )
        self.text.textChanged.connect(self._take_text)
        self.caption.textEdited.connect(self._take_caption)
        self.pictures.currentRowChanged.connect(self._show_caption)
        self.take_view.clicked.connect(self.add_view)
        self.take_file.clicked.connect(self._ask_for_files)
        self.remove.clicked.connect(self._remove)

    def _list_classes(self) -> None:
        """A merged class is listed while it has guidelines of its own."""
        self._class_ids = [WHOLE_STUDY]
        self.sections.addItem(EVERY_CLASS)
        written = {*self._texts, *(example.class_id for example in self._examples)}
        for row in self._library.rows:
            if not row.merged_into or row.id in written:
                title = f"{row.name} (merged)" if row.merged_into else row.name
                self.sections.addItem(QListWidgetItem(theme.swatch(row.colour), title))
                self._class_ids.append(row.id)

    def _show_section(self) -> None:
        with QSignalBlocker(self.text):
            self.text.setPlainText(self._texts.get(self._class_id, ""))
        self._list_examples(0)

    def _list_examples(self, chosen: int) -> None:
        with QSignalBlocker(self.pictures):
            self.pictures.clear()
            for example in self._listed:
                entry = QListWidgetItem(example.caption, self.pictures)
                entry.setSizeHint(_PICTURE_SIZE + QSize(12, 32))
            self.pictures.setCurrentRow(min(chosen, self.pictures.count() - 1))
        self._show_pictures()
        self._show_caption()

    def _show_pictures(self) -> None:
        for place, example in enumerate(self._listed):
            if not (entry := self.pictures.item(place)).icon().isNull():
                continue
            if example.new is not None:
                picture = QPixmap.fromImage(reduced(as_picture(example.new.rgb), THUMBNAIL_SIDE))
            else:
                picture = self._library.thumbnail(example.stored_id) or QPixmap()
            icon = QIcon(picture)
            icon.addPixmap(picture, QIcon.Mode.Selected)
            entry.setIcon(icon)

    def _show_caption(self) -> None:
        place = self.pictures.currentRow()
        self.caption.setText(self._listed[place].caption if place >= 0 else "")
        for widget in (self.caption, self.remove):
            widget.setEnabled(place >= 0)

    def _take_text(self) -> None:
        self._texts[self._class_id] = self.text.toPlainText()

    def _take_caption(self, words: str) -> None:
        self._listed[self.pictures.currentRow()].caption = words
        self.pictures.currentItem().setText(words)

    def _ask_for_files(self) -> None:
        mode = QFileDialog.FileMode.ExistingFiles
        dialogs.choose(self, "Choose example pictures", mode, self.add_files)

    def _add(self, new: NewExample) -> None:
        if self._room <= 0:
            self.problem.setText(guidelines.NO_ROOM)
            return
        self._examples.append(_Example(new.class_id, "", new=new))
        if new.source is None:
            self.is_public.setChecked(False)  # Dubito knows nothing of what a file shows.
        if new.class_id == self._class_id:
            # A file that was slow to read must not take the keys from what is being typed.
            is_captioning = self.caption.hasFocus() and self.caption.isModified()
            self._list_examples(
                self.pictures.currentRow() if is_captioning else len(self._listed) - 1
            )
            self.caption.setModified(is_captioning)
            if self.focusWidget() is not self.text:
                self.caption.setFocus()

    def _remove(self) -> None:
        place = self.pictures.currentRow()
        self._examples.remove(self._listed[place])
        self._list_examples(place)

    def _changes(self) -> GuidelineChanges:
        before = self._before
        captions = {e.stored_id: e.caption for e in self._examples if e.new is None}
        return GuidelineChanges(
            is_public=self.is_public.isChecked(),
            texts={k: text for k, text in self._texts.items() if text != before.texts.get(k, "")},
            captions=captions,
            removed=[example.id for example in before.examples if example.id not in captions],
            added=[replace(e.new, caption=e.caption) for e in self._examples if e.new is not None],
        )
