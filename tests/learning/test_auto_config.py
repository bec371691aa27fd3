import numpy as np
import pytest

from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.auto_config import Traits, choose_preparation
from dubito.learning.tasks.segment.prediction import predict_item
from dubito.metrics.masks import overlap
from dubito.models.segmentation.preprocessing import Preprocessing
from dubito.service.create import create_study
from dubito.steps import finish
from dubito.study.presets import preset_named, presets
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings
from dubito.study.vocabulary import Origin, SelectionReason, Split
from tests.support.matching import object_f1
from tests.support.synthetic import blobs, crowd, save
from tests.support.training import learn


def lungs(seed):
    """Two classes that look alike, and differ only in their side."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((400, 380))
    classes = np.zeros(y.shape, np.int16)
    for k, centre in ((1, 105), (2, 275)):
        cy, cx = rng.normal((200, centre), 6)
        classes[((y - cy) / 130) ** 2 + ((x - cx) / 60) ** 2 < 1] = k
    return (180 - 110 * (classes > 0) + rng.normal(0, 8, y.shape)).astype(np.uint8), classes, None


def lung_strokes(seed):
    pixels, classes, _ = lungs(seed)
    return pixels, np.where(np.indices(classes.shape)[0] % 50 < 4, classes, -2), None


def stained(seed):
    mask = blobs(seed)[1]
    return np.where(mask[..., None], (120, 70, 40), (225, 220, 230)).astype(np.uint8), mask, None


def glowing(seed):
    mask = blobs(seed)[1]
    return np.where(mask[..., None], (10, 40, 220), (4, 2, 9)).astype(np.uint8), mask, None


def glands(seed):
    pixels, mask, _ = stained(seed)
    return pixels.repeat(6, 0).repeat(6, 1), mask.repeat(6, 0).repeat(6, 1), None


def vessels(seed):
    y, x = np.indices((600, 600))
    mask = abs((y + 30 * np.sin(x / 70 + seed)) % 200 - 100) < 11
    return (150 - 60 * mask).astype(np.uint8), mask, None


def nuclei(seed):
    pixels, ids = crowd(seed)
    return pixels, ids > 0, ids.astype(np.uint32)


def taught(folder, draw, count, steps=1, preset=None):
    """A study that has learned from `count` pictures, and has one more."""
    names = ["a", "b"][: draw(0)[1].max().astype(int)]
    study = create_study(folder / "study", names, Settings(), preset, with_starter=False)
    for seed in range(count + 1):
        pixels, classes, ids = draw(seed)
        study.catalogue.add([save(folder / f"{seed}.png", pixels)], split=Split.TRAIN)
        if seed < count:
            answer = LabelSubmission(
                classes.astype(np.int16), "t", Origin.IMPORTED, SelectionReason.IMPORT, objects=ids
            )
            study.labels.submit(seed + 1, answer)
    learn(study, steps)
    return study


def last_prediction(study):
    model = task_for(study).restore(study.versions.active())
    return finish(predict_item(study, model, study.items.get(study.items.counts().items)))


@pytest.mark.parametrize(
    ("draw", "count", "expected"),
    [
        (lungs, 1, Preprocessing(whole_side=128, mirror=False)),
        (lungs, 4, Preprocessing(whole_side=128, mirror=False)),
        (lung_strokes, 5, Preprocessing(whole_side=128, mirror=False)),
        (stained, 6, Preprocessing(vary_stains=True)),
        (glowing, 6, Preprocessing(keep_colours=False)),
        (glands, 6, Preprocessing(shrink=2, vary_stains=True)),
        (vessels, 3, Preprocessing(shrink=2)),
        (nuclei, 3, Preprocessing(separate=True)),
    ],
)
def test_with_no_preset_the_images_and_labels_decide(tmp_path, draw, count, expected):
    with taught(tmp_path, draw, count) as study:
        assert Preprocessing(**study.versions.active().config["preparation"]) == expected


@pytest.mark.parametrize("count", [3, 5, 12])
def test_classes_that_lie_anywhere_are_seldom_taken_for_anatomy(count):
    rng = np.random.default_rng(count)

    def anywhere():
        centres = {k: rng.normal(0, 0.15, 2) for k in (1, 2)}
        return Traits(True, True, False, False, 1000, 60, 300, centres, False)

    choices = [choose_preparation([anywhere() for _ in range(count)], {}) for _ in range(300)]
    assert sum(not choice.mirror for choice in choices) <= 6


@pytest.mark.parametrize("name", [k for k, p in presets().items() if "segment" in p.tasks])
def test_what_a_preset_says_holds_whatever_the_labels(tmp_path, name):
    with taught(tmp_path, lungs, 1, preset=preset_named(name.upper())) as study:
        assert (
            study.versions.active().config["preparation"].items()
            >= presets()[name].preparation.items()
        )
        assert study.tiler.working_mpp() == presets()[name].working_mpp


def test_left_is_told_from_right_with_outlines_at_full_size(tmp_path):
    with taught(tmp_path, lungs, 4, steps=100) as study:
        assert min(overlap(last_prediction(study).mask, lungs(4)[1]).dice.values()) > 0.93


def test_object_masks_teach_a_model_to_part_what_touches(tmp_path, small_crops):
    with taught(tmp_path, nuclei, 3, steps=200) as study:
        assert object_f1(last_prediction(study).objects, nuclei(3)[2]) > 0.9
