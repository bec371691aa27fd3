"""Simulated readers, who answer through the editors that the window uses."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from dubito.editing.raster import resized
from dubito.errors import DubitoError
from dubito.learning.events import Predicted
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.labelling.whole_image_editor import WholeImageEditor


@dataclass(frozen=True)
class Reader:
    name: str
    waves_through: float = 0
    """The share of items on which it presses Enter without looking."""
    leaves_outlines: bool = False
    """It adds missed objects and deletes false ones, but mends no outline that it is shown."""

    def answer(self, session, item_id, predicted, truth, rng):
        """`truth` is a class id, or a raster of object ids. The prediction is always on offer."""
        is_mask = isinstance(truth, np.ndarray)
        editor = (MaskEditor if is_mask else WholeImageEditor)(session)
        version_id = session.study.versions.standing().active_id
        editor.open(session.study.items.get(item_id), Predicted(item_id, version_id, predicted))
        if rng.random() < self.waves_through:
            with suppress(DubitoError):  # If Enter is refused, it has to look after all.
                return editor.submit(self.name) if is_mask else editor.accept(self.name)
        return self._draw(editor, truth) if is_mask else editor.choose(truth, self.name)

    def _draw(self, editor, truth):
        draft = editor.draft
        objects = resized(truth, draft.strokes.shape)
        where = np.ones(objects.shape, bool)
        if self.leaves_outlines and draft.proposal is not None:
            shown = editor.objects(draft)
            both = (shown > 0) & (objects > 0)
            where = ~(np.isin(shown, shown[both]) | np.isin(objects, objects[both]))
        draft.paint(draft.bounds, where, objects > 0, objects)
        try:
            return editor.submit(self.name)
        except DubitoError:
            return editor.submit_empty(self.name)


CAREFUL = Reader("careful")
LEAVES_OUTLINES = Reader("leaves outlines alone", leaves_outlines=True)
WAVES_THROUGH = Reader("waves a fifth through", waves_through=0.2)
