"""From the shards of a finished run to its tables, in the order of the files."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dubito.exchange.batch import pieces
from dubito.exchange.batch.ledger import Ledger
from dubito.exchange.batch.run_folder import (
    PICTURE_FOLDERS,
    RESULTS_MANIFEST,
    SKIPPED,
    Checksums,
    RunFolder,
)
from dubito.exchange.batch.table_files import TableLayout, write_long_table
from dubito.exchange.exports.destination import file_checksum, files_at
from dubito.exchange.exports.reports import MAX_LISTED, PredictReport
from dubito.exchange.options import TableFormat
from dubito.images.nuclear_channel import ChannelSource, NuclearChannel
from dubito.saving import put_in_place, replacing
from dubito.study.records import ImageScale, Problem

_SKIPPED_HEADER = "file", "reason"
_TELL_EVERY = 1000


class Assembly:
    """It reads the shards twice, and keeps nothing of a row."""

    def __init__(self, run: RunFolder, ledger: Ledger, advance: Callable[[int, int], None]) -> None:
        self._run, self._ledger, self._advance = run, ledger, advance
        self._reader = pieces.ShardReader(run.shards)
        self._files = Checksums(run.scratch / "written.db")
        self._layouts = defaultdict[str, TableLayout](TableLayout)

    def survey(self) -> PredictReport:
        report = PredictReport()
        for done, outcome in enumerate(self._ledger.outcomes()):
            if not done % _TELL_EVERY:
                self._advance(done, 2 * self._ledger.files)
            if outcome.problem is None:
                report.images += 1
                for extent in outcome.extents:
                    self._survey(extent, outcome.name, report)
                continue
            report.skipped += 1
            self._layouts[SKIPPED].add_header(_SKIPPED_HEADER)
            self._layouts[SKIPPED].add_row(_SKIPPED_HEADER, (outcome.name, outcome.problem))
            if len(report.problems) < MAX_LISTED:
                report.problems.append(Problem(Path(outcome.path), outcome.problem))
        return report

    def stage(self, form: TableFormat, more: Sequence[Path]) -> None:
        """Leave just the results in the staged folder: the pictures, the tables and `more`."""
        staged, tables = self._run.staged, list(more)
        self._drop_what_is_not_listed()
        for name, layout in self._layouts.items():
            is_skipped = name == SKIPPED
            tables.append(
                (self._run.scratch / name).with_suffix(".csv" if is_skipped else f".{form}")
            )
            write_long_table(
                tables[-1], layout, self._skipped() if is_skipped else self._rows(name)
            )
        for table in tables:
            self._files.add([(table.name, file_checksum(table))])
            put_in_place(table, staged / table.name)
        with replacing(staged / RESULTS_MANIFEST) as path, path.open("w", encoding="ascii") as file:
            file.writelines(json.dumps(pair) + "\n" for pair in self._files)

    def close(self) -> None:
        self._reader.close()
        self._files.close()

    def _survey(self, extent: pieces.Extent, name: str, report: PredictReport) -> None:
        table, header = "", list[str]()
        for kind, content in self._reader.lines(extent):
            match kind:
                case pieces.ROW:
                    self._layouts[table].add_row(header, content)
                case pieces.HEADER:
                    table, *header = content
                    self._layouts[table].add_header(header)
                case pieces.FILES:
                    self._files.add(content)
                case pieces.ABOUT:
                    scale, channel = content
                    report.scales.add(name, ImageScale(**scale))
                    if channel:
                        index, called, source = channel
                        report.channels[NuclearChannel(index, called, ChannelSource(source))] += 1

    def _rows(self, table: str) -> Iterator[Sequence[object]]:
        """Images with other channels leave each other's columns empty."""
        columns, named = list(self._layouts[table].columns), [""]
        for done, outcome in enumerate(self._ledger.outcomes()):
            if not done % _TELL_EVERY:
                self._advance(self._ledger.files + done, 2 * self._ledger.files)
            for extent in outcome.extents:
                for kind, content in self._reader.lines(extent):
                    if kind == pieces.HEADER:
                        named = content
                    elif kind == pieces.ROW and named[0] == table:
                        if named[1:] != columns:
                            content = [
                                *map(dict(zip(named[1:], content, strict=True)).get, columns)
                            ]
                        yield content

    def _skipped(self) -> Iterator[Sequence[object]]:
        return ((each.name, each.problem) for each in self._ledger.outcomes() if each.problem)

    def _drop_what_is_not_listed(self) -> None:
        """The pictures of files that have failed or gone, and the tables of an earlier attempt."""
        staged, kept = self._run.staged, 0
        for file in files_at(staged):
            if self._files.of(file.relative_to(staged).as_posix()):
                kept += 1
            else:
                file.unlink()
        if kept != sum(1 for _ in self._files):
            raise pieces.damaged_run(self._run.path)
        for name in PICTURE_FOLDERS:
            if (staged / name).is_dir() and not self._files.has_any_at(name):
                (staged / name).rmdir()
