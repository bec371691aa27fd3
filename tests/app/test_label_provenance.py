"""Imported predictions, second opinions and blind checks, as a person meets them."""

import json

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from dubito.editing.findings import PRESENT
from dubito.learning.query_selection.queries import choose_queries
from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split, View
from dubito_app.window.labelling.history.dialog import HistoryDialog
from tests.app.test_labelling import advice
from tests.study.test_provenance import imported
from tests.support.annotator import LEFT, shown
from tests.support.marked import marked_study
from tests.support.synthetic import crowd, save
from tests.support.training import learn

Key = Qt.Key
BAND = np.tile(np.arange(64) < 20, (64, 1)).astype(np.int16)


@pytest.fixture(params=["masks", "whole images"])
def labelling(request, tmp_path):
    """A study, and two answers that disagree."""
    if request.param == "masks":
        return request.getfixturevalue("trained"), BAND, BAND[:, ::-1]
    return marked_study(tmp_path, TaskKind.CLASSIFY), {1: PRESENT}, {2: PRESENT}


@pytest.fixture
def go_to(window, until):
    def go(item_id):
        workspace = window.workspace
        workspace.navigator.go_to(item_id)
        until(lambda: workspace.is_ready and workspace.canvas.pyramid.drawn)

    return go


def test_an_imported_prediction_is_marked_and_becomes_an_accepted_label(
    labelling, opened, hand, go_to, window
):
    study, one, _ = labelling
    study.queues.ask([], withdraw=[7])
    study.queues.ask([(7, SelectionReason.RANDOM)])
    for item_id in (4, 5, 7):
        imported(study, item_id, one, origin=Origin.PREDICTED)
    workspace = opened(study)
    labels = workspace.session.study.labels
    go_to(4)
    assert "a model’s, from an imported file" in advice(workspace)
    hand.key(Key.Key_Return)
    assert np.array_equal(labels.marks(workspace.session.study.items.get(4).revision_id), one)
    go_to(5)
    if workspace.session.settings.task != "segment":
        hand.key(Key.Key_2)
    else:
        hand.stroke((40, 40))
        hand.key(Key.Key_Return)
    assert [labels.history(k)[-1].origin for k in (4, 5)] == [Origin.ACCEPTED] * 2
    go_to(7)
    assert workspace.editor.imported is None
    window.commands["history"].trigger()
    assert not shown(window, HistoryDialog)


@pytest.mark.parametrize("rater", ["A", "B"])
def test_enter_settles_nothing_but_shows_both_opinions(
    labelling, opened, hand, go_to, window, rater, until
):
    study, one, other = labelling
    for name, marks in (("A", one), ("B", other), ("C", one)):
        imported(study, 4, marks, name)
    window.preferences.rater = rater
    workspace = opened(study)
    go_to(4)
    hand.key(Key.Key_Return)
    dialog = shown(window, HistoryDialog)
    assert [side.revision.rater for side in dialog.sides] == ["A", "B"]
    assert workspace.session.study.items.get(4).is_disputed
    until(dialog.sides[1].use.isEnabled)
    QTest.mouseClick(dialog.sides[1].use, LEFT)
    item = workspace.session.study.items.get(4)
    assert not item.is_disputed
    assert np.array_equal(workspace.session.study.labels.marks(item.revision_id), other)


def test_a_second_opinion_on_a_mask_is_given_without_the_prediction(trained, opened, hand, until):
    workspace = opened(trained)
    workspace.queues.show_view(View.SECOND)
    until(lambda: workspace.editor.item.is_second_opinion and workspace.is_ready)
    item = workspace.editor.item
    assert (
        workspace.editor.draft.proposal is None and not workspace.image_area.confidence.dhc.text()
    )
    hand.key(Key.Key_Return)
    assert len(workspace.session.study.labels.history(item.id)) == 1
    hand.key(Key.Key_E, Qt.KeyboardModifier.ShiftModifier)
    first, second = workspace.session.study.labels.history(item.id)
    assert (second.origin, second.prediction_shown) == (Origin.DRAWN, False)
    assert workspace.session.study.items.get(item.id).revision_id == first.id


@pytest.mark.parametrize("task", ["classify", "multilabel"])
def test_both_forms_of_a_queue_hide_the_checks_and_learn_agrees_with_evaluate(
    well_taught, dubito, task
):
    with Study(folder := well_taught(task)) as study:
        checks = [71, 72]
        study.queues.ask([], withdraw=checks)
        study.queues.ask([(k, SelectionReason.RANDOM) for k in checks])
        choose_queries(study)
        assert not set(checks) & set(study.queues.review(Filter(dhc_below=2)))
        figure = study.versions.active().figures.audit_mean
    for more in ([], ["--label"]):
        rows = json.loads(dubito("queue", folder, "--json", *more).out)
        lines = dubito("queue", folder, *more).out.splitlines()[1:]
        assert [row["item"] for row in rows if row["dhc"] is None] == checks
        assert [int(line.split()[1]) for line in lines if line.startswith("–")] == checks
    result = json.loads(dubito("evaluate", folder, "--json").out)
    assert result["accuracy" if task == "classify" else "item_f1"] == pytest.approx(figure)


def test_a_round_measures_masks_with_their_objects_as_evaluate_does(tmp_path, dubito):
    with create_study(tmp_path / "s", [], Settings(), preset_named("nuclei")) as study:
        for seed, split in enumerate((Split.TRAIN, Split.AUDIT, Split.AUDIT)):
            grey, ids = crowd(seed)
            study.catalogue.add([save(tmp_path / f"{seed}.png", grey)], split=split)
            raster = (ids > 0).astype(np.int16)
            answer = LabelSubmission(
                raster, "A", Origin.IMPORTED, SelectionReason.IMPORT, objects=ids
            )
            study.labels.import_many({seed + 1: answer})
        learn(study, steps=1)
        figure = study.versions.active().figures.audit_mean
    result = json.loads(dubito("evaluate", tmp_path / "s", "--json").out)
    assert result["dice"] == pytest.approx(figure)


def test_namesakes_are_told_apart_and_found_by_their_folders(tmp_path, dubito):
    names = "train/NORMAL/1.png", "test/NORMAL/1.png", "test/NORMAL/2.png", "../more/3.png"
    for k, name in enumerate((*names, "../other/3.png")):
        save((tmp_path / "data" / name).resolve(), np.full((40, 40), k, np.uint8))
    dubito("new", folder := tmp_path / "s", "--task", "segment", "--classes", "a")
    with Study(folder) as study:
        paths = sorted(tmp_path.glob("data/*/*/*.png"))
        study.catalogue.add(paths, folder_depths=dict.fromkeys(paths, 2))
        study.catalogue.add(sorted(tmp_path.glob("*/3.png")))
        for text, count in (("TEST/normal", 2), ("train", 1), ("1.png", 2), ("data", 0)):
            assert len(study.queues.review(Filter(name=text))) == count
    files = {row["file"] for row in json.loads(dubito("queue", folder, "--json").out)}
    assert files == {*names[:2], "2.png", "more/3.png", "other/3.png"}
