import numpy as np
import pytest
import skimage.data
import tifffile

import dubito
from dubito.geometry import Rect
from dubito.images.channel_choice import AUTO
from dubito.images.fluorescence import fluorescence_channels, is_fluorescence
from dubito.images.nuclear_channel import ChannelSource, nuclear_channel
from dubito.images.tissue import find_tissue
from tests.support.fluorescence import PANEL, stack, stains
from tests.support.pixel_formats import ome


def found(image, choice=AUTO):
    return nuclear_channel(dubito.open_image(image), choice)


@pytest.mark.parametrize(
    "names",
    [
        ["Ki-67", "DNA-PKcs", "DAPI (cycle 1)", "DAPI (cycle 2)"],
        ["pHH3", "Nucleolin", "Hoechst33342", "H2B-GFP"],
        ["CD8", "PI3K", "DRAQ5", "Histone H3"],
        ["Cytokeratin", "phospho-Histone H3", "SYTO13", "CD45"],
        ["Vimentin", "EpCAM", "Ir191_DNA1", "Ir193_DNA2"],
    ],
)
def test_a_name_settles_it(tmp_path, names):
    ome(tmp_path / "a.tif", stack(stains()[0], PANEL[::-1]), names)
    channel = found(tmp_path / "a.tif")
    assert (channel.index, channel.source) == (2, ChannelSource.NAME)


@pytest.mark.parametrize(
    ("count", "place", "kind"), [(2, 1, np.uint16), (4, 2, np.float32), (41, 33, np.uint16)]
)
def test_without_names_the_pattern_settles_it(count, place, kind):
    planes = stains()[0]
    names = [("CD3", "Keratin", "Blank")[k % 3] for k in range(count)]
    names[place] = "DAPI"
    pixels = stack(planes, names) * (1e-6 if kind is np.float32 else 1)
    channel = found(pixels.astype(kind))
    assert (channel.index, channel.source) == (place, ChannelSource.PATTERN)


def test_a_dark_picture_in_colour_has_blue_nuclei_unless_it_plainly_has_not():
    planes = stains()[0]
    grey, rings = planes["DAPI"].astype(np.uint8), (planes["Keratin"] // 128).astype(np.uint8)
    assert found(np.dstack([rings, grey, grey // 3])).name == "Blue"
    assert found(np.dstack([rings, grey, 0 * grey])).name == "Green"
    assert found(np.dstack([grey, 0 * grey, rings])).name == "Red"
    assert found(np.dstack([rings, rings, grey]) // 2 + 70).name == "Blue"


def test_brightfield_and_grey_have_no_channel_to_choose():
    section, grey = skimage.data.immunohistochemistry(), stains()[0]["DAPI"].astype(np.uint8)
    framed = np.pad(section[:200, :200], ((150, 150), (150, 150), (0, 0)))
    for pixels in (section, section // 6, framed, np.full_like(section, 240)):
        assert not is_fluorescence(dubito.open_image(pixels))
        assert found(pixels) is None and found(pixels, "DAPI") is None
    as_rgb = dubito.open_image(np.dstack([grey] * 3))
    assert is_fluorescence(as_rgb) and not fluorescence_channels(as_rgb)


def test_a_choice_goes_by_name_number_or_word(tmp_path):
    ome(path := tmp_path / "a.tif", stack(stains()[0]), ["488", "CD3 (Cy5)", "CD31", "488"])
    assert [found(path, k).index for k in ("488", "cd3", "3", "488 (2)")] == [0, 1, 2, 3]
    for wanted in ("DAPI", "5"):
        with pytest.raises(dubito.DubitoError, match=r"1 “488”, 2 “CD3 \(Cy5\)”, 3 “CD31”, 4 "):
            found(path, wanted)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["CD3", "DAPI"], ("CD3", "DAPI")),
        (["Smith_J_CD3.tif", "Smith_J_DAPI.tif"], ("CD3", "DAPI")),
        (["c:1/2 - Smith", "c:2/2 - Smith"], ("Channel 1", "Channel 2")),
    ],
)
def test_imagej_labels_name_channels_and_no_patient(tmp_path, labels, names):
    planes = np.moveaxis(stack(stains()[0], ["CD3", "DAPI"]), 2, 0)
    said = {"axes": "CYX", "Labels": labels}
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, metadata=said)
    assert fluorescence_channels(dubito.open_image(tmp_path / "a.tif")) == names


def test_tissue_is_where_dim_nuclei_are_and_not_only_where_a_marker_is():
    pixels = stack(stains()[0], ["CD3", "DAPI"])
    pixels[:, 40:, 0] = 500
    assert find_tissue(dubito.open_image(pixels), 0).share(Rect(64, 0, 64, 128)) > 0.2


def test_a_real_core_shows_its_dapi_without_the_name(shared_data):
    source = dubito.open_image(shared_data / "formats" / "wsi" / "vectra-3ch.qptiff")
    assert found(source).name == "DAPI"
    assert found(source.read(0, source.info.bounds)[..., [1, 2, 0, 1]]).index == 2
