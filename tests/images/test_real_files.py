"""Every file of `../shared/data/formats` against its recorded answers."""

import json
from pathlib import Path

import numpy as np
import pytest

from dubito.errors import UnreadableFileError
from dubito.exchange.inspection import inspect_file
from dubito.geometry import Rect
from dubito.images.display import render
from dubito.images.files import open_image

FORMATS = Path(__file__).parents[3] / "shared" / "data" / "formats"
EXPECTED = json.loads((FORMATS / "expected.json").read_text()) if FORMATS.is_dir() else {}
NEEDS_DATA = [pytest.param(None, marks=pytest.mark.skip("needs ../shared/data/formats"))]


def files(condition):
    return [name for name, facts in EXPECTED.items() if condition(facts)] or NEEDS_DATA


def is_refused(facts):
    return facts["kind"] == "czi" or facts.get("is_image") is False


@pytest.mark.parametrize("name", files(is_refused))
def test_what_cannot_be_read_is_refused_with_what_to_do(name):
    with pytest.raises(UnreadableFileError, match=r"Export it as OME-TIFF|structured report"):
        inspect_file(FORMATS / name)


@pytest.mark.parametrize("name", files(lambda facts: "object_count" in facts))
def test_annotation_files(name):
    found, facts = inspect_file(FORMATS / name), EXPECTED[name]
    for key in ("kind", "object_count", "class_names", "unclassified"):
        assert found[key] == facts[key]
    # Outlines that cross themselves are measured after their repair.
    assert found["total_area"] == pytest.approx(facts["total_area"], rel=5e-5)


@pytest.mark.parametrize("name", files(lambda facts: "width" in facts and not is_refused(facts)))
def test_images(name):
    found, facts = inspect_file(FORMATS / name), EXPECTED[name]
    for key in ("width", "height", "channels", "frames", "levels", "mpp_x", "mpp_y"):
        assert found[key] == (facts[key] and pytest.approx(facts[key], rel=1e-4))
    source = open_image(FORMATS / name)
    whole = source.info.bounds
    if "probe" in facts:
        probe = source.read(0, Rect(*facts["probe"]["level0_xywh"]))
        assert probe.mean((0, 1)) == pytest.approx(facts["probe"]["mean_rgba"][:3], abs=0.2)
    if "frame0_value_min_max_mean" in facts:
        values = source.read(0, whole)
        measured = values.min(), values.max(), values.mean(dtype=float)
        assert measured == pytest.approx(facts["frame0_value_min_max_mean"], rel=1e-3, abs=1.5)
    if facts.get("frame0_display_mean_0_255") is not None:
        assert render(source, 0, whole).mean() == pytest.approx(
            facts["frame0_display_mean_0_255"], abs=0.5
        )
    if "frame0_mean_rgb" in facts:
        assert render(source, 0, whole).mean((0, 1)) == pytest.approx(
            facts["frame0_mean_rgb"], abs=0.5
        )
        assert render(source, 0, whole)[0, 0] == pytest.approx(facts["frame0_top_left_rgb"], abs=2)
    if "top_left_quarter_mean_rgb" in facts:
        quarter = source.read(0, Rect(0, 0, whole.width // 2, whole.height // 2))
        assert quarter.mean((0, 1)) == pytest.approx(facts["top_left_quarter_mean_rgb"], abs=0.5)
    if "max" in facts:
        values = np.stack([source.read(frame, whole) for frame in range(source.info.frames)])
        assert (values.dtype, values.min(), values.max()) == (
            facts["dtype"],
            facts["min"],
            facts["max"],
        )
