"""A reader gives all of the specimen, and nothing else, or says what is missing."""

import numpy as np
import pytest
import tifffile
from pydicom import uid

from dubito.errors import UnreadableFileError
from dubito.images.files import open_image
from dubito.images.readers import tiff
from tests.support.clinical import stained, write_dicom
from tests.support.pixel_formats import dicom_slide, item

RGB = stained((150, 200))[0]
GREY = np.random.default_rng(0).integers(0, 4000, (3, 2, 150, 200), np.uint16)
SERIES = {"SeriesInstanceUID": uid.generate_uid()}


def frames_of(path):
    source = open_image(path)
    return np.stack([source.read(k, source.info.bounds) for k in range(source.info.frames)])


def split(folder, layers, cuts, **tags):
    tags |= {"ConcatenationUID": uid.generate_uid(), **SERIES}
    return [
        dicom_slide(
            folder / f"{9 - k}",
            layers,
            slice(start, stop),
            ConcatenationFrameOffsetNumber=start,
            InConcatenationNumber=k + 1,
            **tags,
        )
        for k, (start, stop) in enumerate(zip([0, *cuts], [*cuts, None], strict=True))
    ]


def test_channels_and_focal_planes_are_whole_across_the_parts_of_a_slide(tmp_path):
    for path in split(tmp_path, GREY, [5, 41]):
        assert np.array_equal(frames_of(path), GREY.transpose(1, 2, 3, 0))


@pytest.mark.parametrize("lost", range(3))
@pytest.mark.parametrize("tags", [{}, {"InConcatenationTotalNumber": 3}])
def test_a_missing_part_is_named(tmp_path, lost, tags):
    paths = split(tmp_path, RGB[None, None], [3, 8], **tags)
    paths.pop(lost).unlink()
    with pytest.raises(UnreadableFileError, match=r"3 parts, and only 2|Only 8 of the slide’s 12"):
        open_image(paths[0])


def test_a_file_for_each_channel_and_plane(tmp_path):
    for c, z in np.ndindex(3, 2):
        origin = {"TotalPixelMatrixOriginSequence": [item(ZOffsetInSlideCoordinateSystem=z)]}
        layers = GREY[c, z][None, None]
        path = dicom_slide(tmp_path / f"{-z}.{c}", layers, paths=[str(9 + c)], **origin, **SERIES)
    assert np.array_equal(frames_of(path), GREY.transpose(1, 2, 3, 0))


def test_a_channel_that_only_a_smaller_level_has_is_missed(tmp_path):
    dicom_slide(tmp_path / "small", GREY[:, :1, ::2, ::2], **SERIES)
    with pytest.raises(UnreadableFileError, match="2 of the slide’s 3 channels"):
        open_image(dicom_slide(tmp_path / "large", GREY[:2, :1], **SERIES))


def test_pictures_that_cannot_be_told_apart_are_refused(tmp_path):
    paths = [dicom_slide(tmp_path / f"{k}", GREY[k : k + 1, :1], **SERIES) for k in range(2)]
    with pytest.raises(UnreadableFileError, match="several pictures"):
        open_image(paths[0])


def test_tiles_lie_where_they_say(tmp_path):
    places = [(0, 0), (100, 70)]
    groups = [
        item(
            PlanePositionSlideSequence=[
                item(
                    ColumnPositionInTotalImagePixelMatrix=x + 1,
                    RowPositionInTotalImagePixelMatrix=y + 1,
                    ZOffsetInSlideCoordinateSystem=x,
                )
            ]
        )
        for x, y in places
    ]
    tags = {"DimensionOrganizationType": "TILED_SPARSE", "PerFrameFunctionalGroupsSequence": groups}
    (found,) = frames_of(dicom_slide(tmp_path / "a", GREY[:1, :1], slice(2), **tags))
    assert np.array_equal(found[70:134, 100:164, 0], GREY[0, 0, :64, 64:128])


def test_the_finest_level_is_found_under_any_name_among_many_files(tmp_path):
    for k in range(250):
        (tmp_path / f"note{k}").write_text("no image")
    dicom_slide(tmp_path / "1.2.9", RGB[None, None], BurnedInAnnotation="yes", **SERIES)
    small = dicom_slide(tmp_path / "1.2.8", RGB[None, None, ::2, ::2], **SERIES)
    assert np.array_equal(frames_of(small)[0], RGB)
    assert (open_image(small).info.levels, open_image(small).info.burned_in) == (2, True)


def test_a_dicom_label_never_opens(tmp_path):
    kind = {"ImageType": ["ORIGINAL", "PRIMARY", "LABEL", "NONE"]}
    for path in (
        dicom_slide(tmp_path / "a", RGB[None, None], **kind),
        write_dicom(tmp_path / "b", GREY[0, 0], Modality="SM", **kind),
    ):
        with pytest.raises(UnreadableFileError, match="label"):
            open_image(path)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("macro image", (400, 900)),
        ("case.vsi - Label", (150, 200)),
        ("", (40, 60)),
        ("", (300, 300)),
    ],
)
@pytest.mark.parametrize("whole_bytes", [0, 10**8])
def test_the_tissue_of_an_ome_tiff_opens_with_its_own_scale(
    tmp_path, monkeypatch, name, shape, whole_bytes
):
    monkeypatch.setattr(tiff, "DECODE_WHOLE_BYTES", whole_bytes)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(np.zeros((*shape, 3), np.uint8), metadata={"Name": name or "Image0"})
        file.write(RGB, metadata={"Name": "macrophages", "PhysicalSizeX": 2, "PhysicalSizeY": 2})
    assert np.array_equal(frames_of(tmp_path / "a.ome.tif"), [RGB])
    assert open_image(tmp_path / "a.ome.tif").info.mpp == 2


@pytest.mark.parametrize("tile", [None, (64, 64)])
def test_the_label_of_a_plain_tiff_never_opens(tmp_path, tile):
    label = {"data": np.zeros((256, 256, 3), np.uint8), "description": "Scanner\nlabel 256x256"}
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(**label, tile=tile, metadata=None)
        file.write(RGB, tile=tile, metadata=None)
    assert np.array_equal(frames_of(tmp_path / "a.tif"), [RGB])
    tifffile.imwrite(tmp_path / "b.tif", **label, tile=tile, metadata=None)
    with pytest.raises(UnreadableFileError, match="label"):
        open_image(tmp_path / "b.tif")
