"""The hidden folder in which a run works, and the swap that puts its results in place."""

import hashlib
import json
import secrets
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from dubito.errors import DubitoError
from dubito.exchange.batch.pieces import damaged_run
from dubito.exchange.exports.cell_table import CELLS
from dubito.exchange.exports.destination import (
    SCRATCH,
    files_at,
    read_manifest,
    require_as_exported,
)
from dubito.exchange.options import TableFormat
from dubito.exchange.sidecars import CLASSES, MAP_FOLDERS, MASKS, OBJECTS, PREDICTIONS
from dubito.saving import write_file

UNFINISHED = ".dubito-predicting"
RESULTS_MANIFEST = ".dubito-predictions"
"""A line of JSON for each file of the results, with its name and its checksum."""
SKIPPED = "skipped.csv"
PICTURE_FOLDERS = MASKS, OBJECTS, *MAP_FOLDERS.values()
_TABLES = [f"{Path(name).stem}.{form}" for name in (CELLS, PREDICTIONS) for form in TableFormat]
_RESULTS = RESULTS_MANIFEST, *PICTURE_FOLDERS, CLASSES, SKIPPED, *_TABLES
"""Tables go first and come last, so that one never speaks of files that are not its own."""
_SWAP = "swap.json"


@dataclass(frozen=True)
class RunFolder:
    path: Path
    """Its name is a digest of the named paths, and one of the model and the options."""
    driver: str
    """Each time that the run is continued, it has another."""

    @property
    def shards(self) -> Path:
        return self.path / "shards"

    @property
    def staged(self) -> Path:
        """The results, as they will appear."""
        return self.path / "staged"

    @property
    def scratch(self) -> Path:
        return self.path / "scratch" / self.driver

    @property
    def mark(self) -> Path:
        """It is there for as long as no other driver has taken over."""
        return self.scratch / "driver"

    def require_seen(self) -> None:
        """It also stops a worker whose driver was killed from writing into the next one's run."""
        if not self.mark.exists():
            raise DubitoError(
                f"A worker cannot see “{self.path.parents[1]}”. Every worker must see that folder "
                "under the same path as this computer does."
            )


class Checksums:
    """Of files by their names, on disk."""

    def __init__(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        self._database = sqlite3.connect(path)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = 0;"
            "CREATE TABLE files (name TEXT PRIMARY KEY, checksum TEXT) WITHOUT ROWID"
        )

    def add(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._database.executemany("INSERT OR REPLACE INTO files VALUES (?, ?)", pairs)

    def of(self, name: str) -> str | None:
        with suppress(UnicodeEncodeError):
            found = self._database.execute("SELECT checksum FROM files WHERE name = ?", (name,))
            return next((checksum for (checksum,) in found), None)
        return None

    def has_any_at(self, name: str) -> bool:
        query = "SELECT 1 FROM files WHERE name = ?1 OR name BETWEEN ?1 || '/' AND ?1 || '0'"
        return self._database.execute(query, (name,)).fetchone() is not None

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return self._database.execute("SELECT * FROM files")

    def close(self) -> None:
        self._database.close()


class Destination:
    """The folder that a person has named, for as long as one run has it."""

    def __init__(self, folder: Path, roots: Sequence[Path], key: str) -> None:
        self.folder, self._unfinished = folder, folder.resolve() / UNFINISHED
        self._roots = hashlib.sha256(b"\0".join(map(bytes, roots))).hexdigest()[:8]
        self.run = RunFolder(self._unfinished / f"{self._roots}-{key}", secrets.token_hex(4))

    @property
    def has_other_runs(self) -> bool:
        """Unfinished ones, with another model or other options. They stay until one finishes."""
        return any(path != self.run.path for path in self._runs_on_these_paths())

    @property
    def has_runs_on_other_paths(self) -> bool:
        """Unfinished ones. They stay, since this run does not do their work."""
        runs = set(filter(Path.is_dir, self._unfinished.iterdir()))
        return bool(runs.difference(self._runs_on_these_paths()))

    def prepare(self) -> None:
        for swap in self._unfinished.glob(f"*/{_SWAP}"):
            self._undo_swap(swap.parent)
        shutil.rmtree(self.run.scratch.parent, ignore_errors=True)
        for path in (self.run.shards, self.run.staged, self.run.scratch):
            path.mkdir(parents=True, exist_ok=True)
        self.run.mark.touch()

    def require_room(self, names: Iterable[str]) -> list[str]:
        """Refuse to touch what no earlier run wrote. Returns what would be replaced."""
        with closing(Checksums(self.run.scratch / "earlier.db")) as earlier:
            earlier.add(_earlier_files(self.folder))
            names = {*names, *filter(earlier.has_any_at, _RESULTS)} - {RESULTS_MANIFEST}
            for file in (file for name in sorted(names) for file in files_at(self.folder / name)):
                name = file.relative_to(self.folder).as_posix()
                require_as_exported(self.folder, name, earlier.of(name))
        return [name for name in _RESULTS if name in names or name == RESULTS_MANIFEST]

    def publish(self) -> None:
        """A few renames. They are undone if one fails, and by the next run after a kill."""
        run = self.run
        incoming = [name for name in _RESULTS if (run.staged / name).exists()]
        outgoing = self.require_room(incoming)
        (replaced := run.path / "replaced").mkdir(exist_ok=True)
        write_file(run.path / _SWAP, json.dumps(incoming).encode())
        try:
            for name in reversed(outgoing):
                with suppress(FileNotFoundError):
                    (self.folder / name).rename(replaced / name)
            for name in incoming:
                (run.staged / name).rename(self.folder / name)
        except BaseException:
            self._undo_swap(run.path)
            raise
        for path in [run.path, *self._runs_on_these_paths()]:
            self.discard(path)

    def discard(self, run: Path) -> None:
        """It is renamed first, so that no run is ever continued from a part of itself."""
        with suppress(FileNotFoundError):
            run.rename(self.folder / f"{SCRATCH}{secrets.token_hex(4)}-run")
        for leftover in self.folder.glob(f"{SCRATCH}*-run"):
            shutil.rmtree(leftover, ignore_errors=True)

    def _runs_on_these_paths(self) -> list[Path]:
        return list(self._unfinished.glob(f"{self._roots}-*"))

    def _undo_swap(self, run: Path) -> None:
        staged, incoming = run / "staged", json.loads((run / _SWAP).read_bytes())
        for name in reversed(_RESULTS):
            if name in incoming and not (staged / name).exists():
                with suppress(FileNotFoundError):
                    (self.folder / name).rename(staged / name)
        for name in _RESULTS:
            if (run / "replaced" / name).exists() and not (self.folder / name).exists():
                (run / "replaced" / name).rename(self.folder / name)
        (run / _SWAP).unlink()


def _earlier_files(folder: Path) -> Iterator[tuple[str, str]]:
    """A damaged line vouches for nothing. Release 0.1.0 listed its files with the exports'."""
    if not (manifest := folder / RESULTS_MANIFEST).is_file():
        yield from read_manifest(folder).get("predict", {}).items()
        return
    with manifest.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, TypeError):
                name, checksum = json.loads(line)
                yield str(name).encode().decode(), str(checksum)


def has_results(folder: Path) -> bool:
    return any((folder / name).exists() for name in _TABLES)


def is_result(path: Path) -> bool:
    """Whether it is one of the tables or the folders of pictures that a run has written."""
    return path.name in _RESULTS and any(
        name.partition("/")[0] == path.name for name, _ in _earlier_files(path.parent)
    )


@contextmanager
def predicting_into(folder: Path, roots: Sequence[Path], key: str) -> Iterator[Destination]:
    """A run that ends before it has done anything leaves no trace."""
    is_new, unfinished = not folder.exists(), folder / UNFINISHED
    destination, lock = Destination(folder, roots, key), FileLock(unfinished / "lock")
    try:
        unfinished.mkdir(parents=True, exist_ok=True)
        with lock.acquire(blocking=False):
            try:
                destination.prepare()
                yield destination
            finally:
                if next(files_at(destination.run.shards), None) is None:
                    destination.discard(destination.run.path)
                is_over = not any(map(Path.is_dir, unfinished.iterdir()))
                if is_over:
                    lock.release()
                    shutil.rmtree(unfinished, ignore_errors=True)
                if is_new and not any(folder.iterdir()):
                    folder.rmdir()
    except Timeout as error:
        raise DubitoError(f"Another run is predicting into “{folder}” just now.") from error
    except sqlite3.OperationalError as error:
        raise DubitoError(f"Cannot write into “{folder}”: {error}.") from error
    except sqlite3.DatabaseError as error:
        raise damaged_run(destination.run.path) from error
    except OSError as error:
        raise DubitoError(f"Cannot write into “{folder}”: {error.strerror or error}.") from error
