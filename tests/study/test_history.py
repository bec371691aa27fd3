"""Undo, raters, answers that are no label, and classes that change."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb2lab
from sklearn.metrics import cohen_kappa_score

from dubito.editing.draft import Proposal
from dubito.editing.findings import ABSENT, PRESENT, UNSURE
from dubito.editing.merges import merged_findings
from dubito.editing.raster import NOT_SURE, UNPAINTED
from dubito.errors import DubitoError
from dubito.evaluation.plateau import labels_without_gain
from dubito.evaluation.rater_agreement import rater_pairs
from dubito.exchange.exports.study_export import export_study
from dubito.exchange.imports.label_tables import import_tables
from dubito.exchange.imports.labels import import_labels
from dubito.exchange.imports.survey import survey_files
from dubito.exchange.options import ExportFormat
from dubito.geometry import Rect
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.query_selection.queries import choose_queries
from dubito.study.classes import with_added
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission, RoundMetrics
from dubito.study.settings import TaskKind, class_colour
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split, Status, View
from tests.support.marked import NAMES, label_truly, marked_study, truth
from tests.support.synthetic import label, save, truth_of
from tests.support.training import learn

SIDE = 16
corners = st.integers(0, SIDE - 1)
paints = st.tuples(corners, corners, st.integers(1, 9), st.sampled_from([NOT_SURE, 0, 1, 2]))
others = st.sampled_from(["undo", "undo", "redo", "restart", "submit"])


@given(st.lists(paints | others, max_size=30))
def test_gestures_undo_and_restarts_follow_a_list_of_pictures(steps):
    """The model is every picture so far, and the place among them."""
    predicted = (np.indices((SIDE, SIDE)).sum(0) % 3).astype(np.int16)
    pictures, place, stored = [np.full_like(predicted, UNPAINTED)], 0, None
    with TemporaryDirectory() as scratch:
        study = Study.create(Path(scratch, "s"), ["a", "b"])
        study.catalogue.add([save(Path(scratch, "i.png"), predicted.astype(np.uint8))])
        opened = study.drafts.open(study.items.get(1))
        for step in [*steps, "restart", "submit"]:
            draft = opened.draft
            if step == "undo":
                draft.undo()
                place = max(0, place - 1)
            elif step == "redo":
                draft.redo()
                place = min(len(pictures) - 1, place + 1)
            elif step == "submit":
                proposal = Proposal(None, predicted)
                answer = LabelSubmission(
                    draft.corrected(proposal), "a", Origin.DRAWN, SelectionReason.REVIEW
                )
                study.drafts.submit(opened, answer)
                stored = np.where(pictures[place] == UNPAINTED, predicted, pictures[place])
                is_filled = place and (stored != pictures[place]).any()
                pictures = [*pictures[: place + 1 if is_filled else place], stored]
                place = len(pictures) - 1
            elif step != "restart":
                box = Rect(*step[:3], step[2]).clipped(draft.bounds)
                draft.paint(box, np.ones(box.shape, bool), step[3])
                draft.end_gesture()
                (picture := pictures[place].copy())[box.slices] = step[3]
                if (picture != pictures[place]).any():
                    pictures[place + 1 :], place = [picture], place + 1
            if step in ("restart", "submit"):
                study.close()
                study = Study(Path(scratch, "s"))
                opened = study.drafts.open(study.items.get(1))
            else:
                study.drafts.save(opened)
            assert (opened.draft.strokes == pictures[place]).all()
            if stored is not None:
                assert (study.labels.raster(study.items.get(1).revision_id) == stored).all()
                assert opened.draft.touched or (pictures[place] == stored).all()
        study.close()


def listed(study, view, rater=""):
    return study.queues.review(Filter(view=view, rater=rater))


def test_a_disagreement_stays_until_it_is_settled_and_then_stays_settled(study):
    for item in study.items.several([1, 2]):
        label(study, item.id)
        assert item.id in listed(study, View.SECOND, "B") and not listed(study, View.SECOND, "test")
        theirs = np.roll(truth_of(item), 12 * (item.id == 2), 0)
        study.labels.submit(
            item.id, second := LabelSubmission(theirs, "B", Origin.DRAWN, SelectionReason.REVIEW)
        )
    ours = truth_of(item)
    dice = 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())
    (pair,) = rater_pairs(study)
    assert (pair.n, pair.disagreements, pair.value) == (2, 1, pytest.approx((1 + dice) / 2))
    assert listed(study, View.DISPUTES) == [2] and not listed(study, View.SECOND, "B")
    study.labels.restore(study.items.get(2), study.labels.history(2)[0], "C")
    study.labels.submit(2, replace(second, rater="D"))
    assert (study.labels.raster(study.items.get(2).revision_id) == ours).all()
    assert not listed(study, View.DISPUTES) and rater_pairs(study)[1] == pair


def test_only_unswayed_answers_are_opinions(tmp_path):
    def say(rater, class_id, choice=SelectionReason.REVIEW, amends=False):
        findings = {class_id: PRESENT} if class_id else dict.fromkeys([1, 2, 3], UNSURE)
        study.labels.submit(
            1, LabelSubmission(findings, rater, Origin.DRAWN, choice, amends=amends)
        )
        return study.items.get(1)

    with marked_study(tmp_path, TaskKind.CLASSIFY, 13) as study:
        say("A", 2)
        say("A", 1, amends=True)
        assert say("C", None, SelectionReason.SECOND_OPINION).rater == "A"
        assert say("B", 2, SelectionReason.SECOND_OPINION).is_disputed
        merge(study, 2, 1)
        assert not listed(study, View.DISPUTES)
        merge(study, 2, None)
        assert listed(study, View.DISPUTES) and not say("B", 1, amends=True).is_disputed
        assert rater_pairs(study)[0].disagreements == 1


def test_a_second_opinion_s_draft_shows_to_its_rater_alone(trained):
    opened = trained.drafts.open(trained.items.get(1).for_second_opinion("B"))
    opened.draft.paint(opened.draft.bounds, np.ones((64, 64), bool), 1)
    opened.draft.end_gesture()
    trained.drafts.save(opened)
    item = trained.items.get(1)
    assert (trained.drafts.open(item).draft.strokes == truth_of(item)).all()
    assert trained.drafts.open(item.for_second_opinion("B")).draft.strokes.all()
    assert 1 not in listed(trained, View.SECOND, "C")


def test_kappa_of_two_tables_counts_the_rows_on_which_they_agree(tmp_path):
    said = np.random.default_rng(0).integers(3, size=(2, 36))
    said[1, :20] = said[0, :20]
    with marked_study(tmp_path, TaskKind.CLASSIFY) as study:
        for rater, theirs in zip("AB", said, strict=True):
            rows = (f"m{k:03d}.png,{NAMES[c]}" for k, c in enumerate(theirs, 1))
            (tmp_path / "t.csv").write_text("\n".join(["file,label", *rows]))
            import_tables(study, [tmp_path / "t.csv"], rater)
        (pair,) = rater_pairs(study)
        assert (pair.n, pair.value) == (36, pytest.approx(cohen_kappa_score(*said)))
        assert len(listed(study, View.DISPUTES)) == (said[0] != said[1]).sum()


def test_a_question_heads_the_review_queue_and_leaves_the_label_queue(trained):
    choose_queries(trained)
    asked, unusable = trained.queues.label(Filter())[:2]
    for item_id in (1, asked):
        trained.notes.add(item_id, Status.REFERRED, "A", "Fold?")
    trained.notes.add(unusable, Status.UNUSABLE, "A")
    assert listed(trained, View.ALL)[:2] == [1, asked] and unusable not in listed(trained, View.ALL)
    assert not {asked, unusable} & set(trained.queues.label(Filter()))
    assert len(trained.labels.in_force(Split.TRAIN)) == 3
    label(trained, asked)
    assert listed(trained, View.QUESTIONS) == [1]


def merge(study, old, new):
    rows = study.class_list.rows
    study.class_list.change([replace(r, merged_into=new) if r.id == old else r for r in rows])


def test_merging_classes_keeps_labels_and_drafts_and_can_be_undone(trained):
    trained.class_list.change(with_added(trained.class_list.rows, "other"))
    opened = trained.drafts.open(trained.items.get(4))
    opened.draft.paint(opened.draft.bounds, truth_of(opened.item) > 0, 1)
    opened.draft.end_gesture()
    trained.drafts.save(opened)
    export_study(trained, ExportFormat.MASKS, out := trained.folder.parent / "out")
    merge(trained, 1, 2)
    assert import_labels(trained, survey_files(trained, [out / "masks"]), "test").unchanged == 6
    item = trained.items.get(1)
    assert (trained.labels.raster(item.revision_id) == 2 * truth_of(item)).all()
    assert (
        trained.drafts.open(opened.item).draft.strokes.clip(0) == 2 * truth_of(opened.item)
    ).all()
    assert learn(trained, steps=1) and model_in_use(trained)[0].figures.audit_mean > 0.9
    with pytest.raises(DubitoError, match="class that stays"):
        merge(trained, 2, 1)
    merge(trained, 1, None)
    assert (trained.labels.raster(trained.labels.history(1)[0].id) == truth_of(item)).all()


def test_a_model_of_whole_images_learns_afresh_after_a_merge(tmp_path, small_backbone):
    with marked_study(tmp_path, TaskKind.CLASSIFY, backbone=small_backbone) as study:
        label_truly(study, range(1, 37))
        learn(study)
        merge(study, 2, 3)
        assert study.versions.active() is None
        learn(study)
        assert model_in_use(study)[0].figures.audit_mean == 1
        for found in study.labels.in_force():
            assert found.class_ids == [{2: 3}.get(k, k) for k in truth(found.item_id, True)]


@pytest.mark.parametrize(("other", "joint"), [(PRESENT,) * 2, (UNSURE,) * 2, (ABSENT,) * 2])
def test_a_merged_finding_is_absent_only_if_both_were(other, joint):
    for findings in ({1: ABSENT, 2: other}, {1: other, 2: ABSENT}):
        assert merged_findings(findings, {2: 1}) == {1: joint}


def test_the_hint_comes_when_accuracy_is_flat_and_not_while_it_rises():
    def history(accuracy):
        return [
            RoundMetrics(n, 1, audit_count=10, audit_mean=accuracy(n)) for n in range(10, 160, 10)
        ]

    assert labels_without_gain(history(lambda n: min(0.9, n / 60))) == 50
    assert labels_without_gain(history(lambda n: n / 200)) is None
    assert labels_without_gain(history(lambda n: 0.9)[:5]) is None


@pytest.mark.parametrize(
    "sight",
    [  # Machado, Oliveira and Fernandes (2009): no red, no green and no blue cones.
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    ],
)
def test_class_colours_stay_apart_for_the_colour_blind(sight):
    rgb = np.array([list(bytes.fromhex(class_colour(k)[1:])) for k in range(8)]) / 255
    lab = rgb2lab((rgb**2.2 @ np.transpose(sight)).clip(0, 1) ** (1 / 2.2))
    assert np.linalg.norm(lab[:, None] - lab, axis=2)[np.triu_indices(8, 1)].min() > 15
