"""Guarantees on masks, which are checked blind, and on crops where the items are large."""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np
import pytest

from dubito.errors import DubitoError
from dubito.evaluation import guarantees
from dubito.evaluation.guarantee_offer import offer
from dubito.evaluation.guarantee_text import statement
from dubito.exchange.exports.study_export import export_study
from dubito.exchange.imports.labels import import_labels
from dubito.exchange.imports.survey import survey_files
from dubito.exchange.options import ExportFormat
from dubito.learning.query_selection import queries
from dubito.service.evaluation import ModelReports
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.queues import as_listed
from dubito.service.session import Session
from dubito.study.catalogue import check_crops
from dubito.study.ranking.guarantee_attempts import AttemptState
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split, Status
from tests.support.checks import draw_check
from tests.support.guarantees import begun, covered_ids
from tests.support.synthetic import label, truth_of, write_blobs
from tests.support.training import learn

TERMS = {"error": 0.3, "least_dice": 0.6}


@pytest.fixture
def ready(trained, tmp_path):
    trained.catalogue.add(write_blobs(tmp_path / "more", 70, first=20), split=Split.TRAIN)
    with pytest.raises(DubitoError, match="cannot yet tell unfamiliar"):
        offer(trained)
    for item_id in range(13, 31):
        label(trained, item_id)
    learn(trained, steps=1)
    return trained


def shifted(study, item_ids, shift, choice=SelectionReason.SPOT_CHECK):
    for item in study.items.several(item_ids):
        label(study, item.id, np.roll(truth_of(item), shift, 0), choice)


def test_whole_masks_are_guaranteed_by_dice_until_corrections_disprove_it(ready, tmp_path):
    shutil.copytree(ready.folder, tmp_path / "copy")
    with Study(tmp_path / "copy") as other:
        for study, shift in ((ready, 0), (other, 12)):
            shifted(study, begun(study, 16, **TERMS), shift)
        assert guarantees.conclude(other).state is AttemptState.FAILED
    (passed,) = guarantees.conclude(ready).passed
    assert passed.unchecked == guarantees.accept(ready) > 10
    assert "square" not in " ".join(statement(ready).lines)
    first, *others = covered_ids(ready)
    wanted = truth_of(item := ready.items.get(first))
    assert (ready.labels.raster(item.revision_id) == wanted).mean() > 0.97
    export_study(ready, ExportFormat.MASKS, tmp_path / "out")
    import_labels(ready, survey_files(ready, [tmp_path / "out/masks"]), "test")
    assert statement(ready).accepted == passed.unchecked
    opened = ready.drafts.open(item)
    opened.draft.paint(opened.draft.bounds, wanted == 0, 1)
    opened.draft.end_gesture()
    ready.drafts.save(opened)
    shifted(ready, others[:2], 1, SelectionReason.REVIEW)
    assert "People have answered 2, and found no mistake" in " ".join(statement(ready).details)
    shifted(ready, others[: passed.most_wrong + 1], 12, SelectionReason.REVIEW)
    assert statement(ready).state is AttemptState.DISPROVED
    guarantees.take_back(ready, "test")
    assert not guarantees.model_answers(ready)
    assert (ready.drafts.open(ready.items.get(first)).draft.strokes == 1).mean() > 0.5


def test_a_guarantee_from_crops_says_so_and_has_no_outline_to_leave_alone(ready, monkeypatch):
    monkeypatch.setattr(check_crops, "_SIDE", 32)
    session, checks = Session(ready), begun(ready, 24, **TERMS)
    editor = MaskEditor(session)
    editor.open(ready.items.get(checks[0]))
    assert editor.item.crop.width == 32 and editor.draft.proposal is None
    with pytest.raises(DubitoError):
        editor.submit("a reader who leaves outlines alone")
    shifted(ready, checks[:2], 0)
    editor.open(ready.items.get(unusable := checks[2]))
    editor.put_aside(Status.UNUSABLE, "reader")
    assert ready.items.get(unusable).status is Status.OPEN
    assert as_listed(ready.items.get(unusable)).status is Status.UNUSABLE
    assert ready.guarantee_attempts.open_checks() == 21
    for item in ready.items.several(checks[2:]):
        if truth_of(item)[item.crop.slices].any():
            draw_check(session, item.id)
        else:
            editor.open(item)
            editor.submit_empty("reader")
    assert guarantees.conclude(ready).state is AttemptState.PASSED
    assert "one small square" in " ".join(statement(ready).details)
    found = ModelReports(session).assessment()
    assert found.leads[-1][0] == f"A guarantee stands. {statement(ready).headline}"
    assert len(replace(found, is_measured=False).leads) == 1
    table = found.questions[-1].figures[0]
    assert "not objects" in table.words and "no pixel" in table.words
    assert all("Items" in title for title in table.body.header[1:])
    before = statement(ready).cut_offs
    shifted(ready, checks[2:], 12, SelectionReason.REVIEW)
    assert statement(ready).cut_offs == before


def test_no_pool_is_taken_while_the_label_queue_is_being_refilled(ready, monkeypatch):
    queries.choose_queries(ready)
    before, select, asked = len(offer(ready).item_ids), queries.select_queries, []

    def select_while_asked(study, wanted):
        asked.append(pool.submit(offer, ready))
        wait(asked, timeout=0.3)
        return select(study, wanted)

    monkeypatch.setattr(queries, "select_queries", select_while_asked)
    with ThreadPoolExecutor(1) as pool:
        queries.choose_queries(ready, afresh=True)
    assert len(asked[0].result().item_ids) == before
