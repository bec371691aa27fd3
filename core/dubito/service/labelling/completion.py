"""What a draft with no prediction under it says of the pixels that were left unpainted."""

import numpy as np

from dubito.editing.draft import Draft
from dubito.editing.loops import has_open_outline
from dubito.editing.raster import BACKGROUND, UNPAINTED, blank
from dubito.errors import DubitoError
from dubito.geometry import Rect

_PARTLY_OUTLINED = (
    "Some of your paint is not inside a closed shape. If everything is painted in full, press G to "
    "make the rest background, then Enter."
)
_LEFT_OPEN = (
    "An outline is open or not filled, so only its rim is labelled. Close it with the brush, and "
    "fill it (F) if it stays empty."
)
_ONLY_STROKES = " Shift+Enter submits only your strokes."
_NOTHING_DRAWN = (
    "Nothing is outlined in this check. If there is truly nothing to outline, press {empty} to say "
    "so. If you cannot tell, press {unusable}."
)


def completed_outlines(draft: Draft) -> np.ndarray:
    """Closed shapes on background. Without any, the strokes as they are."""
    if has_open_outline(draft):
        raise DubitoError(_LEFT_OPEN + _ONLY_STROKES)
    if not draft.has_outlines:
        return draft.strokes
    if draft.has_loose_strokes():
        raise DubitoError(_PARTLY_OUTLINED + _ONLY_STROKES)
    return _on_background(draft.strokes)


def checked_answer(draft: Draft, box: Rect, is_empty: bool) -> np.ndarray:
    """The answer to a check: all of the box, and nothing outside it.

    A hurried Enter, or a few scribbles, would count against the model, so both are refused.
    """
    strokes = draft.strokes[box.slices]
    if not (is_empty or (strokes > BACKGROUND).any()):
        raise DubitoError(_NOTHING_DRAWN)
    if (strokes == UNPAINTED).any():
        if has_open_outline(draft):
            raise DubitoError(_LEFT_OPEN)
        if draft.has_loose_strokes():
            raise DubitoError(_PARTLY_OUTLINED)
    raster = blank(draft.bounds.shape)
    raster[box.slices] = _on_background(strokes)
    return raster


def _on_background(strokes: np.ndarray) -> np.ndarray:
    return np.where(strokes == UNPAINTED, np.int16(BACKGROUND), strokes)
