import csv

import openpyxl
import pytest

from dubito.editing.findings import (
    ABSENT,
    PRESENT,
    UNSURE,
    Finding,
    Intensity,
    Location,
    Presence,
    Quantity,
)
from dubito.errors import DubitoError
from dubito.exchange.cost_table import read_costs
from dubito.exchange.exports.study_export import export_study
from dubito.exchange.imports.add_images import add_images
from dubito.exchange.imports.label_tables import BadRowsError, import_tables
from dubito.exchange.options import ExportFormat, ImportChoices, Unmarked
from dubito.study.records import LabelSubmission, StudyClass
from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split
from tests.support.marked import marked_study
from tests.support.synthetic import blobs, save

CLASSIFY, MULTILABEL = TaskKind.CLASSIFY, TaskKind.MULTILABEL
NAMES = "Hard exudate", "2+", "=1+1"
STRONG = Finding(
    Presence.PRESENT, Intensity.STRONG, frozenset({Location.NUCLEUS, Location.MEMBRANE})
)


@pytest.fixture
def one(tmp_path):
    with marked_study(tmp_path / "one", CLASSIFY, count=14, names=NAMES) as study:
        yield study


@pytest.fixture
def several(tmp_path):
    with marked_study(tmp_path / "several", MULTILABEL, count=14, names=NAMES) as study:
        yield study


def bring(study, text, **how):
    path = study.folder.parent / "t.csv"
    path.write_text(text, encoding="utf-8")
    return import_tables(study, [path], "lab", ImportChoices(**how))


def labels_of(study):
    return {label.item_id: dict(label.findings) for label in study.labels.in_force()}


@pytest.mark.parametrize(
    "text",
    [
        "file,label\nm001.png,Hard exudate\nm002.png,2+\nm003.png,\n",
        "\ufeffCohort 3;;\r\n\r\nFile name;Notes;LABEL\r\n"
        "M001;a, b; hard_exudate\r\n;;\r\nimages\\m002.png;;2+",
        "image\thard-exudate\t2+\t'=1+1\nm001.png\t1.0\t0\t0\nm002.png\t\tTRUE\t\nm001.png\tx\t\t\n",
    ],
)
def test_a_table_of_classes_as_people_save_it(one, text):
    bring(one, text)
    assert labels_of(one) == {1: {1: PRESENT}, 2: {2: PRESENT}}


@pytest.mark.parametrize(
    "text",
    [
        "file,hard exudate,2+,=1+1\nm001,1,0,1\nm002,0,0,0\n",
        "file;hard exudate;2+;=1+1\nm001;Yes;no;1,0\nm002;-;absent;FALSE\n",
        "file,labels\nm001,hard exudate | =1+1\nm002,No Finding\nm003,\n",
    ],
)
def test_a_table_of_findings_as_people_save_it(several, text):
    bring(several, text)
    assert labels_of(several) == {
        1: {1: PRESENT, 2: ABSENT, 3: PRESENT},
        2: dict.fromkeys((1, 2, 3), ABSENT),
    }


def test_beside_zeros_a_blank_is_no_answer_and_staining_is_kept(several):
    header = "file,hard exudate,2+,2+ intensity,2+_location\n"
    report = bring(
        several, header + "m001,,1,Strong,Nuclear and membranous\nm002,-1,0,,\nm003,weak,?,,\n"
    )
    weak = Finding(Presence.PRESENT, Intensity.WEAK)
    assert labels_of(several) == {
        1: {2: STRONG},
        2: {1: UNSURE, 2: ABSENT},
        3: {1: weak, 2: UNSURE},
    }
    assert report.unanswered == ["=1+1"] and not report.blanks_as_absent


def test_a_workbook_with_a_title_numbers_and_another_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in (
        ["Grades"],
        [],
        [None, "File", "Label", "Patient ID"],
        [None, "m001.png", 2.0, 7],
        [None, "m014", 0],
    ):
        sheet.append(row)
    sheet.merge_cells("D4:D5")
    book.save(tmp_path / "t.xlsx")
    with marked_study(tmp_path, CLASSIFY, count=14, names="012") as study:
        report = import_tables(study, [tmp_path / "t.xlsx"], "lab")
        assert labels_of(study) == {1: {3: PRESENT}, 14: {1: PRESENT}}
        assert report.moved_to_train == 1 and study.items.get(14).split is Split.TRAIN
        sheet.append([None, "m003", 5])
        book.save(tmp_path / "t.xlsx")
        with pytest.raises(BadRowsError) as refusal:
            import_tables(study, [tmp_path / "t.xlsx"], "lab")
        assert refusal.value.rows[0].reason == "Line 6: The study has no class “5”."
        (tmp_path / "t.xlsx").write_bytes(b"PK torn")
        with pytest.raises(DubitoError, match="damaged"):
            import_tables(study, [tmp_path / "t.xlsx"], "lab")


def test_every_bad_row_is_named_and_nothing_is_imported(one):
    text = "file,label,patient\nm001,2+,a\nnone.png,2+,b\nm002,3+,c\nm001,=1+1,a\nm014,2+,a,extra\n"
    with pytest.raises(BadRowsError) as refusal:
        bring(one, text)
    assert [row.reason[:7] for row in refusal.value.rows] == [f"Line {k}:" for k in (3, 4, 5, 6)]
    assert not labels_of(one) and not one.items.get(1).by_patient and not refusal.value.usable
    report = bring(
        one, "file,label\nm001,3+\nnone.png,2+\n", skip_unknown_files=True, mapping={"3+": 2}
    )
    assert (report.unknown_files, labels_of(one)) == (1, {1: {2: PRESENT}})


def test_among_marks_a_blank_row_is_unscored_unless_said_otherwise(several):
    text = "file,hard exudate,2+,=1+1\nm001,x,,x\nm002,,,\n"
    assert bring(several, text).blank == 1
    assert labels_of(several) == {1: {1: PRESENT, 2: ABSENT, 3: PRESENT}}
    bring(several, text, unmarked=Unmarked.BACKGROUND)
    assert labels_of(several)[2] == dict.fromkeys((1, 2, 3), ABSENT)


def test_a_table_of_some_findings_leaves_the_others_and_their_staining(several):
    several.labels.submit(
        1,
        LabelSubmission(
            {1: STRONG, 2: STRONG, 3: ABSENT}, "lab", Origin.DRAWN, SelectionReason.FIRST
        ),
    )
    assert bring(several, "file,2+\nm001,1\n").unchanged == 1
    bring(several, "file,2+,=1+1\nm001,1,1\n")
    assert labels_of(several) == {1: {1: STRONG, 2: STRONG, 3: PRESENT}}


def test_a_quantity_is_read_as_the_atlas_spells_it_and_leaves_other_staining(several):
    spellings = "<25%", "25-75%", "75%-25%", "25 \u2013 75 %", ">75%", ""
    rows = "".join(f"m00{k},weak,{cell}\n" for k, cell in enumerate(spellings, 1))
    bring(several, "file,2+,2+ quantity\n" + rows)
    found = [findings[2].quantity for _, findings in sorted(labels_of(several).items())]
    assert found == [Quantity.FEW, *[Quantity.SOME] * 3, Quantity.MOST, None]
    bring(several, "file,2+,2+_quantity\nm001,1,>75%\nm002,strong,\n")
    assert [labels_of(several)[k][2].staining for k in (1, 2)] == [
        ["weak", ">75%"],
        ["strong", "25-75%"],
    ]
    with pytest.raises(DubitoError, match="1 row"):
        bring(several, "file,2+,2+_quantity\nm001,1,50\n")


def test_predictions_are_never_imported_as_labels(one):
    with pytest.raises(DubitoError, match="predictions"):
        bring(one, "file,dhc,label,model_version\nm001,0.9,2+,1\n")


def test_importing_again_does_not_bury_a_correction(one):
    bring(one, "file,label\nm001,2+\n")
    one.labels.submit(
        1,
        LabelSubmission(
            {1: PRESENT}, "Reviewer", Origin.DRAWN, SelectionReason.REVIEW, amends=True
        ),
    )
    assert bring(one, "file,label\nm001,2+\n").unchanged == 1 and labels_of(one) == {
        1: {1: PRESENT}
    }


@pytest.mark.parametrize("task", [CLASSIFY, MULTILABEL])
def test_an_export_runs_no_formula_and_imports_as_it_was(tmp_path, task):
    names = "-", "time", "=1+1"
    given = (
        [{1: PRESENT}, {3: PRESENT}, dict.fromkeys((1, 2, 3), UNSURE)]
        if task == CLASSIFY
        else [
            {1: STRONG, 2: PRESENT, 3: UNSURE},
            {2: Finding(Presence.PRESENT, quantity=Quantity.FEW)},
            {3: PRESENT},
        ]
    )
    with marked_study(tmp_path / "a", task, count=14, names=names) as study:
        for k, findings in enumerate(given, 1):
            study.labels.submit(
                k,
                LabelSubmission(
                    findings,
                    "@rater",
                    Origin.BULK if k == 2 else Origin.DRAWN,
                    SelectionReason.REVIEW,
                ),
            )
        export_study(study, ExportFormat.CSV, tmp_path / "out")
    with (tmp_path / "out/labels.csv").open(encoding="utf-8") as file:
        assert not [
            cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@"))
        ]
    with marked_study(tmp_path / "b", task, count=14, names=names) as study:
        import_tables(study, [tmp_path / "out/labels.csv"], "lab")
        assert labels_of(study) == dict(enumerate(given, 1))
        assert [label.item_id for label in study.labels.in_force(Split.TRAIN)] == [1]


def test_a_table_of_costs_goes_by_its_names_and_refuses_utilities(tmp_path):
    classes, path = [StudyClass(1, "a", ""), StudyClass(2, "b", "")], tmp_path / "c.csv"
    path.write_text("Costs\n;B;A\nb;0;2,5\na;1;\n")
    assert sorted(read_costs(path, classes, True)) == [(1, 2, 1), (2, 1, 2.5)]
    for text, cause in {
        "x,a,b\na,2,1\nb,1,2": "line 2: A right",
        "x;a;b\na;0;1,000\nb;1;0": "1,000",
        "x,a,b\na,0,1": "no row",
    }.items():
        path.write_text(text)
        with pytest.raises(DubitoError, match=cause):
            read_costs(path, classes, True)


@pytest.mark.parametrize(
    ("encoding", "separator", "ending", "first"),
    [
        ("cp1252", ";", "\r\n", ""),
        ("utf-16", "\t", "\r\n", ""),
        ("utf-8", ";", "\r", "sep=;\r"),
        ("utf-8-sig", ",", "\n", ""),
    ],
)
def test_tables_in_excel_s_encodings(tmp_path, encoding, separator, ending, first):
    rows = [("file", "label"), ("m001.png", "Œdème"), ("m002.png", "Größe € ñ")]
    text = first + ending.join(separator.join(row) for row in rows)
    (tmp_path / "t.txt").write_bytes(text.encode(encoding))
    with marked_study(tmp_path, CLASSIFY, count=14, names=("Œdème", "Größe € ñ", "c")) as study:
        import_tables(study, [tmp_path / "t.txt"], "lab")
        assert labels_of(study) == {1: {1: PRESENT}, 2: {2: PRESENT}}
        export_study(study, ExportFormat.CSV, tmp_path / "out")
    assert (tmp_path / "out/labels.csv").read_bytes().startswith(b"\xef\xbb\xbffile,")


def test_a_row_for_each_finding_and_radiologist(several):
    rows = "m001,2+,7,R1", "m001,Hard exudate,3,R1", "m001,No finding,14,R2", "m002,2+,7,R2"
    text = "\n".join(["image_id,class_name,class_id,rad_id", *rows])
    assert bring(several, text).opinions == 1
    assert labels_of(several)[1] == {1: PRESENT, 2: PRESENT, 3: ABSENT}
    assert [several.items.get(k).rater for k in (1, 2)] == ["R1", "R2"]
    assert several.items.get(1).is_disputed and bring(several, text).unchanged == 3


def test_another_rater_s_table_adds_findings_but_overrules_none(several):
    several.labels.submit(
        1, LabelSubmission({1: PRESENT}, "r", Origin.DRAWN, SelectionReason.FIRST)
    )
    assert bring(several, "file,hard exudate\nm001,0\n").opinions == 1
    bring(several, "file,2+\nm001,1\n")
    assert labels_of(several) == {1: {1: PRESENT, 2: PRESENT}}


def test_any_column_can_be_named(one):
    text = "Aufnahme;Befund;label;Fall\nm001;2+;unused;A\nm002;2+;unused;A\n"
    with pytest.raises(DubitoError, match="“file”"):
        bring(one, text)
    report = bring(one, text, columns={"file": "aufnahme", "label": "Befund", "patient": "Fall"})
    assert report.with_patient == 2 and labels_of(one) == {1: {2: PRESENT}, 2: {2: PRESENT}}


def test_a_folder_for_each_class(tmp_path):
    names = "train/Well/1.png", "train/sick_lung/1.png", "test/sick_lung/p7/1.png", "test/odd/1.png"
    for seed, name in enumerate(names):
        save(tmp_path / "d" / name, blobs(seed)[0])
    with Study.create(tmp_path / "s", ["well", "Sick lung"], Settings(task=CLASSIFY)) as study:
        add_images(study, [tmp_path / "d"])
        with pytest.raises(BadRowsError) as refusal:
            import_tables(study, [tmp_path / "d"], "lab")
        assert "no class “odd”" in refusal.value.rows[0].reason
        import_tables(study, [tmp_path / "d"], "lab", ImportChoices(mapping={"odd": 1}))
        found = {study.items.get(k).name: [*findings] for k, findings in labels_of(study).items()}
    assert found == dict(zip(names, ([1], [2], [2], [1]), strict=True))


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ("x,a,b\na,0,1.200\nb,2.5E+00,0", 1.2),
        ("x;a;b\na;0;1200\nb;2,5;0", 1200),
        ("x;a;b\na;0;12.500\nb;2;0", None),
        ('x,a,b\na,0,1.200\nb,"2,5",0', None),
    ],
)
def test_a_cost_that_could_be_thousands_is_refused(tmp_path, text, cost):
    classes, path = [StudyClass(1, "a", ""), StudyClass(2, "b", "")], tmp_path / "c.csv"
    path.write_text(text)
    if cost is None:
        with pytest.raises(DubitoError, match=r"line 2: .* is no plain number"):
            read_costs(path, classes, True)
    else:
        assert read_costs(path, classes, True) == [(1, 2, cost), (2, 1, 2.5)]
