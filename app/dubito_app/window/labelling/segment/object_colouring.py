"""Keeping a colour for each object of the item in hand, while that is asked for."""

from dubito.editing.object_colours import ObjectColours
from dubito.service.labelling.mask_editor import MaskEditor
from dubito_app.viewer.colouring import OBJECT_COLOURS
from dubito_app.viewer.overlay import OverlayLayer


class ObjectColouring:
    def __init__(self, editor: MaskEditor, overlay: OverlayLayer) -> None:
        self._editor, self._overlay = editor, overlay
        self._is_on = False
        self._colours: ObjectColours | None = None
        self._item_id = 0
        self._coloured: tuple[object, ...] = (None,) * 4
        editor.changed.connect(self._follow)
        editor.stroke_ended.connect(self._follow)

    def set_on(self, is_on: bool) -> None:
        self._is_on = is_on
        self._follow()

    def _follow(self) -> None:
        item, draft = self._editor.item, self._editor.draft
        if not self._is_on or item is None or draft is None or draft.in_gesture:
            return
        last_gesture = draft.patches[draft.applied - 1] if draft.applied else None
        now = draft, last_gesture, draft.proposal, self._editor.proposals.objects
        if all(a is b for a, b in zip(now, self._coloured, strict=True)):
            return
        shape = draft.strokes.shape
        if not (self._colours and (item.id, shape) == (self._item_id, self._colours.raster.shape)):
            self._colours = ObjectColours(shape, len(OBJECT_COLOURS))
        self._item_id, self._coloured = item.id, now
        self._colours.follow(self._editor.objects(draft))
        self._overlay.colour_objects(self._colours.raster)
