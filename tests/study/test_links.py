import os

import numpy as np
import pytest

from dubito.errors import UnreadableFileError
from dubito.exchange.imports.add_images import add_images
from dubito.study.study import Study
from tests.support.synthetic import blobs, label, save


@pytest.mark.parametrize("how", ["relink", "add"])
def test_a_moved_study_with_moved_and_renamed_images_loses_nothing(study, tmp_path, how):
    label(study, 1)
    study.close()
    folder = study.folder.rename(tmp_path / "elsewhere")
    moved = (tmp_path / "images").rename(tmp_path / "archive")
    (moved / "blob000.png").rename(moved / "first.png")
    with Study(folder) as reopened:
        assert len(reopened.links.broken().missing) == 12
        found = (
            reopened.links.relink([moved])
            if how == "relink"
            else add_images(reopened, [moved]).relinked
        )
        item = reopened.items.get(1)
        assert (found, reopened.items.counts().items, item.path.name) == (12, 12, "first.png")
        assert not reopened.links.broken()
        assert np.array_equal(reopened.labels.raster(item.revision_id), blobs(0)[1])


def test_changed_content_is_noticed_and_a_mere_touch_is_not(study):
    paths = [study.items.get(k).path for k in (1, 2, 3)]
    os.utime(paths[0], (0, 0))
    save(paths[1], blobs(77)[0])
    save(paths[2], blobs(77, (32, 32))[0])
    assert [image.path for image in study.links.broken().changed] == paths[1:]
    with pytest.raises(UnreadableFileError, match="has changed"):
        study.image_of(study.items.get(2))
    (refused,) = study.links.accept_changes()
    assert refused.path == paths[2] and "another size" in refused.reason
    assert study.image_of(study.items.get(2)).bounds.shape == (64, 64)


def test_only_images_without_labels_can_be_removed(study):
    label(study, 1)
    (kept,) = study.links.remove(study.catalogue.images())
    assert [image.path for image in study.catalogue.images()] == [kept.path]
    assert len(list(kept.path.parent.iterdir())) == 12
