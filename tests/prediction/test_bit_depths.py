"""What a backbone sees of one picture in different types."""

import numpy as np
import pytest

from dubito import open_image
from dubito.images.display import render
from dubito.images.scaled import ScaledImage
from dubito.learning.tasks.whole_image.pictures import take_pictures
from dubito.steps import finish
from tests.support.synthetic import save

GREY = np.random.default_rng(0).integers(40, 220, (700, 900), np.uint8)
PICTURES = {
    "grey": GREY,
    "dim": GREY // 3,
    "even levels": GREY // 2 * 2,
    "equalised": np.uint8(GREY // 3 * 3.4),
    "grey as RGB": np.dstack([GREY] * 3),
    "dark colour": np.dstack([GREY, GREY[::-1] // 4, GREY[:, ::-1] // 9]),
}


def seen(image):
    return finish(take_pictures(ScaledImage(open_image(image)), None)).rgb


def are_same(ours, theirs):
    return all(np.array_equal(a, b) for a, b in zip(ours, theirs, strict=True))


@pytest.mark.parametrize("name", PICTURES)
def test_8_bit_values_look_the_same_in_every_type(name):
    pixels = PICTURES[name]
    for cast in (np.float32(pixels), pixels / 255, np.uint16(pixels) * 257, np.int64(pixels)):
        assert are_same(seen(cast), seen(pixels))


@pytest.mark.parametrize("step", [16, 257])
def test_they_look_the_same_in_a_16_bit_file(tmp_path, step):
    assert are_same(seen(save(tmp_path / "a.png", np.uint16(GREY) * step)), seen(GREY))


def test_deep_values_are_stretched():
    deep = np.random.default_rng(0).integers(900, 3000, (60, 60), np.uint16)
    for pixels in (deep, deep / 1e9, deep // 20 + 1000):
        source = open_image(pixels)
        assert np.array_equal(seen(pixels)[0], render(source, 0, source.info.bounds))


def test_an_array_of_stains_is_blended():
    assert seen(np.dstack([GREY, GREY[::-1]]))[0].shape[2] == 3
