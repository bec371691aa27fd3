import numpy as np
import pytest
from scipy import ndimage

from dubito.editing.object_colours import ObjectColours


def packed_cells(count, side=200):
    """Each touches all that lie around it."""
    seeds = np.zeros((side, side), np.uint32)
    seeds.flat[np.random.default_rng(count).choice(side**2, count, False)] = range(1, count + 1)
    return seeds[tuple(ndimage.distance_transform_edt(seeds == 0, None, False, True))]


def coloured(ids, colours=None):
    colours = colours or ObjectColours(ids.shape, 7)
    colours.follow(ids)
    for a, b in (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]):
        meet = (ids[a] != ids[b]) & (ids[a] > 0) & (ids[b] > 0)
        assert (colours.raster[a] != colours.raster[b])[meet].all()
    assert colours.raster[ids > 0].all()
    return colours


@pytest.mark.parametrize("count", [0, 1, 40, 900])
def test_each_object_has_one_colour_that_no_neighbour_has(count):
    ids = packed_cells(count) if count else np.zeros((3, 2), np.uint32)
    raster = coloured(ids).raster
    assert len(np.unique(ids[ids > 0] * 8 + raster[ids > 0])) == count


def test_an_edit_changes_only_the_colour_of_what_is_new():
    ids = packed_cells(150)
    colours = coloured(ids)
    before = colours.raster.copy()
    own = ids == ids[100, 100]
    piece = own & (np.indices(ids.shape)[1] > np.quantile(np.nonzero(own)[1], 0.6))
    split_and_renumbered = np.where(piece, 1, 5000 - ids)
    assert np.array_equal(coloured(split_and_renumbered, colours).raster != before, piece)
    coloured(ids * ~own, colours)
    assert np.array_equal(coloured(ids, colours).raster, before)


def test_an_object_that_touches_every_colour_makes_a_neighbour_give_way():
    ids = packed_cells(600)
    colours = coloured(ids)
    before = colours.raster.copy()
    ids[70:130, 70:130] = 9999
    coloured(ids, colours)
    assert np.array_equal(colours.raster[:45], before[:45])
