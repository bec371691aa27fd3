import pytest

from dubito.exchange.imports.add_images import add_images
from dubito.exchange.imports.label_tables import import_tables
from dubito.exchange.tables import MissingColumnsError
from dubito.study.db.deidentify import copy_in_memory, write_anonymous
from dubito.study.settings import TaskKind
from tests.support.marked import marked_study


@pytest.fixture
def study(tmp_path):
    with marked_study(tmp_path, TaskKind.CLASSIFY, count=5, held_out=1) as made:
        yield made


def table(study, header, *rows):
    lines = [header, *(f"m{k:03d}.png;{row}" for k, row in enumerate(rows, 1))]
    (path := study.folder.parent / "t.csv").write_text("\n".join(lines), "utf-8")
    return path


def sites_after(study, header, *rows, **columns):
    add_images(study, [], table(study, header, *rows), columns=columns)
    return study.sites.of_items(range(1, 6))


@pytest.mark.parametrize(
    "heading", ["Site", "Centre", "hospital_name", "InstitutionName", "Lab ID"]
)
def test_a_site_as_people_name_and_type_it(study, heading):
    rows = "1;st marys", "2;St. Mary’s", "3; St.  Mary’s", "3;", "4;N/A"
    assert sites_after(study, f"file;patient;{heading}", *rows) == ["St. Mary’s"] * 4 + [""]


def test_a_later_table_corrects_some_sites_and_keeps_the_study_s_spelling(study):
    sites_after(study, "file;patient;site", "1;York", "2;Leeds", "3;01", "4;01", "5;Leeds")
    assert sites_after(study, "file;site", "LEEDS", "", "1.0") == ["Leeds"] * 2 + ["01"] * 2 + [
        "Leeds"
    ]


def test_other_columns_are_asked_about(study):
    with pytest.raises(MissingColumnsError, match="patient"):
        sites_after(study, "file;case;site", "1;York")
    assert sites_after(study, "file;patient;from", "1;York", site="from")[0] == "York"


def test_a_table_of_labels_gives_sites_and_a_file_with_two_has_none(study):
    path = table(study, "file;label;rater;center", "red;A;York", "red;A;Hull\nm002.png;red;B;Leeds")
    assert import_tables(study, [path], "A").sites == ["York"]
    assert study.sites.of_items([1, 2]) == ["York", ""]


def test_a_pack_keeps_sites_apart_without_their_names(study, tmp_path):
    sites_after(study, "file;site", "Whitby", "Staithes", "Whitby")
    with copy_in_memory(study.database) as copy:
        write_anonymous(copy, {i.id: i.file for i in study.catalogue.images()}, tmp_path / "p.db")
        kept = copy.exec_driver_sql("SELECT site FROM images ORDER BY id").scalars().all()
    assert kept == ["Site 1", "Site 2", "Site 1", None, None]
    assert b"Whitby" not in (tmp_path / "p.db").read_bytes()


def test_a_site_is_the_same_without_its_accents(study):
    rows = "1;Zürich", "2;Zürich", "3;Zurich"
    assert sites_after(study, "file;patient;site", *rows)[:3] == ["Zürich"] * 3
