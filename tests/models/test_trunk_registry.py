from dataclasses import replace

import pytest
import torch

from dubito.errors import DubitoError
from dubito.models.segmentation import quick_fit
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.trunk_registry import TRUNKS, ModelSize
from dubito.service.create import create_study
from dubito.study.settings import Settings


def test_each_name_has_an_entry():
    assert set(ModelSize) == set(TRUNKS)


@pytest.mark.parametrize("size", TRUNKS)
def test_a_trunk_is_as_its_entry_says(size):
    spec, (member,) = TRUNKS[size], BRUNet(Architecture(size, 5, 2), seed=0).eval().members
    features = member.features(torch.zeros(1, spec.stride, 3 * spec.stride, 5))
    assert features.shape == (1, spec.stride, 3 * spec.stride, spec.features)
    assert spec.head_width <= quick_fit.WIDTH


def pointwise_trunk(channels):
    return torch.nn.Conv2d(channels, 6, 1)


def test_a_new_trunk_takes_one_entry(monkeypatch):
    spec = replace(TRUNKS["compact"], build=pointwise_trunk, features=6)
    monkeypatch.setitem(TRUNKS, "pointwise", spec)
    (member,) = BRUNet(Architecture("pointwise", 3, 2), seed=0).members
    assert member.boundary(member.features(torch.zeros(1, 4, 4, 3))).shape == (1, 4, 4, 1)


def test_an_unknown_trunk_is_refused(tmp_path):
    with pytest.raises(DubitoError, match="no model size “huge”"):
        BRUNet(Architecture("huge", 3, 2), seed=0)
    with pytest.raises(DubitoError, match="no model size “Compact”"):
        create_study(tmp_path / "new", ["a"], Settings(model_size="Compact"))
    assert not (tmp_path / "new").exists()
