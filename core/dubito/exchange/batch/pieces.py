"""What the driver of a run and its workers say to each other."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from dubito.cluster.work import Failure
from dubito.errors import DubitoError
from dubito.exchange.names import ExportName
from dubito.geometry import Rect
from dubito.images.identity import ImageFile
from dubito.study.records import ImageScale

# The kinds of line in a shard's file. Each line is a JSON pair of its kind and its content.
ABOUT, FILES, OUTLINE = "about", "files", "outline"
HEADER, ROW = "header", "row"
"""A header names a table and its columns, and holds for the rows after it."""


class Extent(NamedTuple):
    """Where a piece's lines are."""

    shard: str
    start: int
    size: int


@dataclass(frozen=True, kw_only=True)
class ImageBlock:
    """A part of a large image, with all that was settled when the image was first opened."""

    fingerprint: str
    size_bytes: int
    modified_ns: int
    scale: ImageScale
    frame: int
    fields: Sequence[Rect] | None = None
    """None for the whole frame."""
    first: int = 0
    """How many of the frame's fields come before these."""
    measures_cells: bool = False
    """If so, it predicts nothing, and waits for the outlines from the frame's `first` fields."""

    def file_at(self, path: Path) -> ImageFile:
        return ImageFile(path, self.fingerprint, self.size_bytes, self.modified_ns)

    def dumped(self) -> str:
        return json.dumps(asdict(self), default=plain)

    @classmethod
    def parsed(cls, text: str) -> Self:
        said = json.loads(text)
        fields = said["fields"] and [Rect(**field) for field in said["fields"]]
        return cls(**said | {"scale": ImageScale(**said["scale"]), "fields": fields})


@dataclass(frozen=True)
class Piece:
    """A file, or one block of it."""

    path: Path
    name: ExportName
    number: int = 0
    """Of its block, from 1."""
    block: ImageBlock | None = None
    leads_series: bool = False
    """Whether it stands for all the files that together are one image."""
    earlier: Sequence[Extent] = ()
    """The blocks whose cells it measures."""


@dataclass(frozen=True)
class Done:
    extent: Extent
    blocks: Sequence[ImageBlock] = ()
    """What is still to do, if the file proved large."""


@dataclass(frozen=True)
class InSeries:
    """Nothing was done, since other files are part of the same image."""

    series: str


Answer = Done | InSeries | Failure


def plain(value: Any) -> object:
    """Of one of NumPy's numbers."""
    return value.item()


def write_line(file: BinaryIO, kind: str, content: object) -> None:
    file.write(json.dumps((kind, content), separators=(",", ":"), default=plain).encode() + b"\n")


class ShardReader:
    """It keeps the last file open, since pieces that follow each other mostly share one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: tuple[str, BinaryIO] | None = None

    def lines(self, extent: Extent) -> Iterator[tuple[str, Any]]:
        try:
            if self._open is None or self._open[0] != extent.shard:
                self.close()
                self._open = extent.shard, (self._folder / extent.shard).open("rb")
            file, left = self._open[1], extent.size
            file.seek(extent.start)
            while left > 0:
                kind, content = json.loads((line := file.readline()).decode())
                left -= len(line)
                yield kind, content
        except (FileNotFoundError, ValueError) as error:
            raise damaged_run(self._folder.parent) from error

    def close(self) -> None:
        if self._open is not None:
            self._open[1].close()
        self._open = None


def damaged_run(folder: Path) -> DubitoError:
    return DubitoError(f"The unfinished run in “{folder}” is damaged. Delete it, and run again.")
