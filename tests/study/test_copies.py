import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from dubito.study.vocabulary import Split
from tests.support.clinical import stained, write_slide
from tests.support.synthetic import blobs, save
from tests.support.transfers import items_of


def with_comment(path, pixels):
    (comment := PngImagePlugin.PngInfo()).add_text("Software", "another")
    Image.fromarray(pixels).save(path, compress_level=1, pnginfo=comment)


def as_jpeg(quality):
    return lambda path, pixels: Image.fromarray(pixels).save(path, quality=quality)


SAVERS = {
    "comment.png": with_comment,
    "a.bmp": lambda path, pixels: Image.fromarray(pixels).save(path),
    "a.tif": tifffile.imwrite,
    "rgba.png": lambda path, pixels: Image.fromarray(pixels).convert("RGBA").save(path),
    "deep.tif": lambda path, pixels: tifffile.imwrite(path, pixels.astype(np.uint16) * 257),
    "fine.jpg": as_jpeg(95),
    "coarse.jpg": as_jpeg(50),
}


def groups_of(study):
    with study.database.reading() as connection:
        query = "SELECT min(group_id) FROM items GROUP BY image_id ORDER BY image_id"
        return connection.exec_driver_sql(query).scalars().all()


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("step", [1, -1])
def test_one_picture_saved_twice_is_one_group(empty_study, tmp_path, name, step):
    for k, pixels in enumerate([blobs(1)[0], stained((100, 150), 2)[0], blobs(3)[0]]):
        SAVERS[name](again := tmp_path / f"{k} {name}", pixels)
        first, second = [save(tmp_path / f"{k}.png", pixels), again][::step]
        for paths in ([first], [second]) if k else ([first, second],):
            empty_study.catalogue.add(paths)
    groups = groups_of(empty_study)
    assert groups[::2] == groups[1::2] and len(set(groups)) == 3


def test_pictures_that_are_only_alike_stay_apart(empty_study, tmp_path):
    pixels, random = stained((128, 128))[0], np.random.default_rng(0)
    speck, spot = pixels.copy(), pixels.copy()
    speck[5, 5] -= 1
    spot[40:44, 40:44] = 0
    paths = [save(tmp_path / "a.png", pixels), save(tmp_path / "b.png", speck)]
    glass = [random.normal(240, 2, (128, 128)).astype(np.uint8) for _ in range(20)]
    for k, picture in enumerate([spot, *glass]):
        as_jpeg(80)(path := tmp_path / f"{k}.jpg", picture)
        paths.append(path)
    assert not empty_study.catalogue.add(paths).copies
    assert len(set(groups_of(empty_study))) == len(paths)


def test_a_slide_saved_twice_is_one_group(empty_study, tmp_path):
    kinds = (0, "zlib"), (1, "zlib"), (0, "jpeg")
    paths = [
        write_slide(tmp_path / f"{k}.svs", stained((512, 512), seed)[0], compression=how)
        for k, (seed, how) in enumerate(kinds)
    ]
    assert empty_study.catalogue.add(paths).copies == 1
    first, other, again = groups_of(empty_study)
    assert first == again != other


def test_two_patients_who_share_a_picture_share_a_split_for_good(study, tmp_path):
    pixels = blobs(50)[0]
    tifffile.imwrite(again := tmp_path.resolve() / "again.tif", pixels)
    first, own, later = (save(again.with_name(f"{k}.png"), blobs(k)[0]) for k in (50, 51, 52))
    study.catalogue.add([first], {first: "a"}, Split.AUDIT)
    study.catalogue.add([own, again, later], dict.fromkeys([own, again, later], "b"))
    assert [item.split for item in items_of(study)[12:]] == [Split.AUDIT] * 4


def test_blank_pictures_do_not_join_their_patients(empty_study, tmp_path):
    blank = save(tmp_path.resolve() / "0.png", np.zeros((16, 16), np.uint8))
    paths = [blank, *(shutil.copy(blank, blank.with_stem(name)) for name in "12")]
    empty_study.catalogue.add(paths, {path: path.stem for path in paths})
    assert len(set(groups_of(empty_study))) == 3
