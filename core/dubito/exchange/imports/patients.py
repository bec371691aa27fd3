"""The table that says which patient each image belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dubito.errors import DubitoError
from dubito.exchange.imports.matching import ImageIndex, Name
from dubito.exchange.tables import Table, read_table
from dubito.study.splits.splits import known_patient
from dubito.text import folded


@dataclass(frozen=True)
class PatientTable:
    patients: dict[Path, str]
    unused_lines: list[int]
    """Rows that name no known file, or no patient."""


def read_patients(
    table: Path, index: ImageIndex, columns: Mapping[str, str] | None = None
) -> PatientTable:
    found = patients_in(read_table(table, ("file", "patient"), columns), index)
    if not found.patients:
        raise DubitoError(f"No row of “{table.name}” gives a patient for one of these images.")
    return found


def patients_in(table: Table, index: ImageIndex) -> PatientTable:
    """Match the table's rows to files. What could put a patient in two splits is refused."""
    patients: dict[Path, str] = {}
    unused, source = [], table.path.resolve()
    rows = [
        (line, Name.written(name, source, patient=patient), patient)
        for line, (name, patient) in table.cells("file", "patient")
    ]
    matches = index.find(name for _, name, _ in rows)
    for line, name, patient in rows:
        match, where = matches[name], f"“{table.path.name}”, line {line}:"
        if match.is_ambiguous:
            raise DubitoError(f"{where} {match.reason}")
        if match.path is None or not known_patient(patient):
            unused.append(line)
        elif folded(patients.setdefault(match.path, patient)) != folded(patient):
            raise DubitoError(f"{where} “{name}” was given another patient further up.")
    return PatientTable(patients, unused)
