import numpy as np

from dubito.scoring import counting_order as orders
from dubito.scoring.counting_order import counting_blocks, counting_order, waiting_fields
from dubito.scoring.field_detector import count_slides
from tests.support.ki67 import census_of, ki67_study


def places(study, item_ids):
    return np.array([(i.level0.y // 96, i.level0.x // 96) for i in study.items.several(item_ids)])


def test_a_scattered_sample_comes_first_and_then_whole_blocks(tmp_path):
    with ki67_study(tmp_path, ["near"], field_side=96) as study:
        order, blocks = counting_order(study), counting_blocks(study)
        assert sorted(order) == sorted(k for block in blocks for k in block) and len(order) > 60
        assert order[:30] == waiting_fields(study, study.slides.get(1))[:30]
        rest = places(study, order[30:]) // 3
        changes = np.diff(rest, axis=0).any(axis=1).sum()
        assert changes + 1 == len(np.unique(rest, axis=0))
        assert rest.tolist() != sorted(rest.tolist())
        assert all(len(np.unique(places(study, block) // 3, axis=0)) == 1 for block in blocks)


def test_blocks_find_what_fields_find_one_by_one(tmp_path, monkeypatch):
    found = []
    for side in (1, 3):
        monkeypatch.setattr(orders, "BLOCK_SIDE", side)
        with ki67_study(tmp_path / str(side), ["low"], field_side=384) as study:
            assert len(counting_blocks(study)) == (4 if side == 1 else 1)
            count_slides(study)
            rows = np.concatenate([f.nuclei for f in census_of(study, 1).scored_slide.fields])
            found.append(np.sort(rows[["x", "y", "area", "grade"]]))
    assert len(found[0]) > 100 and np.array_equal(*found)
