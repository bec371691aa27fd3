from collections import Counter

import numpy as np
import pytest
from sqlalchemy import event

from dubito.learning.query_selection.queries import choose_queries
from dubito.study.ranking.queues import Filter
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split
from tests.support.clinical import write_dicom
from tests.support.synthetic import label, save
from tests.support.transfers import items_of


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (8, 8), np.uint8)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise").resolve()
    return [save(folder / f"{k}.png", noise(k)) for k in range(600)]


def table_of(paths, each):
    return {path: f"P{k // each}" for k, path in enumerate(paths)}


def splits_of(study):
    return [item.split for item in items_of(study)]


@pytest.mark.parametrize("each", [2, 6])
def test_patients_are_dealt_afresh_whatever_the_order_of_the_rows(tmp_path, paths, each):
    table, found = table_of(paths, each), []
    for name, rows in (("a", table), ("b", dict(reversed(table.items())))):
        with Study.create(tmp_path / name, ["x"]) as study:
            study.catalogue.add(paths)
            report = study.catalogue.add([], rows)
            found.append(splits_of(study))
            again = study.catalogue.add([], rows)
            assert report.dealt_afresh and not report.moved_to_train and not again.dealt_afresh
    assert found[0] == found[1]
    assert len(set(zip(table.values(), found[0], strict=True))) == len(paths) // each
    shares = [Counter(found[0])[split] / len(paths) for split in Split]
    assert shares == pytest.approx([0.7, 0.1, 0.2], abs=0.08)


def test_a_patient_with_one_image_stays_where_it_is(empty_study, paths):
    empty_study.catalogue.add(paths[:60])
    before = splits_of(empty_study)
    empty_study.catalogue.add([], table_of(paths[:60], 1))
    assert splits_of(empty_study) == before


def test_a_few_patients_fill_train_first(empty_study, paths):
    empty_study.catalogue.add(paths[:100])
    empty_study.catalogue.add([], table_of(paths[:100], 20))
    assert set(splits_of(empty_study)) == {Split.TRAIN}


def test_a_given_split_takes_the_patient_s_other_images(empty_study, paths):
    empty_study.catalogue.add(paths[:10], split=Split.AUDIT)
    empty_study.catalogue.add(paths[10:40])
    empty_study.catalogue.add([], {path: f"P{k % 10}" for k, path in enumerate(paths[:40])})
    assert set(splits_of(empty_study)) == {Split.AUDIT}


def test_what_a_model_learned_from_stays_in_train(trained):
    images = trained.catalogue.images()
    report = trained.catalogue.add([], {images[0].path: "a", images[10].path: "a"})
    assert report.moved_to_train == 1 and trained.items.get(11).split is Split.TRAIN


@pytest.mark.parametrize("is_learning", [False, True])
def test_a_label_holds_a_patient_in_train_only_once_a_model_may_have_seen_it(
    empty_study, paths, is_learning
):
    empty_study.catalogue.add(paths[:120])
    for item in items_of(empty_study):
        label(empty_study, item.id, np.zeros((8, 8), np.int16))
    empty_study.catalogue.is_learning = is_learning
    empty_study.catalogue.add([], table_of(paths[:120], 6))
    assert (set(splits_of(empty_study)) == {Split.TRAIN}) == is_learning


def test_the_label_queue_keeps_only_what_still_suits_its_split(empty_study, paths):
    empty_study.catalogue.add(paths[:200])
    choose_queries(empty_study)
    empty_study.catalogue.add([], table_of(paths[:200], 4))
    asked = empty_study.items.several(empty_study.queues.label(Filter()))
    assert 0 < len(asked) < 15
    assert all(
        (item.query is SelectionReason.RANDOM) == (item.split is not Split.TRAIN) for item in asked
    )


def test_a_corrected_table_parts_patients_again(empty_study, paths):
    empty_study.catalogue.add(paths[:40], dict.fromkeys(paths[:40], "everybody"))
    empty_study.catalogue.add([], table_of(paths[:40], 2))
    with empty_study.database.reading() as connection:
        assert (
            connection.exec_driver_sql("SELECT count(DISTINCT group_id) FROM items").scalar() == 20
        )


def test_the_rest_of_a_visit_follows_its_patient(empty_study, paths, tmp_path):
    scans = [
        write_dicom(tmp_path / f"{k}.dcm", noise(900 + k), PatientID="", StudyInstanceUID="1.2.3")
        for k in range(3)
    ]
    empty_study.catalogue.add(paths[:1], {paths[0]: "a"}, Split.AUDIT)
    empty_study.catalogue.add(scans[:2])
    empty_study.catalogue.add([], {scans[0].resolve(): "a"})
    empty_study.catalogue.add(scans[2:])
    assert splits_of(empty_study) == [Split.AUDIT] * 4


def test_a_table_costs_about_one_statement_for_each_patient(empty_study, paths):
    empty_study.catalogue.add(paths[:300])
    with empty_study.database.reading() as connection:
        statements = []
        event.listen(connection.engine, "before_execute", lambda *_: statements.append(1))
    empty_study.catalogue.add([], table_of(paths[:300], 3))
    assert len(statements) < 150
