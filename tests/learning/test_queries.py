from dataclasses import replace

import numpy as np
import pytest

from dubito.images.files import open_image
from dubito.images.scaled import ScaledImage
from dubito.learning.query_selection.pool import embed_pool
from dubito.learning.query_selection.queries import IN_HAND, QUEUE_LENGTH, choose_queries
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.coverage import cover_kinds
from dubito.learning.tasks.whole_image.coverage import cover_doubt
from dubito.steps import finish
from dubito.study.ranking.queues import Filter
from dubito.study.records import ItemScore
from dubito.study.settings import Strategy
from dubito.study.vocabulary import SelectionReason, Split, Status
from tests.support.synthetic import blobs, label, save, write_blobs


def test_every_fifth_query_is_held_out_and_the_head_never_moves(empty_study, tmp_path):
    study = empty_study
    study.catalogue.add(write_blobs(tmp_path, 120))
    choose_queries(study)
    answered = []
    for _ in range(30):
        head = study.queues.label(Filter())[: IN_HAND + 1]
        answered.append(study.items.get(head[0]))
        label(study, head[0])
        choose_queries(study, afresh=True)
        assert study.queues.label(Filter())[:IN_HAND] == head[1:]
    assert [k for k, item in enumerate(answered, 1) if item.split != Split.TRAIN] == [
        5,
        10,
        15,
        20,
        25,
        30,
    ]
    assert all(
        (item.query is SelectionReason.RANDOM) == (item.split != Split.TRAIN) for item in answered
    )
    assert {item.split for item in answered} == set(Split)


def test_the_thesis_s_strategy_takes_the_highest_scores(trained, tmp_path):
    trained.settings = replace(trained.settings, strategy=Strategy.DHC)
    trained.catalogue.add(write_blobs(tmp_path, 200, first=100), split=Split.TRAIN)
    trained.scores.store(1, {k: ItemScore(k / 213, 1 - k / 213, []) for k in range(1, 213)})
    asked = []
    for _ in range(3):
        choose_queries(trained)
        batch = trained.items.several(trained.queues.label(Filter()))
        assert len(batch) == QUEUE_LENGTH
        asked += batch
        for item in batch:
            trained.notes.add(item.id, Status.SKIPPED, "test")
    dhcs = [item.dhc for item in asked if item.query is SelectionReason.DOUBT]
    assert dhcs == sorted(dhcs) and len(dhcs) > 20 and dhcs[-1] < 0.25


def kinds(*counts):
    """Points in tight clusters that lie far apart, and the cluster of each."""
    kind = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(0).normal(0, 0.05, (len(kind), len(counts)))
    return 5 * np.eye(len(counts))[kind] + noise, kind


def test_the_first_batch_takes_one_of_each_kind_and_no_oddity():
    points, _ = kinds(60, 50, 40, 1)
    assert cover_kinds(points, points[:0], 6) == [0, 60, 110, 1, 2, 3]


def test_near_duplicates_are_asked_for_last():
    points = np.eye(3) / 10
    assert cover_kinds(points[[0, 0, 0, 1, 1, 2]], points[:0], 4) == [0, 3, 5, 1]


def test_coverage_turns_from_what_is_labelled_to_what_is_doubtful():
    points, kind = kinds(50, 50, 50)
    assert set(kind[cover_kinds(points, points[:5], 2)]) == {1, 2}
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    assert set(kind[cover_doubt(points, points[:5], np.full(150, np.nan), 2)]) == {1, 2}
    doubt = np.where(kind == 2, 0.3, 0.01)
    doubt[::2] = np.nan
    assert kind[cover_doubt(points, points[:0], doubt, 1)] == 2


def test_the_default_queue_asks_early_for_a_rarer_kind_of_image(empty_study, tmp_path):
    study = empty_study
    pale = [save(tmp_path / f"pale{k}.png", 255 - blobs(k)[0]) for k in range(8)]
    study.catalogue.add([*write_blobs(tmp_path, 60), *pale], split=Split.TRAIN)
    assert finish(embed_pool(study, task_for(study))) == 68
    choose_queries(study)
    head = study.items.several(study.queues.label(Filter())[:4])
    assert {item.query for item in head} == {SelectionReason.COVERAGE}
    assert sum(item.path.name.startswith("pale") for item in head) == 1


@pytest.mark.parametrize("strategy", [Strategy.DHC, Strategy.DISTANCE, Strategy.BALD, "entropy"])
def test_every_strategy_scores_a_murky_image_above_a_plain_one(trained, tmp_path, strategy):
    plain = blobs(40)[0]
    murky = (plain / 6 + np.random.default_rng(0).normal(100, 25, plain.shape)).astype(np.uint8)
    trained.settings = replace(trained.settings, strategy=strategy)
    model = task_for(trained).restore(trained.versions.active())
    scores = []
    for name, pixels in {"plain": plain, "murky": murky}.items():
        image = ScaledImage(open_image(save(tmp_path / f"{name}.png", pixels)))
        scores.append(finish(model.predict(image, image.bounds)).score.query_score)
    assert 0 < scores[0] < scores[1]
