"""Patients and markers from the names of files."""

from pathlib import Path

import pytest

from dubito.errors import DubitoError
from dubito.exchange.imports.slide_names.patterns import parsed, read_name, tail_of
from dubito.exchange.imports.slide_names.proposal import (
    pattern_of,
    proposed_patterns,
    words_to_choose,
)
from dubito.exchange.imports.slide_names.words import markers_in
from dubito.study.cases.assignments import Assignment

TOP = Path("/slides").resolve()
USUAL = {
    "B24-01234_A1_Ki67.svs": ("B24-01234", "Ki-67"),
    "B24-01234_B2_Ki-67_20x.ome.tif": ("B24-01234", "Ki-67"),
    "B24-01234_ER.svs": ("B24-01234", "ER"),
    "H-12345-23 ER.ndpi": ("H-12345-23", "ER"),
    "H-12345-24 c-erbB-2 - 2024-01-05 10.22.31.ndpi": ("H-12345-24", "HER2"),
    "patient7/HER2/field 3.jpg": ("patient7", "HER2"),
    "2024_0193-PgR-20x.tif": ("2024_0193", "PR"),
    "P16_ER.svs": ("P16", "ER"),
    "MIB1_24-555.svs": ("24-555", "Ki-67"),
    "PR-24-0012_ER.svs": ("PR-24-0012", "ER"),
    "B24-77777_A1_p53.svs": ("B24-77777", "p53"),
    "overview.jpg": ("", ""),
}


def read(*names):
    depths = {TOP / name: name.count("/") for name in names}
    patterns = proposed_patterns(depths)
    return [read_name(path, patterns) for path in depths]


def test_usual_names_are_read_alone_and_all_in_one_folder():
    for name, wanted in USUAL.items():
        assert [(given.patient, given.marker) for given in read(name)] == [wanted], name
    assert [(given.patient, given.marker) for given in read(*USUAL)] == list(USUAL.values())


def test_another_assay_or_a_possible_control_is_not_pooled_with_the_stain():
    ends = "HER2", "HER2 (4B5)", "HER2_ISH", "ER", "ER_neg", "ER_neg_ctrl"
    her2, cloned, ish, er, doubtful, control = read(*(f"B26-0102_A1_{end}.svs" for end in ends))
    assert cloned == her2 and her2.left_out is None and "hybridisation" in ish.left_out
    assert read("B26-0102_A1_ER_SP1.svs") == [er]
    assert doubtful.patient != er.patient == control.patient and "Control" in control.left_out


@pytest.mark.parametrize(
    "names",
    [
        ("Breast_Ki67_B24-01234.svs", "Breast_Ki67_B24-01235.svs"),
        ("Breast_ER_1.svs", "Breast_ER_2.svs"),
        ("2024_ER_01234.svs", "2024_ER_01235.svs"),
        ("Trial_A1_ER.svs", "Trial_A2_ER.svs"),
        ("20240105_P1_ER.svs", "20240105_P2_ER.svs"),
        ("ann/field1_ER.jpg", "bob/field1_ER.jpg"),
        ("ann/1_ER.jpg", "bob/1_ER.jpg"),
        ("week 12/ER/B24-01234.svs", "week 12/ER/B24-01235.svs"),
        ("ER/case 1/img_001.jpg", "ER/case 2/img_001.jpg"),
        ("case 1 ER/field 1.jpg", "case 2 ER/field 1.jpg"),
    ],
)
def test_two_patients_are_not_taken_for_one(names):
    one, other = read(*names)
    assert one.marker == other.marker != "" and "" != one.patient != other.patient != ""


def test_a_kept_pattern_does_not_take_a_later_folder_for_a_patient_or_a_marker():
    kept = proposed_patterns({TOP / "p7/HER2/field 3.jpg": 2, TOP / "p8/field1_ER.jpg": 1})
    assert read_name(TOP / "p9/PR/IMG_0012.jpg", kept).patient == "p9"
    for later in ("week 2/ER/B24-01234.svs", "week 2/B24-01234_ER.svs", "a/week/001.jpg"):
        assert read_name(TOP / later, kept) == Assignment(), later
    assert not proposed_patterns({TOP / "ki67-set/images/p1_02.jpg": 0})


@pytest.mark.parametrize(
    ("ends", "parts"),
    [
        (("A1_Ki67", "A2_Ki67_field2", "B1-3_Ki67", "c1_Ki67", "D_Ki67"), list("AABCD")),
        (("1A_Ki67", "1B_Ki67", "2A_Ki67", "Ki67_A1", "Ki67_B1_20x"), list("112AB")),
        (("a_Ki67", "b_Ki67", "F1_Ki67", "Ki67_A", "Ki67_b", "Ki67_field B1", "Ki67"), [""] * 7),
    ],
)
def test_a_block_gives_its_part_and_a_field_s_letter_does_not(ends, parts):
    found = read(*(f"B26-0104_{end}.jpg" for end in ends))
    assert found == [Assignment("B26-0104", "Ki-67", part=part) for part in parts]


@pytest.mark.parametrize("name", ["B1_ER.svs", "B1/ER.svs", "ER/B1.svs"])
def test_a_block_below_a_patient_s_folder_gives_its_part(name):
    assert read(f"B26-0104/{name}") == [Assignment("B26-0104", "ER", part="B")]


def test_h_and_e_and_controls_are_not_scored():
    names = "B24-1_ER.svs", "B24-1_H&E.svs", "HE.svs", "B24-1_ER_neg ctrl.svs", "controls/B2_ER.svs"
    assert [given.left_out for given in read(*names)] == [
        *(None, "H&E is not scored", "H&E is not scored", "Control slide", "Control slide")
    ]


def test_a_pattern_reads_only_what_fits_it():
    def by(pattern, name):
        read = parsed(pattern).read(TOP / name)
        return read and (read.patient, read.marker)

    assert by("{Accession}_*_{marker}.svs", "B24-1_A1_ki 67.svs") == ("B24-1", "Ki-67")
    assert by("{patient}_{patient}_*", "2024_0193_A1_x.svs") == ("2024_0193", "")
    assert by("{patient}_{marker}", "B24_Vimentin_20x.svs") == ("B24", "Vimentin")
    assert by("{patient}_{marker}", "Breast_ER_B24-01234.svs") is None
    assert by("{patient}_*_{marker}", "B24_ER_2.svs") is None
    for bad in ("*", "{patent}_{marker}", "{patient}*", "{marker}_{marker}", "{patient"):
        with pytest.raises(DubitoError, match="pattern"):
            parsed(bad)


@pytest.mark.parametrize(
    ("name", "chosen", "wanted"),
    [
        ("2024_0193_x_Ki-67_20x.svs", {"2024", "0193"}, "2024_0193"),
        ("lab_3_B24-1_ER (2).svs", {"B24", "1"}, "B24-1"),
        ("lab_B24-1_B2_ER.svs", {"B24", "1"}, "B24-1"),
        ("week/ann/ER/field 3.jpg", {"ann"}, "ann"),
    ],
)
def test_the_words_that_a_person_points_at_make_a_pattern(name, chosen, wanted):
    shown = tail_of(TOP / name, 4)
    (marker,) = markers_in(shown)
    patient = [word for word in words_to_choose(shown, marker) if word.text in chosen]
    read = parsed(pattern_of(shown, patient, marker)).read(TOP / name)
    assert read == Assignment(wanted, marker.text, part="B" * ("B2_" in name))
