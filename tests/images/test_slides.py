from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageCms

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.display import Display, StainDisplay, render
from dubito.images.files import find_files, open_image
from dubito.images.info import ImageInfo, ImageKind
from dubito.images.readers import tiff
from dubito.images.scaled import ScaledImage
from dubito.images.source import DecodedImage
from dubito.images.windows import Window
from tests.support.clinical import GLASS, stained, write_offset_slide, write_slide

RAMP = np.indices((150, 210)).transpose(1, 2, 0).astype(np.float32) + 0.5


@given(st.floats(0.25, 12), st.integers(0, 10**6))
def test_a_reduced_pixel_shows_its_own_place_whatever_it_is_read_with(downsample, seed):
    source = DecodedImage(ImageInfo(ImageKind.TIFF, 210, 150, 2), RAMP[None])
    bounds = source.info.bounds.reduced(downsample)
    whole = source.read(0, bounds, downsample)
    centres = (np.indices(bounds.shape).transpose(1, 2, 0) + 0.5) * downsample
    np.testing.assert_allclose(
        whole[2:-2, 2:-2], centres[2:-2, 2:-2], atol=0.55 * max(1, downsample)
    )
    rng = np.random.default_rng(seed)
    part = Rect(rng.integers(bounds.width), rng.integers(bounds.height), 9, 9).clipped(bounds)
    np.testing.assert_allclose(source.read(0, part, downsample), whole[part.slices], atol=0.5)


@pytest.mark.parametrize("downsample", [1, 2, 4, 8])
def test_a_slide_reads_the_same_through_its_levels(tmp_path, downsample):
    pixels = stained((768, 1024))[0]
    source = open_image(write_slide(tmp_path / "named.wrongly", pixels, mpp=0.25))
    assert (source.info.kind, source.info.levels, source.info.mpp) == ("slide", 2, 0.25)
    expected = cv2.resize(
        pixels, None, fx=1 / downsample, fy=1 / downsample, interpolation=cv2.INTER_AREA
    )
    region = Rect(40, 30, 70, 50)
    np.testing.assert_allclose(source.read(0, region, downsample), expected[region.slices], atol=1)


def test_what_was_not_scanned_is_white(tmp_path):
    pixels = stained((256, 256))[0]
    source = open_image(write_offset_slide(tmp_path / "a.scn", pixels, (1000, 2000)))
    corner = source.read(0, Rect(990, 1990, 20, 20))
    assert source.info.origin == (1000, 2000)
    assert (corner[:10] == 255).all() and np.array_equal(corner[10:, 10:], pixels[:10, :10])


@pytest.mark.parametrize("through", ["openslide", "tifffile"])
def test_64_zeroed_bytes_mark_one_tile_and_the_rest_still_shows(tmp_path, through, monkeypatch):
    pixels, path = stained((512, 768))[0], tmp_path / "a.tif"
    if through == "openslide":
        write_slide(path, pixels, compression="jpeg")
    else:
        monkeypatch.setattr(tiff, "DECODE_WHOLE_BYTES", 0)
        tifffile.imwrite(path, pixels, tile=(256, 256), compression="jpeg", ome=True)
    intact = open_image(path).read(0, Rect(0, 0, 768, 512))
    with tifffile.TiffFile(path) as file:
        offset = file.pages[0].dataoffsets[0]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(64))
    source = open_image(path)
    with ThreadPoolExecutor(4) as threads:
        parts = list(source.info.bounds.split(128)) * 2
        for part, read in zip(parts, threads.map(lambda r: source.read(0, r), parts), strict=True):
            assert (part.x < 256 and part.y < 256) or np.array_equal(read, intact[part.slices])
    assert source.damage(0, source.info.bounds, 1) == [Rect(0, 0, 256, 256)]
    assert len(np.unique(render(source, 0, source.info.bounds)[:256, :256, 0])) == 2


def test_a_deep_ome_pyramid_keeps_its_depth_channels_planes_and_scale(tmp_path):
    planes = np.random.default_rng(0).integers(0, 60000, (2, 3, 300, 400), np.uint16)
    metadata = {
        "axes": "ZCYX",
        **dict.fromkeys(("PhysicalSizeX", "PhysicalSizeY"), 325),
        **dict.fromkeys(("PhysicalSizeXUnit", "PhysicalSizeYUnit"), "nm"),
        "Channel": {"Name": ["DAPI", "CD8", "CK"]},
    }
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        options = {"tile": (128, 128), "photometric": "minisblack"}
        file.write(planes, subifds=1, metadata=metadata, **options)
        file.write(planes[..., ::2, ::2], subfiletype=1, **options)
    source = open_image(tmp_path / "a.ome.tif")
    info, region = source.info, Rect(100, 120, 60, 20)
    assert (info.frames, info.levels, info.mpp) == (2, 2, pytest.approx(0.325))
    assert [stain.name for stain in info.stains] == ["DAPI", "CD8", "CK"]
    assert np.array_equal(source.read(1, region), planes[1].transpose(1, 2, 0)[region.slices])
    assert np.array_equal(source.read(1, region, 2)[..., 2], planes[1, 2, ::2, ::2][region.slices])
    only_cd8 = tuple(StainDisplay(Window(0, 60000), (255, 0, 0), k == 1) for k in range(3))
    shown = render(source, 0, region, display=Display(stains=only_cd8))
    np.testing.assert_allclose(shown[..., 0], planes[0, 1][region.slices] / 60000 * 255, atol=0.51)
    assert not shown[..., 1:].any()


@pytest.mark.parametrize(("dpi", "mpp"), [(72, None), (300, None), (50800, 0.5)])
@pytest.mark.parametrize("tile", [None, (64, 64)])
def test_screen_and_print_resolutions_mean_uncalibrated(tmp_path, dpi, mpp, tile):
    tifffile.imwrite(
        tmp_path / "a.tif",
        stained((64, 64))[0],
        resolution=(dpi, dpi),
        resolutionunit="INCH",
        tile=tile,
    )
    assert open_image(tmp_path / "a.tif").info.mpp == pytest.approx(mpp)


def test_a_colour_profile_changes_the_screen_and_not_the_values(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.full((64, 64, 3), (200, 0, 0), np.uint8),
        tile=(64, 64),
        iccprofile=swapped,
    )
    source, corner = open_image(tmp_path / "a.tif"), Rect(0, 0, 1, 1)
    assert render(source, 0, corner)[0, 0] == pytest.approx((0, 0, 200), abs=3)
    assert render(source, 0, corner, display=Display(colour_profile=False)).tolist() == [
        [[200, 0, 0]]
    ]
    assert source.read(0, corner).tolist() == [[[200, 0, 0]]]


def test_the_model_s_level_does_not_depend_on_the_amount_of_glass(tmp_path):
    tissue = stained((512, 512))[0]
    padded = np.pad(tissue, ((512, 1024), (512, 1024), (0, 0)), constant_values=GLASS)
    small, large = (
        ScaledImage(open_image(write_slide(tmp_path / f"{len(p)}.svs", p))).normalisation()
        for p in (tissue, padded)
    )
    assert large == pytest.approx(small, rel=0.15)


def test_a_slide_past_the_limits_is_refused_from_its_header(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif",
        iter([b"never decoded"] * 100),
        shape=(40960, 40960),
        dtype="u2",
        tile=(4096, 4096),
        compression="zlib",
    )
    with pytest.raises(UnreadableFileError, match="pyramidal"):
        open_image(tmp_path / "a.tif")


def test_a_truncated_slide_is_refused(tmp_path):
    path = write_slide(tmp_path / "a.svs", stained((512, 512))[0])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UnreadableFileError, match="incomplete"):
        open_image(path)


def test_a_mirax_slide_s_folder_is_part_of_it_and_its_preview_is_not_the_slide(tmp_path):
    (tmp_path / "case").mkdir()
    (tmp_path / "case/Data0000.dat").write_bytes(b"\xff\xd8\xff")
    (tmp_path / "case.mrxs").write_bytes(cv2.imencode(".jpg", stained((64, 64))[0])[1])
    assert list(find_files([tmp_path])) == [tmp_path / "case.mrxs"]
    with pytest.raises(UnreadableFileError, match="whole folder"):
        open_image(tmp_path / "case.mrxs")
