import csv
import json
import re

import pytest
import shapely

from dubito.errors import DubitoError
from dubito.exchange.exports.study_export import export_study
from dubito.exchange.imports.regions import RegionUse, import_regions
from dubito.exchange.imports.survey import survey_files
from dubito.exchange.options import ExportFormat
from dubito.quantify.rois import Region
from dubito.scoring.field_detector import count_slides
from dubito.study.cases.signed_results import Decision, Signature
from tests.support.clinical import write_offset_slide
from tests.support.ki67 import census_of, ki67_study, section, truth


def feature(shape, name, kind="annotation"):
    properties = {"objectType": kind, "classification": {"name": name}}
    return {
        "type": "Feature",
        "geometry": shapely.geometry.mapping(shape),
        "properties": properties,
    }


def test_the_table_gives_what_was_signed(counted, tmp_path):
    counted.slides.set_regions(3, [Region(1, "=1+1", True, shapely.box(0, 0, 300, 300))])
    for slide_id, signature in {
        1: Signature(Decision.OVERRIDDEN, "@signer", "by eye", 12.5),
        3: Signature(Decision.NOT_ASSESSABLE, "signer", "crushed"),
    }.items():
        counted.results.sign(slide_id, census_of(counted, slide_id).scored_slide, signature, ())
    export_study(counted, ExportFormat.SCORES, tmp_path / "out")
    tables = [
        (tmp_path / "out" / name).read_text("utf-8") for name in ("scores.csv", "regions.csv")
    ]
    (low, near, inflamed), (region,) = (csv.DictReader(text.splitlines()) for text in tables)
    total, positive = truth("near")
    assert (near["file"], near["status"], int(near["nuclei"])) == ("near.svs", "not signed", total)
    assert float(near["positive_percent"]) == pytest.approx(100 * positive / total, abs=0.01)
    assert (low["positive_percent"], low["h_score"], low["signed_by"]) == ("12.5", "", "'@signer")
    assert (inflamed["status"], inflamed["positive_percent"]) == ("not assessable", "")
    assert (region["region"], region["positive_percent"]) == ("'=1+1", "")


def test_a_slide_with_no_patient_has_its_own_report_of_one_page(counted, tmp_path):
    regions = [
        Region(k, "$\\x$" * 5, True, shapely.box(20 * k, 0, 20 * k + 9, 700)) for k in range(1, 30)
    ]
    counted.slides.set_regions(1, regions)
    counted.results.sign(
        1, census_of(counted, 1).scored_slide, Signature(Decision.ACCEPTED, "s", "$\\x$"), ()
    )
    assert export_study(counted, ExportFormat.REPORTS, tmp_path / "out").cases == 3
    assert re.search(rb"/Count (\d+)", (tmp_path / "out" / "low.pdf").read_bytes())[1] == b"1"


def test_regions_and_nuclei_go_to_and_from_qupath_in_place(tmp_path):
    square, path = shapely.box(0, 0, 400, 400), tmp_path / "offset.geojson"
    features = [feature(square, "Tumor"), feature(shapely.box(0, 0, 9, 9), "Stroma")]
    path.write_text(json.dumps([*features, feature(square.buffer(5), "Tumor", "detection")]))
    with ki67_study(tmp_path, []) as study:
        study.catalogue.add(
            [write_offset_slide(tmp_path / "offset.scn", section("low").pixels, (1000, 2000))]
        )
        with pytest.raises(DubitoError, match="Stroma"):
            import_regions(study, survey_files(study, [path]), {})
        reports = [
            import_regions(study, survey_files(study, [path]), {"stroma": RegionUse.SKIP})
            for _ in "12"
        ]
        assert [(r.regions, r.known) for r in reports] == [(1, 0), (0, 1)]
        assert study.slides.regions(1)[0].geometry.bounds == (1000, 2000, 1400, 2400)
        count_slides(study)
        export_study(study, ExportFormat.NUCLEI, tmp_path / "out")
        exported = tmp_path / "out" / "offset.nuclei.geojson"
        assert import_regions(study, survey_files(study, [exported]), {}).known == 1
    region, *nuclei = json.loads(exported.read_text())["features"]
    assert shapely.geometry.shape(region["geometry"]).equals(square)
    assert len({n["id"] for n in nuclei}) == pytest.approx(
        truth("low", lambda x, y: (x < 400) & (y < 400))[0], abs=1
    )
    for nucleus in nuclei:
        outline, said = shapely.geometry.shape(nucleus["geometry"]), nucleus["properties"]
        drawn = section("low").classes[int(outline.centroid.y), int(outline.centroid.x)]
        assert outline.is_valid and (said["classification"]["name"] == "Negative") == (drawn == 1)
        assert said["measurements"]["Area µm^2"] == pytest.approx(outline.area / 4, rel=0.03)
