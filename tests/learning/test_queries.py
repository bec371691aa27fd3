import numpy as np

from dubito.learning.queries import IN_HAND, QUEUE_LENGTH, choose_queries
from dubito.study.queues import Filter
from dubito.study.records import Score
from dubito.study.vocabulary import Choice, Split
from tests.synthetic import label, write_blobs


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
    assert all((item.query is Choice.RANDOM) == (item.split != Split.TRAIN) for item in answered)
    assert {item.split for item in answered} == set(Split)


def test_doubtful_items_are_preferred(trained, tmp_path):
    trained.catalogue.add(write_blobs(tmp_path, 200, first=100), split=Split.TRAIN)
    trained.scores.store(1, {k: Score(k / 213, 1 - k / 213, []) for k in range(1, 213)})
    asked = []
    for _ in range(3):
        choose_queries(trained)
        batch = trained.items.several(trained.queues.label(Filter()))
        assert len(batch) == QUEUE_LENGTH
        asked += batch
        for item in batch:
            trained.items.skip(item.id)
    assert np.mean([item.dhc for item in asked if item.query is Choice.DOUBT]) < 0.4
