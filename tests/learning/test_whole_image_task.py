import shutil
import socket
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, balanced_accuracy_score

from dubito.editing.findings import ABSENT, PRESENT, UNSURE, with_present
from dubito.errors import DubitoError
from dubito.evaluation.image_metrics import evaluate
from dubito.images.files import open_image
from dubito.images.scaled import ScaledImage
from dubito.learning import events
from dubito.learning.model_io.model_files import read_model
from dubito.learning.model_io.readiness import model_in_use, unseen_classes
from dubito.learning.query_selection.queries import choose_queries
from dubito.learning.simulation.examiner import Examiner
from dubito.learning.simulation.measures import Measure
from dubito.learning.simulation.replay import SimulationSchedule, play
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.whole_image.backbones import find_backbone
from dubito.learning.tasks.whole_image.factory import ClassifierFactory
from dubito.learning.tasks.whole_image.options import are_grades, change_options
from dubito.learning.tasks.whole_image.pictures import take_pictures
from dubito.models.device import CPU
from dubito.service.create import create_study
from dubito.service.labelling.gallery import confident_groups, confirm
from dubito.service.session import Session
from dubito.steps import finish
from dubito.study.options import Training
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings, Strategy, TaskKind
from dubito.study.vocabulary import Origin, Outcome, SelectionReason, Split
from tests.support.marked import NAMES, label_truly, marked, marked_study, truth
from tests.support.synthetic import save
from tests.support.training import learn, save_model

CLASSIFY, MULTILABEL = TaskKind.CLASSIFY, TaskKind.MULTILABEL
LABELLED = [*range(1, 19), *range(25, 37)]


def predicted(study, item_id, in_full=False):
    _, task, model = model_in_use(study)
    return finish(task.predict_first(model, [study.items.get(item_id)], in_full))[0]


def change(study, **changes):
    return change_options(study, replace(study.options.get(), **changes))


@pytest.fixture
def taught(tmp_path):
    with marked_study(tmp_path, CLASSIFY) as study:
        label_truly(study, LABELLED)
        learn(study)
        yield study


@pytest.mark.parametrize("task", [CLASSIFY, MULTILABEL])
def test_a_round_learns_scores_every_item_and_opens_no_socket(
    tmp_path, small_backbone, task, monkeypatch
):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It went online."))
    with marked_study(tmp_path, task, backbone=small_backbone) as study:
        label_truly(study, LABELLED)
        seen = learn(study, steps=10_000)
        assert sum(isinstance(event, events.VersionMade) for event in seen) == 1
        assert study.scores.fresh_count(1) == 36 and evaluate(study).accuracy == 1
        for item_id in study.queues.review(Filter()):
            cached, afresh = predicted(study, item_id), predicted(study, item_id, in_full=True)
            assert afresh.present == truth(item_id, task == CLASSIFY) and len(afresh.maps) == 3
            assert afresh.score.dhc == pytest.approx(study.items.get(item_id).dhc, abs=1e-3)
            assert cached.classes.probability == pytest.approx(afresh.classes.probability, abs=1e-3)
        if task == MULTILABEL:
            assert afresh.score.dhc == min(afresh.classes.dhc)


def test_later_rounds_read_no_image_and_a_damaged_cache_is_made_again(taught, tmp_path):
    (tmp_path / "images").rename(tmp_path / "away")
    assert not [e for e in learn(taught) if isinstance(e, events.Unreadable | events.Failed)]
    assert taught.versions.weights(1) == taught.versions.weights(2)
    (tmp_path / "away").rename(tmp_path / "images")
    (taught.folder / "cache/features.db").write_bytes(b"torn" * 500)
    learn(taught)
    assert taught.versions.weights(3) == taught.versions.weights(1)


def test_what_is_unsure_withdrawn_or_confirmed_in_bulk_does_not_train(taught):
    before = taught.versions.weights(1)
    taught.labels.submit(
        19,
        LabelSubmission(
            dict.fromkeys((1, 2, 3), UNSURE), "r", Origin.DRAWN, SelectionReason.REVIEW
        ),
    )
    taught.labels.submit(
        20, LabelSubmission({1: PRESENT}, "r", Origin.BULK, SelectionReason.REVIEW)
    )
    learn(taught)
    assert taught.versions.weights(2) == before
    gone = taught.items.get(1).revision_id
    taught.labels.withdraw(1, "r")
    learn(taught)
    assert taught.versions.learned_from(3) == taught.versions.learned_from(2) - {gone}


def test_the_model_waits_for_two_answers_and_says_what_it_has_not_seen(tmp_path):
    with marked_study(tmp_path, MULTILABEL, count=16) as study:
        study.labels.submit(
            1, LabelSubmission({1: PRESENT, 2: ABSENT}, "r", Origin.DRAWN, SelectionReason.FIRST)
        )
        assert "present in one" in learn(study)[-1].detail
        label_truly(study, [2])
        learn(study)
        assert "no example of “blue”" in unseen_classes(study.versions.active(), study.classes)


def test_costs_decide_at_once_and_kukar_s_are_not_applied_twice(taught):
    item_id, dear = 21, ((2, 1, 1e6), (2, 3, 1e6))
    assert predicted(taught, item_id).present == (1,)
    assert not change(taught, costs=dear)
    assert predicted(taught, item_id).present == (2,)
    assert change(taught, training=Training.KUKAR)
    learn(taught)
    assert (
        taught.versions.active().outcome is Outcome.UNCHECKED and taught.versions.active().id == 2
    )
    model = model_in_use(taught)[-1]
    assert model.decider.present(np.array([[0.6, 0.3, 0.1]])) == [(1,)]


def test_a_finding_s_threshold_follows_tune_labels_and_then_its_costs(tmp_path):
    with marked_study(tmp_path, MULTILABEL, count=28) as study:
        label_truly(study, range(1, 29))
        learn(study)
        assert predicted(study, 1).thresholds.tolist() == [0.5] * 3
        more = [save(tmp_path / f"t{k}.png", marked(k, truth(k, False))) for k in range(29, 45)]
        study.catalogue.add(more, split=Split.TUNE)
        label_truly(study, range(29, 45))
        learn(study)
        fitted = predicted(study, 1).thresholds
        change(study, costs=((2, 0, 9),))
        assert 0.5 not in fitted and study.scores.fresh_count(2) == 0
        assert predicted(study, 1).thresholds == pytest.approx(
            [fitted[0], min(0.1, fitted[1]), fitted[2]]
        )


def test_only_labels_that_were_imported_or_given_blind_calibrate(tmp_path):
    def config_after(item_ids, origin, choice, shown):
        for k in item_ids:
            marks = {truth(k, True)[0]: PRESENT}
            study.labels.submit(k, LabelSubmission(marks, "A", origin, choice, None, shown))
        trainer = task_for(study).trainer(None, 0)
        finish(trainer.set_labels(study.labels.in_force(Split.TRAIN)))
        return finish(trainer.candidate()).config

    with marked_study(tmp_path, CLASSIFY, count=64, held_out=26) as study:
        label_truly(study, range(1, 13))
        tune, drawn = range(13, 39), Origin.DRAWN
        untuned = config_after([], drawn, SelectionReason.REVIEW, False)
        assert config_after(tune[:13], drawn, SelectionReason.REVIEW, False) == untuned
        study.queues.ask([(k, SelectionReason.RANDOM) for k in tune[13:]])
        assert config_after(tune[13:], drawn, SelectionReason.RANDOM, True) == untuned
        study.queues.ask([(k, SelectionReason.RANDOM) for k in tune[:13]])
        tuned = config_after(tune, drawn, SelectionReason.RANDOM, False)
    assert tuned.temperature != untuned.temperature
    # The first class has eight tune items, and the others nine.
    assert [limit > 0 for limit in tuned.least_possible] == [False, True, True]


def test_grades_add_up_and_an_onset_gives_the_dhc(taught):
    assert are_grades(["0", "1+", "2+"]) and are_grades(["Grade 1", "grade 2", "Grade 3"])
    assert (
        not are_grades(["0", "1"])
        and not are_grades(["1p", "19q", "22q"])
        and not are_grades(NAMES)
    )
    assert are_grades(["Gleason 3", "Gleason 4", "Gleason 5"]) and are_grades(
        ["0_no", "1_a", "2_b"]
    )
    assert not are_grades(["1 normal", "2 viral", "3 covid"])
    change(taught, ordered=True, onset_id=2)
    found = predicted(taught, 19)
    assert found.or_worse.probability == pytest.approx(
        found.classes.probability[::-1].cumsum()[::-1], abs=1e-5
    )
    margin = abs(2 * found.or_worse.probability[1] - 1)
    assert found.score.dhc == pytest.approx(margin / (margin + found.or_worse.spread[1]))
    assert evaluate(taught).auroc_or_worse["green"][0].value == 1


def test_fine_tuning_changes_the_backbone_goes_on_and_is_stored(tmp_path, small_backbone):
    with marked_study(tmp_path, CLASSIFY, count=21, backbone=small_backbone) as study:
        label_truly(study, range(1, 10))
        change(study, fine_tune=True, augment=False)
        learn(study, steps=4)
        learn(study, steps=1000)
        assert [v.config["tuned_for"] for v in study.versions.all()] == [32, 240]
        model = model_in_use(study)[-1]
        item = study.items.get(20)
        pretrained = ClassifierFactory(study, CPU).source(model.config.sight)
        ours, theirs = (finish(s.of_first([item]))[0] for s in (model.source, pretrained))
        assert not np.array_equal(ours.vectors, theirs.vectors)
        assert predicted(study, 20).score.dhc == pytest.approx(item.dhc, abs=1e-3)
        assert predicted(study, 20).present == truth(20, True)


def test_a_large_image_is_one_item_and_a_small_mark_in_it_is_found(tmp_path, small_backbone):
    """The mark is a fine stripe of the same mean, which shrinking the image would wipe out."""
    paths = []
    for k in range(14):
        rng = np.random.default_rng(k)
        pixels = rng.normal(120, 4, (896, 896))
        pixels[:8] = 255
        top, left = rng.integers(20, 800, 2)
        pixels[top : top + 90, left : left + 90] += k % 2 * np.tile([60, -60], 45)
        paths.append(save(tmp_path / f"core{k}.png", pixels.clip(0, 255).astype(np.uint8)))
    settings, files = Settings(CLASSIFY, whole_up_to=512), find_backbone(str(small_backbone))
    with create_study(tmp_path / "s", ["plain", "marked"], settings, backbone=files) as study:
        change(study, augment=False)
        assert study.catalogue.add(paths, split=Split.TRAIN).items == 14
        for k in range(10):
            study.labels.submit(
                k + 1,
                LabelSubmission({k % 2 + 1: PRESENT}, "r", Origin.DRAWN, SelectionReason.FIRST),
            )
        learn(study)
        assert [predicted(study, k).present for k in range(11, 15)] == [(1,), (2,)] * 2
        assert predicted(study, 14, in_full=True).maps[2].shape == (2, 28, 28)


def test_tiles_keep_to_the_tissue_and_to_their_number(tmp_path):
    pixels = np.full((1792, 2688, 3), 245, np.uint8)
    pixels[:448, :672] = 150, 90, 60
    image = ScaledImage(open_image(save(tmp_path / "core.png", pixels)))
    pictures = finish(take_pictures(image, None))
    assert pictures.grid == (8, 12) and pictures.cells == [
        (y, x) for y in range(2) for x in range(3)
    ]
    assert 1 < len(finish(take_pictures(image, 4)).cells) <= 4
    assert len(finish(take_pictures(image, 1)).rgb) == 1


def test_the_gallery_offers_only_confident_items_that_nobody_was_asked_for(tmp_path):
    with marked_study(tmp_path, CLASSIFY, count=54) as study:
        label_truly(study, range(1, 13))
        learn(study)
        choose_queries(study)
        groups = confident_groups(Session(study), study.versions.active(), 0.8)
        offered = {k: group.present for group in groups for k in group.item_ids}
        assert len(offered) > 10 and not offered.keys() & set(study.queues.label(Filter()))
        assert all(
            truth(k, True) == said and study.items.get(k).dhc >= 0.8 for k, said in offered.items()
        )
        newest = study.labels.newest_id()
        assert (
            confirm(Session(study), groups[0], [1, *groups[0].item_ids], "r") == groups[0].item_ids
        )
        assert study.labels.newest_id() == newest and len(study.labels.in_force(Split.TRAIN)) == 12


def test_a_saved_model_starts_another_study_with_its_backbone(tmp_path, small_backbone):
    with marked_study(tmp_path, CLASSIFY, count=24, backbone=small_backbone) as first:
        label_truly(first, range(1, 13))
        learn(first)
        saved, theirs = read_model(save_model(first, tmp_path / "m")), predicted(first, 20)
    shutil.rmtree(tmp_path / "study")
    with pytest.raises(DubitoError, match="classes, in order"):
        create_study(tmp_path / "bad", NAMES[::-1], Settings(CLASSIFY), model=saved)
    with create_study(tmp_path / "second", [], Settings(CLASSIFY), model=saved) as second:
        second.catalogue.add(sorted((tmp_path / "images").iterdir()), split=Split.TRAIN)
        assert predicted(second, 20).score.dhc == pytest.approx(theirs.score.dhc, abs=1e-3)
        label_truly(second, [1, 3])
        learn(second)
        assert second.versions.active().id == 2 and predicted(second, 20).present == (3,)


def test_a_simulated_annotator_learns_whole_images(taught):
    run = play(taught.folder, Strategy.COVERAGE, 0, SimulationSchedule(labels=8, every=4))
    assert run.labels == [4, 8] and run.figures[-1] == dict.fromkeys(Measure, 1)


@pytest.mark.parametrize("task", [CLASSIFY, MULTILABEL])
def test_a_simulation_s_balanced_figure_is_scikit_learn_s(tmp_path, task):
    """Some audit labels are wrong, and the classes are uneven."""
    with marked_study(tmp_path, task) as study:
        label_truly(study, range(1, 19))
        learn(study)
        given = dict(zip(range(31, 37), [(2,), (3,), (1,), (1,), (1,), (1,)], strict=True))
        for item_id, present in given.items():
            findings = with_present(present, [1, 2, 3], task == CLASSIFY)
            answer = LabelSubmission(findings, "r", Origin.IMPORTED, SelectionReason.IMPORT)
            study.labels.submit(item_id, answer)
        _, runner, model = model_in_use(study)
        figures = Examiner(study, runner).figures(model)
        said = np.array([predicted(study, k).classes.probability for k in given])
    truths = np.array([*given.values()])[:, 0] - 1
    if task == CLASSIFY:
        expected = balanced_accuracy_score(truths, said.argmax(1))
    else:
        expected = average_precision_score(np.eye(3)[truths], said)
    assert figures[Measure.BALANCED] == pytest.approx(expected)
    assert figures[Measure.BALANCED] != pytest.approx(figures[Measure.PLAIN])


def test_the_label_queue_hunts_for_a_class_with_few_labels(tmp_path):
    with marked_study(tmp_path, CLASSIFY, count=60) as study:
        label_truly(study, [2, *(k for k in range(1, 25) if k % 3 != 2)])
        learn(study)
        study.queues.ask([], withdraw=study.queues.label(Filter()))
        choose_queries(study)
        first = study.items.get(study.queues.label(Filter())[0])
        assert truth(first.id, True) == (3,) and first.query is SelectionReason.RARE
