import re
import shutil

import pytest

from dubito.study.ranking.queues import Filter
from dubito.study.study import Study
from tests.support.synthetic import blobs, save


@pytest.fixture
def named(empty_study, tmp_path):
    """Two patients' folders, which hold the same bytes under the same name."""
    paths = [save(tmp_path.resolve() / "in" / name / "a.png", blobs(0)[0]) for name in ("P1", "P2")]
    empty_study.catalogue.add(paths, folder_depths=dict.fromkeys(paths, 1))
    return empty_study


def names_in(study):
    return [image.name for image in study.catalogue.images()]


def test_a_search_sees_the_whole_name(named):
    assert named.queues.review(Filter(name="p2/A")) == [2]
    assert not named.queues.review(Filter(name="in/"))


@pytest.mark.parametrize("searched", ["", "far/away", "far/away/P2"])
def test_images_that_move_with_their_folders_keep_their_names(named, tmp_path, searched):
    shutil.move(tmp_path / "in", tmp_path / "far" / "away")
    assert named.links.relink([tmp_path / searched])
    assert names_in(named) == ["P1/a.png", "P2/a.png"]


def test_an_image_that_leaves_its_folder_does_not_take_another_s_name(named, tmp_path):
    (tmp_path / "Private").mkdir()
    shutil.move(tmp_path / "in" / "P1" / "a.png", tmp_path / "Private" / "b.png")
    named.links.relink([tmp_path / "Private"])
    assert names_in(named) == ["b.png", "P2/a.png"]
    assert named.queues.review(Filter(name="b.png")) == [1]


def test_pseudonyms_hold_in_one_study_and_outlast_a_removal(named, tmp_path):
    before = named.catalogue.pseudonyms()
    assert len(set(before.values())) == 2 and re.fullmatch(r"image-[0-9a-f]{8}", before[1])
    with Study.create(tmp_path / "other", ["blob"]) as other:
        other.catalogue.add([named.items.get(1).path])
        assert other.catalogue.pseudonyms()[1] != before[1]
        assert other.catalogue.study_id != named.catalogue.study_id
    named.links.remove(named.catalogue.images()[:1])
    assert named.catalogue.pseudonyms() == {2: before[2]}
