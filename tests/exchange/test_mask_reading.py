"""Masks as other programs save them: each is read rightly, or a person is asked."""

import io

import matplotlib.image
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFilter
from scipy import ndimage

from dubito.editing.raster import NOT_SURE
from dubito.exchange.imports import class_mapping
from dubito.quantify.objects import number_objects
from dubito.study.study import Study
from tests.support.synthetic import save
from tests.support.transfers import bring_in, items_of

SHAPE = 90, 120
Y, X = np.indices(SHAPE)
PARTS = [np.hypot(Y - y, X - x) < r for y, x, r in ((25, 30, 14), (60, 80, 18), (70, 20, 8))]
TRUTH = np.any(PARTS, axis=0)
IDS = np.sum([k * part for k, part in enumerate(PARTS, 1)], axis=0).astype(np.uint8)
RIM = ndimage.binary_dilation(TRUTH, iterations=3) & ~TRUTH


def study_of(folder, classes=("cell",), names=("a",)):
    study = Study.create(folder / "study", classes)
    noise = np.random.default_rng(0).integers(0, 255, (len(names), *SHAPE), np.uint8)
    study.catalogue.add([save(folder / f"i/{n}.png", noise[k]) for k, n in enumerate(names)])
    return study


def stored(study, item_id=1):
    revision_id = study.items.get(item_id).revision_id
    raster = study.labels.raster(revision_id)
    return raster, len(np.unique(number_objects(raster, study.labels.objects(revision_id)))) - 1


def coloured(numbers, *colours):
    return Image.fromarray(np.uint8(colours)[numbers.astype(int)])


def with_palette(numbers, *colours):
    picture = Image.fromarray(numbers.astype(np.uint8))
    picture.putpalette(np.ravel(colours).tolist())
    return picture


def resaved(picture, **how):
    picture.save(buffer := io.BytesIO(), **how)
    return Image.open(buffer).convert(picture.mode)


def colour_mapped(name):
    matplotlib.image.imsave(buffer := io.BytesIO(), TRUTH, cmap=name)
    return Image.open(buffer)


def resized(picture, how=Image.Resampling.BICUBIC):
    return picture.resize((171, 130), how).resize(SHAPE[::-1], how)


PLAIN = coloured(TRUTH, 0, 255)
PHOTO = np.random.default_rng(1).integers(0, 255, (*SHAPE, 3), np.uint8)
EXACT = {
    "ilastik": coloured(TRUTH, 1, 2),
    "ilastik, other way round": coloured(TRUTH, 2, 1),
    "green on white": coloured(TRUTH, (255, 255, 255), (0, 160, 0)),
    "a colour for each, on white": coloured(IDS, (255,) * 3, (9, 9, 200), (200, 9, 9), (9, 99, 9)),
    "viridis": colour_mapped("viridis"),
    "jet": colour_mapped("jet"),
    "palette, white first": with_palette(TRUTH, (255, 255, 255), (255, 0, 0)),
    "palette, black last": with_palette(~TRUTH, (250, 250, 0), (0, 0, 0)),
    "black on clear": coloured(TRUTH, (0, 0, 0, 0), (0, 0, 0, 255)),
    "white on clear white": coloured(TRUTH, (255, 255, 255, 0), (255, 255, 255, 255)),
    "half clear overlay": coloured(TRUTH, (0, 0, 0, 0), (255, 0, 0, 100)),
    "grey and alpha": coloured(TRUTH, (0, 0), (0, 255)),
    "cut out of its image": Image.fromarray(np.dstack([PHOTO, 255 * TRUTH.astype(np.uint8)])),
    "objects in even greys": Image.fromarray(IDS * np.uint8(85)),
}
SOFT = {
    "resized": resized(PLAIN),
    "resized by Lanczos": resized(PLAIN, Image.Resampling.LANCZOS),
    "blurred": PLAIN.filter(ImageFilter.GaussianBlur(1.5)),
    "once a JPEG": resaved(PLAIN, format="JPEG", quality=90),
    "once a poor JPEG": resaved(PLAIN, format="JPEG", quality=30),
    "red JPEG on white": resaved(coloured(TRUTH, (255,) * 3, (255, 0, 0)), format="JPEG"),
    "resized, with a palette": resized(PLAIN).convert("RGB").quantize(32),
    "soft alpha": Image.merge("RGBA", [Image.new("L", PLAIN.size)] * 3 + [resized(PLAIN)]),
    "resized in 16 bits": Image.fromarray(np.asarray(resized(PLAIN)).astype(np.uint16) * 257),
}


@pytest.mark.parametrize("name", [*EXACT, *SOFT])
def test_three_discs_are_three_discs(tmp_path, name):
    (EXACT | SOFT)[name].save(tmp_path / "a.png")
    with study_of(tmp_path) as study:
        assert bring_in(study, [tmp_path / "a.png"]).problems == []
        raster, objects = stored(study)
    assert objects == 3 and (raster != TRUTH).sum() <= (40 if name in SOFT else 0)


def test_thin_vessels_survive_resizing_and_tiny_objects_are_not_taken_for_blur(tmp_path):
    vessels = (np.abs(Y - 45 - 20 * np.sin(X / 12)) < 1.5) | (np.abs(X - Y) < 2)
    dots = np.zeros(SHAPE, np.uint8)
    dots[2::8, 2::8] = np.arange(1, 166).reshape(11, 15)
    (tmp_path / "m").mkdir()
    resized(coloured(vessels, 0, 255)).save(tmp_path / "m/a.png")
    with study_of(tmp_path, names="ab") as study:
        assert bring_in(study, [tmp_path / "m/a.png", save(tmp_path / "m/b.png", dots)]).labels == 2
        assert (stored(study)[0] != vessels).sum() < 0.05 * vessels.sum()
        assert stored(study, 2)[1] == 165


@pytest.mark.parametrize("classes", [["cell"], ["x", "y", "z"]])
def test_a_rim_of_255_is_not_judged(tmp_path, classes):
    with study_of(tmp_path, classes) as study:
        bring_in(study, [save(tmp_path / "a.png", np.where(RIM, 255, IDS).astype(np.uint8))])
        expected = np.where(RIM, NOT_SURE, IDS.astype(int) if len(classes) > 1 else TRUTH)
        assert np.array_equal(stored(study)[0], expected)


ASKED = {
    "black on white": (coloured(TRUTH, 255, 0), ["cell"], ["0=cell"], TRUTH),
    "white ground named": (coloured(TRUTH, 255, 0), ["cell"], ["255=background"], TRUTH),
    "holes that are meant": (coloured(TRUTH, 255, 0), ["cell"], ["255=cell"], ~TRUTH),
    "halves with no 0": (coloured(X < 60, 1, 2), ["cell"], ["2=cell"], X < 60),
    "a border class": (coloured(TRUTH + 2 * RIM, 0, 1, 2), ["cell"], ["2=background"], TRUTH),
    "255 apart": (coloured(IDS, 0, 1, 1, 255), ["cell"], ["255=cell"], TRUTH),
    "all white": (coloured(0 * IDS, 255), ["cell"], ["255=background"], 0 * IDS),
    "ilastik in classes": (
        coloured(IDS, 1, 2, 2, 3),
        ["x", "y"],
        ["1=background", "2=x", "3=y"],
        np.uint8([0, 1, 1, 2])[IDS],
    ),
    "colours": (
        coloured(IDS, (0, 0, 0), (1, 2, 3), (200, 0, 0), (200, 0, 0)),
        ["x", "y"],
        ["#010203=y", "#C80000=x"],
        np.uint8([0, 2, 1, 1])[IDS],
    ),
}


@pytest.mark.parametrize("name", ASKED)
def test_an_ambiguous_mask_is_refused_until_it_is_mapped(tmp_path, name):
    picture, classes, rules, expected = ASKED[name]
    picture.save(tmp_path / "a.png")
    with study_of(tmp_path, classes) as study:
        report = bring_in(study, [tmp_path / "a.png"])
        assert report.labels == 0 and "--map" in report.problems[0].reason
        bring_in(study, [tmp_path / "a.png"], mapping=class_mapping.parsed(rules, study.classes))
        assert np.array_equal(stored(study)[0], expected)


def test_a_mask_of_one_value_follows_the_others(tmp_path):
    for name, ground, mark in (("ilastik", 2, 1), ("plain", 0, 255)):
        masks = {"a": np.where(TRUTH, mark, ground), "b": 0 * IDS + ground, "c": 0 * IDS + mark}
        files = [save(tmp_path / name / f"{k}.png", v.astype(np.uint8)) for k, v in masks.items()]
        with study_of(tmp_path / f"{name} study", names="abc") as study:
            bring_in(study, files)
            assert [stored(study, k)[0].mean() for k in (1, 2, 3)] == [TRUTH.mean(), 0, 1]


def test_mapping_a_value_does_not_invert_the_masks_that_lack_the_others(tmp_path):
    files = [save(tmp_path / "m/a.png", IDS), save(tmp_path / "m/b.png", TRUTH.astype(np.uint8))]
    with study_of(tmp_path, names="ab") as study:
        bring_in(study, files, mapping={"1": 0})
        assert not stored(study, 2)[0].any()


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (Image.fromarray(PHOTO), "looks like a picture"),
        (resized(Image.fromarray(IDS * np.uint8(85))), "blurred"),
    ],
)
def test_what_cannot_be_made_a_mask_is_refused(tmp_path, picture, cause):
    picture.save(tmp_path / "a.png")
    with study_of(tmp_path) as study:
        assert cause in bring_in(study, [tmp_path / "a.png"]).problems[0].reason


@pytest.mark.parametrize("has_palette", [False, True])
def test_cvat_s_colours_go_by_its_legend(tmp_path, has_palette):
    colours = (0, 0, 0), (250, 50, 83), (61, 245, 61), (224, 224, 192)
    (tmp_path / "cvat/SegmentationClass").mkdir(parents=True)
    make = with_palette if has_palette else coloured
    make(IDS, *colours).save(tmp_path / "cvat/SegmentationClass/a.png")
    names = "background", "Stroma", "Tumour: high grade", "ignore"
    lines = [f"{n}:{','.join(map(str, c))}::" for n, c in zip(names, colours, strict=True)]
    (tmp_path / "cvat/labelmap.txt").write_bytes(
        "\r\n".join(["# label:color_rgb", *lines]).encode()
    )
    with study_of(tmp_path, ["tumour: high grade", "stroma"]) as study:
        assert bring_in(study, [tmp_path / "cvat"]).problems == []
        assert np.array_equal(stored(study)[0], np.array([0, 2, 1, NOT_SURE])[IDS])


@pytest.mark.parametrize(
    "names",
    [
        [f"a/masks/{k}f3c.png" for k in range(3)],
        ["a_mask.png", "a_mask_1.png", "a_mask_2.png"],
        [f"task-7-annotation-9-by-1-tag-Nucleus-{k}.png" for k in range(3)],
    ],
)
def test_a_file_for_each_object(tmp_path, names):
    touching = [PARTS[0], PARTS[1] & (X < 80), PARTS[1] & (X >= 80)]
    for name, part in zip(names, touching, strict=True):
        save(tmp_path / "m" / name, 255 * part.astype(np.uint8))
    with study_of(tmp_path) as study:
        image = tmp_path / "i/a.png" if "task" in names[0] else None
        assert bring_in(study, [tmp_path / "m"], image=image).problems == []
        raster, objects = stored(study)
    assert objects == 3 and np.array_equal(raster, PARTS[0] | PARTS[1])


@pytest.mark.parametrize("pattern", ["{}/a.png", "a_{}.png", "a_{}_mask.png"])
def test_a_file_for_each_class(tmp_path, pattern):
    for name, part in (("Left lung", PARTS[0]), ("heart", PARTS[1] | PARTS[2])):
        save(tmp_path / "m" / pattern.format(name), 255 * part.astype(np.uint8))
    with study_of(tmp_path, ["Heart", "Left lung"]) as study:
        assert bring_in(study, [tmp_path / "m"]).problems == []
        raster, objects = stored(study)
    assert objects == 3 and np.array_equal(raster, np.uint8([0, 2, 1, 1])[IDS])


def test_two_raters_masks_of_one_image_are_not_merged(tmp_path):
    save(tmp_path / "m/a_mask.png", TRUTH.astype(np.uint8))
    save(tmp_path / "m/a_gt.png", np.roll(TRUTH, 2, 0).astype(np.uint8))
    with study_of(tmp_path) as study:
        report = bring_in(study, [tmp_path / "m"])
    assert report.labels == 0 and "another mask of the same image" in report.problems[0].reason


@pytest.mark.parametrize(
    ("planes", "how"),
    [
        (3, {"photometric": "rgb", "planarconfig": "separate"}),
        (4, {"photometric": "rgb", "planarconfig": "separate"}),
        (4, {"imagej": True}),
        (2, {}),
    ],
)
def test_a_short_stack_is_no_colour_picture(empty_study, tmp_path, planes, how):
    stack = np.random.default_rng(0).integers(0, 999, (planes, *SHAPE), np.uint16)
    tifffile.imwrite(tmp_path / "z.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    masks = np.stack([np.roll(TRUTH, k, 1) for k in range(planes)]).astype(np.uint8)
    tifffile.imwrite(tmp_path / "z_mask.tif", masks, **how)
    empty_study.catalogue.add([tmp_path / "z.tif"])
    assert bring_in(empty_study, [tmp_path / "z_mask.tif"]).labels == planes
    assert np.array_equal([stored(empty_study, i.id)[0] for i in items_of(empty_study)], masks)


def test_the_folder_of_one_class_leaves_the_other_classes(tmp_path):
    with study_of(tmp_path, ["heart", "lung"]) as study:
        for folder, part in (("Lung_masks", PARTS[0]), ("heart", PARTS[1])):
            bring_in(study, [save(tmp_path / folder / "a.png", part.astype(np.uint8)).parent])
        assert np.array_equal(stored(study)[0], 2 * PARTS[0] + PARTS[1])


@pytest.mark.parametrize(
    "names", [("a/masks/cell.png", "a/masks/fold.png"), ("a_mask.png", "a_roi.png")]
)
def test_masks_of_different_things_are_not_joined_as_objects(tmp_path, names):
    for name, part in zip(names, PARTS, strict=False):
        save(tmp_path / "m" / name, 255 * part.astype(np.uint8))
    with study_of(tmp_path) as study:
        assert bring_in(study, [tmp_path / "m"]).labels == 0


def test_palettes_that_disagree_go_by_their_colours(tmp_path):
    with_palette(IDS % 3, (0, 0, 0), (255, 0, 0), (0, 255, 0)).save(tmp_path / "a.png")
    with_palette(TRUTH, (0, 0, 0), (0, 255, 0)).save(tmp_path / "b.png")
    files = [tmp_path / "a.png", tmp_path / "b.png"]
    with study_of(tmp_path, ["x", "y"], "ab") as study:
        assert bring_in(study, files).labels == 0
        bring_in(study, files, mapping={"#ff0000": 1, "#00ff00": 2})
        assert np.array_equal(stored(study, 2)[0], 2 * TRUTH)
