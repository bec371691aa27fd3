"""Whole jobs on the chosen device. Each returns how far its answers are from the processor's."""

import os
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from dubito.editing.raster import UNPAINTED
from dubito.geometry import Rect
from dubito.learning import events
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.whole_image.options import change_options
from dubito.models.device_choice import PROCESSOR, VARIABLE
from dubito.scoring.field_detector import count_slides
from dubito.steps import finish
from dubito.study.settings import TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from tests.support.clinical import write_slide
from tests.support.generated_slide import SlideSpec, generate
from tests.support.ki67 import ki67_study, whole
from tests.support.marked import label_truly, marked_study, write_backbone
from tests.support.synthetic import label, write_blobs
from tests.support.training import learn


def on_both(work):
    here = work()
    with patch.dict(os.environ, {VARIABLE: PROCESSOR}):
        return here, work()


def train(study, steps):
    failures = [event for event in learn(study, steps) if isinstance(event, events.Failed)]
    assert not failures, failures[0].message


def predicted(study, item_id):
    task = task_for(study)
    model, item = task.restore(study.versions.active()), study.items.get(item_id)
    return finish(task.predict_first(model, [item], in_full=True))[0]


def blob_study(folder):
    study = Study.create(folder / "study", ["blob"])
    paths = write_blobs(folder, 5)
    study.catalogue.add(paths[:2], split=Split.TRAIN)
    study.catalogue.add(paths[2:], split=Split.TUNE)
    for item_id in range(1, 6):
        label(study, item_id)
    return study


def masks(folder, steps):
    """Learning from nothing, and then the quick fit."""
    with blob_study(folder) as study:
        train(study, steps)
        here, there = on_both(lambda: predicted(study, 5))
        strokes = np.full(here.mask.shape, UNPAINTED, np.int16)
        strokes[4, 4:40], strokes[30, 4:40] = 0, 1

        def refitted():
            task, image = task_for(study), study.image_of(study.items.get(5))
            model = task.restore(study.versions.active())
            fit = finish(task.preview(model, image, Rect.of_shape(strokes.shape)))
            return finish(fit.refit(strokes)).mask

        return {
            "Masks, share of pixels": (here.mask != there.mask).mean(),
            "Masks, DHC": abs(here.score.dhc - there.score.dhc),
            "The quick fit, share of pixels": np.not_equal(*on_both(refitted)).mean(),
        }


def nuclei(folder, steps, side=768):
    """Counting with the starter, and then teaching it with strokes."""
    pixels = generate((side, side), 1, SlideSpec(0.3)).pixels
    folders = iter([folder / "here", folder / "there"])

    def counted():
        (own := next(folders)).mkdir(parents=True)
        with ki67_study(own, []) as study:
            study.catalogue.add([write_slide(own / "section.svs", pixels)])
            assert not count_slides(study)
            return np.array(whole(study, 1))

    here, there = on_both(counted)
    found = {"Counting, share of nuclei": abs(here - there).max() / there[0]}
    if steps:
        with Study(folder / "here" / "study") as study:
            mask = predicted(study, 1).mask
            strokes = np.full(mask.shape, UNPAINTED, np.int16)
            strokes[::8] = mask[::8]
            label(study, 1, strokes)
            train(study, steps)
            here, there = on_both(lambda: predicted(study, 1))
        found["The taught starter, share of pixels"] = (here.mask != there.mask).mean()
    return found


def whole_images(folder, steps, task, fine_tune):
    backbone = write_backbone(folder / "backbone")
    with marked_study(folder, TaskKind(task), 12, backbone, held_out=2) as study:
        change_options(study, replace(study.options.get(), fine_tune=fine_tune, augment=False))
        label_truly(study, range(1, 12))
        train(study, steps)
        assert bool(study.versions.active().config["tuned_for"]) == fine_tune
        here, there = on_both(lambda: predicted(study, 12))
    title = f"{task.capitalize()}{', fine-tuned' if fine_tune else ''}"
    return {
        f"{title}, probability": abs(here.classes.probability - there.classes.probability).max(),
        f"{title}, map": np.mean([abs(here.maps[k] - there.maps[k]) for k in there.maps]),
    }


def rounds_short_of_memory(folder, steps):
    """How often memory ran out before a version was made. The caller makes it scarce."""
    with blob_study(folder) as study, patch("dubito.learning.loop.RETRY_SECONDS", (0.01,) * 3):
        failures = [event for event in learn(study, steps) if isinstance(event, events.Failed)]
        assert all("ran out of memory" in failure.message for failure in failures), failures
        assert study.versions.active(), "No version was made."
    return len(failures)
