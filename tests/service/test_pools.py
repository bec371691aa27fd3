"""A patient's slides of one marker: one score, one row, and one signature."""

import csv
from dataclasses import replace

import pytest

from dubito.exchange.exports.study_export import export_study
from dubito.exchange.options import ExportChoices, ExportFormat
from dubito.quantify.pooling import best_hotspot, pooled
from dubito.quantify.scores import RegionScore
from dubito.service.cases import signing
from dubito.service.cases.current_slide import CurrentSlide
from dubito.service.cases.signing import Decision, Signature
from dubito.service.cases.worklist import ReviewPriority, cases_of, entry_of, list_cases
from dubito.service.session import Session
from tests.support.ki67 import census_of, truth

ACCEPTED = Signature(Decision.ACCEPTED, "signer")


@pytest.fixture
def session(counted_folder):
    """Slides 1 and 2 are a pool."""
    with Session.open(counted_folder) as opened:
        for slide_id in (1, 2):
            opened.study.slides.assign(slide_id, "Ann Smith", "Ki-67")
        yield opened


def shown(session, slide_id):
    current = CurrentSlide(session)
    current.select(slide_id)
    current.reload()
    return signing.result_to_sign(current)


def tables(session, folder, **options):
    export_study(session.study, ExportFormat.SCORES, folder, ExportChoices(**options))
    texts = [(folder / name).read_text("utf-8") for name in ("scores.csv", "slides.csv")]
    return [list(csv.DictReader(text.splitlines())) for text in texts]


def test_counts_are_added_up_and_percentages_are_not_averaged(counted):
    one = census_of(counted, 1).scored_slide.score

    def slide(amounts, mpp, spot):
        whole, hotspot = RegionScore("", amounts, 4e6, 0), RegionScore("", spot, 1, 0)
        return replace(one, basis=replace(one.basis, mpp=mpp), whole=whole, hotspot=hotspot)

    each = [slide([10, 0, 0, 90], 0.5, [1, 4, 0, 0]), slide([890, 10, 0, 0], 1, [200, 300, 0, 0])]
    score = pooled(each)
    found = {name: estimate.value for name, estimate in score.whole.estimates.items()}
    assert (found["index"], found["density"]) == pytest.approx((10, 200))
    assert score.mm2(score.whole.area_px) == pytest.approx(5)
    assert (best_hotspot(each), score.hotspot.nuclei) == (1, 500)
    assert pooled(each, waiting=2).whole.uncounted == 0.5


def test_a_pool_has_one_entry_one_row_and_one_signature(session, tmp_path):
    total, positive = map(sum, zip(truth("low"), truth("near"), strict=True))
    session.study.slides.assign(3, "Ann Smith", "ER")
    (case,) = cases_of(list_cases(session))
    assert (case.patient, len(case.pools)) == ("Ann Smith", 2)
    signing.sign(session, shown(session, 2), ACCEPTED)
    assert [slide.is_signed for slide in session.study.slides.all()] == [True, True, False]
    assert session.study.results.of(2)[0].index == pytest.approx(100 * positive / total)
    (row, _), slides = tables(session, tmp_path / "out")
    assert [row[name] for name in ("file", "patient", "marker", "status", "nuclei")] == [
        *("low.svs; near.svs", "Ann Smith", "Ki-67", "accepted", str(total))
    ]
    assert [int(slide["nuclei"]) for slide in slides[:2]] == [truth("low")[0], truth("near")[0]]
    pools, slides = tables(session, tmp_path / "hidden", pseudonyms=True)
    assert "Smith" not in str([pools, slides]) and pools[0]["patient"] == pools[1]["patient"] != ""


def test_a_slide_that_joins_a_signed_pool_changes_nothing_until_it_is_amended(session, tmp_path):
    signing.sign(session, shown(session, 1), ACCEPTED)
    signed = entry_of(list_cases(session), 1).score
    session.study.slides.assign(3, "Ann Smith", "Ki-67")
    (entry,) = list_cases(session)
    assert (entry.priority, entry.score, entry.slide.id) == (ReviewPriority.OTHER_SLIDES, signed, 3)
    (row,), _ = tables(session, tmp_path / "out")
    assert row["file"] == "low.svs; near.svs" and "slides have changed" in row["notes"]
    with pytest.raises(signing.DubitoError, match="Amend their result"):
        shown(session, 3)
    signing.amend(session, 3, "a third block")
    signing.sign(session, shown(session, 3), ACCEPTED)
    (entry,) = list_cases(session)
    assert entry.is_signed and entry.score.whole.nuclei > signed.whole.nuclei
    assert (entry.result.amends_id, entry.result.amended) == (1, "a third block")
