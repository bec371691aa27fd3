import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from dubito.editing.brush import swept
from dubito.editing.draft import Draft, Patch, Proposal
from dubito.editing.raster import BACKGROUND, NOT_SURE, UNPAINTED, blank, pack
from dubito.geometry import Rect

BOUNDS = Rect(0, 0, 30, 20)
points = st.tuples(st.integers(-10, 40), st.integers(-10, 30))
EVERYWHERE = np.ones(BOUNDS.shape, bool)


@given(points, points, st.integers(1, 15))
def test_the_brush_covers_what_is_within_its_radius(start, end, diameter):
    painted = np.zeros(BOUNDS.shape, bool)
    box, where = swept(start, end, diameter, BOUNDS)
    painted[box.slices] = where
    y, x = np.indices(BOUNDS.shape)
    apart = shapely.distance(shapely.LineString([start, end]), shapely.points(x, y))
    assert painted[apart < diameter / 2 - 1e-3].all()
    assert not painted[apart > diameter / 2 + 1e-3].any()


def test_the_eraser_leaves_nothing_showing_and_labels_no_more_than_it_must():
    predicted = np.zeros(BOUNDS.shape, np.int16)
    predicted[:, :10] = 1
    draft = Draft(blank(BOUNDS.shape), Proposal(1, predicted))
    draft.paint(BOUNDS, EVERYWHERE, 1)
    draft.erase(BOUNDS, EVERYWHERE)
    assert not draft.corrected().any()
    assert (draft.strokes[:, :10] == BACKGROUND).all()
    assert (draft.strokes[:, 10:] == UNPAINTED).all()


def test_not_sure_stays_unlabelled_over_a_prediction():
    draft = Draft(blank(BOUNDS.shape), Proposal(1, np.ones(BOUNDS.shape, np.int16)))
    draft.paint(*swept((3, 3), (3, 3), 1, BOUNDS), NOT_SURE)
    assert np.argwhere(draft.corrected() < 0).tolist() == [[3, 3]]


def test_a_gesture_stored_by_format_2_is_still_undone():
    change = np.zeros((3, 2, 2), np.uint32)
    change[0] = np.int16(1 ^ UNPAINTED).view(np.uint16)
    draft = Draft(blank((4, 4)))
    draft.resume([Patch(1, 1, pack(change))], applied=1, anchor=0, dropped=[])
    assert (draft.strokes[1:3, 1:3] == 1).all()
    draft.undo()
    assert (draft.strokes == UNPAINTED).all()


@given(st.integers(1, 420), st.integers(1, 420))
def test_a_long_stroke_is_undone_and_resumed_whole_on_an_item_of_any_size(height, width):
    draft = Draft(blank((height, width)))
    for along in np.linspace(0, 1, 60):
        dab = Rect(int(along * (width - 1)), int(along * (height - 1)), 1, 1).grown(6)
        dab = dab.clipped(draft.bounds)
        draft.paint(dab, np.ones(dab.shape, bool), 1)
    draft.end_gesture()
    resumed = Draft(blank((height, width)))
    resumed.resume(draft.patches, 1, 0, [])
    assert np.array_equal(resumed.strokes, draft.strokes)
    draft.undo()
    assert (draft.strokes == UNPAINTED).all()
