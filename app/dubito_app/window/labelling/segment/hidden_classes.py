"""The classes that are hidden. No tool changes them, and no answer is given while they are."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QObject, Signal

from dubito.service.classes import merged_ids
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.session import Session
from dubito_app.viewer.canvas import Canvas


class HiddenClasses(QObject):
    changed = Signal()
    said = Signal(str)

    def __init__(self, session: Session, editor: MaskEditor, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._session, self._editor, self._canvas = session, editor, canvas
        self._names = {study_class.id: study_class.name for study_class in session.classes}
        self.ids: frozenset[int] = frozenset()
        """With the classes that were merged into them, which cached maps may still hold."""
        editor.item_opened.connect(self._protect)
        editor.stroke_ended.connect(self._tell_of_sparing)
        editor.strokes_changed.connect(self._tell_of_sparing)

    def switch(self, class_id: int) -> None:
        if class_id not in self._names:
            self.said.emit("Choose the class that you want to hide first.")
            return
        merged = (k for k, into in merged_ids(self._session).items() if into == class_id)
        own = {class_id, *merged}
        self._set(self.ids - own if class_id in self.ids else self.ids | own)

    def allows_painting(self, class_id: int) -> bool:
        """A hidden class is shown in place of the first stroke with it."""
        if is_hidden := class_id in self.ids:
            self.switch(class_id)
            name = self._names[class_id]
            self.said.emit(f"“{name}” was hidden, and shows again. Nothing was painted yet.")
        return not is_hidden

    def allows_answering(self) -> bool:
        """If the item holds any, they are shown in place of the answer."""
        if is_any_there := bool(self._pixels().any()):
            self._set(frozenset())
            self.said.emit("This is what was hidden. Look at it, and then answer again.")
        return not is_any_there

    def showing_changes(self, step: Callable[[], object]) -> None:
        """Undo or redo. They are shown if that changes them."""
        before = self._pixels()
        step()
        if not np.array_equal(before, self._pixels()):
            self._set(frozenset())
            self.said.emit("That changed a hidden class, so it shows again.")

    def _pixels(self) -> np.ndarray:
        draft = self._editor.draft
        return draft.protected_in(draft.bounds) if draft and self.ids else np.zeros(0, bool)

    def _set(self, ids: frozenset[int]) -> None:
        self.ids = ids
        self._protect()
        self._canvas.entitle([f"Hidden: {name}" for k, name in self._names.items() if k in ids])
        self.changed.emit()

    def _protect(self) -> None:
        if (draft := self._editor.draft) is not None:
            draft.protected = self.ids

    def _tell_of_sparing(self) -> None:
        if (draft := self._editor.draft) is not None and draft.has_spared:
            draft.has_spared = False
            self.said.emit("A hidden class lies there, and was left as it is.")
