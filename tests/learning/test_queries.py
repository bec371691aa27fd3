from dataclasses import replace

import cv2
import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from dubito.images.emptiness import is_empty
from dubito.images.files import open_image
from dubito.images.scaled import ScaledImage
from dubito.learning.query_selection.coverage import cover
from dubito.learning.query_selection.pool import embed_pool
from dubito.learning.query_selection.queries import IN_HAND, QUEUE_LENGTH, choose_queries
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.coverage import similarity
from dubito.service.query_text import why_chosen
from dubito.service.queues import as_listed
from dubito.steps import finish
from dubito.study.ranking.queues import Filter
from dubito.study.records import ItemScore
from dubito.study.settings import Settings, Strategy
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split, Status
from tests.support.synthetic import blobs, label, save, write_blobs
from tests.support.training import learn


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


def chosen(points, doubt, count):
    """The points after those that have a doubt are labelled."""
    return [choice.row for choice in cover(similarity(points), np.array(doubt, float), count)]


def test_the_first_batch_takes_one_of_each_kind_and_no_oddity():
    points, kind = kinds(60, 50, 40, 1)
    choices = cover(similarity(points), np.full(len(points), np.nan), 6)
    assert [kind[choice.row] for choice in choices] == [0, 1, 2, 0, 1, 2]
    assert [choice.is_new for choice in choices] == [True] * 3 + [False] * 3


@pytest.mark.parametrize("seed", range(5))
def test_each_choice_leaves_the_least_variance_by_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    points, doubt, labelled = rng.normal(size=(15, 2)), rng.random(12), [12, 13, 14]

    def variance_left(known):
        process = GaussianProcessRegressor(RBF(1), alpha=0.3, optimizer=None)
        process.fit(points[known], np.zeros(len(known)))
        return process.predict(points[:12], return_std=True)[1] ** 2 @ doubt

    for choice in cover(RBF(1)(points), doubt, 3, focus=0):
        others = [k for k in range(12) if k not in labelled]
        assert choice.row == min(others, key=lambda k: variance_left([*labelled, k]))
        labelled.append(choice.row)


def test_duplicates_are_asked_for_last_however_doubtful():
    points = np.eye(3)[[0, 0, 0, 1, 1, 2]]
    assert set(chosen(points, [9, 9, 9, 1, 1, 0.1], 3)) == {0, 3, 5}


def test_doubt_spreads_from_the_scored_items_to_those_like_them():
    points, kind = kinds(50, 50, 50)
    doubt = np.full(150, np.nan)
    doubt[[0, 50, 100]] = 0.1, 0.1, 1
    assert list(kind[chosen(points, doubt, 3)]) == [2, 2, 2]
    assert set(kind[chosen(np.vstack([points, points[:5]]), np.ones(150), 2)]) == {1, 2}


def test_a_rare_kind_gets_a_label_but_not_all_of_them_however_doubtful():
    points, kind = kinds(90, 10)
    doubt = np.where(kind == 1, 10.0, 1)
    free, held = (cover(similarity(points), doubt, 10, 3, quota) for quota in (np.inf, 1.5))
    assert sum(kind[choice.row] for choice in free) > 5
    assert [k for k, choice in enumerate(held) if kind[choice.row]] == [0, 7]


def head_of(study, count=QUEUE_LENGTH):
    study.queues.ask([], withdraw=study.queues.label(Filter()))
    choose_queries(study)
    return study.items.several(study.queues.label(Filter())[:count])


def test_the_default_asks_for_a_rarer_kind_and_then_for_what_the_model_doubts(trained, tmp_path):
    pale = [save(tmp_path / f"pale{k}.png", 255 - blobs(k)[0]) for k in range(20)]
    trained.catalogue.add([*write_blobs(tmp_path, 40, first=100), *pale], split=Split.TRAIN)
    finish(embed_pool(trained, task_for(trained)))
    (first,) = head_of(trained, 1)
    assert first.path in pale and "no recent label was like it" in why_chosen(first).line

    candidates = trained.queues.drawn_at_random(Split.TRAIN, 100)
    for doubted in [item.id for item in trained.items.several(candidates) if item.path in pale][:3]:
        scores = {k: ItemScore(0.5, 1 if k == doubted else 0.1, []) for k in candidates}
        trained.scores.store(1, scores)
        (first,) = head_of(trained, 1)
        assert first.id == doubted and "was unsure of it then" in why_chosen(first).line
        assert "unsure" not in why_chosen(as_listed(first, blind_mode=True)).line


def test_learning_with_no_window_replaces_the_queries_that_stood_in(trained, tmp_path):
    trained.catalogue.add(write_blobs(tmp_path, 6, first=100), split=Split.TRAIN)
    stand_ins = [(item_id, SelectionReason.FIRST) for item_id in range(13, 19)]
    trained.queues.ask(stand_ins, withdraw=trained.queues.label(Filter()))
    learn(trained, steps=1)
    asked = trained.items.several(trained.queues.label(Filter()))
    assert len(asked) >= 6 and SelectionReason.FIRST not in {item.query for item in asked}


def glass(seed, level=235, shape=(64, 64)):
    """With noise, and light that falls off to one side."""
    noise = np.random.default_rng(seed).normal(0, 2, (*shape, 3))
    return (level - np.linspace(0, 12, shape[1])[:, None] + noise).astype(np.uint8)


def test_one_dim_nucleus_is_something_and_a_speck_of_dust_is_not():
    dark, dusty = glass(0, 24, (256, 256)), glass(1, shape=(256, 256))
    assert is_empty(dark) and is_empty(dark.astype(np.uint16) * 200) and is_empty(dark * 0.0)
    assert not is_empty(dusty // np.array([1, 2, 1], np.uint8))  # Even stain.
    dark[100:108, 100:108, 2] += 10
    dusty[100:108, 100:108] = 60
    assert not is_empty(dark) and not is_empty(dark.astype(np.uint16) * 200) and is_empty(dusty)


@pytest.mark.parametrize("colour", [(110, 70, 40), (195, 200, 225)], ids=["DAB", "haematoxylin"])
@pytest.mark.parametrize("centre", [(500, 500), (30, 950)])
def test_one_stained_nucleus_on_glass_is_something(colour, centre):
    assert not is_empty(cv2.circle(glass(0, shape=(1000, 1000)), centre, 4, colour, -1))


def test_one_nucleus_in_a_picture_without_colour_is_something():
    grey = glass(0, shape=(384, 384))[..., 0].copy()
    assert is_empty(grey[..., None])
    assert not is_empty(cv2.circle(grey, (90, 70), 5, 150, -1)[..., None])


@pytest.mark.parametrize("flaw", ["dust", "yellow", "bar", "eyepiece", "smudge", "coverslip"])
def test_flawed_glass_is_empty_until_it_holds_a_nucleus(flaw):
    picture, (y, x) = glass(0, shape=(256, 256)), np.mgrid[:256, :256]
    radius = np.hypot(y - 128, x - 128)
    where, passed = {
        "dust": ((y % 60 > 54) & (x % 60 > 54), 0.5),
        "yellow": (y >= 0, (1, 0.9, 0.7)),
        "bar": ((abs(y - 240) < 3) & (abs(x - 200) < 30), 0),
        "eyepiece": (radius > 135, 0),
        "smudge": (radius < 15, 0.9),
        "coverslip": (abs(x - 70 - y / 30) < 1, 0.6),
    }[flaw]
    picture[where] = picture[where] * np.array(passed)
    assert is_empty(picture)
    assert not is_empty(cv2.circle(picture, (40, 150), 5, (110, 70, 40), -1))


@pytest.mark.parametrize("strategy", [Strategy.COVERAGE, Strategy.DHC, Strategy.RANDOM])
def test_glass_is_never_asked_for_even_when_nothing_else_is_left(empty_study, tmp_path, strategy):
    study, tissue = empty_study, write_blobs(tmp_path, 8)
    study.settings = replace(study.settings, strategy=strategy)
    study.catalogue.add([*tissue, *(save(tmp_path / f"{k}.png", glass(k)) for k in range(20))])
    assert {item.path for item in head_of(study)} == set(tissue)
    finish(embed_pool(study, task_for(study)))
    assert {item.path for item in head_of(study)} == set(tissue)


def test_a_large_picture_is_asked_for_only_where_it_has_tissue(tmp_path):
    picture = glass(0, shape=(128, 256))
    picture[:, :70] = blobs(0, (128, 70))[0][..., None] // np.array([1, 2, 1], np.uint8)
    with Study.create(tmp_path / "s", ["Cell"], Settings(whole_up_to=64, field_side=64)) as study:
        study.catalogue.add([save(tmp_path / "edge.png", picture)], split=Split.TRAIN)
        assert study.items.counts().items == 8
        assert [item.level0.x for item in head_of(study)] == [0, 0]


@pytest.mark.parametrize("strategy", [s for s in Strategy if s != Strategy.RANDOM])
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
