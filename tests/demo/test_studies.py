import shutil
from collections import defaultdict

import numpy as np
import pytest

from dubito.demo import xrays
from dubito.demo.answers import answer_truly, can_answer, has_been_taught, physicians_label
from dubito.demo.catalogue import DEMOS
from dubito.demo.samples import SamplesMissingError
from dubito.demo.studies import demo_folder, demo_in, must_be_made, prepare_demo
from dubito.errors import DubitoError, StudyInUseError
from dubito.evaluation.guarantee_offer import offer
from dubito.learning.model_io.readiness import model_in_use
from dubito.service.images import add_images
from dubito.service.presenting import taught_items
from dubito.service.session import Session
from dubito.steps import finish
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, Split
from tests.support.samples import XRAYS, write_samples
from tests.support.synthetic import save


def test_the_xrays_have_patients_and_the_physicians_labels(demos_home, tmp_path):
    with Session.open(prepare_demo(demos_home, "xray")) as session:
        study = session.study
        items, splits = study.items.several(range(1, XRAYS + 1)), defaultdict(set)
        for item in items:
            splits[xrays.patients(study.folder)[item.path]].add(item.split)
            assert item.dhc is not None and (item.revision_id or item.split is Split.TRAIN)
        assert len(splits) < XRAYS and all(len(theirs) == 1 for theirs in splits.values())
        assert len(taught_items(session)) == 2 * xrays.FIRST_LABELS
        assert study.versions.active().figures.audit_mean > 0.8
        assert study.versions.active().figures.audit_count > 0.4 * XRAYS
        assert not has_been_taught(session, "xray")

        item = next(item for item in items if can_answer(session, item))
        is_normal = xrays.radiographs()[item.path.name].label == "normal"
        given = physicians_label(session, item)
        assert given.name == ("Normal" if is_normal else "Pneumonia")
        answer_truly(session, item)
        item = study.items.get(item.id)
        assert (item.origin, item.rater) == (Origin.IMPORTED, xrays.PHYSICIANS)
        assert list(study.labels.marks(item.revision_id)) == [given.id]
        assert not can_answer(session, item) and has_been_taught(session, "xray")

        noise = np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8)
        add_images(session, [save(tmp_path / "X-ray 001.jpg", noise)], split=Split.AUDIT)
        stranger = study.items.get(XRAYS + 1)
        with pytest.raises(DubitoError, match="No physician’s label"):
            answer_truly(session, stranger)
        _, task, model = model_in_use(study)
        assert finish(task.predict_first(model, [stranger]))[0].score.unfamiliar
        assert not stranger.hides_model
        with pytest.raises(DubitoError, match="cannot yet tell unfamiliar"):
            offer(study)


def test_with_no_backbone_the_heatmap_lies_on_the_sign(demos_home):
    with Session.open(prepare_demo(demos_home, "xray")) as session:
        _, task, model = model_in_use(session.study)
        items = session.study.items.several(range(1, 13))
        for item in (item for item in items if physicians_label(session, item).id == 2):
            (prediction,) = finish(task.predict_first(model, [item], in_full=True))
            heat, spread = prediction.maps[2]
            assert heat.max() == pytest.approx(prediction.classes.probability[1]) and spread.any()
            assert heat[:4, :4].sum() > 0.5 * heat.sum()
        assert not finish(task.predict_first(model, [item]))[0].maps


def test_a_reset_copies_the_first_state_back_and_needs_no_samples(demos_home):
    shutil.rmtree(demos_home / ".samples")
    with Session.open(prepare_demo(demos_home, "xray")) as session:
        first, items = taught_items(session), session.study.items.several(range(1, XRAYS + 1))
        answer_truly(session, next(item for item in items if can_answer(session, item)))
    with Session.open(prepare_demo(demos_home, "xray")) as session:
        assert taught_items(session) > first
    assert not must_be_made(demos_home, "xray", afresh=True)
    with Session.open(prepare_demo(demos_home, "xray", afresh=True)) as session:
        assert taught_items(session) == first and not session.study.links.broken()


def test_a_demo_that_is_not_made_leaves_nothing(sample_server, tmp_path):
    home = tmp_path / "demos"
    with pytest.raises(SamplesMissingError):
        prepare_demo(home, "xray")
    with pytest.raises(DubitoError, match="you stopped it"):
        prepare_demo(home, "xray", False, write_samples(tmp_path / "stick"), lambda k, _: k < 5)
    assert must_be_made(home, "xray") and not list(home.rglob("*.jpg")) and not sample_server.asked


def test_a_reset_touches_no_real_study_and_no_demo_in_use(tmp_path):
    Study.create(demo_folder(tmp_path, "colon"), ["mine"]).close()
    with pytest.raises(DubitoError, match="is not a demo"):
        prepare_demo(tmp_path, "colon", afresh=True)
    with Study(prepare_demo(tmp_path, "dicom")), pytest.raises(StudyInUseError):
        prepare_demo(tmp_path, "dicom", afresh=True)
    with Study(demo_folder(tmp_path, "colon"), writable=False) as mine:
        assert mine.classes[0].name == "mine"


def test_the_releases_demos_keep_their_work(tmp_path):
    for title, key in (("Synthetic Ki-67 slide", "ki67"), ("Colon IHC", "colon")):
        Study.create(tmp_path / title, ["worked on"]).close()
        (tmp_path / title / ".dubito-demo").write_text(key)
    (generated := tmp_path / "Synthetic Ki-67 slide").joinpath(".truth").touch()
    assert demo_in(generated) is None and generated.name not in [d.title for d in DEMOS.values()]
    with Study(prepare_demo(tmp_path, "colon")) as study:
        assert study.classes[0].name == "worked on"
    with Study(prepare_demo(tmp_path, "colon", afresh=True)) as study:
        assert study.classes[0].name == "Stained epithelium"
