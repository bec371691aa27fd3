import csv
import json
import os
import subprocess
import sys
import zipfile

import highdicom
import numpy as np
import pydicom
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as run_lengths
from pycocotools.coco import COCO
from roifile import ImagejRoi

from dubito.editing.brush import swept
from dubito.editing.raster import NOT_SURE, UNPAINTED
from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.annotations.coco import read_coco
from dubito.exchange.exports import rasters
from dubito.exchange.imports import class_mapping
from dubito.exchange.inspection import inspect_file
from dubito.outlines import fill
from dubito.study.settings import Settings
from dubito.study.study import Study
from tests.support.clinical import PATIENT_ID, stained, write_dicom, write_offset_slide, write_slide
from tests.support.synthetic import blobs, label, save
from tests.support.transfers import bring_in, items_of, send_out, withdraw_labels

SQUARE = [[10, 20], [30, 20], [30, 50], [10, 50]]
XY = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in SQUARE)
ASAP_XY = "".join(
    f'<Coordinate Order="{k}" X="{SQUARE[k][0]},0" Y="{SQUARE[k][1]}"/>' for k in (2, 0, 3, 1)
)
ASAP = f'<ASAP_Annotations><Annotation PartOfGroup="blob">{ASAP_XY}</Annotation></ASAP_Annotations>'
APERIO = f'<Annotations><Annotation><Region Type="1">{XY}</Region></Annotation></Annotations>'
GEOMETRY = {"type": "Polygon", "coordinates": [SQUARE]}


def feature(ring, name="blob", **more):
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {
        "type": "Feature",
        "geometry": geometry,
        "properties": {"classification": {"name": name}},
        **more,
    }


def write(path, content):
    path.write_bytes(
        content
        if isinstance(content, bytes)
        else (content if isinstance(content, str) else json.dumps(content)).encode()
    )
    return path


def stored(study, item_id=1):
    return study.labels.raster(study.items.get(item_id).revision_id)


ONE_SQUARE = {
    "blob000.geojson": {"type": "FeatureCollection", "features": [feature(SQUARE)]},
    "blob000.png.geojson": [
        feature(SQUARE, id="PathAnnotationObject", measurements=[float("nan")])
    ],
    "BLOB000.json": {
        "type": "Feature",
        "geometry": GEOMETRY,
        "properties": {"name": "x", "classification": {"names": ["Blob"]}},
    },
    "blob000-annotations.json": "\ufeff" + json.dumps(GEOMETRY),
    "blob000.xml": ASAP,
    "blob000.XML": APERIO.encode("utf-16"),
    "labelme.json": {
        "imagePath": "..\\scans\\blob000.png",
        "shapes": [{"label": "blob", "shape_type": "rectangle", "points": SQUARE[::-2]}],
    },
    "coco.json": {
        "images": [{"id": 7, "file_name": "x/blob000.png", "width": 64, "height": 64}],
        "annotations": [
            {
                "image_id": 7,
                "category_id": 3,
                "segmentation": {"size": [64, 64], "counts": [660, *[30, 34] * 19, 30, 2190]},
            }
        ],
        "categories": [{"id": 3, "name": "blob"}],
    },
    "blob000.roi": ImagejRoi.frompoints(np.array(SQUARE)).tobytes(),
}


@pytest.mark.parametrize("name", ONE_SQUARE)
def test_one_square_in_every_format(study, tmp_path, name):
    report = bring_in(study, [write(tmp_path / name, ONE_SQUARE[name])], unmarked="background")
    expected = np.zeros((64, 64))
    expected[20:50, 10:30] = 1
    assert report.problems == [] and np.array_equal(stored(study), expected)
    assert inspect_file(tmp_path / name)["total_area"] == 600


def test_a_zipped_set_of_rois_keeps_touching_objects_apart(study, tmp_path):
    with zipfile.ZipFile(tmp_path / "blob000_RoiSet.zip", "w") as archive:
        for k in range(2):
            archive.writestr(
                f"{k}.roi", ImagejRoi.frompoints(np.add(SQUARE, (20 * k, 0))).tobytes()
            )
    bring_in(study, [tmp_path / "blob000_RoiSet.zip"])
    assert study.labels.objects(1)[30, [5, 29, 30]].tolist() == [0, 1, 2]


def test_a_negative_region_is_a_hole(study, tmp_path):
    hole = (
        '<Region Type="2" NegativeROA="1"><Vertex X="15" Y="30"/><Vertex X="25" Y="40"/></Region>'
    )
    xml = f"<Annotations><Annotation><Region>{XY}</Region>{hole}</Annotation></Annotations>"
    assert inspect_file(write(tmp_path / "a.xml", xml))["total_area"] == pytest.approx(
        600 - 25 * np.pi
    )


def test_classes_must_be_mapped_and_unmarked_areas_are_not_labelled_by_default(study, tmp_path):
    shapes = [feature(SQUARE, "Tumor"), feature(np.add(SQUARE, (25, 0)).tolist(), "Fold")]
    path = write(tmp_path / "blob000.geojson", shapes)
    with pytest.raises(DubitoError, match="no class for “Fold”, “Tumor”"):
        bring_in(study, [path])
    mapping = class_mapping.parsed(["tumor=BLOB", "*=skip"], study.classes)
    assert bring_in(study, [path], mapping=mapping).partial == 1
    assert stored(study)[30, [0, 15, 40]].tolist() == [UNPAINTED, 1, NOT_SURE]
    assert bring_in(study, [path], mapping=mapping, unmarked="background").replaced == 1
    assert stored(study)[30, [0, 15, 40]].tolist() == [0, 1, NOT_SURE]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"type": "Feature", "geom', "cut short"),
        ("[" * 100_000, "nested too deeply"),
        ('{"name": "settings"}', "not QuPath"),
        (json.dumps(feature([[0, 0], [1, float("nan")], [5, 5]])), "not a number"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>', "entities"),
        ('{"shapes": [{"label": "a"}]}', "lacks its 'points'"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        inspect_file(write(tmp_path / "a.json", content))


def test_a_qupath_square_lands_at_the_slide_s_bounds_and_goes_back(empty_study, tmp_path):
    empty_study.catalogue.add(
        [write_offset_slide(tmp_path / "a.scn", stained((512, 512))[0], (1000, 2000))]
    )
    square = [[0, 0], [100, 0], [100, 100], [0, 100]]
    bring_in(empty_study, [write(tmp_path / "a.geojson", feature(square))])
    send_out(empty_study, tmp_path / "out")
    y, x = np.nonzero(np.asarray(Image.open(tmp_path / "out/masks/a.png")) == 1)
    assert (x.min(), y.min(), len(x)) == (1000, 2000, 100 * 100)
    send_out(empty_study, tmp_path / "out", "geojson")
    (exported,) = json.loads((tmp_path / "out/a.geojson").read_text())["features"]
    assert shapely.geometry.shape(exported["geometry"]).equals(shapely.Polygon(square))
    assert (
        exported["properties"]["metadata"].items() >= {"origin": "imported", "rater": "r"}.items()
    )


def test_skipping_all_others_overrules_the_guess_for_a_lone_name(study, tmp_path):
    path = write(tmp_path / "blob000.geojson", feature(SQUARE, "Artefact"))
    assert (
        bring_in(study, [path], mapping=class_mapping.parsed(["*=skip"], study.classes)).labels == 0
    )


def test_an_outline_keeps_its_depth_and_time(empty_study, tmp_path):
    stack = np.random.default_rng(0).integers(0, 255, (3, 4, 64, 64), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TZYX"})
    empty_study.catalogue.add([tmp_path / "a.tif"])
    plane = {"c": -1, "z": 2, "t": 1}
    bring_in(empty_study, [write(tmp_path / "a.geojson", {**GEOMETRY, "plane": plane})])
    (item,) = (item for item in items_of(empty_study) if item.revision_id)
    assert np.array_equal(empty_study.image_of(item).read(item.level0)[..., 0], stack[1, 2])
    send_out(empty_study, tmp_path / "out", "geojson")
    assert (
        json.loads((tmp_path / "out/a.geojson").read_text())["features"][0]["geometry"]["plane"]
        == plane
    )


def test_an_outline_deleted_from_a_slide_s_file_goes_from_every_field(tmp_path):
    with Study.create(tmp_path / "s", ["blob"], Settings(field_side=64)) as study:
        study.catalogue.add([write_slide(tmp_path / "a.svs", stained((256, 256))[0])])
        far = feature(np.add(SQUARE, (110, 90)).tolist())
        assert bring_in(study, [write(tmp_path / "a.geojson", [feature(SQUARE), far])]).labels == 5
        assert bring_in(study, [write(tmp_path / "a.geojson", [feature(SQUARE)])]).withdrawn == 4
        assert study.items.counts().labelled == 1


def test_a_bow_tie_and_a_stroke_across_it(study, tmp_path):
    bring_in(
        study,
        [write(tmp_path / "blob000.geojson", feature([[0, 0], [60, 60], [60, 0], [0, 60]]))],
        unmarked="background",
    )
    draft = study.drafts.open(study.items.get(1)).draft
    draft.paint(*swept((0, 30), (63, 30), 3, draft.bounds), 0)
    assert draft.strokes[[20, 30, 20, 5], [5, 5, 55, 30]].tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("form", ["geojson", "coco"])
def test_a_ring_and_a_lone_pixel_come_back_the_same(study, tmp_path, form):
    raster = np.zeros((64, 64), np.int16)
    raster[5:30, 5:30], raster[10:20, 12:22], raster[63, 40] = 1, 0, 1
    label(study, 1, raster)
    send_out(study, tmp_path / "out", form)
    withdraw_labels(study)
    assert bring_in(study, [tmp_path / "out"]).labels == 1
    assert np.array_equal(stored(study), raster)
    if form == "coco":
        coco = COCO(tmp_path / "out/coco.json")
        assert np.array_equal(sum(coco.annToMask(found) for found in coco.anns.values()), raster)


def test_300_objects_in_one_mask_are_300_features(study, tmp_path):
    objects = np.pad(
        np.arange(1, 301, dtype=np.uint16).reshape(15, 20).repeat(3, 0).repeat(3, 1),
        ((0, 19), (0, 4)),
    )
    bring_in(study, [save(tmp_path / "blob000.png", objects)])
    send_out(study, tmp_path / "out", "geojson")
    assert inspect_file(tmp_path / "out/blob000.geojson")["object_count"] == 300


def test_a_class_named_necrose_survives_a_non_utf8_locale(tmp_path):
    with Study.create(tmp_path / "s", ["x", "Nécrose"]) as study:
        study.catalogue.add([save(tmp_path / "a.png", blobs(0)[0])])
        label(study, 1, 2 * blobs(0)[1].astype(np.int16))
    with Study.create(tmp_path / "t", ["x", "Nécrose"]) as study:
        study.catalogue.add([tmp_path / "a.png"])
    old = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for words in (
        ["export", "s", "--format", "geojson", "--out", "out"],
        ["export", "s", "--format", "csv", "--out", "out"],
        ["import", "t", "out/a.geojson"],
        ["inspect", "out/a.geojson"],
    ):
        subprocess.run(
            [sys.executable, "-m", "dubito_app", *words], env=old, cwd=tmp_path, check=True
        )
    with Study(tmp_path / "t") as study:
        assert np.array_equal(stored(study), 2 * blobs(0)[1])
    assert "Nécrose" in (tmp_path / "out/labels.csv").read_text(encoding="utf-8")


def test_edits_over_350_detailed_outlines_stay_the_same_size(empty_study, tmp_path):
    empty_study.catalogue.add([save(tmp_path / "a.png", blobs(0, (700, 1000))[0])])
    turn = np.linspace(0, 2 * np.pi, 5000)
    ring = (15 + np.sin(40 * turn))[:, None] * np.c_[np.cos(turn), np.sin(turn)]
    shapes = [
        feature((ring + 20 + 40 * np.array(place)).round(2).tolist())
        for place in np.ndindex(25, 14)
    ]
    bring_in(empty_study, [write(tmp_path / "a.geojson", shapes)], unmarked="background")
    assert len(np.unique(empty_study.labels.objects(1))) == 351
    opened = empty_study.drafts.open(empty_study.items.get(1))
    for k in range(200):
        start = (20 + 40 * (k % 25), 20 + 40 * (k // 25))
        opened.draft.paint(*swept(start, (start[0] + 9, start[1]), 5, opened.draft.bounds), 0)
        opened.draft.end_gesture()
        empty_study.drafts.save(opened)
    assert max(len(p.change) for p in empty_study.drafts.open(opened.item).draft.patches) < 200


def test_three_times_reopened_and_exported_gives_the_same_labels(study, tmp_path):
    label(study, 1)
    study.close()
    for k in range(3):
        with Study(study.folder) as reopened:
            send_out(reopened, tmp_path / str(k), "geojson")
            bring_in(reopened, [tmp_path / str(k)], f"rater {k}", unmarked="background")
            assert np.array_equal(stored(reopened), blobs(0)[1])


def test_a_large_slide_goes_out_and_in_field_by_field_with_whole_objects(tmp_path, monkeypatch):
    monkeypatch.setattr(rasters, "WHOLE_UP_TO_PIXELS", 1000)
    with Study.create(tmp_path / "s", ["blob"], Settings(field_side=64)) as study:
        study.catalogue.add([write_slide(tmp_path / "a.svs", stained((256, 256))[0], mpp=0.25)])
        across = np.add(SQUARE, (110, 90)).tolist()
        bring_in(study, [write(tmp_path / "a.geojson", feature(across))], unmarked="background")
        before = [stored(study, item.id) for item in items_of(study)]
        for form in ("masks", "geojson", "csv"):
            send_out(study, tmp_path / "out", form)
        withdraw_labels(study)
        assert bring_in(study, [tmp_path / "out/masks"], "again").labels == 4
        assert np.array_equal([stored(study, item.id) for item in items_of(study)], before)
    assert (tmp_path / "out/masks/a_x128_y128.png").exists()
    assert inspect_file(tmp_path / "out/a.geojson")["object_count"] == 1
    rows = list(csv.DictReader((tmp_path / "out/labels.csv").read_text().splitlines()))
    assert sum(float(row["area_mm2"]) for row in rows) == pytest.approx(600 * 0.25**2 / 1e6)


def test_predictions_are_exported_as_the_model_s(trained, tmp_path):
    report = send_out(trained, tmp_path / "out", "geojson", predictions=True)
    assert (report.labels, report.predictions) == (6, 6)
    said = json.loads((tmp_path / "out/blob004.geojson").read_text())["features"][0]["properties"]
    assert said["metadata"]["origin"] == "predicted" and "rater" not in said["metadata"]
    assert said["metadata"]["model_version"] == str(trained.versions.active().id)
    assert send_out(trained, tmp_path / "maps", "uncertainty").predictions == 12
    assert 0 < tifffile.imread(tmp_path / "maps/uncertainty/blob000.tif").max() <= 0.7


PLACED = {
    "FrameOfReferenceUID": "1.2.3",
    "ImagePositionPatient": [0, 0, 0],
    "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
    "PixelSpacing": [1, 1],
}


@pytest.mark.parametrize(("frames", "tags"), [(1, {}), (1, PLACED), (3, {})])
def test_dicom_seg_holds_the_label_and_no_patient(tmp_path, frames, tags):
    pixels = np.stack([blobs(k)[0].astype(np.uint16) for k in range(frames)]).squeeze()
    raster = 2 * blobs(0)[1].astype(np.int16)
    with Study.create(tmp_path / "s", ["x", "Некроз"]) as study:
        study.catalogue.add([write_dicom(tmp_path / "a.dcm", pixels, **tags)])
        label(study, frames, raster)
        assert send_out(study, tmp_path / "out", "dicom-seg").problems == []
    (path,) = (tmp_path / "out").glob("a*_seg.dcm")
    content = path.read_bytes()
    assert PATIENT_ID.encode() not in content and b"Placeholder" not in content
    seg = highdicom.seg.segread(path)
    (source,) = (
        seg.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0].SourceImageSequence
    )
    original = pydicom.dcmread(tmp_path / "a.dcm")
    assert source.ReferencedSOPClassUID == original.SOPClassUID
    assert source.ReferencedSOPInstanceUID != original.SOPInstanceUID
    assert source.get("ReferencedFrameNumber", 1) == frames
    assert np.array_equal(2 * seg.pixel_array, raster)
    assert (seg.SegmentSequence[1].SegmentLabel, seg.SegmentSequence[1].SegmentAlgorithmType) == (
        "Некроз",
        "MANUAL",
    )


def test_every_real_dicom_image_has_a_dicom_seg(empty_study, shared_data, tmp_path):
    formats = shared_data / "formats"
    added = empty_study.catalogue.add(
        [*(formats / "dicom").iterdir(), *formats.glob("wsi/dicom*/*")]
    )
    for image in empty_study.catalogue.images():
        item = empty_study.items.of_image(image.id)[-1]
        label(empty_study, item.id, np.tri(*item.working.shape, dtype=np.int16))
    report = send_out(empty_study, tmp_path / "out", "dicom-seg")
    # That slide does not say where its tiles lie.
    assert [problem.path.parent.name for problem in report.problems] == ["dicom-wsi-tcga"]
    assert report.labels == added.images - 1


@given(arrays(bool, st.tuples(st.integers(1, 40), st.integers(1, 40))))
def test_run_lengths_are_read_as_pycocotools_writes_them(mask):
    counts = run_lengths.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    marks = {"image_id": 1, "segmentation": {"size": mask.shape, "counts": counts}}
    (sheet,) = read_coco({"images": [{"id": 1, "file_name": "a.png"}], "annotations": [marks]})
    assert np.array_equal(fill(sheet.shapes[0].geometry, mask.shape), mask)
