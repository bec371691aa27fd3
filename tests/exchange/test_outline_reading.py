"""Outlines that are no label, or that lie on a picture that was turned."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from dubito.editing.raster import NOT_SURE, UNPAINTED
from dubito.errors import DubitoError
from dubito.exchange.imports.regions import import_regions
from dubito.exchange.imports.survey import survey_files
from dubito.exchange.options import DrawnOn
from dubito.study.vocabulary import Origin
from tests.support.synthetic import save
from tests.support.transfers import bring_in


def ring(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side]]


def feature(corners, name=None, kind="annotation", nucleus=None, **more):
    properties = {"objectType": kind, "classification": name and {"name": name}, **more}
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [corners]},
        "nucleusGeometry": nucleus and {"type": "Polygon", "coordinates": [nucleus]},
        "properties": properties,
    }


def write(path, document):
    path.write_text(json.dumps(document))
    return [path]


def stored(study):
    return study.labels.raster(study.items.get(1).revision_id)


@pytest.mark.parametrize("name", ["Ignore*", "__ignore__", "void", "Unlabeled"])
def test_what_is_to_be_ignored_never_becomes_the_class(study, tmp_path, name):
    path, ignored = tmp_path / "blob000.geojson", feature(ring(0, 0, 30), name)
    assert bring_in(study, write(path, [ignored])).labels == 0
    bring_in(
        study, write(path, [ignored, feature(ring(40, 40, 5), "Nucleus")]), unmarked="background"
    )
    assert stored(study)[[5, 35, 42], [5, 35, 42]].tolist() == [NOT_SURE, 0, 1]


@pytest.mark.parametrize("name", ["Necrosis", "Stroma", "non-tumour", "Tissue fold"])
def test_a_lone_name_that_says_it_is_something_else_is_asked_about(study, tmp_path, name):
    with pytest.raises(DubitoError, match=name):
        bring_in(study, write(tmp_path / "blob000.geojson", [feature(ring(0, 0, 30), name)]))


@pytest.mark.parametrize("parent", [None, "Region*"])
def test_a_cell_is_its_nucleus_and_its_parent_is_nothing(study, tmp_path, parent):
    cells = [feature(ring(x, 8, 16), None, "cell", ring(x + 4, 12, 6)) for x in (8, 30)]
    paths = write(tmp_path / "blob000.geojson", [feature(ring(1, 1, 60), parent), *cells])
    assert bring_in(study, paths).surrounding == 1 and (stored(study) == 1).sum() == 2 * 36
    bring_in(study, paths, cell_outlines=True)
    assert (stored(study) == 1).sum() == 2 * 256


@pytest.mark.parametrize(("name", "kind"), [("blob", "detection"), (None, "annotation")])
def test_an_outline_around_others_of_its_name_is_asked_about(study, tmp_path, name, kind):
    inside = [feature(ring(x, 8, 5), name, kind) for x in (8, 30)]
    paths = write(tmp_path / "blob000.geojson", [feature(ring(1, 1, 60), name), *inside])
    with pytest.raises(DubitoError, match="around other outlines"):
        bring_in(study, paths)


def test_cores_of_an_array_are_neither_labels_nor_regions(study, tmp_path):
    cores = [
        feature(ring(0, 0, 30), kind="tmaCore", isMissing=False),
        feature(ring(32, 32, 30), kind="tma_core", isMissing=True),
    ]
    paths = write(tmp_path / "blob000.geojson", [*cores, feature(ring(5, 5, 10), "Tumor")])
    assert import_regions(study, survey_files(study, paths), {}).regions == 1
    bring_in(study, paths)
    assert (stored(study) == 1).sum() == 100 and stored(study)[40, 40] == UNPAINTED


def coco(*annotations):
    marks = [{"image_id": 1, "category_id": 1, **annotation} for annotation in annotations]
    images, categories = [{"id": 1, "file_name": "blob000.png"}], [{"id": 1, "name": "blob"}]
    return {"images": images, "annotations": marks, "categories": categories}


def test_a_box_is_never_background_and_never_hides_an_outline(study, tmp_path):
    outline = {"segmentation": [np.ravel(ring(10, 10, 20)).tolist()]}
    boxes = {"bbox": [25, 25, 10, 10]}, {"bbox": [50, 2, 8, 8], "segmentation": [[]]}
    report = bring_in(study, write(tmp_path / "c.json", coco(outline, *boxes)))
    assert (report.boxes, report.without_area) == (2, 0)
    assert [(stored(study) == k).sum() for k in (1, NOT_SURE)] == [400, 75 + 64]


def test_a_detector_s_results_are_no_person_s_labels(study, tmp_path):
    found = {"segmentation": [np.ravel(ring(10, 10, 20)).tolist()], "score": 0.93}
    document = coco(found)
    document["images"].append({"id": 2, "file_name": "blob001.png"})
    assert bring_in(study, write(tmp_path / "c.json", document)).by_model == 2
    assert study.labels.history(1)[0].origin is Origin.PREDICTED and not study.labels.in_force()


def turned(pixels, code):
    picture = Image.fromarray(pixels)
    picture.getexif()[274] = code
    return np.asarray(ImageOps.exif_transpose(picture))


def square_in(pixels):
    y, x = np.nonzero(pixels > 128)
    return ring(int(x.min()), int(y.min()), 8)


@pytest.mark.parametrize("suffix", ["tif", "jpg"])
@pytest.mark.parametrize("code", range(2, 9))
def test_labels_lie_on_their_target_whichever_way_up(empty_study, tmp_path, suffix, code):
    pixels = np.zeros((48, 80), np.uint8)
    pixels[8:16, 16:24] = 255
    image, study = tmp_path / f"a.{suffix}", empty_study
    if suffix == "tif":
        tifffile.imwrite(image, pixels, extratags=[(274, "H", 1, code)])
    else:
        (exif := Image.Exif())[274] = code
        Image.fromarray(pixels).save(image, exif=exif, quality=100)
    study.catalogue.add([image])
    item = study.items.get(1)
    target = study.image_of(item).read(item.level0)[..., 0] > 128

    def lands(paths, **how):
        study.labels.withdraw(1, "r")
        report = bring_in(study, paths, unmarked="background", **how)
        if not report.labels:
            assert "--drawn-on" in report.problems[0].reason
            return None
        return np.array_equal(stored(study), target)

    shapes = [{"label": "blob", "points": square_in(turned(pixels, code))}]
    assert lands(write(tmp_path / "a.json", {"imagePath": image.name, "shapes": shapes}))
    for drawn_on, picture in ((DrawnOn.STORED, pixels), (DrawnOn.TURNED, turned(pixels, code))):
        outlines = write(tmp_path / "a.geojson", [feature(square_in(picture))])
        masks = [save(tmp_path / "a_mask.png", picture)]
        assert lands(outlines) is None and lands(outlines, drawn_on=drawn_on)
        assert lands(masks) is (True if code >= 5 else None) and lands(masks, drawn_on=drawn_on)
