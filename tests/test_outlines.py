import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from dubito.outlines import fill, repaired, trace, without_holes

seeds = st.integers(0, 10**6)


@given(seeds)
def test_fill_agrees_with_shapely_on_any_tangle(seed):
    tangle = repaired(shapely.Polygon(np.random.default_rng(seed).uniform(-8, 38, (9, 2))))
    y, x = np.indices((25, 30)) + 0.5
    assert np.array_equal(fill(tangle, (25, 30)), shapely.contains_xy(tangle, x, y))


@pytest.mark.parametrize(
    "rows", [["#"], [".#.", "###", "###", "##."], ["#.", ".#"], ["##", "..", "##"], ["#.#", "###"]]
)
def test_a_small_object_is_traced_with_no_needless_corner(rows):
    inside = np.array([[letter == "#" for letter in row] for row in rows])
    y, x = np.nonzero(inside)
    pixels = shapely.simplify(shapely.union_all(shapely.box(x + 5, y + 7, x + 6, y + 8)), 0)
    assert trace(inside, (5, 7)).normalize() == pixels.normalize()


def test_a_square_of_ten_has_a_hundred_pixels():
    pixels = fill(shapely.box(3, 4, 13, 14), (20, 20))
    assert pixels.sum() == pixels[4:14, 3:13].sum() == trace(pixels).area == 100


@given(seeds, st.floats(0.1, 0.9))
def test_any_pixels_to_polygons_and_back(seed, density):
    pixels = np.random.default_rng(seed).random((14, 17)) < density
    outline = trace(pixels)
    assert outline.is_valid and np.array_equal(fill(outline, pixels.shape), pixels)
    parts = without_holes(outline)
    assert not any(part.interiors for part in parts)
    assert np.array_equal(sum(fill(part, pixels.shape).astype(int) for part in parts), pixels)
