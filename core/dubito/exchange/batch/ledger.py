"""Which pieces of a run are done. Only the driver reads and writes it.

A piece has one row, which names the one shard whose answer counts. So a piece that was done twice,
by a worker that was thought lost, still gives its lines once.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from time import monotonic
from typing import Any

from dubito.cluster.work import Failure
from dubito.exchange.batch.listing import (
    EMPTY,
    NO_TEXT,
    REFUSED,
    list_files,
    name_of,
    require_still_there,
    vanished,
)
from dubito.exchange.batch.pieces import Answer, Done, Extent, ImageBlock, InSeries, Piece

_PAGE = 1000
_COMMIT_EVERY_SECONDS = 1
_TABLES = """
    CREATE TABLE IF NOT EXISTS known (path TEXT PRIMARY KEY, identity TEXT, series TEXT)
        WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS by_series ON known (series) WHERE series IS NOT NULL;
    CREATE TABLE IF NOT EXISTS pieces (
        path TEXT, piece INTEGER, block TEXT, is_last INTEGER DEFAULT 0,
        shard TEXT, start INTEGER, size INTEGER, problem TEXT, PRIMARY KEY (path, piece)
    ) WITHOUT ROWID;
"""
_IDENTITY = "stamp || '/' || depth || '/' || needed || '/' || stem"
"""What a file's answers depend on, beside the model: its content, and its names."""
_HAD_STAMP = "identity NOT LIKE '/%'"
_LEADERS = (
    "SELECT min(number) FROM known JOIN files USING (path) WHERE series NOTNULL GROUP BY series"
)
_FORGET_OUTDATED = f"""
    CREATE TABLE listing.outdated AS SELECT path, series FROM known LEFT JOIN files USING (path)
        WHERE identity IS NOT {_IDENTITY};
    DELETE FROM pieces WHERE path IN (SELECT path FROM outdated)
        OR path IN (SELECT path FROM known WHERE series IN (SELECT series FROM outdated));
    DELETE FROM known WHERE path IN (SELECT path FROM outdated);
    DELETE FROM pieces WHERE problem NOTNULL AND piece = 0;
    UPDATE pieces SET problem = NULL WHERE problem NOTNULL;
"""
_UNOPENED = "NOT EXISTS (SELECT 1 FROM pieces WHERE pieces.path = files.path)"
_HAS_FAILED = "EXISTS (SELECT 1 FROM pieces p WHERE p.path = files.path AND problem NOTNULL)"
_NAME = "path, depth, needed, stem"


@dataclass(frozen=True)
class Stage:
    """Pieces that can all be done at once."""

    title: str
    pieces: Iterator[Piece]
    waiting: int
    total: int


@dataclass(frozen=True)
class FileOutcome:
    path: str
    name: str
    extents: list[Extent]
    problem: str | None


class Ledger:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path)
        self._committed_at, self._is_whole = monotonic(), True
        self.files = self.resumed = 0

    def begin(
        self, scratch: Path, found: Iterable[tuple[Path, int, str]], roots: Sequence[Path]
    ) -> None:
        """List the files, and forget what was done for those that have changed or have failed."""
        database = self._database
        database.execute("ATTACH ? AS listing", (str(scratch),))
        database.executescript("PRAGMA listing.journal_mode = OFF; PRAGMA listing.synchronous = 0;")
        database.executescript(_TABLES)
        files = list_files(database, found)
        for root in roots:
            if self._has_any_under(root, "known") and not self._has_any_under(root, "files"):
                raise vanished(root)
        # These are the ends of broken links. A named file may go, or its run could never end.
        lost = f"SELECT path FROM files JOIN known USING (path) WHERE stamp = '' AND {_HAD_STAMP}"
        require_still_there({Path(path) for (path,) in database.execute(lost)}.difference(roots))
        if files == self._count(f"files WHERE stamp = '{EMPTY}'"):
            return
        database.executescript(f"BEGIN; {_FORGET_OUTDATED} COMMIT;")
        self.files, self.resumed = files, self._count("pieces WHERE piece = 0")
        refused = database.execute(
            "SELECT path, stamp FROM files WHERE stamp IN (?, ?)", [*REFUSED]
        )
        for path, stamp in refused:
            self._note(path, 0, Failure(REFUSED[stamp]))

    def stages(self) -> Iterator[Stage]:
        """Each is worked out when the one before has been recorded."""
        in_series = "path IN (SELECT path FROM known WHERE series NOTNULL)"
        yield self._of_files("Predicting", f"NOT {in_series}", self.files)
        self._database.execute(f"CREATE TABLE listing.leaders AS {_LEADERS}")
        self._database.execute(
            "DELETE FROM pieces WHERE path IN "
            f"(SELECT path FROM files WHERE {in_series} AND number NOT IN leaders)"
        )
        stage = self._of_files("Opening slides", "number IN leaders", self._count("leaders"))
        yield replace(stage, pieces=(replace(p, leads_series=True) for p in stage.pieces))
        yield self._of_blocks("Predicting on large images", is_last=False)
        yield self._of_blocks("Measuring cells", is_last=True)
        self._commit()

    def record(self, answers: Iterable[tuple[Piece, Answer]]) -> None:
        """A kill loses only what was recorded in the last second. A file that has gone ends it."""
        self._is_whole, failed = False, []
        for piece, answer in answers:
            self._note(str(piece.path), piece.number, answer)
            if isinstance(answer, Failure) and self._was_there(piece.path):
                failed.append(piece.path)
        self._is_whole = True
        require_still_there(failed)
        if monotonic() - self._committed_at > _COMMIT_EVERY_SECONDS:
            self._commit()

    def absent_files(self) -> Iterator[Path]:
        """They were named, or a link leads to them, but they were gone or empty when listed."""
        rows = self._database.execute("SELECT path FROM files WHERE stamp IN ('', ?)", (EMPTY,))
        return (Path(path) for (path,) in rows)

    def failed_files(self) -> Iterator[Path]:
        """Of those that were there when they were listed."""
        rows = self._database.execute("SELECT DISTINCT path FROM pieces WHERE problem NOTNULL")
        return filter(self._was_there, (Path(path) for (path,) in rows))

    def outcomes(self) -> Iterator[FileOutcome]:
        """In the order of the listing. A file with one failed block has failed."""
        rows = self._database.execute(
            f"SELECT {_NAME}, problem, shard, start, size FROM files CROSS JOIN pieces "
            "USING (path) ORDER BY number, piece"
        )
        for (path, *naming), group in groupby(rows, lambda row: row[:4]):
            pieces = [row[4:] for row in group]
            problem = next((problem for problem, *_ in pieces if problem), None)
            extents = [] if problem else [Extent(*extent) for _, *extent in pieces]
            yield FileOutcome(path, name_of(Path(path), *naming).short, extents, problem)

    def close(self) -> None:
        try:
            self._commit()
        finally:
            self._database.close()

    def _was_there(self, path: Path) -> bool:
        query = "SELECT 1 FROM files WHERE path = ? AND stamp NOT IN ('', ?)"
        return self._database.execute(query, (str(path), NO_TEXT)).fetchone() is not None

    def _has_any_under(self, folder: Path, table: str) -> bool:
        start = f"{str(folder).rstrip(os.sep)}{os.sep}".encode(errors="backslashreplace").decode()
        query = f"SELECT 1 FROM {table} WHERE path BETWEEN ?1 AND ?1 || char(0x10FFFF)"
        return self._database.execute(query, (start,)).fetchone() is not None

    def _commit(self) -> None:
        """Never partway through an answer, since a file's blocks must be stored with it."""
        if self._is_whole:
            self._database.commit()
        self._committed_at = monotonic()

    def _note(self, path: str, number: int, answer: Answer) -> None:
        execute = self._database.execute
        if not number:
            execute(
                f"INSERT OR IGNORE INTO known SELECT path, {_IDENTITY}, NULL FROM files "
                "WHERE path = ?",
                (path,),
            )
        if isinstance(answer, InSeries):
            # A file that has joined its series makes that another image.
            theirs = "SELECT path FROM known WHERE series = ?"
            execute(f"DELETE FROM pieces WHERE path IN ({theirs})", (answer.series,))
            execute("UPDATE known SET series = ? WHERE path = ?", (answer.series, path))
            return
        outcome = (
            (*answer.extent, None) if isinstance(answer, Done) else (None,) * 3 + (answer.reason,)
        )
        execute(
            "INSERT INTO pieces (path, piece, shard, start, size, problem) "
            "VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (path, piece) DO UPDATE SET "
            "shard = excluded.shard, start = excluded.start, size = excluded.size, "
            "problem = excluded.problem",
            (path, number, *outcome),
        )
        if isinstance(answer, Done) and answer.blocks:
            self._database.executemany(
                "INSERT INTO pieces (path, piece, block, is_last) VALUES (?, ?, ?, ?)",
                ((path, k, b.dumped(), b.measures_cells) for k, b in enumerate(answer.blocks, 1)),
            )

    def _of_files(self, title: str, condition: str, total: int) -> Stage:
        waiting = f"SELECT {_NAME} FROM files WHERE {condition} AND {_UNOPENED} ORDER BY number"
        count, rows = self._queued(waiting)
        pieces = (Piece(path := Path(text), name_of(path, *naming)) for text, *naming in rows)
        return Stage(title, pieces, count, total)

    def _of_blocks(self, title: str, is_last: bool) -> Stage:
        theirs = f"piece > 0 AND is_last = {int(is_last)}"
        count, rows = self._queued(
            f"SELECT {_NAME}, piece, block FROM pieces CROSS JOIN files USING (path) "
            f"WHERE {theirs} AND shard ISNULL AND NOT {_HAS_FAILED} ORDER BY number, piece"
        )
        total = self._count(f"pieces WHERE {theirs}")
        return Stage(title, (self._block(*row) for row in rows), count, total)

    def _block(
        self, path: str, depth: int, needed: int, stem: str, number: int, text: str
    ) -> Piece:
        block, earlier = ImageBlock.parsed(text), []
        if block.measures_cells:
            rows = self._database.execute(
                "SELECT block, shard, start, size FROM pieces "
                "WHERE path = ? AND piece > 0 AND NOT is_last ORDER BY piece",
                (path,),
            )
            earlier = [
                Extent(*at) for of, *at in rows if ImageBlock.parsed(of).frame == block.frame
            ]
        name = name_of(Path(path), depth, needed, stem)
        return Piece(Path(path), name, number, block, earlier=earlier)

    def _queued(self, query: str) -> tuple[int, Iterator[Any]]:
        """How many rows a query has now, and those rows, which can be read while others change."""
        self._commit()
        self._database.execute("DROP TABLE IF EXISTS listing.queue")
        self._database.execute(f"CREATE TABLE listing.queue AS {query}")
        count, page = self._count("queue"), f"SELECT * FROM queue WHERE rowid > ? LIMIT {_PAGE}"
        pages = (self._database.execute(page, (k,)).fetchall() for k in range(0, count, _PAGE))
        return count, (row for rows in pages for row in rows)

    def _count(self, rows: str) -> int:
        return self._database.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]
