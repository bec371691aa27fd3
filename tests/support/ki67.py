"""Generated Ki-67 sections with known nuclei, and studies of them."""

from functools import cache

import cv2
import imagecodecs
import numpy as np

from dubito.scoring.slide_loader import SlideLoader
from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from tests.support.clinical import write_repeating_slide, write_slide
from tests.support.generated_slide import LYMPHOCYTE, POSITIVE, SlideSpec, generate

SECTIONS = {
    "low": ((768, 768), 1, SlideSpec(0.04)),
    "near": ((768, 1024), 2, SlideSpec(0.15, hot=0.5)),
    "inflamed": ((768, 768), 3, SlideSpec(0.6, lymphocytes=0.2)),
}


@cache
def section(name):
    return generate(*{**SECTIONS, "block": ((1024, 1024), 0, SlideSpec())}[name])


def write_repeated(path, across):
    """A slide of so many copies of the section "block" each way."""

    @cache
    def encoded(downsample, row, column):
        side = 1024 // downsample
        small = cv2.resize(section("block").pixels, (side, side), interpolation=cv2.INTER_AREA)
        tile = np.tile(small, (downsample, downsample, 1))[256 * row :, 256 * column :]
        return imagecodecs.jpeg8_encode(np.ascontiguousarray(tile[:256, :256]), level=90)

    side = across * 1024
    return write_repeating_slide(
        path, side, side, 0.5, lambda step, y, x: encoded(step, y % 4, x % 4)
    )


def truth(name, inside=lambda x, y: x >= 0):
    """How many nuclei there are, and how many of them are positive."""
    x, y, kind = section(name).cells.T
    return int(inside(x, y).sum()), int((inside(x, y) & (kind == POSITIVE)).sum())


def lymphocytes(name):
    cells = section(name).cells
    return cells[cells[:, 2] == LYMPHOCYTE, :2]


def ki67_study(folder, names, classes=(), **settings):
    study = create_study(
        folder / "study", classes, Settings(**settings), preset_named("ihc-nuclei")
    )
    study.catalogue.add(
        [write_slide(folder / f"{name}.svs", section(name).pixels) for name in names]
    )
    return study


def census_of(study, slide_id):
    return SlideLoader(study).scorer(study.slides.get(slide_id))


def whole(study, slide_id):
    roi = SlideLoader(study).scored_slide(study.slides.get(slide_id)).score.whole
    return roi.nuclei, roi.positive


def correct(study, slide_id, places, verdict):
    scorer = census_of(study, slide_id)
    rows = [scorer.scored_slide.nucleus_at(*place) for place in np.reshape(places, (-1, 2))]
    study.corrections.add(slide_id, [scorer.correction(row, verdict) for row in rows], "test")
