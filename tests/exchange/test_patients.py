from pathlib import Path

import pytest

from dubito.errors import DubitoError
from dubito.exchange.imports.matching import ImageIndex
from dubito.exchange.imports.patients import read_patients

FILES = [Path("/scans/a.png").resolve(), Path("/scans/b c.png").resolve()]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return read_patients(tmp_path / "t.csv", ImageIndex(dict.fromkeys(FILES, 0)))


@pytest.mark.parametrize(
    "text",
    [
        "file,patient\na.png,007\nb c.png,é\n",
        "\ufeffPatient;File;\r\n007;A.PNG;\r\n;;\r\né;b c;\r\n",
        'Cohort 3\n\n FILE \tpatient\nC:\\scans\\a.png\t007 \n"b c.png"\té',
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text).patients == dict(zip(FILES, ["007", "é"], strict=True))


def test_a_missing_patient_is_not_a_patient(tmp_path):
    table = read(tmp_path, "file,patient\na.png,1\nb c.png,N/A\nz.png,2\n")
    assert (table.patients, table.unused_lines) == ({FILES[0]: "1"}, [3, 4])


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("name,id\na.png,1\n", "utf-8", "header row"),
        ("file,patient\na.png,1\na.png,2\n", "utf-8", "line 3"),
        ("file;sex\na.png;é\n", "cp1252", "“file” and “patient”"),
    ],
)
def test_what_cannot_be_trusted_is_refused_with_its_cause(tmp_path, text, encoding, cause):
    with pytest.raises(DubitoError, match=cause):
        read(tmp_path, text, encoding)
