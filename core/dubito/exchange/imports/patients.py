"""The table that says which patient each image belongs to, and perhaps its marker and site."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dubito.errors import DubitoError
from dubito.exchange.imports.matching import ImageIndex, Name
from dubito.exchange.imports.sites import sites_in
from dubito.exchange.tables import MissingColumnsError, Table, read_table
from dubito.quantify.markers import marker_named
from dubito.study.cases.assignments import marker_key, part_named
from dubito.study.splits.splits import known_patient
from dubito.text import folded


@dataclass(frozen=True)
class PatientTable:
    patients: dict[Path, str]
    unused_lines: list[int]
    """Rows that name no known file, or nothing about it."""
    sites: dict[Path, str]
    markers: dict[Path, str]
    parts: dict[Path, str]

    def says(self, path: Path) -> dict[str, str]:
        """Its patient, marker and part, as far as they are given."""
        columns = {"patient": self.patients, "marker": self.markers, "part": self.parts}
        return {name: given[path] for name, given in columns.items() if path in given}


def read_patients(
    table: Path,
    index: ImageIndex,
    columns: Mapping[str, str] | None = None,
    of_slides: bool = False,
) -> PatientTable:
    """In a table `of_slides`, markers are read, and accessions may stand for patients."""
    try:
        read = read_table(table, ("file", "patient"), columns)
    except MissingColumnsError:
        other = _of_slides(table, columns) if of_slides else None
        # DICOM files say their own patients. Any third column might be the patients', though.
        if (other := other or _of_one_column(table, "site", columns)) is None:
            raise
        read = other
    found = patients_in(read, index, of_slides)
    if not (found.patients or found.markers or (found.sites and read.column("patient") is None)):
        raise DubitoError(f"No row of “{table.name}” gives a patient for one of these images.")
    return found


def _of_slides(path: Path, columns: Mapping[str, str] | None) -> Table | None:
    with suppress(MissingColumnsError):
        table = read_table(path, ("file", "accession"), columns)
        heading = table.header[table.column("accession") or 0]
        return replace(table, chosen={**table.chosen, "patient": heading})
    return _of_one_column(path, "marker", columns)


def _of_one_column(path: Path, name: str, columns: Mapping[str, str] | None) -> Table | None:
    with suppress(MissingColumnsError):
        table = read_table(path, ("file", name), columns)
        return table if sum(map(bool, table.header)) == 2 else None
    return None


def patients_in(table: Table, index: ImageIndex, with_markers: bool = False) -> PatientTable:
    """Match the table's rows to files. What could put a patient in two splits is refused."""
    patients: dict[Path, str] = {}
    markers: dict[Path, str] = {}
    parts: dict[Path, str] = {}
    written_parts = {line: part for line, (part,) in table.cells("part")} if with_markers else {}
    unused, source = [], table.path.resolve()
    wanted = ("file", "patient", "marker") if with_markers else ("file", "patient")
    rows = [
        (line, Name.written(name, source, patient=patient), patient, "".join(marker))
        for line, (name, patient, *marker) in table.cells(*wanted)
    ]
    has_patients = table.column("patient") is not None
    matches = index.find(name for _, name, *_ in rows)
    for line, name, patient, marker in rows:
        match, where = matches[name], f"“{table.path.name}”, line {line}:"
        if match.is_ambiguous:
            raise DubitoError(f"{where} {match.reason}")
        has_patient, has_marker = known_patient(patient), known_patient(marker)
        if match.path is None or (has_patients and not (has_patient or has_marker)):
            unused.append(line)
            continue
        if has_patient and folded(patients.setdefault(match.path, patient)) != folded(patient):
            raise DubitoError(f"{where} “{name}” was given another patient further up.")
        if has_marker:
            marker = _checked(marker_named, marker, where)
            if marker_key(markers.setdefault(match.path, marker)) != marker_key(marker):
                raise DubitoError(f"{where} “{name}” was given another marker further up.")
        if known_patient(part := written_parts.get(line, "")):
            part = _checked(part_named, part, where)
            if parts.setdefault(match.path, part) != part:
                raise DubitoError(f"{where} “{name}” was given another part further up.")
    return PatientTable(patients, unused, sites_in(table, index), markers, parts)


def _checked(named: Callable[[str], str], written: str, where: str) -> str:
    try:
        return named(written)
    except DubitoError as error:
        raise DubitoError(f"{where} {error}") from error
