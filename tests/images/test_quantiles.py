import numpy as np
import pytest

from dubito.images.margins import find_margins
from dubito.images.quantiles import median, percentiles


@pytest.mark.parametrize("shape", [(1,), (2,), (7, 9), (40, 30, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_counted_percentiles_are_numpys(shape, dtype):
    values = np.random.default_rng(0).integers(0, 256, shape).astype(dtype)[::-1]
    percents = [0, 0.1, 5, 50, 90, 99.9, 100]
    assert percentiles(values, percents) == pytest.approx(np.percentile(values, percents), 1e-12)
    assert median(values) == np.median(values)


def test_margins_that_are_remembered_follow_the_pixels_and_cannot_be_spoilt():
    pixels = np.random.default_rng(0).integers(100, 200, (203, 301, 3)).astype(np.uint8)
    assert not find_margins([pixels])[0].any()
    pixels[:, :40] = 0
    find_margins([pixels])[0][:] = False
    assert (find_margins([pixels])[0] == (np.arange(301) < 40)).all()
