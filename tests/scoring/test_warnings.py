"""What keeps a case's number from being taken as it is, and what must not change it."""

from dataclasses import asdict, replace

import numpy as np
from sqlalchemy import update

from dubito.exchange.imports.add_images import add_images
from dubito.images.nuclear_channel import nuclear_channel
from dubito.prediction.inputs import open_image
from dubito.quantify.stain_site import Refusal
from dubito.reports.case_text import caveats
from dubito.scoring.field_detector import count_slides
from dubito.scoring.worklist import flaw
from dubito.study.db.schema import cases
from tests.support.ki67 import census_of, ki67_study, section
from tests.support.synthetic import save


def picture():
    return section("near").pixels[:256, :256]


def score_of(study):
    count_slides(study)
    return census_of(study, 1).scored_slide.score


def test_a_chosen_colour_is_not_taken_from_a_brightfield_section():
    assert nuclear_channel(open_image(picture()), "Blue") is None


def test_grey_that_was_saved_as_colour_is_not_graded(tmp_path):
    with ki67_study(tmp_path, []) as study:
        add_images(study, [save(tmp_path / "a.png", np.repeat(picture()[..., :1], 3, axis=2))])
        assert flaw(score := score_of(study)) == "Not DAB?" and score.whole.index is None


def test_a_slide_that_is_refused_for_its_stain_is_not_said_to_have_too_few_nuclei(tmp_path):
    with ki67_study(tmp_path, []) as study:
        add_images(study, [save(tmp_path / "a.png", picture())])
        score = score_of(study)
    score = replace(score, basis=replace(score.basis, refusal=Refusal.NOT_DAB))
    assert score.whole.nuclei < score.basis.least_nuclei
    said = caveats(score)
    assert "haematoxylin and DAB" in said[0] and not any("Too few" in words for words in said)


def test_a_typed_scale_that_looks_wrong_stands_beside_the_score(tmp_path):
    with ki67_study(tmp_path, []) as study:
        add_images(study, [save(tmp_path / "a.png", picture())])
        study.tiler.set_scale(study.catalogue.images(), 40)
        score = score_of(study)
    assert flaw(score) == "Wrong scale?" and any("Check the scale" in c for c in caveats(score))


def test_the_automatic_threshold_reaches_cases_whose_stains_had_none(tmp_path):
    with ki67_study(tmp_path, []) as study:
        add_images(study, [save(tmp_path / "a.png", picture())])
        stains = score_of(study).basis.stains
        earlier = {k: v for k, v in asdict(stains).items() if k != "visible_dab"}
        with study.slides._database.writing() as connection:
            connection.execute(update(cases).values(stains=earlier | {"is_foreign": True}))
        assert flaw(score_of(study)) == "Not DAB?"
        study.protocols.set("", replace(study.protocols.of(), thresholds=(None, 0.4, 0.6)))
        assert score_of(study).basis.stains == stains
