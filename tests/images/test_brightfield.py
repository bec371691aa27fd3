import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from dubito.images.files import open_image
from dubito.images.readers.packed import write_packed
from dubito.images.tissue import find_tissue
from tests.support.clinical import stained, write_slide
from tests.support.ki67 import section
from tests.support.pixel_formats import DEPTHS, ENCODINGS, encode, interleaved, ome
from tests.support.synthetic import blobs, crowd


def pixels_of(path):
    source = open_image(path)
    return source.read(0, source.info.bounds)


@pytest.mark.parametrize(("depth", "layout"), ENCODINGS)
def test_every_encoding_gives_the_same_picture(tmp_path, depth, layout):
    for name, rgb in (("ihc", section("low").pixels[:150, :200]), ("he", stained((90, 70))[0])):
        path = encode(tmp_path / name, rgb, depth, layout)
        info = open_image(path).info
        assert (info.photograph, info.channels, info.stains) == (True, 3, ())
        assert np.array_equal(pixels_of(path), rgb)


def fluorescence(kind, seed):
    rng = np.random.default_rng(seed)
    if kind == "apart":
        return np.dstack([blobs(seed + k, (128, 128))[0] for k in range(3)])
    if kind == "together":
        return (crowd(seed)[0][..., None] * np.array([1, 0.7, 0.5])).astype(np.uint8)
    if kind == "on nothing":
        return (blobs(seed, (128, 128))[1][..., None] * np.array([200, 150, 90])).astype(np.uint8)
    if kind == "high dark level":
        return (150 + crowd(seed)[0][..., None] * rng.uniform(0.2, 0.5, 3)).astype(np.uint8)
    smooth = ndimage.gaussian_filter(rng.normal(size=(128, 128, 3)), (3, 3, 0))
    return (140 + 35 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("kind", ["apart", "together", "on nothing", "high dark level", "dense"])
@pytest.mark.parametrize("depth", ["8", "12", "16", "float to 1"])
def test_fluorescence_keeps_its_channels_and_values(tmp_path, kind, depth):
    values = DEPTHS[depth](fluorescence(kind, 1))
    for names in (None, ["Red", "Green", "Blue"]):
        ome(tmp_path / "a", values, names)
        assert len(open_image(tmp_path / "a").info.stains) == 3
        assert np.array_equal(pixels_of(tmp_path / "a"), values)


def test_named_dyes_are_never_colour(tmp_path):
    ome(tmp_path / "a", stained((64, 64))[0], ["DAPI", "CD8 Opal 570", "PanCK"])
    assert len(open_image(tmp_path / "a").info.stains) == 3


@pytest.mark.parametrize("fill", [0, 255])
def test_deep_colour_is_known_within_a_wide_margin(tmp_path, fill):
    rgb = np.pad(stained((200, 200))[0], ((0, 0), (0, 500), (0, 0)), constant_values=fill)
    assert np.array_equal(pixels_of(encode(tmp_path / "a", rgb, "12", "ome")), rgb)


def test_bare_glass_is_colour_too(tmp_path):
    glass = np.random.default_rng(0).normal(230, 2, (64, 64, 3)).astype(np.uint8)
    assert np.array_equal(pixels_of(encode(tmp_path / "a", glass, "16", "planar")), glass)


def test_what_is_transparent_in_deep_colour_becomes_white(tmp_path):
    rgb = stained((64, 64))[0]
    rgba = np.dstack([DEPTHS["16"](rgb), np.full((64, 64), 65535, np.uint16)])
    rgba[:, :20], rgb[:, :20] = 0, 255
    interleaved(tmp_path / "a", rgba, extrasamples=["unassalpha"])
    assert np.array_equal(pixels_of(tmp_path / "a"), rgb)


def test_a_deep_pyramid_and_its_pack_are_colour(tmp_path):
    rgb = stained((300, 400))[0]
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for step, options in ((1, {"subifds": 1}), (2, {"subfiletype": 1})):
            file.write(DEPTHS["12"](rgb[::step, ::step]), tile=(128, 128), **options)
    write_packed(open_image(tmp_path / "a.ome.tif"), tmp_path / "packed", lambda: None)
    for name in ("a.ome.tif", "packed"):
        source = open_image(tmp_path / name)
        assert np.array_equal(source.read(0, source.info.bounds.reduced(2), 2), rgb[::2, ::2])


def test_grey_glass_beside_an_unscanned_area_is_no_tissue(tmp_path):
    scanned = np.pad(stained((200, 200))[0], ((100, 100), (100, 100), (0, 0)), constant_values=225)
    areas = [
        find_tissue(open_image(write_slide(tmp_path / f"{k}.svs", pixels)), 0).mask.sum()
        for k, pixels in enumerate(
            (scanned, np.pad(scanned, ((0, 0), (0, 400), (0, 0)), constant_values=255))
        )
    ]
    assert areas[1] == areas[0] == pytest.approx(200**2, rel=0.01)


def test_pale_tissue_on_white_glass_is_tissue(tmp_path):
    pale = 255 - (255 - stained((200, 200))[0]) // 5
    pixels = np.pad(pale, ((100, 100), (100, 100), (0, 0)), constant_values=255)
    found = find_tissue(open_image(write_slide(tmp_path / "a.svs", pixels)), 0)
    assert found.mask.sum() == pytest.approx(200**2, rel=0.05)


@pytest.mark.parametrize("folder", ["ihc-ki67", "ihc-her2", "glands-glas", "tnbc"])
def test_real_sections_are_known_as_three_unnamed_planes(tmp_path, shared_data, folder):
    paths = sorted(p for p in (shared_data / folder).rglob("images/*") if p.is_file())
    for path in paths[:: len(paths) // 3]:
        rgb = np.asarray(Image.open(path).convert("RGB"))[:600, :600]
        assert np.array_equal(pixels_of(encode(tmp_path / "a", rgb, "12", "ome")), rgb)
