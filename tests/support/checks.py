"""Images that are large enough to be checked on crops, and a reader who draws the checks."""

import numpy as np

from dubito.service.labelling.mask_editor import MaskEditor
from tests.support.synthetic import blobs, save, truth_of


def write_fields(folder, count, shape=(230, 300), first=0):
    """As `write_blobs`, with discs all over."""
    paths = []
    for seed in range(first, first + count):
        tiles = np.array([[blobs((seed, y, x)) for x in range(5)] for y in range(5)], np.uint8)
        pixels, mask = tiles.transpose(2, 0, 3, 1, 4).reshape(2, 320, 320)[
            :, : shape[0], : shape[1]
        ]
        paths.append(save(folder / "images" / f"field{seed:03d}.png", pixels))
        save(folder / "masks" / f"field{seed:03d}.png", mask * 255)
    return paths


def draw_check(session, item_id):
    """Paints the truth, also beyond the frame, as a person may."""
    editor = MaskEditor(session)
    editor.open(session.study.items.get(item_id))
    editor.draft.paint(editor.draft.bounds, truth_of(editor.item) > 0, 1)
    editor.end_gesture()
    editor.mark_as_background()
    editor.submit("reader")
