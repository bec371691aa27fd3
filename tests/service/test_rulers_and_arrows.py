import json
from dataclasses import replace

import numpy as np
import pytest
import shapely

from dubito.errors import DubitoError
from dubito.exchange.imports.regions import RegionUse, import_regions
from dubito.exchange.imports.survey import survey_files
from dubito.exchange.packing import pack_study, unpack_study
from dubito.service.session import Session
from dubito.service.viewing.lines import LineAnnotation, LineEditor, LineKind
from dubito.study.study import Study
from tests.support.clinical import write_dicom, write_offset_slide
from tests.support.ki67 import section
from tests.support.synthetic import label
from tests.support.transfers import bring_in, items_of, send_out, withdraw_labels

RULER = LineAnnotation(
    image_id=1, frame=0, kind=LineKind.RULER, start=(10, 10), end=(40, 50), author="Reader A"
)
ARROW = replace(RULER, kind=LineKind.ARROW, note="<b>Placeholder</b>")


def test_a_length_follows_both_sides_of_a_pixel_and_never_an_estimate(empty_study, tmp_path):
    grey = np.random.default_rng(0).integers(0, 200, (64, 96), np.uint16)
    empty_study.catalogue.add([write_dicom(tmp_path / "a.dcm", grey, PixelSpacing=[0.3, 0.1])])
    (image,) = empty_study.catalogue.images()
    assert RULER.length_um(image) == pytest.approx(1000 * (3**2 + 12**2) ** 0.5)
    assert RULER.words(image) == "12.4 mm"
    for mpp, words in {0.25: "12.5 µm", 4: "200 µm", 19.999: "1.00 mm"}.items():
        assert RULER.words(replace(image, mpp_x=mpp, mpp_y=mpp)) == words
    estimated = replace(image, mpp_x=None, mpp_y=None, nuclear_diameter=14, rejected_mpp=3)
    assert (RULER.length_um(estimated), RULER.words(estimated)) == (None, "50 pixels")


def test_changes_are_undone_in_turn_with_the_view_s_own(study):
    strokes = []
    editor = LineEditor(Session(study), lambda: len(strokes))
    editor.open(items_of(study)[0])
    editor.put(replace(ARROW, note=""))
    editor.write_note(editor.lines[0], " mitosis? ", "Reader B")
    (first,) = editor.lines
    assert (first.note, first.author) == ("mitosis?", "Reader B")
    editor.put(replace(first, end=(5, 5)))
    editor.remove(editor.lines[0])
    for bad in (replace(RULER, end=RULER.start), replace(ARROW, note="x" * 2001)):
        with pytest.raises(DubitoError):
            editor.put(bad)
    strokes.append("stroke")
    assert not editor.can_undo() and editor.can_undo(out_of_turn=True)
    strokes.pop()
    for expected in ([replace(first, end=(5, 5))], [first], []):
        editor.undo()
        assert study.lines.on(1) == expected
    assert not editor.can_undo()
    editor.redo()
    assert study.lines.on(1, 0) == [first] and study.lines.on(1, 1) == study.lines.on(2) == []


def test_a_core_has_only_its_own_arrows(study):
    outside = study.lines.put(replace(ARROW, start=(30, 30), end=(2, 2)))
    own = [
        study.lines.put(line) for line in (ARROW, replace(outside, id=None, kind=LineKind.RULER))
    ]
    slide = study.slides.all()[0]
    assert study.lines.of_slide(slide) == [outside, *own]
    assert study.lines.of_slide(replace(slide, outline=shapely.box(20, 20, 60, 60))) == own


def test_a_pack_keeps_rulers_and_angles_but_no_arrow_and_no_name(study, tmp_path):
    for line in (RULER, ARROW):
        study.lines.put(line)
    study.placements.set_angle(1, 37.5)
    folder = unpack_study(pack_study(study, tmp_path).path, tmp_path / "unpacked")
    assert b"Placeholder" not in (folder / "study.db").read_bytes()
    with Study(folder) as unpacked:
        (ruler,) = unpacked.lines.on(1)
        assert (ruler.end, ruler.author[:5]) == (RULER.end, "Rater")
        assert unpacked.placements.angle(1) == 37.5


def test_an_image_with_a_note_is_not_removed(empty_study, tmp_path):
    empty_study.catalogue.add([write_dicom(tmp_path / "a.dcm", np.eye(64, dtype=np.uint16))])
    empty_study.lines.put(RULER)
    arrow = empty_study.lines.put(ARROW)
    assert empty_study.links.remove(empty_study.catalogue.images())
    empty_study.lines.remove(arrow)
    assert not empty_study.links.remove(empty_study.catalogue.images())


@pytest.mark.parametrize("filled", [0, 1])
def test_lines_land_in_place_in_qupath_and_come_back_as_nothing(empty_study, tmp_path, filled):
    study, pixels = empty_study, section("low").pixels
    study.catalogue.add([write_offset_slide(tmp_path / "offset.scn", pixels, (1000, 2000))])
    item = items_of(study)[0]
    mask = np.zeros(item.level0.reduced(item.image.downsample).shape, np.int16)
    mask[-40:-20, -40:-20] = filled
    label(study, item.id, mask)
    for line in (RULER, ARROW):
        study.lines.put(replace(line, start=(1010, 2010), end=(1040, 2050)))
    send_out(study, tmp_path / "out", "geojson")
    path = tmp_path / "out" / "offset.geojson"
    *_, ruler, arrow = json.loads(path.read_text())["features"]
    assert ruler["geometry"] == {"type": "LineString", "coordinates": [[10, 10], [40, 50]]}
    assert (ruler["properties"]["name"], arrow["properties"]["name"]) == ("25.0 µm", ARROW.note)
    assert arrow["properties"]["metadata"] == {"arrowhead": ">", "author": "Reader A"}

    withdraw_labels(study)
    assert not bring_in(study, [path]).problems
    assert np.array_equal(study.labels.raster(items_of(study)[0].revision_id), mask)
    skipped = {study.classes[0].name: RegionUse.SKIP}
    assert import_regions(study, survey_files(study, [path]), skipped).regions == 0

    send_out(study, tmp_path / "anonymous", "geojson", pseudonyms=True)
    (text,) = (file.read_text() for file in (tmp_path / "anonymous").glob("*.geojson"))
    assert "LineString" in text and "Placeholder" not in text and "Reader A" not in text
