"""Copies in any form share a split, and a picture that many patients share ties none together."""

import shutil
from itertools import permutations

import numpy as np
import pytest
import tifffile
from PIL import Image

from dubito.study.vocabulary import Split
from tests.study.test_copies import groups_of
from tests.study.test_late_patients import noise
from tests.support.synthetic import blobs, save
from tests.support.transfers import items_of


def test_deeper_and_compressed_tiffs_join_their_original(empty_study, tmp_path):
    pixels = blobs(4)[0]
    paths = [save(tmp_path / "a.png", pixels)]
    for gain in (16, 256, 100):
        tifffile.imwrite(path := tmp_path / f"{gain}.tif", pixels.astype(np.uint16) * gain)
        paths.append(path)
    tifffile.imwrite(lossy := tmp_path / "lossy.tif", pixels, compression="jpeg")
    empty_study.catalogue.add([*paths, lossy])
    assert len(set(groups_of(empty_study))) == 1


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_jpeg_joins_its_original_and_its_own_png(empty_study, tmp_path, order):
    original, jpeg, again = paths = [tmp_path / name for name in ("a.png", "b.jpg", "c.png")]
    save(original, blobs(5)[0])
    Image.open(original).save(jpeg, quality=80)
    Image.open(jpeg).save(again)
    for k in order:
        empty_study.catalogue.add([paths[k]])
    assert len(set(groups_of(empty_study))) == 1


@pytest.mark.parametrize("is_late", [False, True])
def test_a_title_card_ties_no_patients_together(empty_study, tmp_path, is_late):
    card, patients = save(tmp_path / "card.png", blobs(6)[0]), {}
    for k in range(30):
        own = save(tmp_path.resolve() / f"{k}.png", noise(k))
        patients |= dict.fromkeys([own, shutil.copy(card, own.with_stem(f"{k} card"))], f"p{k}")
    if is_late:
        empty_study.catalogue.add(list(patients))
    report = empty_study.catalogue.add(list(patients), patients)
    groups = groups_of(empty_study)
    assert groups[::2] == groups[1::2] and len(set(groups)) >= 26
    assert Split.AUDIT in {item.split for item in items_of(empty_study)}
    assert is_late or report.common_copies == 25
