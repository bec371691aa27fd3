"""A case's report, its rows in the tables and its GeoJSON, which must all give one account."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_pdf import PdfPages

from dubito import NOT_A_DEVICE
from dubito.exchange.annotations.qupath import read_geojson
from dubito.exchange.exports.study_export import export_study
from dubito.exchange.imports.add_images import add_images
from dubito.exchange.names import safe_stems
from dubito.exchange.options import PATIENT_KEY_FILE, ExportChoices, ExportFormat
from dubito.quantify.microarray.cores import Core
from dubito.quantify.rois import Region
from dubito.quantify.scores import AuditedIndex, Estimate
from dubito.reports.sheets import Words
from dubito.scoring.field_detector import count_slides
from dubito.study.cases.assignments import Assignment
from dubito.study.cases.cores import Donor
from dubito.study.cases.signed_results import Decision, Signature
from dubito.study.viewing.lines import LineAnnotation, LineKind
from dubito.text import folded
from tests.support.ki67 import census_of, truth

ACCEPTED = Signature(Decision.ACCEPTED, "signer")


@pytest.fixture
def reports(monkeypatch, tmp_path):
    """Exports them, and gives the words of each page by file. Drawing them is left out."""
    pages, files = [], {}

    def keep(pdf, page):
        assert all(0 < y < 1 for _, y in (text.get_position() for text in page.texts))
        pages.append(" ".join(text.get_text() for text in page.texts))

    def write(path, content):
        files[path.name], pages[:] = list(pages), []
        path.touch()

    monkeypatch.setattr(PdfPages, "savefig", keep)
    monkeypatch.setattr(type(tmp_path), "write_bytes", write)

    def export(study, **options):
        files.clear()
        export_study(study, ExportFormat.REPORTS, tmp_path / "pdf", ExportChoices(**options))
        return dict(files)

    return export


def tables(study, folder, **options):
    export_study(study, ExportFormat.SCORES, folder, ExportChoices(**options))
    texts = [(folder / f"{n}.csv").read_text("utf-8-sig") for n in ("scores", "slides", "regions")]
    return [list(csv.DictReader(text.splitlines())) for text in texts]


def features(study, folder, stem, **options):
    export_study(study, ExportFormat.NUCLEI, folder, ExportChoices(**options))
    (path,) = folder.glob(f"{stem}.nuclei.geojson")
    return json.loads(path.read_text())["features"]


def sign(study, slide_id, signature=ACCEPTED, **changes):
    scored = census_of(study, slide_id).scored_slide
    cut_offs = study.protocols.of(scored.score.basis.marker).cut_offs
    scored = replace(scored, score=replace(scored.score, **changes))
    study.results.sign(slide_id, scored, signature, cut_offs)
    return scored.score


def test_a_patient_s_report_gives_each_marker_as_it_was_signed(counted, reports):
    for slide_id, marker in enumerate(("PR", "Ki-67", "ER"), 1):
        counted.slides.assign(slide_id, "A/B $x$", marker)
    audit = AuditedIndex(
        estimate=Estimate(31.5, 26, 37),
        level=98.3,
        frames=20,
        cells=280,
        tumour_cells=250,
        positives=79,
        raters=("checker",),
    )
    audited = sign(counted, 2, audit=audit)
    set_aside = sign(counted, 1, Signature(Decision.OVERRIDDEN, "signer", "by eye", 12))
    ((name, (first, *rest)),) = reports(counted).items()
    assert name == "A_B $x$.pdf" and all("A/B $x$" in page for page in (first, *rest))
    assert all("DRAFT" in page and NOT_A_DEVICE in page for page in (first, *rest))
    total, positive = truth("inflamed")
    er, pr, ki67 = (first.index(marker) for marker in (" ER ", " PR ", " Ki-67 "))
    assert f"not checked ({positive} of {total} cells)" in first[er:pr]
    assert "of 8 (proportion 4, intensity" in first[er:pr] and "Not signed" in first[er:pr]
    assert "12% positive Overridden" in first[pr:ki67] and "by eye" in first[pr:ki67]
    assert "31.5% positive Audited: 98.3% interval 26.0 to 37.0%" in first[ki67:]
    assert "Above the cut-off of 20%" in first[ki67:]
    words = " ".join((first, *rest))
    assert "20 random frames with 280 cells, which checker checked" in words
    assert not any(f"{s.whole.index.value:.1f}%" in words for s in (audited, set_aside))

    sign(counted, 3)
    counted.slides.amend(1, "the control failed", set_aside.basis.thresholds)
    assert "It stands while" in reports(counted)[name][0]
    sign(counted, 1, Signature(Decision.NOT_ASSESSABLE, "second", "x " * 999))
    words = " ".join(reports(counted)[name])
    assert "SIGNED, AMENDED" in words and "DRAFT" not in words and "PR Not assessable" in words
    assert "the control failed" in words and "(12% positive), signed by signer" in words


def test_a_report_states_its_limits_and_gives_no_orders(counted, reports):
    for slide_id, marker in enumerate(("Ki-67", "PR"), 1):
        counted.slides.assign(slide_id, "P", marker)
    basis = replace(census_of(counted, 1).inputs.basis, least_nuclei=5000, lessons_from=12)
    sign(counted, 1, unfamiliar=1, basis=basis)
    counted.slides.amend(2, "a slip", sign(counted, 2).basis.thresholds)
    sign(counted, 2, Signature(Decision.OVERRIDDEN, "signer", "by eye", 0.5))
    words = " ".join(reports(counted)["P.pdf"])
    assert not any(said in words for said in ("Check ", "wanted", "Result 1", "result 2"))
    assert "Limited sample: " in words and words.count("is less certain") == 1
    assert "Below the cut-off of 1%." in words and "“a slip”. It replaces" in words
    assert "From 12 corrections made on this study’s Ki-67 slides" in words


def test_a_report_has_a_row_for_each_part_and_for_a_damaged_slide(counted, reports, tmp_path):
    counted.slides.assign_all({k: Assignment("B26-0103", "PR", part="AB"[k - 1]) for k in (1, 2)})
    signed = [f"{sign(counted, k).whole.index.value:.1f}% positive" for k in (1, 2)]
    damaged = [tmp_path / f"{name}.jpg" for name in ("b26-0103_A1_ER", "B26-0103_A1_HE", "scan")]
    for path in damaged:
        path.write_text("Not an image")
    add_images(counted, damaged, patterns=["auto"])
    (table := tmp_path / "t.csv").write_text("file,patient,marker,part\nscan.jpg,B26-0103,PgR,B")
    add_images(counted, [], table)
    add_images(counted, damaged)
    words = reports(counted)["B26-0103.pdf"][0]
    assert "SIGNED, INCOMPLETE" in words and "H&E" not in words
    assert f"PR Part A {signed[0]}" in words and f"PR Part B {signed[1]}" in words
    assert "ER Part A No result Not assessed: the file b26-0103_A1_ER.jpg could not" in words
    assert words.index("Incomplete: the file scan.jpg") > words.index("PR Part B")
    hidden = str(reports(counted, pseudonyms=True))
    assert "the file could not be read" in hidden and "0103" not in hidden


def test_pseudonyms_leave_no_name_and_no_typed_word(counted, reports, tmp_path):
    for slide_id in (1, 2):
        counted.slides.assign(slide_id, "Secret", "ER" * (slide_id == 1))
    boxes = [shapely.box(0, y, 500, y + 300) for y in (0, 300)]
    counted.slides.set_regions(1, [Region(k, "Secret", True, b) for k, b in enumerate(boxes, 1)])
    ends = {"start": (9, 9), "end": (99, 9), "author": "reader", "image_id": 1, "frame": 0}
    for kind in LineKind:
        counted.lines.put(LineAnnotation(kind=kind, note="Secret", **ends))
    counted.slides.amend(1, "Secret", sign(counted, 1).basis.thresholds)
    sign(counted, 1, replace(ACCEPTED, reason="Secret"))
    sign(counted, 2, Signature(Decision.NOT_ASSESSABLE, "signer", "Secret"))
    own = reports(counted)
    assert own.keys() == {"Secret.pdf", "inflamed.pdf"}
    assert "1. 45.0 µm (ruler, by reader) 2. Secret (arrow" in " ".join(own["Secret.pdf"])
    hidden = reports(counted, pseudonyms=True), tables(counted, tmp_path / "t", pseudonyms=True)
    export_study(counted, ExportFormat.NUCLEI, tmp_path / "n", ExportChoices(pseudonyms=True))
    said = str([hidden, [(path.name, path.read_text()) for path in (tmp_path / "n").iterdir()]])
    assert not any(word in said for word in ("Secret", "low.svs", "near.svs", "inflamed"))
    pseudonym = hidden[1][0][0]["patient"]
    assert f"{pseudonym}.pdf" in hidden[0]
    assert f"{pseudonym},Secret" in (counted.folder / PATIENT_KEY_FILE).read_text()


def test_a_count_of_another_stain_has_no_number(counted, reports, tmp_path):
    counted.slides.set_regions(1, [Region(1, "Tumour", True, shapely.box(0, 0, 700, 700))])
    counted.slides.keep_stains(
        1, replace(census_of(counted, 1).inputs.basis.stains, is_foreign=True)
    )
    for row, *_ in tables(counted, tmp_path / "t"):
        assert not any(row.get(n) for n in ("positive_percent", "count_percent", "positive"))
    (words,) = reports(counted)["low.pdf"]
    assert "No score" in words and "%" not in words
    kinds = {f["properties"]["classification"]["name"] for f in features(counted, tmp_path, "low")}
    assert kinds <= {"Region*", "Nucleus", "Ignore*"}


def test_an_array_gives_every_core_a_row_and_a_place(counted, reports, tmp_path):
    cores = [
        Core(x=100 + 190 * k, y=120, radius=90, place=(0, k), name=f"A/{k}", is_missing=k > 1)
        for k in range(4)
    ]
    donors = {f"A/{k}": Donor(patient, "Ki-67") for k, patient in enumerate(["P", "P", "P", "Q"])}
    counted.cores.store(counted.slides.get(1), cores, donors)
    count_slides(counted)
    (*_, pool, lost), (_, _, *slides), _ = tables(counted, tmp_path / "t")
    shown = "patient", "core", "status", "slides", "missing_cores"
    assert [pool[name] for name in shown] == ["P", "A/0; A/1", "not signed", "2", "1"]
    assert [lost[name] for name in shown] == ["Q", "A/3", "missing", "0", "1"]
    assert [(s["core_column"], bool(s["nuclei"])) for s in slides] == [
        *(("1", True), ("2", True), ("3", False), ("4", False))
    ]
    assert sum(int(slide["nuclei"] or 0) for slide in slides) == int(pool["nuclei"])
    assert "Missing from the array: 1 core." in reports(counted)["P.pdf"][0]
    found = features(counted, tmp_path / "n", "low")
    outlines = [f for f in found if f["properties"]["metadata"].get("landmark") == "core"]
    for core, outline in zip(cores, outlines, strict=True):
        centre = shapely.geometry.shape(outline["geometry"]).centroid
        assert outline["properties"]["name"] == core.name
        assert (centre.x, centre.y) == pytest.approx((core.x, core.y))
    assert len(read_geojson(found)[0].shapes) == len(found) - 4 == int(pool["nuclei"])


@given(
    st.lists(st.text("aA/._ é山", min_size=1) | st.sampled_from(["NUL", "山" * 99]), unique=True)
)
def test_patients_get_file_names_that_no_disk_confuses(patients):
    stems = safe_stems(patients)
    assert len({*map(folded, stems)}) == len(patients) and "NUL" not in stems
    assert all("/" not in s and s[0] != "." and len(s.encode()) < 240 for s in stems)


@pytest.mark.parametrize("text", ["W" * 90, "some words " * 30])
def test_words_keep_within_their_column(text):
    words = Words(text, 12, is_bold=True)
    lines = words.lines(200)
    assert all(words.width(line) <= 200 for line in lines) and words.width(lines[0]) > 120
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_every_column_is_described(counted, tmp_path):
    counted.slides.set_regions(1, [Region(1, "Tumour", True, shapely.box(0, 0, 700, 700))])
    page = (Path(__file__).parents[2] / "docs/reference/exported-files.md").read_text("utf-8")
    columns = {name for rows in tables(counted, tmp_path / "t") for name in rows[0]}
    assert {name for name in columns if f"`{name}`" not in page} == set()
