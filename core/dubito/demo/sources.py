"""The list of public images that the demos may fetch."""

import csv
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from urllib.parse import urlsplit


@dataclass(frozen=True, kw_only=True)
class SampleFile:
    sample_set: str
    url: str
    sha256: str
    size_bytes: int
    licence: str
    label: str = ""
    """What the physicians said of a radiograph: normal, bacterial or viral."""

    @property
    def name(self) -> str:
        """As it was published."""
        return self.url.rpartition("/")[2]

    @property
    def origin(self) -> str:
        """The server, with the owner and name of the repository there."""
        address = urlsplit(self.url)
        return address.netloc + "/".join(address.path.split("/")[:-1][:3])


@cache
def listed_files() -> Sequence[SampleFile]:
    lines = (files("dubito_resources") / "demo-sources.csv").read_text("utf-8").splitlines()
    return [
        SampleFile(
            sample_set=row["set"],
            url=row["url"],
            sha256=row["sha256"],
            size_bytes=int(row["bytes"]),
            licence=row["licence"],
            label=row["label"],
        )
        for row in csv.DictReader(lines)
    ]


def files_of(sample_sets: Collection[str]) -> list[SampleFile]:
    return [file for file in listed_files() if file.sample_set in sample_sets]


def size_words(some: Sequence[SampleFile]) -> str:
    """Such as "450 images, 2.9 MB"."""
    megabytes = max(0.1, sum(file.size_bytes for file in some) / 1e6)
    return f"{len(some):,} {'image' if len(some) == 1 else 'images'}, {megabytes:.1f} MB"


def terms(some: Sequence[SampleFile]) -> list[str]:
    """For each origin and licence, a sentence on what would be downloaded."""
    alike: dict[tuple[str, str], list[SampleFile]] = {}
    for file in some:
        alike.setdefault((file.origin, file.licence), []).append(file)
    return [
        f"{size_words(theirs)}, from {origin}. Licence: {licence}."
        for (origin, licence), theirs in alike.items()
    ]
