"""Where a label that was copied from another slice is said to come from."""

import numpy as np
import pytest
import tifffile

from dubito.editing.findings import PRESENT
from dubito.editing.raster import BACKGROUND
from dubito.errors import DubitoError
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.session import Session
from dubito.study.db.schema import frozen, queries
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split
from tests.support.marked import marked_study


@pytest.fixture
def pasted(tmp_path):
    """Gives an editor on the second slice, which holds a copy of the first one's label."""

    def paste(origin):
        pixels = np.zeros((2, 32, 32), np.uint8)
        tifffile.imwrite(path := tmp_path / "z.tif", pixels, imagej=True, metadata={"axes": "ZYX"})
        study.catalogue.add([path], split=Split.TRAIN)
        label = np.tri(32, dtype=np.int16)
        study.labels.submit(1, LabelSubmission(label, "Ann", origin, SelectionReason.REVIEW))
        editor = MaskEditor(Session(study))
        editor.open(study.items.get(1))
        copy = editor.label_to_copy()
        editor.open(study.items.get(2))
        editor.paste(copy)
        return editor, study

    with Study.create(tmp_path / "s", ["one"], Settings(task=TaskKind.SEGMENT)) as study:
        yield paste


def submitted(editor, study):
    editor.submit("Ann", shows_predictions=False)
    revision = study.labels.history(2)[-1]
    return revision.origin, revision.prediction_shown


@pytest.mark.parametrize("origin", [Origin.DRAWN, Origin.ACCEPTED])
def test_a_copy_keeps_its_origin_and_is_never_blind(pasted, origin):
    assert submitted(*pasted(origin)) == (origin, True)


def test_a_copy_of_a_prediction_is_still_one_after_the_study_is_opened_again(pasted):
    _, study = pasted(Origin.ACCEPTED)
    editor = MaskEditor(Session(study))
    editor.open(study.items.get(2))
    editor.draft.paint(editor.draft.bounds, np.eye(32, dtype=bool), BACKGROUND)
    assert submitted(editor, study) == (Origin.ACCEPTED, True)


def test_a_copy_that_is_undone_leaves_no_trace(pasted):
    editor, study = pasted(Origin.ACCEPTED)
    editor.undo()
    editor.mark_as_background()
    editor.undo()
    editor.redo()
    assert not editor.draft.amends_whole_label
    assert submitted(editor, study) == (Origin.DRAWN, False)


def test_the_answer_to_a_spot_check_is_not_replaced_by_a_copy(pasted):
    editor, study = pasted(Origin.DRAWN)
    submitted(editor, study)
    with study.database.writing() as connection:
        connection.execute(frozen.insert(), {"item_id": 1, "is_blind": 1, "is_covered": 0})
    copy = editor.label_to_copy()
    editor.open(study.items.get(1))
    with pytest.raises(DubitoError, match="blind"):
        editor.paste(copy)


def test_copied_findings_of_a_model_stay_the_models(well_taught):
    with Session.open(well_taught("classify")) as session:
        study, editor = session.study, WholeImageEditor(session)
        answer = LabelSubmission({1: PRESENT}, "Ann", Origin.ACCEPTED, SelectionReason.REVIEW, 1)
        study.labels.submit(79, answer)
        editor.open(study.items.get(79))
        copy = editor.label_to_copy()
        editor.open(study.items.get(80))
        editor.paste(copy)
        editor.accept("Ann")
        revision = study.labels.history(80)[-1]
        assert (revision.origin, revision.version_id) == (Origin.ACCEPTED, 1)


@pytest.mark.parametrize("task", ["classify", "multilabel"])
@pytest.mark.parametrize("later", ["random check", "spot check", "blind mode", "undone"])
def test_copied_findings_that_were_left_unsubmitted_are_never_blind(tmp_path, task, later):
    with Session(marked_study(tmp_path, TaskKind(task), 4, held_out=1)) as session:
        study, editor = session.study, WholeImageEditor(session)
        answer = LabelSubmission({1: PRESENT}, "Ann", Origin.DRAWN, SelectionReason.REVIEW)
        study.labels.submit(1, answer)
        editor.open(study.items.get(1))
        copy = editor.label_to_copy()
        editor.open(study.items.get(2))
        editor.paste(copy)
        if later == "undone":
            editor.undo()
        with study.database.writing() as connection:
            if later == "random check":
                connection.execute(queries.insert(), {"item_id": 2, "choice": "random"})
            if later == "spot check":
                connection.execute(frozen.insert(), {"item_id": 2, "is_blind": 1, "is_covered": 0})
        editor = WholeImageEditor(session)
        editor.hides_predictions = True
        editor.open(study.items.get(2))
        assert editor.item.check is None
        if later == "undone":
            editor.toggle(2)
        editor.accept("Ann")
        assert study.labels.history(2)[-1].prediction_shown == (later != "undone")
        assert (study.items.get(2).check is not None) == (later == "random check")
