"""Imports after a model has scored the items count only if it did not choose them."""

import numpy as np
import pytest
from sqlalchemy import insert

from dubito.evaluation.audit_text import sample_notes
from dubito.service.checks import ask_for_checks
from dubito.service.session import Session
from dubito.study.db.schema import frozen, scores
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split, View
from tests.support.marked import label_truly
from tests.support.synthetic import save

COUNT = 60


def scored_study(well_taught, folder, split):
    """With new items in that split, whose ids are returned least sure first."""
    study, rng = Study(well_taught("classify")), np.random.default_rng(0)
    study.labels.withdraw_all(study.queues.sample(split, 999), "test")
    pictures = rng.integers(0, 255, (COUNT, 32, 32, 3), np.uint8)
    study.catalogue.add(
        [save(folder / f"n{k}.png", v) for k, v in enumerate(pictures)], split=split
    )
    item_ids = rng.permutation(study.queues.sample(split, 999)).tolist()
    study.scores.forget()
    same = {"version_id": study.versions.active().id, "query_score": 0, "class_probabilities": []}
    with study.database.writing() as connection:
        rows = [{"item_id": k, "dhc": n / 100, **same} for n, k in enumerate(item_ids)]
        connection.execute(insert(scores), rows)
    return study, item_ids


@pytest.fixture
def scored(well_taught, tmp_path):
    study, item_ids = scored_study(well_taught, tmp_path, Split.AUDIT)
    with study:
        yield study, item_ids


def counted(study, split=Split.AUDIT):
    return {label.item_id for label in study.checks.sample(split).labels}


def in_order(study, item_ids, split=Split.AUDIT):
    """Those that continue the fixed random order."""
    order = study.queues.sample(split, 999)
    return set(order[: next(n for n, k in enumerate(order) if k not in item_ids)])


@pytest.mark.parametrize("split", [Split.AUDIT, Split.TUNE])
@pytest.mark.parametrize("part", [slice(25), slice(-25, None)])
def test_an_end_of_the_queue_counts_only_once_the_split_is_complete(
    well_taught, tmp_path, split, part
):
    study, item_ids = scored_study(well_taught, tmp_path, split)
    with study:
        for item_id in item_ids[part]:
            label_truly(study, [item_id])
        assert counted(study, split) == in_order(study, item_ids[part], split)
        assert study.checks.sample(split).left_out == 25 - len(counted(study, split))
        label_truly(study, item_ids)
        assert counted(study, split) == set(item_ids)


def test_an_arbitrary_half_counts(scored):
    study, item_ids = scored
    label_truly(study, half := sorted(item_ids)[::2])
    assert counted(study) == set(half) and not study.checks.sample(Split.AUDIT).left_out


@pytest.mark.parametrize("count", [2, 10, 20])
def test_the_head_of_the_queue_neither_joins_an_honest_import_nor_spoils_it(scored, count):
    study, item_ids = scored
    label_truly(study, half := item_ids[::2])
    label_truly(study, head := item_ids[1::2][:count])
    assert counted(study) == set(half) | in_order(study, {*half, *head})


def test_small_imports_are_left_out_until_they_can_be_judged_together(scored):
    study, item_ids = scored
    spread = item_ids[3 :: len(item_ids) // 14]
    label_truly(study, first := spread[::2])
    assert counted(study) == in_order(study, first)
    label_truly(study, second := spread[1::2])
    assert counted(study) == {*first, *second}


def test_what_is_left_after_a_chosen_import_is_no_random_part(scored):
    study, item_ids = scored
    label_truly(study, head := item_ids[:30])
    label_truly(study, rest := item_ids[30::2])
    assert counted(study) == in_order(study, {*head, *rest})


def test_an_import_that_is_stored_in_parts_is_judged_whole(scored):
    study, item_ids = scored
    findings, import_id = study.labels.in_force()[0].findings, study.labels.next_import_id()
    answer = LabelSubmission(findings, "test", Origin.IMPORTED, SelectionReason.IMPORT)
    half = item_ids[::2]
    for part in half[:15], half[15:]:
        study.labels.import_many(dict.fromkeys(part, answer), import_id)
    assert counted(study) == set(half)


def test_labels_of_accepted_items_count_only_in_the_fixed_order(scored):
    study, item_ids = scored
    findings = study.labels.in_force()[0].findings
    accepted = LabelSubmission(findings, "Model", Origin.MODEL, SelectionReason.GUARANTEE)
    study.labels.import_many(dict.fromkeys(half := item_ids[::2], accepted))
    label_truly(study, half)
    assert counted(study) == in_order(study, half)
    label_truly(study, item_ids[1::2])
    assert counted(study) == set(item_ids)


def test_random_checks_bring_in_the_imports_that_they_pass(scored):
    study, item_ids = scored
    label_truly(study, head := item_ids[:25])
    assert "do not measure the model" in sample_notes(study.checks.sample(Split.AUDIT))[0]
    ask_for_checks(Session(study))
    label_truly(study, checks := study.queues.review(Filter(view=View.RANDOM_CHECKS))[:12])
    assert counted(study) == in_order(study, {*head, *checks}) > set(checks)


def test_what_is_left_after_accepting_is_no_random_part(scored):
    study, item_ids = scored
    findings = study.labels.in_force()[0].findings
    accepted = LabelSubmission(findings, "Model", Origin.MODEL, SelectionReason.GUARANTEE)
    study.labels.import_many(dict.fromkeys(item_ids[30:], accepted))
    label_truly(study, item_ids[:30])
    assert counted(study) == in_order(study, item_ids[:30])


def test_imported_spot_checks_count_only_in_the_fixed_order(scored):
    study, item_ids = scored
    checks = item_ids[::3]
    with study.database.writing() as connection:
        rows = [{"item_id": k, "is_blind": True, "is_covered": False} for k in checks]
        connection.execute(insert(frozen), rows)
    label_truly(study, checks)
    assert counted(study) == in_order(study, checks)


def test_a_label_from_before_the_scores_still_counts_when_it_is_corrected(well_taught):
    with Study(well_taught("classify")) as study:
        before = counted(study)
        label_truly(study, before)
        assert counted(study) == before != set()
