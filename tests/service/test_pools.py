"""A patient's slides of one marker: one score, one row, and one signature."""

import csv
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from shapely import box
from sqlalchemy import delete, insert, select, update

from dubito.errors import DubitoError
from dubito.exchange.exports.study_export import export_study
from dubito.exchange.options import ExportChoices, ExportFormat
from dubito.quantify.pooling import best_hotspot, pooled
from dubito.quantify.protocol import ScoringProtocol
from dubito.quantify.rois import Region
from dubito.quantify.scores import RegionScore
from dubito.reports import case_text, worklist_text
from dubito.service.cases import assigning, signing
from dubito.service.cases.current_slide import CurrentSlide
from dubito.service.cases.signing import Decision, Signature
from dubito.service.cases.worklist import ReviewPriority, cases_of, entry_of, list_cases
from dubito.service.images import add_images
from dubito.service.session import Session
from dubito.study.db import schema
from dubito.study.db.schema import counts, images, versions
from tests.support.ki67 import census_of, truth
from tests.support.synthetic import save

ACCEPTED = Signature(Decision.ACCEPTED, "signer")
OVERRIDDEN = Signature(Decision.OVERRIDDEN, "signer", "by eye", 7)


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


def test_each_part_of_a_specimen_has_its_own_score_until_a_person_joins_them(session, tmp_path):
    def pools():
        own = [e for e in list_cases(session) if e.slide.patient == "B26-0104"]
        return sorted((entry.slide.part, len(entry.members)) for entry in own)

    def add(*blocks):
        for block in blocks:
            pixels = np.random.default_rng([*block.encode()]).integers(0, 255, (64, 64, 3), "uint8")
            save(tmp_path / "week" / f"B26-0104_{block}_Ki67.png", pixels)
        add_images(session, [tmp_path / "week"], patterns=["auto"])
        return [slide for slide in session.study.slides.all() if slide.patient == "B26-0104"]

    add("A1", "A2")
    assigning.assign(session, [session.study.slides.get(3)], "b26-0104", "Ki67")
    assert pools() == [("A", 3)]
    slides = add("B1")
    assert pools() == [("A", 3), ("B", 1)] and session.study.slides.pool_of(slides[3]) == slides[3:]
    assert [row["part"] for row in tables(session, tmp_path / "t")[0]] == ["", "A", "B"]
    assigning.assign(session, slides, part="")
    add()
    assigning.read_names(session, None)
    assert pools() == [("", 4)]
    (table := tmp_path / "parts.csv").write_text("file,patient,part\ninflamed.svs,B26-0104,Left")
    add_images(session, [], patient_table=table)
    assert pools() == [("", 3), ("left", 1)]
    with pytest.raises(DubitoError, match="one letter"):
        assigning.assign(session, slides, part="Ann Smith")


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
    with pytest.raises(DubitoError, match="Amend their result"):
        shown(session, 3)
    signing.amend(session, 3, "a third block")
    signing.sign(session, shown(session, 3), ACCEPTED)
    (entry,) = list_cases(session)
    assert entry.is_signed and entry.score.whole.nuclei > signed.whole.nuclei
    assert (entry.result.amends_id, entry.result.amended) == (1, "a third block")


def test_a_slide_that_is_left_out_has_no_part_in_the_score(session):
    assigning.leave_out(session, [2], "folded")
    assert entry_of(list_cases(session), 1).score.whole.nuclei == truth("low")[0]
    signing.sign(session, shown(session, 1), ACCEPTED)
    assert session.study.results.of(2)[0].signature.decision is Decision.NOT_ASSESSABLE
    with pytest.raises(DubitoError, match="is signed"):
        assigning.leave_out(session, [2], None)
    signing.amend(session, 1, "another look")
    assigning.leave_out(session, [2], None)
    assigning.assign(session, [session.study.slides.get(1)], patient="Bob Jones")
    assert entry_of(list_cases(session), 1).result is None
    signing.give_up_amending(session, 1)
    entry = entry_of(list_cases(session), 1)
    assert entry.is_signed and [(s.patient, s.left_out) for s in entry.slides] == [
        *(("Ann Smith", None), ("Ann Smith", "folded"))
    ]


CHANGES = {
    "region": lambda study: study.slides.set_regions(2, [Region(1, "r", True, box(0, 0, 99, 99))]),
    "thresholds": lambda study: study.slides.set_thresholds(2, (0.3, 0.4, 0.6)),
    "scale": lambda study: study.tiler.set_scale([study.slides.get(2).image], 0.52),
    "protocol": lambda study: study.protocols.set("Ki-67", ScoringProtocol(cut_offs=(30,))),
    "slide": lambda study: study.slides.assign(3, " ann  SMITH", "mib-1"),
    "count": lambda study: study.detections.begin_afresh(2, 1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_what_has_changed_since_it_was_shown_is_not_signed(session, change):
    unsigned = shown(session, 1)
    CHANGES[change](session.study)
    for signature in (ACCEPTED, OVERRIDDEN):
        with pytest.raises(DubitoError, match="changed since"):
            signing.sign(session, unsigned, signature)
    assert not session.study.results.latest()


def test_a_partial_or_outdated_count_or_a_lost_file_is_not_accepted(session, tmp_path):
    def refused(words):
        with pytest.raises(DubitoError, match=words):
            signing.sign(session, shown(session, 1), ACCEPTED)

    study = session.study
    with study.database.writing() as connection:
        connection.execute(delete(counts).where(counts.c.case_id == 2))
    refused("partly counted")
    with study.database.writing() as connection:
        row = dict(connection.execute(select(versions)).one()._mapping) | {"id": 2}
        connection.execute(insert(versions), row)
        connection.execute(update(schema.study).values(active_version_id=2))
    refused("Count it again")
    other = tmp_path / "near.svs"
    with study.database.writing() as connection:
        connection.execute(update(images).where(images.c.id == 2).values(path=str(other)))
    refused("is missing")
    other.write_bytes(b"another slide")
    refused("has changed")


def test_a_failed_count_reads_like_no_result_and_cores_of_few_nuclei_come_last(session):
    (near,) = (entry for entry in list_cases(session) if entry.slide.id == 3)
    (member,), score = near.members, near.score

    def entry(nuclei, dhc, **basis):
        whole = replace(score.whole, amounts=[0, nuclei, 0, 0])
        own = replace(score, whole=whole, dhc=dhc, basis=replace(score.basis, **basis))
        return replace(near, members=(replace(member, score=own),))

    failed = entry(900, 0.9, is_scale_doubtful=True)
    listed = [failed, entry(900, 0.5), entry(900, 0.8), entry(300, 0.4), entry(1, 0.1)]
    assert sorted([*listed[2:], *listed[:2]], key=lambda each: each.rank) == listed
    assert [worklist_text.in_short(e) for e in (failed, listed[-1])] == ["No score", "1 nucleus"]
    assert case_text.headline(failed.score)[0] == "No score"
    for scrap in (listed[-1], entry(1, 0.1, stains=None)):
        assert worklist_text.priority_in_words(scrap) == "Too few nuclei"
        assert scrap.rank > listed[-2].rank
    assert entry(1, 0.1, is_scale_doubtful=True).rank < failed.rank


def test_names_tables_and_hands_give_patients_markers_and_splits(tmp_path, dubito):
    folder, study = tmp_path / "slides", tmp_path / "study"
    folder.mkdir()

    def add(*names, options=()):
        for name in names:
            save(
                folder / name,
                np.random.default_rng(list(name.encode())).integers(0, 255, (64, 64, 3), np.uint8),
            )
        return dubito("add", study, folder, *options).out

    def stored():
        with Session.open(study) as opened:
            slides = opened.study.slides.all()
            with opened.study.database.reading() as connection:
                groups = set(connection.scalars(select(schema.items.c.group_id)))
        return {s.name: (s.patient, s.marker, s.left_out is not None) for s in slides}, groups

    dubito("new", study, "--task", "segment", "--classes", "neg,pos", "--preset", "ihc-nuclei")
    assert "--pattern auto" in add("B24-01234_A1_Ki67.png", "b24-01234_A2_ki-67.png", "x.png")
    assert set(stored()[0].values()) == {("", "", False)}
    dubito("patients", study, "--pattern", "auto")
    (table := tmp_path / "t.csv").write_text("File;Accession;Stain\nx.png; b24-01234 ;pgr\n")
    add("B24-01234_A1_HE.png", "B24-09999_B1_ER.png", options=("--patients", table))
    dubito("patients", study, folder / "B24-09999_B1_ER.png", "--marker", "her-2")
    dubito("patients", study, "--pattern", "{patient}_*_{marker}")
    found, groups = stored()
    assert sorted(found.values()) == [
        ("B24-01234", "H&E", True),
        *[("B24-01234", "Ki-67", False)] * 2,
        ("B24-01234", "PR", False),
        ("B24-09999", "HER2", False),
    ]
    assert len(groups) == 2
    dubito("pack", study, "--out", tmp_path / "a.dubito")
    with zipfile.ZipFile(tmp_path / "a.dubito") as pack:
        content = b"".join(map(pack.read, pack.namelist()))
    assert b"Case 2" in content and b"24-01234" not in content and b"{patient}" not in content
