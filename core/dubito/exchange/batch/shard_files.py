"""What one worker writes for one shard: a file of lines, and any pictures."""

import secrets
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from dubito.exchange.batch import pieces
from dubito.exchange.batch.run_folder import RunFolder
from dubito.exchange.exports.destination import file_checksum, files_at
from dubito.saving import put_in_place


class ShardWriter:
    def __init__(self, run: RunFolder) -> None:
        run.require_seen()
        self._run, self._name = run, secrets.token_hex(8)
        self._file = (run.scratch / f"{self._name}.jsonl").open("wb")
        self._start = 0
        self.pictures = run.scratch / self._name
        """Where a piece writes its pictures."""

    def line(self, kind: str, content: object) -> None:
        pieces.write_line(self._file, kind, content)

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.line(pieces.HEADER, [name, *header])
        for row in rows:
            self.line(pieces.ROW, row)

    def stage_pictures(self) -> None:
        self._run.require_seen()
        files = {f.relative_to(self.pictures).as_posix(): f for f in files_at(self.pictures)}
        self.line(pieces.FILES, [(name, file_checksum(file)) for name, file in files.items()])
        for name, file in files.items():
            (staged := self._run.staged / name).parent.mkdir(exist_ok=True)
            put_in_place(file, staged)

    def end_piece(self) -> pieces.Extent:
        start, self._start = self._start, self._file.tell()
        return pieces.Extent(self._place, start, self._start - start)

    def drop_piece(self) -> None:
        self.end_piece()
        shutil.rmtree(self.pictures, ignore_errors=True)

    def finish(self) -> None:
        self._file.close()
        if self._start:
            (path := self._run.shards / self._place).parent.mkdir(exist_ok=True)
            put_in_place(Path(self._file.name), path)

    def close(self) -> None:
        self._file.close()
        Path(self._file.name).unlink(missing_ok=True)
        shutil.rmtree(self.pictures, ignore_errors=True)

    @property
    def _place(self) -> str:
        """In one of 256 folders, so that none grows too long."""
        return f"{self._name[:2]}/{self._name}.jsonl"
