import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dubito.editing import regions
from dubito.editing.draft import Draft, Proposal
from dubito.editing.object_tools import ObjectTools
from dubito.editing.raster import blank
from dubito.editing.runs import Runs
from dubito.geometry import Rect
from dubito.quantify.objects import number_objects
from dubito.uncertainty.spots import doubtful_spots

BOUNDS = Rect(0, 0, 40, 20)
points = st.tuples(st.integers(-10, 50), st.integers(-10, 30))


@pytest.fixture
def draft():
    """A prediction of three squares: two that touch, and one four pixels from them."""
    mask = np.zeros(BOUNDS.shape, np.int16)
    mask[5:15, 2:22], mask[5:13, 26:34] = 1, 2
    return Draft(blank(BOUNDS.shape), Proposal(1, mask))


def tools(draft):
    predicted = (draft.proposal.mask > 0) * (2**30 + np.digitize(np.arange(40), [12, 24]))
    return ObjectTools(draft, predicted.astype(np.uint32))


def sizes(draft):
    ids = tools(draft).ids
    return sorted(np.unique(ids[ids > 0], return_counts=True)[1].tolist())


@given(points, points, points)
def test_a_polygon_covers_its_inside_and_little_more(a, b, c):
    y, x = np.indices(BOUNDS.shape)
    shape = shapely.MultiPoint([a, b, c]).convex_hull
    inside, near = (shapely.contains_xy(shape.buffer(by), x, y) for by in (-0.75, 1.5))
    covered = regions.spread(regions.polygon([a, b, c], BOUNDS), BOUNDS)
    assert covered[inside].all() and near[covered].all()


def test_a_fill_stays_within_a_thin_diagonal_outline():
    outline = regions.line([(10, 2), (17, 9), (10, 16), (3, 9), (10, 2)], BOUNDS)
    assert regions.fill(regions.spread(outline, BOUNDS).astype(np.int16), (10, 9))[1].sum() == 85


def test_the_wand_takes_one_noisy_disc_and_not_its_twin():
    y, x = np.indices((60, 60))
    disc, twin = (np.hypot(y - 30, x - centre) < 9 for centre in (20, 44))
    rgb = np.random.default_rng(0).normal(200, 8, (60, 60, 3)) - 90 * (disc | twin)[..., None]
    found = regions.spread(regions.wand(rgb, (22, 31), 61), Rect(0, 0, 60, 60))
    assert (found ^ disc).sum() < 0.1 * disc.sum()


def test_a_split_loses_no_pixel_and_needs_a_whole_cut(draft):
    assert not tools(draft).split([(5, 0), (5, 10)])
    assert tools(draft).split([(5, 0), (5, 19)]) and draft.end_gesture()
    assert sizes(draft) in ([30, 64, 70, 100], [40, 60, 64, 100])
    assert (draft.corrected() == draft.proposal.mask).all() and draft.lessons().max() < 0
    draft.undo()
    assert sizes(draft) == [64, 100, 100]


def test_a_merge_bridges_only_the_gap_and_takes_the_larger_s_class(draft):
    assert not tools(draft).merge([(3, 8), (9, 8)])
    assert tools(draft).merge([(5, 8), (15, 8)]) and sizes(draft) == [64, 200]
    assert tools(draft).merge([(15, 8), (39, 8)]) and len(sizes(draft)) == 1
    added = (draft.corrected() > 0) & (draft.proposal.mask == 0)
    assert draft.corrected().max() == 1 and set(np.nonzero(added)[1]) == {22, 23, 24, 25}


def test_a_lasso_takes_the_objects_that_it_mostly_holds(draft):
    chosen = tools(draft).mostly_in(regions.polygon([(9, 0), (39, 0), (39, 19), (9, 19)], BOUNDS))
    assert tools(draft).reclassify(chosen, 2) and sizes(draft) == [64, 100, 100]
    assert np.bincount(draft.corrected().ravel())[1:].tolist() == [100, 164]
    assert tools(draft).delete(tools(draft).under((15, 8))) and sizes(draft) == [64, 100]


def test_a_shape_replaces_the_object_that_it_mostly_covers(draft):
    tools(draft).add(regions.polygon([(4, 6), (11, 6), (11, 14), (4, 14)], BOUNDS), 1, True)
    assert sizes(draft) == [64, 72, 100]


def test_a_patch_of_doubt_comes_before_a_doubtful_outline():
    entropy = np.zeros((100, 100))
    entropy[20, 10:60], entropy[66:75, 26:35] = 0.69, 0.5
    assert doubtful_spots(entropy) == [(30, 70)]


def test_corrections_cut_extend_and_add_objects():
    ids = np.zeros((12, 40), np.uint32)
    ids[2:10, 2:12], ids[2:10, 12:22] = 5, 9
    classes = (ids > 0).astype(np.int16)
    classes[:, 5] = 0
    classes[10, 14:18] = classes[2:10, 22:32] = 1
    result = ObjectTools(Draft(classes), ids).ids
    cut_off, first, second, added = result[5, [3, 8, 15, 27]]
    assert (first, second, result[10, 15]) == (5, 9, 9)
    assert len({0, cut_off, first, second, added}) == 5


@given(
    arrays(np.int16, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(-2, 2))
)
def test_runs_find_the_parts_that_pixels_do(classes):
    runs = Runs.of(classes, classes[::-1])
    assert np.array_equal(runs.raster(runs.parts(runs.values(classes))), number_objects(classes))
