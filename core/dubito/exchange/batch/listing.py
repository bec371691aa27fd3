"""The files of a run with their names, in a database, so that memory does not grow with them."""

import csv
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import filterfalse
from pathlib import Path
from stat import S_ISLNK

from dubito.errors import DubitoError
from dubito.exchange import names
from dubito.exchange.batch.run_folder import SKIPPED, is_result
from dubito.exchange.exports.destination import files_at
from dubito.exchange.tables import as_text
from dubito.images.files import find_files
from dubito.text import folded

NO_TEXT, EMPTY = "no text", "empty"
REFUSED = {NO_TEXT: "Its name is not valid text. Rename it.", EMPTY: "It holds no images."}
"""By what stands in place of the stamp. Only a folder that was named is listed as empty."""
_TABLE = """
    CREATE TABLE listing.files (
        number INTEGER PRIMARY KEY, path TEXT UNIQUE, stamp TEXT, depth INTEGER, parts INTEGER,
        needed INTEGER, ending TEXT, stem TEXT, key TEXT, base TEXT
    )
"""
_NAMESAKES = """
    UPDATE files SET needed = needed + 1, ending = ending(path, needed + 1) WHERE number IN (
        SELECT number FROM files WHERE needed = :depth AND parts > :depth + 1 AND ending IN (
            SELECT ending FROM files WHERE needed = :depth AND ending IN (
                SELECT ending FROM files WHERE needed = :depth GROUP BY ending HAVING count(*) > 1
            )
            GROUP BY ending
            HAVING count(DISTINCT folded(path)) > 1 OR count(DISTINCT tail(path, :depth)) < count(*)
        )
    )
"""
_CLASHES = """
    UPDATE files SET stem = other_stem(:attempt, path, max(depth, needed), stem), key = NULL
    WHERE number IN (
        SELECT number FROM files
        WHERE key IN (SELECT key FROM files GROUP BY key HAVING count(*) > 1)
            OR (base != key AND base IN (SELECT key FROM files))
            OR length(CAST(stem AS BLOB)) > :longest
    )
"""
"""In both, the rows are all chosen before any is changed."""


def found_under(paths: Sequence[Path]) -> Iterator[tuple[Path, int, str]]:
    """Each file resolved, with its depth as in `depths_below` and a stamp that changes with it.

    The pictures that `predict` wrote are left out, unless they or their own folder are named.
    """
    resolved, is_left_out = lru_cache(1)(Path.resolve), lru_cache(1)(is_result)
    for path, above in names.folders_above(paths).items():
        stamp = EMPTY
        for file in find_files([path]):
            if len(file.parts) > len(path.parts) + 1 and is_left_out(file.parent):
                continue
            depth = above + max(0, len(file.parts) - len(path.parts) - 1)
            file, stamp = resolved(file.parent) / file.name, ""
            with suppress(OSError, RuntimeError):  # Opening it will give the reason.
                if S_ISLNK((status := file.lstat()).st_mode):
                    status = (file := file.resolve()).stat()
                stamp = _stamp(file, status)
            yield file, depth, stamp
        if stamp == EMPTY:
            yield path.resolve(), 0, EMPTY


def without_results(paths: Sequence[Path], folder: Path) -> Sequence[Path]:
    """A pattern such as `images/*` also names the results, once they lie among the images."""

    def is_own(path: Path) -> bool:
        if path == place:
            return next(found_under([path]))[2] == EMPTY
        return path.parent == place and is_result(path)

    place = Path(os.path.realpath(folder))
    return [path for path in paths if not is_own(Path(os.path.realpath(path)))] or paths


def require_skipped_before(absent: Iterable[Path], folder: Path) -> None:
    """The results in the folder must not give way to a run that lacks more than theirs did."""
    by_name = {as_text(path.name): path for path in absent}
    if by_name and (folder / SKIPPED).exists():
        with (folder / SKIPPED).open(encoding="utf-8-sig", errors="replace", newline="") as file:
            for name, *_ in filter(None, csv.reader(file)):
                by_name.pop(as_text(name.rpartition("/")[2]), None)
    if path := next(iter(by_name.values()), None):
        raise DubitoError(
            f"“{path}” is gone or empty, so the earlier results in “{folder}” are kept. Check that "
            "its disk or share is connected. To go on without it, leave it out of the command, "
            "delete any link to it, or choose another folder for the results."
        )


def require_still_there(paths: Iterable[Path]) -> None:
    """`Path.exists` would raise on a share that has gone stale."""
    if gone := next(filterfalse(os.path.exists, paths), None):
        raise vanished(gone)


def vanished(path: Path) -> DubitoError:
    return DubitoError(
        f"The run has stopped, because “{path}” is gone or empty. Check that its disk or "
        "share is connected, and run the same command again to continue. Any earlier results are "
        "unchanged."
    )


def list_files(database: sqlite3.Connection, found: Iterable[tuple[Path, int, str]]) -> int:
    """Fill `listing.files`, with the names that `export_names` gives. Returns how many it has."""
    database.create_function("folded", 1, folded)
    database.create_function("without_place", 1, names.without_place)
    database.create_function("ending", 2, lambda path, k: folded(_whole(Path(path), k)))
    database.create_function("tail", 2, lambda path, k: "/".join(path.rsplit(os.sep, k + 1)[1:]))
    database.create_function("other_stem", 4, _other_stem)
    database.execute(_TABLE)
    database.executemany(
        "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, 0, ?, ?, NULL, NULL) "
        "ON CONFLICT (path) DO UPDATE SET depth = excluded.depth",
        (_row(*each) for each in found),
    )
    depth = 0
    while database.execute(_NAMESAKES, {"depth": depth}).rowcount:
        depth += 1
    for attempt in range(names.STEM_ATTEMPTS):
        database.execute(
            "UPDATE files SET key = folded(stem), base = without_place(folded(stem)) "
            "WHERE key IS NULL"
        )
        longest = names.MAX_STEM_BYTES if attempt == names.STEM_ATTEMPTS - 1 else None
        database.execute(_CLASHES, {"attempt": attempt, "longest": longest})
    return database.execute("SELECT count(*) FROM files").fetchone()[0]


def name_of(path: Path, depth: int, needed: int, stem: str) -> names.ExportName:
    """From the columns of its row."""
    whole = _whole(path, max(depth, needed))
    return names.ExportName(whole if needed else path.name, whole, stem)


def _row(path: Path, depth: int, stamp: str) -> tuple[object, ...]:
    if (text := str(path).encode(errors="backslashreplace").decode()) != str(path):
        path, stamp = Path(text), NO_TEXT
    return text, stamp, depth, len(path.parts) - 1, folded(path.name), names.file_stem(path.name)


def _whole(path: Path, folders: int) -> str:
    return "/".join(names.tail(path, folders))


def _other_stem(attempt: int, path: str, folders: int, stem: str) -> str:
    return names.other_stem(attempt, Path(path), names.tail(Path(path), folders), stem)


def _stamp(path: Path, status: os.stat_result) -> str:
    """A MIRAX slide keeps its tiles in a folder named after it."""
    parts = files_at(path.with_suffix("")) if path.name.lower().endswith(".mrxs") else ()
    each = [status, *map(os.stat, parts)]
    return f"{sum(s.st_size for s in each)} {sum(s.st_mtime_ns for s in each)}"
