import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPointF, Qt

from dubito_app.window.widgets.displays import Displays
from tests.support.annotator import NONE
from tests.support.clinical import write_dicom
from tests.support.pixel_formats import item

GREY = np.random.default_rng(0).integers(0, 200, (64, 96), np.uint16)
RIGHT = Qt.MouseButton.RightButton


@pytest.mark.parametrize(
    ("tags", "aspect"), [({"PixelSpacing": [3, 1]}, 3), ({"PixelAspectRatio": [1, 2]}, 0.5)]
)
def test_pixels_keep_their_proportions_and_paint_lands_under_the_pointer(
    opened, empty_study, tmp_path, hand, until, tags, aspect
):
    empty_study.catalogue.add([write_dicom(tmp_path / "a.dcm", GREY, **tags)])
    workspace = opened(empty_study)
    canvas = workspace.canvas
    until(lambda: canvas.is_sharp)
    corner, far = (canvas.to_widget(QPointF(*xy)) for xy in ((0, 0), (96, 64)))
    assert (far - corner).y() / (far - corner).x() == pytest.approx(aspect * 64 / 96, rel=0.01)
    assert canvas.rect().contains(corner.toPoint()) and canvas.rect().contains(far.toPoint())

    plain = [hand.colour_of(40, y) for y in (49, 50, 51)]
    workspace.pen.resize(1)
    hand.stroke((10, 50), (80, 50))
    hand.hover(0, 0)
    assert set(np.nonzero(hand.editor.draft.strokes > 0)[0]) == {50}
    painted = [hand.colour_of(40, y) for y in (49, 50, 51)]
    assert [(a != b).any() for a, b in zip(plain, painted, strict=True)] == [False, True, False]

    start, moved = hand.over(40, 30), QPointF(30, 40)
    hand.mouse(QEvent.Type.MouseButtonPress, start, RIGHT, RIGHT)
    hand.mouse(QEvent.Type.MouseMove, start + moved, NONE, RIGHT)
    assert (hand.over(40, 30) - start - moved).manhattanLength() < 1


def test_the_contrast_controls_follow_the_frame(opened, empty_study, tmp_path, hand, until):
    groups = [item(FrameVOILUTSequence=[item(WindowCenter=k, WindowWidth=50)]) for k in (40, 150)]
    stack = np.stack([GREY] * 2)
    path = write_dicom(tmp_path / "a.dcm", stack, PerFrameFunctionalGroupsSequence=groups)
    empty_study.catalogue.add([path])
    displays = opened(empty_study).findChild(Displays)
    for key, level in ((Qt.Key.Key_Period, 150), (Qt.Key.Key_Comma, 40)):
        hand.key(key)
        until(lambda level=level: displays.defaults and displays.current.window.level == level)
