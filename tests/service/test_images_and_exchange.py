"""From a new study to its export, with no window and no command."""

import csv
from concurrent.futures import ThreadPoolExecutor

import pytest

from dubito.errors import DubitoError
from dubito.learning.schedule import RoundSchedule
from dubito.service import images, options, queues
from dubito.service.create import new_study
from dubito.service.exchange import exports, imports
from dubito.service.session import Session
from dubito.service.training import active_version, train
from dubito.study.settings import Settings, TaskKind
from tests.support.marked import NAMES, write_marked


@pytest.fixture
def classifying(tmp_path):
    with new_study(tmp_path / "s", NAMES, Settings(TaskKind.CLASSIFY), backbone="none") as session:
        images.add_images(session, write_marked(tmp_path, 18, exclusive=True))
        yield session


def test_a_study_is_made_without_a_network_that_may_not_be_downloaded(tmp_path):
    warnings = []
    settings = Settings(TaskKind.CLASSIFY)
    with new_study(tmp_path / "s", NAMES, settings, ordered=True, warn=warnings.append) as session:
        assert len(warnings) == 1 and options.backbone_title(session) is None
        assert options.current_options(session).ordered
    with pytest.raises(DubitoError, match="A backbone is for"):
        new_study(tmp_path / "masks", ["blob"], backbone="resnet-18")
    assert not (tmp_path / "masks").exists()


def test_the_label_queue_follows_the_images_with_no_caller_refilling_it(classifying, tmp_path):
    asked = queues.items(classifying, queues.label_queue(classifying, queues.Filter()))
    assert images.remove_images(classifying, [asked[0].image]).count == 1
    after = queues.label_queue(classifying, queues.Filter())
    assert asked[0].id not in after and len(after) == len(asked)


def test_moved_images_are_found_again_and_scaled(classifying, tmp_path):
    moved = (tmp_path / "images").rename(tmp_path / "moved")
    assert len(images.relink(classifying, []).problems) == 18
    assert images.relink(classifying, [moved]) == images.ImagesChanged(18, [])
    one = images.images_at(classifying, [moved / "m001.png"])
    assert images.set_scale(classifying, one, 0.25).count == 1
    assert images.set_scale(classifying, [], 0.5, with_unscaled=True).count == 17


def test_labels_are_imported_learned_from_and_exported(classifying, tmp_path):
    with pytest.raises(DubitoError):
        train(classifying, 1)
    rows = "".join(f"m{k:03d}.png,{NAMES[k % 3]}\n" for k in range(1, 19))
    (table := tmp_path / "labels.csv").write_text("file,label\n" + rows)
    assert imports.import_labels(classifying, [table], "test").labels == 18
    assert train(classifying, 1).id == active_version(classifying).id
    assert exports.export(classifying, tmp_path / "out").labels == 18
    exported = csv.DictReader((tmp_path / "out/labels.csv").read_text("utf-8-sig").splitlines())
    assert [row["label"] for row in exported] == [NAMES[k % 3] for k in range(1, 19)]


def test_a_session_that_learns_in_the_background_refuses_a_second_loop(study):
    session = Session(study)
    with ThreadPoolExecutor(1) as thread:
        session.learn_in_background(RoundSchedule(), thread)
        with pytest.raises(DubitoError, match="learning already"):
            train(session, 1)
