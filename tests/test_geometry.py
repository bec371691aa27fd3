import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dubito.cache import ByteCache
from dubito.geometry import Rect


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 40))
def test_split_covers_every_pixel_once(width, height, side):
    cover = np.zeros((height + 3, width + 5), int)
    for part in Rect(5, 3, width, height).split(side):
        assert 0 < max(part.shape) <= side
        cover[part.slices] += 1
    assert (cover[3:, 5:] == 1).all()
    assert cover.sum() == width * height


def test_cache_drops_the_least_recently_used():
    cache = ByteCache(10)
    cache.put("a", 1, 4)
    cache.put("b", 2, 4)
    cache.get("a")
    cache.put("c", 3, 4)
    assert [cache.get(key) for key in "abc"] == [1, None, 3]
