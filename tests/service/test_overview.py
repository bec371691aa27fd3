import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

from dubito.editing.findings import ABSENT, PRESENT, as_text
from dubito.errors import StorageError, StudyInUseError
from dubito.evaluation import guarantees
from dubito.service.labelling.answers import Remark, put_aside
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.overview import answer_cells, editing, likeness
from dubito.service.overview.answers import AnswerKind
from dubito.service.overview.browsing import Browsing, OverviewFilter, Picking
from dubito.service.overview.colouring import ColourBy, dot_colours
from dubito.service.overview.editing import can_undo, edit_selection, undo_edit
from dubito.service.overview.edits import Reclassify, Requeue, SetEmpty, SetFindings
from dubito.service.overview.reading import Onlooker, OverviewReader
from dubito.service.overview.sparing import Spared
from dubito.service.overview.table import OverviewColumn, natural_order
from dubito.service.overview.words import reported
from dubito.service.queues import Filter, as_listed, review_queue
from dubito.service.session import Session
from dubito.study.labels.stored_drafts import DraftKey
from dubito.study.records import ItemScore, LabelSubmission
from dubito.study.settings import TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import ItemState, Origin, SelectionReason, Split, Status
from tests.support.card_jobs import predicted
from tests.support.guarantees import answer, begun, checked, covered_ids
from tests.support.marked import label_truly, marked_study, truth
from tests.support.synthetic import write_blobs

RED, GREEN, BLUE = (SetFindings({k: PRESENT}) for k in (1, 2, 3))


@pytest.fixture
def session(well_taught):
    with Session.open(well_taught("classify")) as session:
        yield session


def read(session, **onlooker):
    return OverviewReader(session, Onlooker(rater="Ann", **onlooker)).read()


def listed(session, table=None, order=None, **conditions):
    browsing = Browsing(session)
    browsing.take(table := table or read(session))
    browsing.sort(order)
    browsing.narrow(OverviewFilter(**conditions))
    return table.ids[browsing.rows].tolist()


def edit(session, item_ids, what, table=None, **more):
    table = table or read(session)
    rows = np.searchsorted(table.ids, item_ids).tolist()
    return edit_selection(session, table, rows, what, "Ann", **more)


def standing(study, item_ids):
    """All that a person, the model or a report can tell of their labels."""
    items = study.items.several(item_ids)
    opinions = [
        sorted((r.rater, as_text(study.labels.findings(r.id))) for r in history if r.is_opinion)
        for history in map(study.labels.history, item_ids)
    ]
    said = [(k.status, k.label_words, k.rater, k.origin, k.agreement, k.comment) for k in items]
    return said, opinions, [bool(k.proposal_id) for k in items], evidence(study)


def evidence(study):
    return [(k.item_id, k.class_ids) for k in study.checks.sample(Split.AUDIT).labels]


def test_filters_sorting_and_counts_agree_with_the_items(session):
    study = session.study
    answer(study, 5, [1])
    table, items = read(session), study.items.several(range(1, 221))
    assert [table.label[k].words for k in range(220)] == [k.label_words or "" for k in items]
    assert table.dhc.tolist() == pytest.approx([k.dhc for k in items])
    assert listed(session, table, label=2) == [k.id for k in items if k.label_words == "$green^$"]
    assert listed(session, table, label=AnswerKind.MISSING) == list(range(71, 181))
    assert listed(session, table, prediction=3, name="M00") == [2, 5, 8]
    assert (
        listed(session, table, disagrees=True) == listed(session, table, origin=Origin.DRAWN) == [5]
    )
    assert len(listed(session, table, disagrees=False, rater="test")) == 109
    assert listed(session, table, split=Split.AUDIT, state=ItemState.LABELLED) == [*range(201, 221)]
    middle = round(np.median(table.dhc), 3)
    doubtful = [k.id for k in sorted(items, key=lambda k: k.dhc) if round(k.dhc, 3) <= middle]
    assert listed(session, table, (OverviewColumn.DHC, False), dhc=(0, middle)) == doubtful
    for descends in (False, True):  # Blanks come last.
        assert listed(session, table, (OverviewColumn.LABEL, descends))[110:] == [*range(71, 181)]
    assert sorted(["s10", "S9", "s100"], key=natural_order) == ["S9", "s10", "s100"]

    browsing = Browsing(session)
    browsing.take(table)
    browsing.pick(np.arange(6))
    browsing.pick(np.array([0]), Picking.REMOVE)
    browsing.narrow(OverviewFilter(name="m00", label=1))
    assert browsing.selected_ids.tolist() == [3, 5, 6]
    labels, predictions = browsing.counts()
    assert (labels[1], predictions[1], predictions[3]) == (4, 3, 1)


def test_reading_only_the_changed_items_gives_the_same_table(session):
    reader = OverviewReader(session, Onlooker(rater="Ann"))
    first = reader.read()
    changed = edit(session, [3, 4, 90], BLUE).changed_ids
    again, afresh = reader.read(changed), read(session)
    for name in ("label", "prediction", "state", "rater", "origin", "patient"):
        assert list(getattr(again, name)) == list(getattr(afresh, name))
    assert again.disagrees.tolist() == afresh.disagrees.tolist()
    assert (first.label[2].words, again.label[2].words) == ("<b>red</b>", "blue")


def test_what_waits_for_a_blind_answer_is_neither_shown_nor_changed(session):
    checks = begun(session.study, 20)
    table = read(session, second_opinion_ids=[1])
    assert listed(session, table, prediction=AnswerKind.HIDDEN) == sorted([1, *checks])
    assert listed(session, table, state=ItemState.BLIND) == sorted([1, *checks])
    assert (table.label[0].words, table.rater[0], table.revision_ids[0]) == ("Hidden", "", 0)
    assert listed(session, table, (OverviewColumn.DHC, False))[-21:] == sorted([1, *checks])
    assert not set(checks) & set(listed(session, table, dhc=(0.001, 1)))
    drawn = list(likeness.growing_map(session, table.ids))[-1].points_of(table)
    assert table.ids[np.isnan(drawn[:, 0])].tolist() == sorted([1, *checks])
    for what in (RED, *Requeue):
        report = edit(session, [1, *range(71, 181)], what, table)
        assert report.spared[Spared.BLIND] == 21
        assert not set(report.changed_ids) & {
            k.item_id for k in session.study.guarantee_attempts.items_of(1)
        }
    assert not session.study.guarantee_attempts.has_any_answer()
    assert (
        listed(
            session,
            read(session, is_in_blind_mode=True),
            prediction=AnswerKind.GIVEN,
            label=AnswerKind.MISSING,
        )
        == []
    )


def test_the_prediction_for_a_test_item_is_hidden_until_it_has_a_blind_answer(session):
    study, reader = session.study, OverviewReader(session, Onlooker(rater="Ann"))
    study.labels.withdraw_all([181, 202, 203], "Ann")
    edit(session, [202], GREEN)
    table = reader.read()
    assert listed(session, table, prediction=AnswerKind.HIDDEN) == [181, 202, 203]
    assert table.prediction[201].words == "Hidden for a check" and np.isfinite(table.dhc).all()
    assert not [k for k in (True, False) if 202 in listed(session, table, disagrees=k)]
    answer(study, 203, [1])
    assert listed(session, reader.read([203]), prediction=AnswerKind.HIDDEN) == [181, 202]


def test_a_random_check_stays_hidden_while_the_queue_is_refilled(tmp_path):
    with Session(marked_study(tmp_path, TaskKind.CLASSIFY, 3, held_out=1)) as session:
        queues, check = session.study.queues, [(3, SelectionReason.RANDOM)]
        with ThreadPoolExecutor(1) as pool:
            with queues.refilling:
                table = pool.submit(read, session)
                assert not wait([table], timeout=0.1).done
                queues.ask(check)
            assert table.result().state[2] is ItemState.BLIND


def test_a_guarantee_is_left_as_it_stands(session):
    study = session.study
    checks = checked(study).plan.check_ids
    guarantees.accept(study)
    theirs, before = sorted([*checks, *covered_ids(study)]), guarantees.standings(study)
    for what in (RED, *Requeue):
        assert edit(session, theirs, what).spared == {Spared.GUARANTEE: len(theirs)}
    assert guarantees.standings(study) == before and not can_undo(session)


def test_a_relabelling_trains_but_never_measures_and_the_models_own_answers_do_neither(session):
    study, before = session.study, evidence(session.study)
    report = edit(session, [1, 3, 72, 73, 202], RED)
    assert reported(report, RED) == (
        "Relabelled 4 items. Left alone: 1 that needed no change. The model will not learn from 1 "
        "label, which would only teach it its own answers. For 1 item, the model is still measured "
        "on the earlier, blind label."
    )
    taught = {k.item_id: k for k in study.labels.in_force(Split.TRAIN)}
    assert taught[1].class_ids == taught[73].class_ids == [1] and 72 not in taught
    assert taught[73].is_model_assisted and not study.checks.answers([72, 73])
    assert edit(session, [202, 203], Requeue.TO_DO).spared == {Spared.MEASURES: 2}
    assert evidence(study) == before


@pytest.mark.parametrize("choice", [SelectionReason.REVIEW, SelectionReason.IMPORT])
def test_changing_one_finding_does_not_teach_the_model_its_other_answers(tmp_path, choice):
    with Session(marked_study(tmp_path, TaskKind.MULTILABEL, 4, held_out=1)) as session:
        study, findings = session.study, {1: PRESENT, 2: ABSENT, 3: ABSENT}
        in_bulk = LabelSubmission(findings, "Bo", Origin.BULK, choice)
        study.labels.import_many({1: in_bulk, 2: in_bulk})
        assert edit(session, [1], SetFindings({3: PRESENT}, keeps_others=True)).confirmed == 1
        edit(session, [2], SetFindings(dict.fromkeys(findings, ABSENT)))
        assert [study.items.get(k).label_words for k in (1, 2)] == ["red, blue", "No finding"]
        assert [k.item_id for k in study.labels.in_force(Split.TRAIN)] == [2]


def test_steps_are_undone_one_by_one_to_just_what_was_there(session):
    study, ids = session.study, [1, 2, 3, 4, 80, 81, 82, 83, 84, 202]
    second = LabelSubmission({3: PRESENT}, "Bo", Origin.DRAWN, SelectionReason.SECOND_OPINION)
    study.labels.import_many({2: second, 4: second})
    proposal = LabelSubmission({1: PRESENT}, "A model", Origin.PREDICTED, SelectionReason.IMPORT)
    study.labels.import_many({83: proposal})
    for item_id, status in {80: Status.SKIPPED, 81: Status.UNUSABLE, 82: Status.REFERRED}.items():
        put_aside(session, DraftKey(item_id=item_id), Remark(status=status, comment="why"), "Bo")
    states, reports = [], []
    for what in (GREEN, Requeue.SECOND_LOOK, RED, Requeue.TO_DO):
        states.append(standing(study, ids))
        reports.append(edit(session, ids, what))
        if what is Requeue.SECOND_LOOK:
            assert review_queue(session, Filter())[:9] == [k for k in ids if k != 81]
    assert reports[0].spared == {Spared.DISPUTED: 1, Spared.UNUSABLE: 1, Spared.NO_NEED: 2}
    assert [k.id for k in study.items.several(ids) if k.status is not Status.OPEN] == [4, 202]
    learned = study.labels.newest_id()
    for state, report in zip(states[::-1], reports[::-1], strict=True):
        assert undo_edit(session, "Cy").changed_ids == report.changed_ids
        assert standing(study, ids) == state
    assert not can_undo(session) and study.labels.newest_id() > learned
    assert [r.rater for r in study.labels.history(3)][:3] == ["test", "Ann", "Ann"]


def test_neither_a_change_nor_its_undo_touches_later_work(session):
    study, editor = session.study, WholeImageEditor(session)
    seen = read(session)
    answer(study, 1, [3])
    assert edit(session, [1, 2, 4, 5, 7], RED, seen).spared == {Spared.CHANGED: 1}
    answer(study, 2, [2])
    put_aside(session, DraftKey(item_id=4), Remark(status=Status.REFERRED), "Bo")
    editor.open(study.items.get(5))
    editor.toggle(2)
    assert edit(session, [5], Requeue.TO_DO).spared == {Spared.DRAFT: 1}
    report = undo_edit(session, "Ann")
    assert (report.changed_ids, report.spared) == ([7], {Spared.CHANGED: 2, Spared.DRAFT: 1})
    assert study.items.get(5).has_draft and study.items.get(2).is_disputed


def test_a_change_that_stops_halfway_is_still_one_step(session, monkeypatch):
    study, ids = session.study, list(range(1, 31, 3))
    before = standing(study, ids)
    monkeypatch.setattr(editing, "_AT_ONCE", 4)
    assert edit(session, ids, RED, progress=lambda done, _: done < 4).not_reached == 6
    store = study.labels.import_many

    def fail_on_the_last(labels):
        store(labels)
        if ids[-1] in labels:
            raise StorageError("The disk is full.")

    monkeypatch.setattr(study.labels, "import_many", fail_on_the_last)
    assert reported(edit(session, ids, BLUE), BLUE) == (
        "Relabelled 8 items. It stopped with 2 items to go. The disk is full."
    )
    assert undo_edit(session, "Ann", lambda done, _: done < 4).not_reached == 4
    assert [len(undo_edit(session, "Ann").changed_ids) for _ in range(2)] == [4, 4]
    assert standing(study, ids) == before


def test_one_finding_changes_and_the_others_stay_in_a_study_with_no_model(tmp_path):
    with Session(marked_study(tmp_path, TaskKind.MULTILABEL, 8, held_out=1)) as session:
        study = session.study
        label_truly(study, [1, 2, 3])
        study.catalogue.add([], {study.items.get(k).path: f"H-{k // 2}" for k in (2, 3, 4)})
        edit(session, [1, 2, 4], SetFindings({3: PRESENT}, keeps_others=True))
        edit(session, [1, 5], SetFindings({1: ABSENT}, keeps_others=True))
        table = read(session)
        said = ["blue", "green, blue", "red, green", "blue (in part)", "No red (in part)"]
        assert [table.label[k].words for k in range(5)] == said
        assert listed(session, table, label=AnswerKind.NOTHING) == []
        assert listed(session, table, prediction=AnswerKind.MISSING) == list(range(1, 9))
        assert listed(session, table, patient=" h-1") == [2, 3]
        assert listed(session, table, patient=table.patient[3]) == [4]
        word, number = table.patient[3].split()
        assert word == "Alias" and listed(session, table, patient=number) == []
        assert not study.checks.answers([4, 5])
        colours = dot_colours(table, ColourBy.LABEL, session.classes, "No finding")
        named = [colours.legend[k][0] for k in colours.entries[:6]]
        assert named == ["blue", "green + blue", "red + green", "blue", "All the rest", "No label"]
        assert len({colour for _, colour in colours.legend}) == len(colours.legend)
        assert not list(likeness.growing_map(session, table.ids))[-1].ids.size
        second = as_listed(study.items.get(1), second_rater="Bo")
        assert study.items.get(1).label_words == "blue" and second.label_words is None


def test_masks_are_listed_by_area_and_change_class_with_their_objects(tmp_path, monkeypatch):
    with Session(Study.create(tmp_path / "study", ["a", "b"])) as session:
        study, raster = session.study, np.zeros((20, 20), np.int16)
        study.catalogue.add(write_blobs(tmp_path, 3), split=Split.TRAIN)
        raster[:5], raster[10:12], raster[19, 19] = 1, 2, 2
        how = "Bo", Origin.DRAWN, SelectionReason.REVIEW
        study.labels.submit(1, LabelSubmission(raster, *how, objects=raster.astype(np.int32)))
        study.labels.submit(2, LabelSubmission(np.where(raster == 1, raster, -2), *how))
        reader = OverviewReader(session, Onlooker(rater="Ann"))
        with monkeypatch.context() as hurried:
            hurried.setattr(answer_cells, "_MEASURING_SECONDS", 0)
            assert [k.words for k in reader.read().label] == ["a, b", "a (in part)", ""]
        assert reader.read(()).label[0].words == "a 25%, b 10%"
        assert edit(session, [1, 2, 3], Reclassify(1, 2)).changed_ids == [1, 2]
        assert (study.labels.objects(study.items.get(1).revision_id) == raster).all()
        edit(session, [2, 3], SetEmpty())
        assert [k.words for k in read(session).label] == ["b 35%", "Empty", "Empty"]
        for _ in range(2):
            undo_edit(session, "Ann")
        assert (study.labels.raster(study.items.get(1).revision_id) == raster).all()
        assert study.items.get(3).status is Status.OPEN
        assert len(list(likeness.growing_map(session, np.arange(1, 4)))[-1].ids) == 3


def test_the_starters_nuclei_are_not_called_negative(counted):
    session = Session(counted)
    counted.scores.store(1, {1: ItemScore(0.8, 0, [0.63, 0.37])})
    how = "Bo", Origin.DRAWN, SelectionReason.REVIEW
    counted.labels.submit(1, LabelSubmission(np.full((8, 8), 2, np.int16), *how))
    table = read(session)
    assert table.prediction[0].words == "Nuclei 37%, not graded" and not table.disagrees[0]
    assert listed(session, table, prediction=1) == []


def test_the_map_keeps_like_with_like_beyond_its_sample(session, monkeypatch):
    monkeypatch.setattr(likeness, "SAMPLE", 60)
    table = read(session)
    points = list(likeness.growing_map(session, table.ids))[-1].points_of(table)
    apart = np.linalg.norm(points - points[:, None], axis=2) + 9 * np.eye(len(points))
    classes = np.array([truth(k, True) for k in table.ids])
    assert (classes[apart.argmin(1)] == classes).mean() > 0.9
    assert (list(likeness.growing_map(session, table.ids))[-1].points_of(table) == points).all()
    left = likeness.lassoed(points, np.array([[-1, -1], [0.5, -1], [0.5, 2], [-1, 2]]))
    assert left.tolist() == np.flatnonzero(points[:, 0] < 0.5).tolist()


def test_an_image_that_was_read_only_to_be_shown_is_on_the_map(session):
    study, ids = session.study, np.array([80, 81])
    shutil.rmtree(study.folder / "cache")
    predicted(study, 80)
    assert list(likeness.growing_map(session, ids))[-1].ids.tolist() == [80]


@pytest.mark.parametrize("task", list(TaskKind))
def test_a_released_study_is_listed_while_it_is_only_viewed(task, shared_data, tmp_path):
    folder = shutil.copytree(shared_data / "released" / "format-2" / task, tmp_path / "old")
    with Session.open(folder, writable=False) as session:
        table = read(session)
        items = [as_listed(k) for k in session.study.items.several(table.ids.tolist())]
        assert [k.is_given for k in table.label] == [k.revision_id is not None for k in items]
        assert [k.is_given for k in table.prediction] == [k.dhc is not None for k in items]
        assert any(k.is_given for k in table.prediction)
        with pytest.raises(StudyInUseError):
            edit(session, [1], Requeue.SECOND_LOOK, table)
