import json
from dataclasses import replace

import pytest
import shapely

from dubito.errors import DubitoError
from dubito.exchange.exports.score_columns import score_cells
from dubito.exchange.imports.marked_cells import read_marked_cells
from dubito.quantify.nuclei import Verdict
from dubito.quantify.rois import Region
from dubito.reports import case_text, worklist_text
from dubito.service.cases import signing
from dubito.service.cases.auditing import open_audit
from dubito.service.cases.current_slide import CurrentSlide
from dubito.service.cases.reference_audits import audit_from_table
from dubito.service.cases.signing import Decision, Signature
from dubito.service.cases.worklist import ReviewPriority, entry_of, list_cases
from dubito.service.session import Session
from dubito.study.db.deidentify import copy_in_memory, write_anonymous
from tests.benchmarks.data import table_in
from tests.support.audits import answer_truly, true_index, write_points
from tests.support.ki67 import correct, lymphocytes

UPPER = Region(1, "Tumour", True, shapely.box(0, 0, 768, 700))


@pytest.fixture
def session(counted):
    counted.slides.assign(3, "P1", "Ki-67")
    return Session(counted)


def pool(session, slide_id=3):
    return entry_of(list_cases(session), slide_id)


def is_near(estimate, truth):
    """The frames follow the file's bytes, and the interval itself may miss one draw in twenty."""
    return abs(estimate.value - truth) < estimate.high - estimate.low < 30


def sign(session, slide_id=3, vouches=False):
    current = CurrentSlide(session)
    current.select(slide_id)
    current.reload()
    accepted = Signature(Decision.ACCEPTED, "signer")
    signing.sign(session, signing.result_to_sign(current), accepted, vouches)


def test_ten_frames_give_the_interval_and_teach_only_once_signed(session, counted, tmp_path):
    answer_truly(open_audit(session, 3), 9, "Zebedee")
    assert pool(session).score.audit is None and pool(session).audit.answered == 9
    with pytest.raises(DubitoError, match="None can be skipped"):
        open_audit(session, 3).answer(10, [], "Zebedee")
    answer_truly(open_audit(session, 3), 13, "Zebedee")
    entry = pool(session)
    audit = entry.score.audit
    assert (audit.frames, audit.raters, entry.priority) == (10, ("Zebedee",), ReviewPriority.CLEAR)
    assert is_near(audit.estimate, true_index("inflamed"))
    assert not counted.corrections.of(3)
    sides = {(0.1,): "Clearly above", (98, 99): "Clearly below", (0.1, 99): "Between cut-offs"}
    for cut_offs, side in (*sides.items(), ((), "Checked")):
        listed = replace(entry, protocol=replace(entry.protocol, cut_offs=cut_offs))
        assert worklist_text.priority_in_words(listed) == side

    sign(session)
    assert pool(session).result.index == audit.estimate.value != entry.score.whole.index.value
    assert Verdict.IGNORED in {correction.verdict for correction in counted.corrections.of(3)}
    with pytest.raises(DubitoError, match="is signed"):
        open_audit(session, 3)
    with copy_in_memory(counted.database) as copy:
        files = {image.id: image.file for image in counted.catalogue.images()}
        write_anonymous(copy, files, tmp_path / "packed.db")
    assert b"Zebedee" not in (tmp_path / "packed.db").read_bytes()

    signing.amend(session, 3, "more frames")
    answer_truly(open_audit(session, 3), 20)
    assert pool(session).score.audit.frames == 20
    signing.give_up_amending(session, 3)
    signing.amend(session, 3, "again")
    assert (pool(session).score.audit, pool(session).audit.answered) == (audit, 13)


def test_only_other_regions_or_slides_take_the_interval_away(session, counted):
    answer_truly(first := open_audit(session, 3), 20)
    audit = pool(session).score.audit
    correct(counted, 3, lymphocytes("inflamed")[:3], Verdict.IGNORED)
    counted.slides.set_thresholds(3, (1.5, 1.6, 1.7))
    assert pool(session).score.audit == audit and open_audit(session, 3).frames == first.frames

    counted.slides.set_regions(3, [UPPER])
    assert pool(session).score.audit is None and pool(session).audit.is_outdated
    narrower = open_audit(session, 3)
    assert 14 <= sum(map(narrower.is_answered, range(20))) < 20
    assert all(UPPER.geometry.covers(frame.scored) for frame in narrower.frames)
    counted.slides.set_regions(3, [])
    assert pool(session).score.audit == audit

    counted.slides.assign(1, "P1", "Ki-67")
    assert pool(session).score.audit is None
    answer_truly(both := open_audit(session, 1), 20)
    assert {frame.slide_id for frame in both.frames[:20]} == {1, 3}
    estimate = pool(session).score.audit.estimate
    assert is_near(estimate, true_index("low", "inflamed"))
    counted.detections.begin_afresh(3, 1)
    assert open_audit(session, 3).progress.index.estimate == estimate


def test_what_has_no_finished_index_is_refused(session, counted):
    counted.detections.begin_afresh(1, 1)
    with pytest.raises(DubitoError, match="not fully counted"):
        open_audit(session, 1)
    counted.slides.assign(2, "P2", "HER2")
    with pytest.raises(DubitoError, match="nuclear stain"):
        open_audit(session, 2)


def test_a_table_is_marked_replaces_no_person_and_teaches_nothing(session, counted, tmp_path):
    table = write_points(tmp_path / "points.csv", "low", "inflamed")
    answer_truly(open_audit(session, 1), 1)
    report = audit_from_table(session, table, frames=500)
    (found,) = report.audits
    assert found.index.is_exact and found.index.estimate.value == pytest.approx(
        true_index("inflamed")
    )
    assert found.index.is_from_table and not found.index.confirms_positive
    person, unnamed = (problem.reason for problem in report.problems)
    assert "A person has answered" in person and "does not name it" in unnamed
    counted.slides.set_regions(3, [UPPER])
    assert pool(session).score.audit is None
    (inside,) = audit_from_table(session, table, frames=500).audits
    assert inside.index.cells < found.index.cells
    sign(session)
    assert pool(session).score.audit.is_from_table and not counted.corrections.of(3)
    assert worklist_text.in_short(pool(session)).endswith("%, from a table")


def test_the_command_gives_the_result_to_the_table_of_scores(dubito, counted_folder, tmp_path):
    table = write_points(tmp_path / "points.csv", "inflamed")
    first, second = (
        json.loads(
            dubito("audit", counted_folder, "--reference", table, "--json", "--seed", seed).out
        )[0]
        for seed in (1, 2)
    )
    assert first["positive_percent"] != second["positive_percent"]
    dubito("export", counted_folder, "--format", "scores", "--out", tmp_path / "out")
    unchecked, _, row = table_in(tmp_path / "out" / "scores.csv")
    names = "positive_percent", "positive_percent_low", "positive_percent_high", "count_percent"
    assert [float(row[name]) for name in names] == [second[name] for name in names]
    assert row["audit"] == "answered from a table of marked cells" and not row["audited_by"]
    assert (unchecked["audit"], unchecked["positive_percent_low"]) == ("not checked", "")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("low.svs,5,5,brown", "not plain: “brown”"),
        ("low.svs,5000,5,positive", "Line 2 .* outside the 768"),
        ('low.svs,"1,204",5,positive', "Line 2 .* “1,204” for x"),
        ("low.svs,5,5,other", "marks no cell as “positive”"),
        *(
            (f"low.svs,5,5,positive\nlow.svs,7,7,{label}\nlow.svs,9,9,negative", "not plain")
            for label in ("postive", "Ki67+", "weak", "2", "not positive", "Tumor", "lymphoma")
        ),
        ("other.svs,5,5,positive\nother.svs,9,9,Lymphocyte", "names no image"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(session, tmp_path, row, cause):
    (tmp_path / "points.csv").write_text(f"file,x,y,label\n{row}\n")
    with pytest.raises(DubitoError, match=cause):
        audit_from_table(session, tmp_path / "points.csv")


def test_the_usual_wordings_of_labels_are_read(counted, tmp_path):
    positive = "Positive.", "weak positive", "pos", "1+", "Tumor: Positive", "Tumor: 3+"
    negative, other = ("neg", "negative_tumour_cell"), ("Stroma: Positive", "non-tumor", "TIL")
    rows = [f"low.svs,5,5,{label}" for label in (*positive, *negative, *other)]
    (tmp_path / "points.csv").write_text("\n".join(["file,x,y,label", *rows]))
    marked = read_marked_cells(counted, tmp_path / "points.csv")
    assert marked.by_image[1]["is_positive"].tolist() == [True] * 6 + [False] * 2
    assert marked.other_labels.total() == 3


def answer_all(session, verdict, frames=10):
    audit = open_audit(session, 3)
    for number in range(frames):
        audit.answer(number, [c._replace(verdict=verdict) for c in audit.cells(number)], "reader")


def test_frames_after_the_last_look_teach_nothing(session, counted):
    audit = open_audit(session, 3)
    answer_truly(audit, 10)
    for number in range(10, 19):
        audit.answer(number, audit.cells(number), "reader")
    sign(session)
    assert {c.verdict for c in counted.corrections.of(3)} == {Verdict.IGNORED}


def test_an_amended_audit_takes_back_what_it_taught(session, counted):
    counted.slides.assign(2, "P2", "Ki-67")
    correct(counted, 3, lymphocytes("inflamed")[:1], Verdict.IGNORED)
    own, other = (pool(session, k).score for k in (3, 2))
    answer_truly(open_audit(session, 3), 10)
    sign(session)
    taught = [c.xy for c in counted.corrections.of(3)]
    assert len(taught) > 5 and pool(session, 2).score.basis.lessons_from

    signing.amend(session, 3, "wrong answers")
    assert (pool(session).score.whole, pool(session).score.corrections) == (own.whole, 1)
    assert pool(session, 2).score == other
    signing.give_up_amending(session, 3)
    assert [c.xy for c in counted.corrections.of(3)] == taught

    signing.amend(session, 3, "wrong answers")
    audit = open_audit(session, 3)
    for number in range(10):
        kept = zip(audit.cells(number), audit.frames[number].cells, strict=True)
        said = [grey if c.verdict is Verdict.IGNORED else c for c, grey in kept]
        audit.answer(number, said, "reader")
    sign(session)
    assert [c.verdict for c in counted.corrections.of(3)].count(Verdict.IGNORED) == 1
    assert pool(session).result.pool_score.corrections == 1


def test_frames_that_contradict_the_count_teach_only_if_the_signer_vouches(session, counted):
    answer_all(session, Verdict.NEGATIVE)
    assert "far lower" in case_text.contradiction(pool(session).score)
    sign(session)
    assert worklist_text.in_short(pool(session)).endswith("%, audited")
    assert not counted.corrections.of(3)
    signing.amend(session, 3, "sure")
    sign(session, vouches=True)
    assert counted.corrections.of(3)
    sign(session, 1)
    assert worklist_text.in_short(pool(session, 1)).endswith("%, not checked")


def test_frames_with_no_tumour_give_no_score(session, counted):
    counted.slides.assign(3, "P1", "ER")
    answer_all(session, Verdict.IGNORED)
    entry = pool(session)
    assert worklist_text.priority_in_words(entry) == "No tumour seen"
    assert worklist_text.in_short(entry) == case_text.full_headline(entry.score)[0] == "No score"
    row = score_cells(entry.score, None, ())
    assert row["audit_frames"] == 10 and not {"positive_percent", "allred", "h_score"} & {*row}
    with pytest.raises(DubitoError, match="held no tumour cell"):
        sign(session)


def test_passing_every_frame_as_negative_is_noticed_on_a_low_count_too(session):
    audit = open_audit(session, 1)
    for number in range(20):
        audit.answer(number, audit.cells(number), "reader")
    score = pool(session, 1).score
    assert score.whole.index.value < 6 and score.audit_contradicts_count
