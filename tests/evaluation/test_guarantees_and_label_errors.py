"""Guarantees, suspected labels, unfamiliar images and reports, on whole studies."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from dubito.editing.findings import UNSURE, with_present
from dubito.errors import DubitoError
from dubito.evaluation import guarantees
from dubito.evaluation.guarantee_text import statement
from dubito.evaluation.label_errors import find_suspects, rank_labels
from dubito.evaluation.mask_metrics import evaluate
from dubito.exchange.exports.study_export import export_study
from dubito.exchange.imports.labels import import_labels
from dubito.exchange.imports.survey import survey_files
from dubito.exchange.options import ExportFormat
from dubito.learning.task import CrossCheck
from dubito.learning.tasks.segment.task import SegmentTask
from dubito.reports.assessment import assess
from dubito.reports.documents import write_report
from dubito.study.ranking.guarantee_attempts import AttemptState
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split, Status, View
from tests.support.marked import label_truly, truth
from tests.support.synthetic import blobs, label, save, truth_of, write_blobs
from tests.support.training import learn


def listed(study, view):
    return study.queues.review(Filter(view=view))


def answer(study, item_id, present):
    findings = with_present(present, [1, 2, 3], study.settings.exclusive)
    study.labels.submit(
        item_id, LabelSubmission(findings, "test", Origin.DRAWN, SelectionReason.SPOT_CHECK)
    )


def checked(study, checks=40, error=0.2):
    guarantees.begin(study, guarantees.offer(study), error, checks)
    label_truly(study, listed(study, View.CHECKS))
    return guarantees.conclude(study)


def by_model(study):
    return [k for k in study.labels.in_force() if k.origin == Origin.MODEL]


@pytest.fixture
def sure(well_taught):
    with Study(well_taught("classify")) as study:
        yield study


@pytest.mark.parametrize("task", ["classify", "multilabel"])
def test_accepted_answers_are_the_model_s_and_can_be_taken_back(well_taught, task):
    with Study(well_taught(task)) as study:
        attempt, newest = checked(study), study.labels.newest_id()
        before = [study.labels.in_force(split) for split in Split]
        assert "at most 20% are wrong, with 95% confidence" in statement(study).headline
        assert guarantees.accept(study) == attempt.passed.unchecked == len(by_model(study)) > 20
        assert all(
            tuple(k.class_ids) == truth(k.item_id, task == "classify") for k in by_model(study)
        )
        assert [study.labels.in_force(split) for split in Split] == before
        assert study.labels.newest_id() == newest
        assert listed(study, View.ALL) == listed(study, View.LEFT)
        answer(study, corrected := by_model(study)[0].item_id, (1,))
        assert guarantees.take_back(study, "test") == attempt.passed.unchecked - 1
        assert not by_model(study) and study.items.get(corrected).revision_id


def test_no_result_shows_before_the_last_check(sure):
    guarantees.begin(sure, guarantees.offer(sure), 0.2, 40)
    label_truly(sure, listed(sure, View.CHECKS)[1:])
    assert statement(sure).headline == "39 of 40 spot checks are answered."
    for refused in (guarantees.conclude, guarantees.accept):
        with pytest.raises(DubitoError):
            refused(sure)
    with pytest.raises(DubitoError, match="under way"):
        guarantees.begin(sure, guarantees.offer(sure), 0.2, 20)


@pytest.mark.parametrize("how", ["wrong", "skipped", "unsure"])
def test_checks_that_do_not_confirm_the_model_give_no_guarantee(sure, how):
    guarantees.begin(sure, guarantees.offer(sure), 0.2, 40)
    unsure = LabelSubmission(
        dict.fromkeys([1, 2, 3], UNSURE), "test", Origin.DRAWN, SelectionReason.SPOT_CHECK
    )
    for item_id in listed(sure, View.CHECKS):
        if how == "wrong":
            answer(sure, item_id, truth(item_id + 1, True))
        elif how == "skipped":
            sure.notes.add(item_id, Status.SKIPPED, "test")
        else:
            sure.labels.submit(item_id, unsure)
    assert guarantees.conclude(sure).state is AttemptState.FAILED
    assert "Teach the model more" in statement(sure).details[-1]
    with pytest.raises(DubitoError, match="no guarantee"):
        guarantees.accept(sure)


def test_each_further_attempt_spends_confidence(sure):
    guarantees.begin(sure, guarantees.offer(sure), 0.2, 40)
    guarantees.give_up(sure)
    assert checked(sure).plan.risk == 0.025
    assert "92.5% confidence" in statement(sure).headline


def test_a_guarantee_says_when_its_version_or_items_change(sure):
    version_id = checked(sure).plan.version_id
    learn(sure)
    assert "is in use now, and is not covered" in " ".join(statement(sure).details)
    covered = [k.item_id for k in sure.guarantee_attempts.acceptable()]
    label_truly(sure, covered[:1])
    assert "Items that have left it" in " ".join(statement(sure).details)
    guarantees.accept(sure)
    assert sure.labels.history(covered[1])[-1].version_id == version_id
    guarantees.take_back(sure, "test")
    label_truly(sure, covered[3:])
    assert "no longer holds" in statement(sure).headline
    with pytest.raises(DubitoError, match="have changed"):
        guarantees.accept(sure)


def test_amended_checks_count_and_found_mistakes_do_not(sure):
    attempt = checked(sure)
    answer(sure, first := sure.guarantee_attempts.acceptable()[0].item_id, truth(first + 1, True))
    assert (
        guarantees.bound_now(sure, attempt, attempt.passed).most_wrong
        == attempt.passed.most_wrong - 1
    )
    for item_id, _ in attempt.plan.checks[:15]:
        answer(sure, item_id, truth(item_id + 1, True))
    assert "no longer holds" in statement(sure).headline


def test_accepted_answers_are_spoken_of_after_another_attempt(sure):
    checked(sure)
    count = guarantees.accept(sure)
    offered = replace(guarantees.offer(sure), item_ids=[*range(1, 61)], dhcs=[1] * 60)
    guarantees.begin(sure, offered, 0.2, 30)
    with pytest.raises(DubitoError, match="Finish the spot checks"):
        find_suspects(sure)
    guarantees.give_up(sure)
    assert statement(sure).accepted == count and "were accepted" in statement(sure).details[0]


def test_unfamiliar_images_are_listed_and_never_covered(sure, tmp_path):
    sure.catalogue.add(write_blobs(tmp_path / "other", 5), split=Split.TRAIN)
    learn(sure)
    foreign = set(range(sure.items.counts().items - 4, sure.items.counts().items + 1))
    assert set(listed(sure, View.UNFAMILIAR)[:5]) == foreign
    checked(sure)
    guarantees.accept(sure)
    assert foreign <= set(listed(sure, View.LEFT))


def test_flipped_labels_are_suspected_until_answered_again(sure):
    for item_id in (4, 17):
        answer(sure, item_id, truth(item_id + 1, True))
    assert find_suspects(sure) == 2 and set(listed(sure, View.SUSPECTS)) == {4, 17}
    assert tuple(sure.items.get(4).suspected) == truth(4, True)
    label_truly(sure, [4])
    assert listed(sure, View.SUSPECTS) == [17]


def test_masks_are_guaranteed_by_dice(trained, tmp_path):
    trained.catalogue.add(write_blobs(tmp_path / "more", 90, first=20), split=Split.TRAIN)
    with pytest.raises(DubitoError, match="cannot yet tell unfamiliar"):
        guarantees.offer(trained)
    for item_id in range(13, 31):
        label(trained, item_id)
    learn(trained, steps=1)
    shutil.copytree(trained.folder, tmp_path / "copy")
    with Study(tmp_path / "copy") as other:
        for study, shift in ((trained, 0), (other, 9)):
            guarantees.begin(study, guarantees.offer(study), 0.25, 25)
            for item in study.items.several(listed(study, View.CHECKS)):
                label(study, item.id, np.roll(truth_of(item), shift, 0), SelectionReason.SPOT_CHECK)
        assert guarantees.conclude(other).state is AttemptState.FAILED
    assert guarantees.conclude(trained).passed.unchecked == guarantees.accept(trained) > 10
    first = by_model(trained)[0]
    wanted = truth_of(trained.items.get(first.item_id))
    assert (trained.labels.raster(first.revision_id) == wanted).mean() > 0.97
    count = len(by_model(trained))
    export_study(trained, ExportFormat.MASKS, tmp_path / "out")
    import_labels(trained, survey_files(trained, [tmp_path / "out/masks"]), "test")
    assert len(by_model(trained)) == count
    opened = trained.drafts.open(trained.items.get(first.item_id))
    opened.draft.paint(opened.draft.bounds, wanted == 0, 1)
    opened.draft.end_gesture()
    trained.drafts.save(opened)
    guarantees.take_back(trained, "test")
    assert (trained.drafts.open(trained.items.get(first.item_id)).draft.strokes == 1).mean() > 0.5


def test_a_shifted_mask_is_the_first_suspect(empty_study, tmp_path, monkeypatch):
    monkeypatch.setattr(SegmentTask, "cross_check", CrossCheck(2, 80, 0.25))
    empty_study.catalogue.add(write_blobs(tmp_path, 20), split=Split.TRAIN)
    with pytest.raises(DubitoError, match="at least 20 of them"):
        rank_labels(empty_study)
    for k in range(1, 21):
        label(empty_study, k, np.roll(truth_of(empty_study.items.get(k)), 20 * (k == 7), 0))
    assert find_suspects(empty_study) == 1 and listed(empty_study, View.SUSPECTS) == [7]


def test_noisy_tune_masks_make_a_model_less_sure(trained):
    rng, before = np.random.default_rng(0), evaluate(trained)
    for item in trained.items.several([7, 8, 9]):
        label(trained, item.id, truth_of(item) ^ (rng.random((64, 64)) < 0.15))
    learn(trained, steps=1)
    after = evaluate(trained)
    assert before.temperature == 1 and after.temperature > 1.5
    assert after.ece > before.ece + 0.05 and after.dice == pytest.approx(before.dice, abs=0.01)
    assert after.objects[0]["f1"] > 0.8


def test_the_report_on_masks_says_that_there_was_no_mistake(trained, tmp_path):
    with pytest.raises(DubitoError, match="takes 10 audit labels"):
        assess(trained)
    paths = write_blobs(tmp_path / "more", 8, first=20)
    empty = save(tmp_path / "more/images/empty.png", 0 * blobs(0)[0])
    save(tmp_path / "more/masks/empty.png", 0 * blobs(0)[0])
    trained.catalogue.add([*paths, empty], split=Split.AUDIT)
    for item_id in range(13, 22):
        label(trained, item_id)
    write_report(trained, assess(trained), "", tmp_path / "r.html")
    words = re.sub(r'src="[^"]*"', "", (tmp_path / "r.html").read_text("utf-8"))
    assert "n = 12" in words and "made no mistake" in words and not re.search(r"\bnan", words)
