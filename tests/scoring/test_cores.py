"""The cores of a microarray as slides of their own."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from dubito.errors import DubitoError
from dubito.quantify.microarray.cores import Core, Donor
from dubito.quantify.nuclei import Verdict, centroids
from dubito.quantify.rois import Region
from dubito.scoring.field_detector import count_slides
from dubito.scoring.slide_stains import stains_of
from dubito.study.cases.signed_results import Decision, Signature
from tests.support.clinical import write_slide
from tests.support.ki67 import census_of, correct, ki67_study, section

CORES = [
    Core(x=110, y=120, radius=100, place=(0, 0), name="A1"),
    Core(x=270, y=120, radius=100, place=(0, 1), name="A2"),
    Core(x=450, y=120, radius=100, place=(0, 2), name="A3", is_missing=True),
]
DONORS = {"A1": Donor("P7", "Ki-67"), "A2": Donor("P7", "Ki-67"), "A3": Donor("P8", "Ki-67")}


def inside(study, slide):
    rows = census_of(study, slide.id).scored_slide.nuclei()
    return {tuple(xy) for xy in centroids(rows[rows["is_inside"]])}


def test_cores_share_out_the_nuclei_and_nobodys_work_is_lost(tmp_path):
    with ki67_study(tmp_path, ["low"], field_side=384, whole_up_to=384) as study:
        [array] = study.slides.all()
        study.slides.set_regions(array.id, [Region(1, "Fold", False, shapely.box(0, 0, 60, 700))])
        count_slides(study)
        circles = shapely.union_all([shapely.Point(c.x, c.y).buffer(100, 24) for c in CORES[:2]])
        expected = {xy for xy in inside(study, array) if circles.contains(shapely.Point(xy))}
        correct(study, array.id, np.array(max(expected)), Verdict.POSITIVE)

        study.cores.store(array, CORES, DONORS)
        count_slides(study)
        first, second = study.slides.all()
        assert [s.name for s in (first, *study.slides.missing())] == [
            "low.svs · A1",
            "low.svs · A3",
        ]
        assert study.slides.pool_of(first) == [first, second]
        each = inside(study, first), inside(study, second)
        assert each[0] | each[1] == expected and not each[0] & each[1]
        assert [len(study.corrections.of(s.id)) for s in (array, first, second)] == [0, 0, 1]

        drawn = Region(1, "Tumour", True, shapely.box(200, 0, 400, 100))
        study.slides.set_regions(second.id, [drawn])
        study.cores.store(array, [], {})
        assert [s.id for s in study.slides.all()] == [array.id]
        assert len(study.corrections.of(array.id)) == 1
        study.cores.store(array, [CORES[0], replace(CORES[1], x=280)], DONORS)
        assert study.slides.regions(second.id) == (drawn,)
        assert [s.id for s in study.slides.all()] == [first.id, second.id]

        count_slides(study)
        scored = census_of(study, first.id).scored_slide
        study.results.sign(first.id, scored, Signature(Decision.ACCEPTED, "signer"), ())
        for cores, donors in (([], {}), ([replace(CORES[0], name="B1")], {}), (CORES, {})):
            with pytest.raises(DubitoError, match="A1 has a signed result"):
                study.cores.store(array, cores, donors)
        study.cores.store(array, [CORES[0], replace(CORES[1], x=230)], DONORS)
        first, second = study.slides.all()
        assert first.is_signed and first.outline.intersection(second.outline).area < 1e-6


def test_a_core_has_the_threshold_that_its_tissue_has_alone(tmp_path):
    array = np.random.default_rng(0).normal(243, 3, (600, 600, 3)).clip(0, 255).astype(np.uint8)
    field = array[150:450, 150:450]
    field[:, 90:] = section("low").pixels[:300, :210] * (0.96, 0.9, 0.85)  # A brown background.
    with ki67_study(tmp_path, []) as study:
        for name, pixels in (("alone", field.copy()), ("array", array)):
            study.catalogue.add([write_slide(tmp_path / f"{name}.svs", pixels)])
        alone, whole = study.slides.all()
        study.cores.store(whole, [Core(x=300, y=300, radius=175, name="A1")], {})
        own, of_array, of_core = (
            stains_of(study, slide).visible_dab for slide in (alone, whole, *study.cores.of(whole))
        )
        assert of_array < own - 0.02 and of_core == pytest.approx(own, abs=0.011)
