"""DICOM SEG out, checked by dicom3tools and highdicom, and back in."""

import shutil
import subprocess
from dataclasses import asdict

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom import uid

from dubito.editing.raster import NOT_SURE, UNPAINTED
from dubito.errors import UnreadableFileError
from dubito.exchange.dicom_seg.reading import is_dicom_seg, read_dicom_seg, source_uid_of
from dubito.exchange.exports.dicom_seg import DicomSegWriter
from dubito.exchange.exports.tiles import ExportTile, Provenance
from dubito.geometry import Rect
from dubito.study.study import Study
from tests.support.dicom_sources import (
    SHAPE,
    SUBJECT,
    write_cine,
    write_perfusion,
    write_radiograph,
    write_series,
    write_tiled_slide,
)

CLASSES = ["Nécrose", "a very long name \\ that no label of a segment has room for, as it runs on"]
DRAWN = Provenance("drawn", "Ng", time="2026-01-02T03:04:05")
PREDICTED = Provenance("predicted", model_version=3)
SOURCES = [write_series, write_radiograph, write_cine, write_perfusion, write_tiled_slide]


@pytest.fixture
def study(tmp_path):
    with Study.create(tmp_path / "study", CLASSES) as study:
        yield study


def added(study, paths):
    study.catalogue.add(paths)
    return study.catalogue.images()


def marks(seed):
    return np.random.default_rng(seed).integers(0, 3, SHAPE).astype(np.int16)


def whole_frames(image):
    return [ExportTile(k, image.bounds, marks([image.id, k]), DRAWN) for k in range(image.frames)]


def export(study, folder, for_archive=False, pieces=whole_frames):
    writer = DicomSegWriter(folder, study.classes, for_archive)
    names = {
        name
        for image in study.catalogue.images()
        for _, name in writer.write(image, f"image{image.id}", pieces(image))
    }
    writer.finish()
    assert names == {path.name for path in folder.iterdir()}
    return sorted(folder.iterdir())


def complaints(program, *paths):
    if not shutil.which(program):
        pytest.skip(f"needs {program}, of dicom3tools")
    said = subprocess.run([program, *paths], capture_output=True, text=True, errors="replace")
    return [line for line in said.stderr.splitlines() if "Error" in line or "different" in line]


@pytest.mark.parametrize("for_archive", [False, True])
@pytest.mark.parametrize("write", SOURCES)
def test_each_kind_of_source_gives_one_valid_file(study, tmp_path, write, for_archive):
    sources = write(tmp_path)
    added(study, sources)
    (path,) = export(study, tmp_path / "out", for_archive)
    assert complaints("dciodvfy", path) == []
    assert complaints("dcentvfy", path, *sources) == []


@pytest.mark.parametrize("write", SOURCES)
def test_an_archive_s_file_reads_back_with_or_without_its_private_notes(study, tmp_path, write):
    images = {source_uid_of(image): image for image in added(study, write(tmp_path))}
    (path,) = export(study, tmp_path / "out", for_archive=True)
    seg = pydicom.dcmread(path)
    assert all(seg[keyword].value == value for keyword, value in SUBJECT.items())
    seg.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    seg.save_as(tmp_path / "implicit.dcm")
    seg.remove_private_tags()
    seg.save_as(tmp_path / "bare.dcm")
    noted = [asdict(DRAWN) | {"level0": [0, 0, *SHAPE[::-1]]}]
    for file, provenance in [(path, noted), ("implicit.dcm", noted), ("bare.dcm", [])]:
        frames = read_dicom_seg(tmp_path / file, images)
        assert len(frames) == sum(image.frames for image in images.values())
        for frame in frames:
            assert np.array_equal(frame.numbers, marks([images[frame.source_uid].id, frame.frame]))
            assert (frame.names, frame.provenance) == (dict(enumerate(CLASSES, 1)), provenance)
            assert not frame.is_automatic
    assert is_dicom_seg(path) and not any(is_dicom_seg(image.path) for image in images.values())


@pytest.mark.parametrize("write", SOURCES)
def test_an_anonymous_file_holds_nothing_of_its_source(study, tmp_path, write):
    sources = write(tmp_path)
    (image, *_) = added(study, sources)
    (path,) = export(study, tmp_path / "out")
    telling = {
        str(element.value)
        for source in sources
        for element in pydicom.dcmread(source).iterall()
        if element.keyword.endswith(("UID", "Identifier", *SUBJECT))
        and "Class" not in element.keyword
        and len(str(element.value)) > 3
    }
    content = path.read_bytes()
    assert [word for word in telling if word.encode() in content] == []
    first = read_dicom_seg(path)[0]
    assert first.source_uid is None and np.array_equal(first.numbers, marks([image.id, 0]))
    (again,) = export(study, tmp_path / "again")
    assert pydicom.dcmread(again).StudyInstanceUID != pydicom.dcmread(path).StudyInstanceUID


def test_another_library_finds_the_same_pixels(study, tmp_path):
    *slices, slide = added(study, write_series(tmp_path) + write_tiled_slide(tmp_path))
    volume, tiles = map(highdicom.seg.segread, export(study, tmp_path / "out", for_archive=True))
    uids = [source_uid_of(image) for image in slices]
    expected = [marks([image.id, 0]) for image in slices]
    assert np.array_equal(
        volume.get_pixels_by_source_instance(uids, combine_segments=True), expected
    )
    assert volume.get_volume(combine_segments=True).spatial_shape == (len(slices), *SHAPE)
    assert np.array_equal(tiles.get_total_pixel_matrix(combine_segments=True), marks([slide.id, 0]))


def test_each_source_series_gives_one_series_and_patients_stay_apart(study, tmp_path):
    views = [
        *write_radiograph(tmp_path / "front", SeriesInstanceUID="1.2.840.77.1"),
        *write_radiograph(tmp_path / "side", SeriesInstanceUID="1.2.840.77.1"),
        *write_radiograph(tmp_path / "other", PatientID="B-2", StudyInstanceUID="1.2.840.77.2"),
    ]
    added(study, views)
    paths = export(study, tmp_path / "out")
    front, side, other = map(pydicom.dcmread, paths)
    for keyword in ("PatientID", "StudyInstanceUID", "SeriesInstanceUID"):
        assert front[keyword] == side[keyword] != other[keyword]
    assert (front.InstanceNumber, side.InstanceNumber) == (1, 2)
    assert complaints("dcentvfy", *paths) == []


def test_a_model_s_slices_are_automatic_and_an_empty_label_is_kept(study, tmp_path):
    images = added(study, write_series(tmp_path))
    answers = {1: (marks(0), DRAWN), 2: (marks(1), PREDICTED), 3: (0 * marks(0), DRAWN)}

    def pieces(image):
        return [ExportTile(0, image.bounds, *answers[image.id])] if image.id in answers else []

    (path,) = export(study, tmp_path / "out", True, pieces)
    seg = pydicom.dcmread(path)
    kinds = [segment.SegmentAlgorithmType for segment in seg.SegmentSequence]
    assert kinds == ["MANUAL", "MANUAL", "AUTOMATIC", "AUTOMATIC"]
    seg.remove_private_tags()
    seg.save_as(tmp_path / "bare.dcm")
    for file in (path, tmp_path / "bare.dcm"):
        found = {frame.source_uid: frame for frame in read_dicom_seg(file)}
        drawn, predicted, empty = (found.pop(source_uid_of(image)) for image in images[:3])
        assert not found and not empty.numbers.any()
        assert [frame.is_automatic for frame in (drawn, predicted, empty)] == [False, True, False]
        assert np.array_equal(predicted.numbers == 3, marks(1) == 1)
        assert predicted.names[3] == predicted.names[1]
    assert complaints("dciodvfy", path) == []


def test_what_nobody_labelled_does_not_come_back_as_background(study, tmp_path):
    added(study, write_tiled_slide(tmp_path))
    field, raster = Rect(4, 2, 10, 8), marks(0)[:8, :10]
    raster[0], raster[1] = NOT_SURE, UNPAINTED
    (path,) = export(
        study, tmp_path / "out", pieces=lambda _: [ExportTile(0, field, raster, DRAWN)]
    )
    expected = np.full(SHAPE, -1)
    expected[field.slices] = raster.clip(-1)
    (frame,) = read_dicom_seg(path)
    assert np.array_equal(frame.numbers, expected)
    assert frame.provenance[0]["level0"] == [4, 2, 10, 8]
    seg = pydicom.dcmread(path)
    seg.remove_private_tags()
    seg.save_as(path)
    assert np.array_equal(read_dicom_seg(path)[0].numbers, np.where(expected > 0, expected, -1))


def test_a_name_survives_a_change_of_character_set(tmp_path):
    with Study.create(tmp_path / "study", ["壊死", "Некроз"]) as study:
        added(study, write_radiograph(tmp_path))
        (path,) = export(study, tmp_path / "out", for_archive=True)
    assert pydicom.dcmread(path).PatientName == SUBJECT["PatientName"]
    assert read_dicom_seg(path)[0].names == {1: "壊死", 2: "Некроз"}
    assert complaints("dciodvfy", path) == []


def test_a_source_with_no_study_can_go_out_only_as_anonymous(study, tmp_path):
    added(study, write_radiograph(tmp_path, StudyInstanceUID=""))
    with pytest.raises(UnreadableFileError, match="anonymous"):
        export(study, tmp_path / "archive", for_archive=True)
    assert complaints("dciodvfy", *export(study, tmp_path / "out")) == []
