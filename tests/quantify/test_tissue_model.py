"""The tissue model on one made-up feature, which is larger in tumour."""

import numpy as np

from dubito.quantify.tumour.model import TissueExamples, learn

IS_TUMOUR = np.arange(600) < 300


def slide(tumour, other):
    return np.random.default_rng(0).normal(np.where(IS_TUMOUR, tumour, other), 0.04)[:, None]


def proposed(features):
    plain = slide(1, 0)
    model = learn([TissueExamples(plain, IS_TUMOUR, plain)])
    return model.for_slide(features).margins(features) > 0


def test_a_tumour_that_is_less_plain_than_the_one_that_taught_is_found():
    assert np.mean(proposed(slide(0.4, 0)) == IS_TUMOUR) > 0.95


def test_a_slide_of_one_kind_is_not_parted_in_two():
    assert not proposed(slide(0, 0)).any()
    assert proposed(slide(1, 1)).all()


def test_a_model_that_could_learn_nothing_leaves_nothing_out():
    alike = slide(0, 0)
    model = learn([TissueExamples(alike, IS_TUMOUR, alike)])
    assert (model.for_slide(alike).margins(alike) > 0).all()
