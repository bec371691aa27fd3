"""The table that says which patient each image belongs to, and perhaps which site."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dubito.errors import DubitoError
from dubito.exchange.imports.matching import ImageIndex, Name
from dubito.exchange.imports.sites import sites_in
from dubito.exchange.tables import MissingColumnsError, Table, read_table
from dubito.study.splits.splits import known_patient
from dubito.text import folded


@dataclass(frozen=True)
class PatientTable:
    patients: dict[Path, str]
    unused_lines: list[int]
    """Rows that name no known file, or no patient."""
    sites: dict[Path, str]


def read_patients(
    table: Path, index: ImageIndex, columns: Mapping[str, str] | None = None
) -> PatientTable:
    try:
        read = read_table(table, ("file", "patient"), columns)
    except MissingColumnsError:
        # DICOM files say their own patients. Any third column might be the patients', though.
        if (only_sites := _of_sites_alone(table, columns)) is None:
            raise
        read = only_sites
    found = patients_in(read, index)
    if not (found.patients or (found.sites and read.column("patient") is None)):
        raise DubitoError(f"No row of “{table.name}” gives a patient for one of these images.")
    return found


def _of_sites_alone(path: Path, columns: Mapping[str, str] | None) -> Table | None:
    with suppress(MissingColumnsError):
        table = read_table(path, ("file", "site"), columns)
        return table if sum(map(bool, table.header)) == 2 else None
    return None


def patients_in(table: Table, index: ImageIndex) -> PatientTable:
    """Match the table's rows to files. What could put a patient in two splits is refused."""
    patients: dict[Path, str] = {}
    unused, source = [], table.path.resolve()
    rows = [
        (line, Name.written(name, source, patient=patient), patient)
        for line, (name, patient) in table.cells("file", "patient")
    ]
    has_patients = table.column("patient") is not None
    matches = index.find(name for _, name, _ in rows)
    for line, name, patient in rows:
        match, where = matches[name], f"“{table.path.name}”, line {line}:"
        if match.is_ambiguous:
            raise DubitoError(f"{where} {match.reason}")
        if match.path is None or (has_patients and not known_patient(patient)):
            unused.append(line)
        elif has_patients and folded(patients.setdefault(match.path, patient)) != folded(patient):
            raise DubitoError(f"{where} “{name}” was given another patient further up.")
    return PatientTable(patients, unused, sites_in(table, index))
