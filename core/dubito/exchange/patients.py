"""The table that says which patient each image belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from dubito.errors import DubitoError
from dubito.exchange.names import FileIndex
from dubito.exchange.tables import Table, read_table
from dubito.study.splits import known_patient
from dubito.text import folded


@dataclass(frozen=True)
class PatientTable:
    patients: dict[Path, str]
    unused_lines: list[int]
    """Rows that name no known file, or no patient."""


def read_patients(table: Path, files: Iterable[Path]) -> PatientTable:
    index = FileIndex(file.resolve() for file in files)
    found = patients_in(read_table(table, ("file", "patient")), index)
    if not found.patients:
        raise DubitoError(f"No row of “{table.name}” gives a patient for one of these images.")
    return found


def patients_in(table: Table, index: FileIndex) -> PatientTable:
    """Match the table's rows to files. What could put a patient in two splits is refused."""
    patients: dict[Path, str] = {}
    unused = []
    for line, (name, patient) in table.cells("file", "patient"):
        found = index.named(name)
        where = f"“{table.path.name}”, line {line}:"
        if len(found) > 1:
            raise DubitoError(f"{where} several images are called “{name}”. Add the folder's name.")
        if not found or not known_patient(patient):
            unused.append(line)
        elif folded(patients.setdefault(found[0], patient)) != folded(patient):
            raise DubitoError(f"{where} “{name}” was given another patient further up.")
    return PatientTable(patients, unused)
