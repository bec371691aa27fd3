"""Labels that arrive one class, or one finding, at a time."""

import numpy as np
import pytest

from dubito.exchange.imports.add_images import add_images
from dubito.exchange.imports.label_tables import import_tables
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason
from tests.support.synthetic import blobs, save
from tests.support.transfers import bring_in, items_of


def square(corner):
    mask = np.zeros(blobs(0)[1].shape, np.uint8)
    mask[corner : corner + 8, corner : corner + 8] = 255
    return mask


@pytest.fixture
def bones(tmp_path):
    save(tmp_path / "bone/a.png", square(2))
    save(tmp_path / "cartilage/a.png", square(20))
    with Study.create(tmp_path / "study", ["bone", "cartilage"]) as study:
        add_images(study, [save(tmp_path / "a.png", blobs(0)[0])])
        yield study


def test_a_second_rater_s_classes_add_up_to_one_opinion(bones, tmp_path):
    for rater in ("first", "second"):
        for name in ("bone", "cartilage"):
            assert bring_in(bones, [tmp_path / name], rater).lost_classes == []
    ((first, second),) = bones.labels.shared_opinions()
    assert np.array_equal(bones.labels.raster(first.id), bones.labels.raster(second.id))
    assert np.bincount(bones.labels.raster(second.id).ravel())[1:].tolist() == [64, 64]


def test_a_class_added_to_an_accepted_prediction_leaves_it_a_prediction(bones, tmp_path):
    raster = np.int16(square(2) > 0)
    accepted = LabelSubmission(raster, "r", Origin.ACCEPTED, SelectionReason.REVIEW)
    bones.labels.submit(items_of(bones)[0].id, accepted)
    bring_in(bones, [tmp_path / "cartilage"])
    (label,) = bones.labels.in_force()
    assert (label.origin, label.class_ids) == (Origin.ACCEPTED, [0, 1, 2])
    assert bones.checks.answers([label.item_id]) == {}


def test_a_class_that_an_import_replaces_is_named(bones, tmp_path):
    bring_in(bones, [tmp_path / "bone"])
    mask = save(tmp_path / "masks/a.png", square(20))
    assert bring_in(bones, [mask], mapping={"255": 2}).lost_classes == ["bone"]


def test_a_second_rater_s_findings_count_even_where_they_agree(tmp_path):
    tables = {"first": ["file,x,y\na.png,1,0"], "second": ["file,x\na.png,1", "file,y\na.png,0"]}
    with Study.create(tmp_path / "study", ["x", "y"], Settings(TaskKind.MULTILABEL)) as study:
        add_images(study, [save(tmp_path / "a.png", blobs(0)[0])])
        for rater, texts in tables.items():
            for text in texts:
                (tmp_path / "t.csv").write_text(text)
                assert import_tables(study, [tmp_path / "t.csv"], rater).labels == 1
        ((first, second),) = study.labels.shared_opinions()
        assert study.labels.findings(first.id) == study.labels.findings(second.id)
