import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.segmentation import watershed

from dubito.geometry import Rect
from dubito.quantify import objects
from dubito.quantify.flooding import flooded
from dubito.quantify.parting import Parting
from tests.support.matching import object_f1
from tests.support.synthetic import crowd


def found(truth, region=None, image_corner=(0, 0)):
    """With the boundary that a perfect model would give."""
    image = Rect(*image_corner, *truth.shape[::-1])
    around = (region or image).grown(objects.MARGIN).clipped(image)
    place = around.within(image).slices
    without_ties = (
        objects.boundary_target(truth) + np.random.default_rng(0).random(truth.shape) / 99
    )
    inside = (truth > 0).astype(np.int16)[place]
    return objects.found(inside, inside, without_ties[place], around, region or image, Parting(10))


@given(st.integers(0, 1000))
def test_touching_objects_come_apart(seed):
    truth = crowd(seed, (96, 96))[1]
    assert object_f1(objects.number_objects((truth > 0).astype(int)), truth) < 0.95
    assert object_f1(found(truth)[1], truth, 0.7) == 1


@pytest.mark.parametrize("corner", [(0, 0), (98_200, 65_400)])
@pytest.mark.parametrize("side", [37, 100])
def test_fields_agree_on_each_object_and_only_one_owns_it(side, corner):
    truth = crowd(1, (200, 260))[1]
    image, whole, owned = Rect(*corner, 260, 200), found(truth, None, corner)[1], []
    for field in image.split(side):
        ids = found(truth, field, corner)[1]
        assert np.array_equal(ids, whole[field.within(image).slices])
        present = np.unique(ids[ids > 0])
        owned += present[objects.centred_in(present, field)].tolist()
    assert len(owned) == len(set(owned)) == truth.max()
    assert objects.renumbered(whole).max() == truth.max()


def test_an_object_wider_than_the_margin_is_still_one_across_fields():
    truth = np.zeros((40, 300), int)
    truth[10:30, 20:160] = 1
    joined = np.hstack([found(truth, Rect(x, 0, 150, 40))[1] for x in (0, 150)])
    assert np.array_equal(objects.number_objects(truth, joined), truth)


def test_specks_are_dropped_from_the_mask_too():
    classes, image = np.zeros((20, 20), np.int16), Rect(0, 0, 20, 20)
    classes[2:4, 2:4] = classes[10:15, 10:15] = 2
    kept, ids = objects.found(classes, classes > 0, np.ones((20, 20)), image, image, Parting(10))
    assert kept.sum() == 2 * 25 and np.array_equal(ids > 0, kept > 0)


def test_a_doubtful_object_is_background_unless_it_is_painted_or_wide():
    ids = np.zeros((30, 200), int)
    ids[5:17, 5:17], ids[5:17, 17:29], ids[5:25, 40:160] = 1, 2, 3
    foreground, painted = np.array([0, 0.7, 0.6, 0.501])[ids], np.zeros(ids.shape, bool)
    image, parting = Rect.of_shape(ids.shape), Parting(40, discounts_doubt=True)

    def kept():
        rasters = (ids > 0).astype(np.int16), foreground, objects.boundary_target(ids)
        mask, numbers = objects.found(*rasters, image, image, parting, painted)
        assert np.array_equal(mask > 0, numbers > 0)
        return [k for k in (1, 2, 3) if mask[ids == k].mean() > 0.5]

    assert kept() == [1, 3]
    painted[10, 22] = True
    assert kept() == [1, 2, 3]


def test_a_nucleus_takes_the_class_of_its_core_or_of_its_paint():
    ids = np.zeros((30, 200), int)
    ids[5:17, 5:17], ids[5:25, 40:160] = 1, 2
    classes, image = (ids > 0).astype(np.int16), Rect.of_shape(ids.shape)
    classes[7:15, 7:15] = classes[10:20, 100:110] = 2
    painted = np.zeros(ids.shape, bool)

    def result():
        rasters = classes, classes > 0, objects.boundary_target(ids)
        return objects.found(*rasters, image, image, Parting(10), painted)[0]

    assert (result()[ids == 1] == 2).all()
    assert np.array_equal(result()[ids == 2], classes[ids == 2])
    painted[5, 5] = True
    assert (result()[ids == 1] == 1).all()
    painted[10, 10] = True
    assert np.array_equal(result(), classes)


def test_an_object_of_two_classes_counts_as_the_larger():
    ids = np.array([[7, 7, 7, 0, 2**31, 2**31, 2**31]], np.uint32)
    classes = np.array([[1, 2, 2, -1, 300, 300, 2]], np.int16)
    assert np.array(objects.main_classes(ids, classes)).tolist() == [[7, 2**31], [2, 300]]


def test_object_f1_by_hand():
    label = np.array([[1, 1, 1, 1, 2, 2, 0, 3]])
    predicted = np.array([[7, 7, 7, 0, 4, 0, 0, 0]])  # IoU 3/4, and 1/2, which is not above 1/2.
    assert object_f1(predicted, label) == pytest.approx(2 * 1 / (2 + 3))
    assert object_f1(predicted, label, 0.75) == object_f1(0 * label, label) == 0
    assert object_f1(0 * label, 0 * label) == 1


@pytest.mark.parametrize("seed", range(5))
def test_objects_are_those_of_a_plain_watershed(seed):
    rng = np.random.default_rng(seed)
    height, boundary = (ndimage.gaussian_filter(rng.normal(size=(90, 120)), s) for s in (5, 2))
    inside, boundary = height > 0, (0.55 + boundary).astype(np.float32)
    cores = ndimage.label(inside & (boundary < 0.5))[0]
    plain = watershed(boundary, cores, mask=inside)
    numbers = flooded(boundary, cores, inside)
    assert cores.max() > 10 and np.array_equal(numbers, plain)
