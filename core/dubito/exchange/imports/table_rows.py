"""The rows of label tables, each with its item and its maker."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from dubito.editing.findings import Findings, by_people
from dubito.exchange.finding_cells import (
    AS_EXPORTED,
    BY_MODEL,
    CellError,
    RowReader,
    UnknownClassError,
)
from dubito.exchange.imports.attribution import Attribution, Attributor, Source, foreign_fingerprint
from dubito.exchange.imports.matching import ImageIndex, Match, Name
from dubito.exchange.options import ImportChoices
from dubito.exchange.provenance import Provenance, is_provenance
from dubito.exchange.tables import Table, number
from dubito.study.ranking.queues import Filter
from dubito.study.records import Item, Problem
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED

_SAID = "origin", "rater", "model_version", "time", "prediction_shown", "study", "fingerprint"


@dataclass(frozen=True)
class LabelRow:
    path: Path
    findings: Findings
    maker: Attribution
    is_own_export: bool
    """Whether this study wrote it, just as it is."""


class _UnknownFileError(CellError):
    pass


class TableRows:
    def __init__(self, study: Study, rater: str, choices: ImportChoices) -> None:
        self._study, self._choices = study, choices
        self._attributor = Attributor(study, rater)
        self._frames: dict[Path, dict[int, Item]] = defaultdict(dict)
        for item in study.items.several(study.queues.review(Filter(None))):
            self._frames[item.path][item.frame] = item
        self.index = ImageIndex.of(study, choices.by_name_alone)
        self.found: dict[tuple[int, str], LabelRow] = {}
        """By item id and rater."""
        self.bad: list[Problem] = []
        self.blank = self.unknown_files = self.contradicted = self.unknown_classes = 0

    def read(self, table: Table) -> RowReader:
        study, choices = self._study, self._choices
        reader = RowReader(
            table, study.classes, study.settings.exclusive, choices.mapping, choices.unmarked
        )
        columns = "file", "frame", "image_path", "patient", AS_EXPORTED, BY_MODEL, *_SAID
        rows = [dict(zip(columns, cells, strict=True)) for _, cells in table.cells(*columns)]
        said = [Provenance.parsed(row) if is_provenance(row) else None for row in rows]
        source = table.path.resolve()
        names = [
            self._name(row, provenance, source) for row, provenance in zip(rows, said, strict=True)
        ]
        matches = self.index.find(names)
        for (line, cells), row, provenance, name in zip(table.rows, rows, said, names, strict=True):
            try:
                if any(cells[len(table.header) :]):
                    raise CellError("It has more cells than the header. Is a separator not quoted?")
                item = self._item(name, matches[name], row["frame"])
                self._take(item, reader.findings(cells), row, provenance, reader)
            except CellError as error:
                is_unknown = isinstance(error, _UnknownFileError)
                self.unknown_files += is_unknown
                self.unknown_classes += isinstance(error, UnknownClassError)
                if not (is_unknown and choices.skip_unknown_files):
                    where = row["file"] if table.path.is_dir() else f"Line {line}"
                    self.bad.append(Problem(table.path, f"{where}: {error}{_hint(table, cells)}"))
        return reader

    def _name(self, row: dict[str, str], said: Provenance | None, source: Path) -> Name:
        """An export gives the whole name too, which holds unless the short one was retyped."""
        if source.is_dir():
            return Name(Path(row["file"]).name, exact=Path(row["file"]))
        if said is None:
            return Name.written(row["file"], source, patient=row["patient"])
        whole = row["image_path"] or row["file"]
        if not f"/{whole}".endswith(f"/{row['file']}"):
            return Name.written(row["file"])
        return Name.written(whole, fingerprint=foreign_fingerprint(said, self._study))

    def _item(self, name: Name, match: Match, frame: str) -> Item:
        if match.is_ambiguous:
            raise CellError(match.reason)
        if match.path is None:
            self.contradicted += match.is_contradicted
            raise _UnknownFileError(match.reason if name.file else "It names no file.")
        frames = self._frames[match.path]
        if len(frames) == 1:
            return frames[0]
        if (wanted := number(frame)) is None or wanted - 1 not in frames:
            raise CellError(f"“{name}” needs a number from 1 to {len(frames)} under “frame”.")
        return frames[int(wanted) - 1]

    def _take(
        self,
        item: Item,
        findings: Findings,
        row: dict[str, str],
        said: Provenance | None,
        reader: RowReader,
    ) -> None:
        if not findings:
            self.blank += 1
            return
        findings = reader.attributed(findings, row[BY_MODEL], row[AS_EXPORTED])
        if said is not None:
            is_filled_in = said.origin in UNREVIEWED and row[BY_MODEL] and by_people(findings)
            source = Source(said, bool(is_filled_in) or reader.differs(findings, row[AS_EXPORTED]))
            maker = self._attributor.attribute([source])
        else:
            maker = (
                Attribution(rater=row["rater"]) if row["rater"] else self._attributor.attribute([])
            )
        if (earlier := self.found.get((item.id, maker.rater))) is not None:
            findings = reader.joined(earlier.findings, findings)
        is_ours = said is not None and said.study == self._study.catalogue.study_id
        own = LabelRow(item.path, findings, maker, is_ours and maker.is_export)
        self.found[item.id, maker.rater] = own


def with_file_column(table: Table, index: ImageIndex) -> Table:
    """To suggest: if no heading says which column names the images, the one whose cells do."""
    first = [cells for _, cells in table.rows[:200]]
    hits = [
        sum(index.knows(Name.written(row[k]).file) for row in first)
        for k in range(len(table.header))
    ]
    if table.column("file") is not None or not any(hits):
        return table
    return replace(table, chosen={"file": table.header[hits.index(max(hits))]})


def _hint(table: Table, cells: list[str]) -> str:
    is_doubtful = not table.is_unicode and not all(map(str.isascii, cells))
    return " If its letters look wrong, save the table as “CSV UTF-8”." if is_doubtful else ""
