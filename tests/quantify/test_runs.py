"""Work on whole rasters gives what work on each object gives."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from dubito.quantify.corners import corners_of
from dubito.quantify.runs import PixelRuns
from tests.support.synthetic import crowd


def test_runs_measure_as_scipy_does():
    numbers = crowd(0, (70, 90))[1]
    runs, each = PixelRuns(numbers), np.arange(numbers.max() + 1)
    values = np.random.default_rng(0).random(numbers.shape)
    assert np.array_equal(runs.painted(each), numbers)
    assert np.array_equal(runs.areas(), np.bincount(numbers.ravel()))
    assert runs.sums(values) == pytest.approx(ndimage.sum_labels(values, numbers, each), rel=1e-5)
    centroids = ndimage.center_of_mass(np.ones(numbers.shape), numbers, each)
    np.testing.assert_allclose(np.transpose(runs.centroids()), centroids)
    boxes = [(y.start, x.start, y.stop, x.stop) for y, x in ndimage.find_objects(numbers)]
    assert np.array_equal(np.concatenate(runs.boxes()).T[1:], boxes)


def test_ids_are_numbered_from_1_even_with_no_background():
    runs, distinct = PixelRuns.of_ids(np.array([[2**31, 7], [7, 7]], np.uint32))
    assert distinct.tolist() == [0, 7, 2**31] and runs.areas().tolist() == [0, 3, 1]


def test_an_outline_does_not_depend_on_the_other_objects():
    numbers = crowd(1, (70, 90))[1]
    count, rings = numbers.max(), np.zeros((70, 40), np.uint8)
    for radius, number in (15, 1), (8, 2), (0, 3):
        cv2.circle(rings, (20, 20), radius, [number], cv2.FILLED)
    rings[50, 5:30] = 4
    numbers = np.hstack([numbers, np.where(rings > 0, count + rings.astype(int), 0)])
    together = corners_of(PixelRuns(numbers).of_parts(), 16)
    for number, corners in enumerate(together, 1):
        np.testing.assert_allclose(
            corners, corners_of(PixelRuns(numbers == number).of_parts(), 16)[0]
        )
    radii = np.hypot(*(together[count : count + 2] - (110, 20)).T).T
    assert abs(radii - [[15], [8]]).max() < 1
