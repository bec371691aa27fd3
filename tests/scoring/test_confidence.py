from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st

from dubito.geometry import Rect
from dubito.quantify.confidence import NO_DOUBT_KEPT, CountEvidence, of_nuclei
from dubito.quantify.nuclei import Verdict, centroids
from dubito.quantify.rois import Region
from dubito.reports.slide_heat import heat_of
from dubito.study.cases.signed_results import Decision, Signature
from dubito.uncertainty.dhc import MaskConfidence, ObjectForecast
from dubito.uncertainty.object_forecast import expected_f1
from tests.support.ki67 import census_of, correct

shares = st.floats(0, 1, allow_subnormal=False)


@given(st.integers(5, 1000), shares, shares, shares, shares)
def test_the_dhc_of_a_count_is_that_of_a_mask(found, right, missed, misgraded, disputed):
    evidence = CountEvidence(found, *(found * s for s in (right, missed, misgraded, disputed)))
    sums = torch.tensor(evidence[:3], dtype=torch.float64)
    mask = MaskConfidence(*torch.tensor([1, 1 - misgraded, disputed], dtype=torch.float64))
    expected = mask.dhc(ObjectForecast(expected_f1(*sums), sums[0] + sums[2]))
    assert evidence.dhc == pytest.approx(float(expected), abs=1e-5)


def test_bare_glass_is_sure_unless_nuclei_seem_to_be_missed():
    assert CountEvidence().dhc == 1
    assert CountEvidence(found=1, right=0.2).dhc > 0.8
    assert CountEvidence(missed=8).dhc < 0.01


def test_doubtful_grades_lower_the_dhc_and_answers_raise_it(counted):
    clear = census_of(counted, 2).scored_slide
    dab = float(np.median(clear.nuclei()["stains"][clear.nuclei()["grade"] > 0, 1]))
    protocol = replace(counted.protocols.of(""), thresholds=(dab, 1.9, 2), learns=False)
    counted.protocols.set("", protocol)
    unclear = census_of(counted, 2).scored_slide
    assert 0.5 < unclear.score.dhc < clear.score.dhc < 1
    correct(counted, 2, centroids(unclear.doubtful()), Verdict.POSITIVE)
    assert census_of(counted, 2).scored_slide.score.dhc > unclear.score.dhc


def test_doubt_that_a_nucleus_is_there_is_no_doubt_of_its_grade(counted):
    grading, slide = census_of(counted, 2).inputs.grading, counted.slides.get(2)
    rows = counted.detections.near(slide, slide.bounds)[0].nuclei
    faint = rows[[grading.grade(rows)[0]["doubt"].argmin()]]
    faint["presence"] = 0.6
    graded, grades = grading.grade(faint)
    assert graded["doubt"][0] > 0.5
    assert of_nuclei(graded, grades, NO_DOUBT_KEPT, 1).misgraded < 0.05


def test_only_what_is_scored_has_a_say_and_signing_keeps_it(counted):
    dhc, field = census_of(counted, 2).scored_slide.least_confident()[0]
    box = shapely.box(field.x, field.y, field.right, field.bottom)
    counted.slides.set_regions(2, [Region(1, "Tumour", True, box)])
    scored = census_of(counted, 2).scored_slide
    assert [place for _, place in scored.least_confident()] == [field]
    assert scored.score.dhc == pytest.approx(dhc, abs=0.005)
    counted.results.sign(2, scored, Signature(Decision.ACCEPTED, "signer"), ())
    signed = counted.results.scored_slide(counted.results.of(2)[0])
    assert signed.score.dhc == scored.score.dhc
    assert [f.doubt.maps for f in signed.fields] == [f.doubt.maps for f in scored.fields]
    assert any(f.doubt.maps for f in signed.fields)


@pytest.mark.parametrize("downsample", [0.5, 1, 4, 32])
def test_a_doubtful_grade_glows_at_any_zoom_until_it_is_answered_or_left_out(counted, downsample):
    def heat_at_it():
        scored = census_of(counted, 1).scored_slide
        place = Rect(int(x / downsample), int(y / downsample), 1, 1)
        return float(heat_of(scored, place.grown(9), downsample, "entropy")[9, 9])

    rows = census_of(counted, 1).scored_slide.nuclei()
    faintest = rows[np.where(rows["grade"] > 0, rows["stains"][:, 1], 9).argmin()]
    x, y = faintest["x"], faintest["y"]
    sure = heat_at_it()
    counted.slides.set_thresholds(1, (float(faintest["stains"][1]), 1.9, 2))
    assert heat_at_it() > sure
    assert downsample > 4 or heat_at_it() == pytest.approx(np.log(2), abs=0.02)
    correct(counted, 1, (x, y), Verdict.POSITIVE)
    assert heat_at_it() <= sure
    counted.slides.set_regions(1, [Region(1, "Fold", False, shapely.Point(x, y).buffer(60))])
    assert heat_at_it() == 0
