import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from dubito.errors import UnreadableFileError
from dubito.images.display import render
from dubito.images.files import find_files, open_image
from tests.support.synthetic import blobs, save

RNG = np.random.default_rng(0)


def pixels_of(path, frame=0):
    source = open_image(path)
    return source.read(frame, source.info.bounds)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_agrees_with_pillow(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RNG.integers(0, 255, (12, 20, 3), np.uint8)).save(tmp_path / "a.jpg", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg"))
    assert np.array_equal(pixels_of(tmp_path / "a.jpg"), expected)


@pytest.mark.parametrize("channels", [1, 3])
def test_sixteen_bit_png_keeps_its_depth(tmp_path, channels):
    deep = RNG.integers(0, 65535, (9, 7, channels), np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    assert np.array_equal(pixels_of(tmp_path / "a.png"), deep)


def test_what_is_transparent_becomes_white(tmp_path):
    rgba = np.array([[(10, 20, 30, 255), (10, 20, 30, 0)]], np.uint8)
    assert pixels_of(save(tmp_path / "a.png", rgba)).tolist() == [[[10, 20, 30], [255, 255, 255]]]


@pytest.mark.parametrize(("axes", "channels", "frames"), [("CYX", 2, 1), ("ZYX", 1, 2)])
def test_tiff_axes_come_from_the_metadata(tmp_path, axes, channels, frames):
    planes = RNG.integers(0, 4000, (2, 9, 7), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, metadata={"axes": axes})
    info = open_image(tmp_path / "a.tif").info
    assert (info.channels, info.frames, info.width, info.height) == (channels, frames, 7, 9)
    assert np.array_equal(pixels_of(tmp_path / "a.tif", frames - 1)[..., -1], planes[1])


def test_a_file_is_known_by_its_content(tmp_path):
    pixels = blobs(0)[0]
    save(tmp_path / "a.png", pixels).rename(tmp_path / "a.tif")
    assert np.array_equal(pixels_of(tmp_path / "a.tif")[..., 0], pixels)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    path = save(tmp_path / f"a.{suffix}", blobs(0)[0])
    path.write_bytes(path.read_bytes()[:700])
    with pytest.raises(UnreadableFileError, match="damaged or incomplete"):
        open_image(path)


def test_a_huge_size_is_refused_from_the_header(tmp_path):
    content = bytearray(save(tmp_path / "a.png", blobs(0)[0]).read_bytes())
    content[16:24] = struct.pack(">II", 90_000, 90_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(UnreadableFileError, match=r"too large.*90,000"):
        open_image(tmp_path / "a.png")


def test_a_deep_dim_image_is_visible(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", 100 + 900 * blobs(0)[1].astype(np.uint16))
    source = open_image(tmp_path / "a.tif")
    shown = render(source, 0, source.info.bounds)
    assert (shown.min(), shown.max()) == (0, 255)


def test_folders_are_searched_without_their_clutter(tmp_path):
    for name in (
        "b/x.PNG",
        "a.png",
        ".DS_Store",
        "._a.png",
        "notes.txt",
        "s/study.db",
        "s/cache/1-1.maps",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(find_files([tmp_path])) == [tmp_path / "a.png", tmp_path / "b/x.PNG"]


def test_pages_written_one_at_a_time_are_frames_and_a_cut_between_them_is_noticed(tmp_path):
    path, pages = tmp_path / "a.tif", [blobs(k)[0] for k in range(4)]
    with tifffile.TiffWriter(path) as file:
        for page in pages:
            file.write(page)
    assert np.array_equal([pixels_of(path, k)[..., 0] for k in range(4)], pages)
    with tifffile.TiffFile(path) as file:
        third = file.pages[2].offset
    path.write_bytes(path.read_bytes()[:third])
    with pytest.raises(UnreadableFileError, match="incomplete"):
        open_image(path)


def test_a_fourth_stain_is_not_alpha_and_ycbcr_is_not_rgb(tmp_path):
    stains = RNG.integers(0, 4000, (4, 9, 7), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stains, photometric="rgb", planarconfig="separate")
    assert np.array_equal(pixels_of(tmp_path / "a.tif"), stains.transpose(1, 2, 0))
    Image.new("RGB", (8, 8), (210, 150, 190)).convert("YCbCr").save(tmp_path / "b.tif")
    assert pixels_of(tmp_path / "b.tif")[0, 0] == pytest.approx((210, 150, 190), abs=3)
