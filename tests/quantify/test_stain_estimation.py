"""Stains and the first threshold, on pixels mixed from known colours."""

import numpy as np
import pytest
from PIL import Image

from dubito.errors import DubitoError
from dubito.quantify.protocol import ScoringProtocol
from dubito.quantify.stain_estimation import estimate
from dubito.quantify.stains import Stains, density

COUNTERSTAINS = {
    "cyan": (0.88, 0.44, 0.18),
    "blue": (0.7, 0.63, 0.33),
    "violet": (0.57, 0.74, 0.36),
}
GROUNDS = {
    "white": (250, 250, 250),
    "yellow": (232, 228, 195),
    "lilac": (230, 220, 238),
    "dim": (150, 152, 150),
}
DAB, FAST_RED, EOSIN = (0.3, 0.57, 0.76), (0.21, 0.85, 0.48), (0.07, 0.99, 0.11)


def mixed(white, *stains):
    """Each stain is a vector and its amount."""
    return np.array(white) * 10 ** -sum(np.multiply.outer(a, vector) for vector, a in stains)


def slide(counterstain, white, chromogen=DAB, share=0.05, contrast=1):
    rng = np.random.default_rng(0)
    is_nucleus = rng.random(20_000) < 0.35
    is_positive = is_nucleus & (rng.random(20_000) < share)
    blue, brown = contrast * rng.uniform(0.2, 0.5, (2, 20_000))
    blue *= np.where(is_positive, 0.25, is_nucleus)
    pixels = mixed(white, (counterstain, blue), (chromogen, 1.5 * brown * is_positive))
    return (pixels + rng.normal(0, 1.5, pixels.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("white", GROUNDS.values(), ids=GROUNDS)
@pytest.mark.parametrize("counterstain", COUNTERSTAINS.values(), ids=COUNTERSTAINS)
@pytest.mark.parametrize("share", [0, 0.1, 0.9])
def test_faint_dab_is_positive_and_dark_counterstain_is_not(counterstain, white, share):
    stains = estimate(slide(counterstain, white, share=share))
    dark, faint = mixed(white, (counterstain, [1.0, 0.3]), (DAB, [0, 0.17]))
    assert not stains.is_foreign
    assert stains.amounts(density(dark))[1] < stains.visible_dab / 2
    assert stains.amounts(density(faint))[1] > stains.visible_dab


def test_the_threshold_follows_a_scanner_s_contrast_within_limits():
    found = [
        estimate(slide(COUNTERSTAINS["blue"], GROUNDS["white"], contrast=contrast)).visible_dab
        for contrast in (0, 0.3, 0.8, 3)
    ]
    assert found[0] == found[1] == 0.08 < found[2] < found[3] <= 0.2


@pytest.mark.parametrize("counterstain", COUNTERSTAINS.values(), ids=COUNTERSTAINS)
@pytest.mark.parametrize(("chromogen", "share"), [(FAST_RED, 0.05), (FAST_RED, 0.9), (EOSIN, 0.6)])
def test_red_and_pink_are_not_dab(counterstain, chromogen, share):
    assert estimate(slide(counterstain, GROUNDS["white"], chromogen, share)).is_foreign


def test_thresholds_that_a_person_gave_stay_as_they_are():
    stains = Stains(visible_dab=0.09)
    assert ScoringProtocol().thresholds_for(stains) == (0.09, 0.4, 0.6)
    assert ScoringProtocol(thresholds=(0.2, 0.4, 0.6)).thresholds_for(stains) == (0.2, 0.4, 0.6)
    assert ScoringProtocol(thresholds=(None, 0.05, 0.6)).thresholds_for(stains) == (0.05, 0.05, 0.6)
    with pytest.raises(DubitoError, match="rising"):
        ScoringProtocol(thresholds=(0.1, None, 0.6))


@pytest.mark.parametrize(
    ("name", "is_foreign"),
    [
        *((name, False) for name in ("ki67-specimens", "ki67-shidc", "ihc-epcam", "her2-fields")),
        *((name, True) for name in ("cpm15", "glands-glas", "he-nuclei")),
    ],
)
def test_real_ihc_is_told_from_real_h_and_e(shared_data, name, is_foreign):
    for path in sorted((shared_data / name / "images").iterdir())[::4]:
        pixels = np.asarray(Image.open(path).convert("RGB")).reshape(-1, 3)
        assert estimate(pixels[:: 1 + len(pixels) // 50_000]).is_foreign == is_foreign, path.name
