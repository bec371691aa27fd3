"""Who or what made a label, as it travels in exported files and in the table beside them."""

import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from typing import Any

import numpy as np
from shapely import Geometry

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.study.records import Review, Revision
from dubito.study.vocabulary import UNREVIEWED, Origin
from dubito.text import folded

NOTE = "dubito"
"""The name of the text chunk or JSON member that holds a file's provenance."""

_VALUES_LISTED = 8
_AREA_TOLERANCE = 0.002
_PLACE_TOLERANCE_PIXELS = 0.05
VERDICT_COLUMNS = "review_verdict", "reviewed_by"
"""A table has these if a reviewer has judged any of its labels. An import passes over them."""


@dataclass(frozen=True)
class Provenance:
    origin: str
    """An `Origin`."""
    rater: str | None = None
    model_version: int | None = None
    time: str | None = None
    complete: bool = True
    """Whether every pixel is labelled."""
    unsure: bool = False
    """Whether those that are not were all marked as doubtful."""
    prediction_shown: bool = False
    disputed: bool = False
    image: str = ""
    """Its whole name, or its pseudonym."""
    fingerprint: str = ""
    study: str = ""
    checksum: str = ""
    """Of the marks as they were exported, by which a later edit is noticed."""

    @classmethod
    def of(cls, revision: Revision, disputed: bool) -> "Provenance":
        return cls(
            origin=revision.origin,
            rater=revision.rater,
            model_version=revision.version_id,
            time=revision.created_at.isoformat(timespec="seconds"),
            prediction_shown=revision.prediction_shown,
            disputed=disputed,
        )

    @classmethod
    def parsed(cls, said: Mapping[str, Any]) -> "Provenance":
        """From JSON or a table's row. Of several origins, the least trustworthy holds."""
        text = {f.name: str(said.get(f.name) or "").strip() for f in fields(cls)}
        origins = [folded(word) for word in text["origin"].split(",")]
        if not set(origins) <= set(Origin):
            raise UnreadableFileError(f"Its provenance has the unknown origin “{text['origin']}”.")
        flags = {name: folded(value) in ("1", "true") for name, value in text.items()}
        return cls(
            origin=min(map(Origin, origins), key=trust),
            rater=text["rater"] or None,
            model_version=int(text["model_version"]) if text["model_version"].isdecimal() else None,
            time=text["time"] or None,
            complete=flags["complete"] or said.get("complete") in (None, ""),
            unsure=flags["unsure"],
            prediction_shown=flags["prediction_shown"],
            disputed=flags["disputed"],
            image=text["image"],
            fingerprint=text["fingerprint"],
            study=text["study"],
            checksum=text["checksum"],
        )

    @property
    def made_at(self) -> datetime | None:
        """None if a spreadsheet has respelt it."""
        try:
            moment = datetime.fromisoformat(self.time or "")
            return moment.astimezone(UTC)
        except (ValueError, OverflowError, OSError):
            return None


@dataclass(frozen=True)
class Record:
    """The provenance of one rectangle of an image."""

    frame: int
    level0: Rect
    provenance: Provenance
    unlabelled: Geometry | None = None
    """For outlines, which cannot otherwise tell it from background."""

    @classmethod
    def parsed(cls, said: Mapping[str, Any], unlabelled: Geometry | None = None) -> "Record":
        level0 = Rect(*(int(said[name]) for name in ("x", "y", "width", "height")))
        return cls(int(said["frame"]) - 1, level0, Provenance.parsed(said), unlabelled)

    def as_dict(self) -> dict[str, Any]:
        return {"frame": self.frame + 1, **vars(self.level0), **asdict(self.provenance)}


def trust(origin: str) -> int:
    """Lowest for what owes most to a model."""
    order = Origin.PREDICTED, Origin.MODEL, Origin.BULK, Origin.ACCEPTED, Origin.RELABELLED
    return order.index(Origin(origin)) if origin in order else len(order)


def is_provenance(said: Any) -> bool:
    """Other programs have an “origin” too, which means something else."""
    origin = said.get("origin") if isinstance(said, Mapping) else None
    return isinstance(origin, str) and all(folded(w) in list(Origin) for w in origin.split(","))


def note_text(records: Iterable[Record], **more: object) -> str:
    return json.dumps({NOTE: {"records": [record.as_dict() for record in records], **more}})


def raster_checksum(values: np.ndarray) -> str:
    """Which pixels share a value, and then the first few values, which converters may change."""
    flat = values.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1]).astype("<i8")
    present, first, inverse = np.unique(flat[starts], return_index=True, return_inverse=True)
    digest = hashlib.sha256(starts.tobytes() + first[inverse].astype("<i8").tobytes())
    listed = present[first.argsort()][:_VALUES_LISTED].clip(-1).tolist()
    return f"r{digest.hexdigest()[:16]}:{'/'.join(map(str, listed))}"


def rasters_differ(said: Provenance, place: int, now: str, class_values: Collection[int]) -> bool:
    """`place` is 0 for a mask of classes, and -1 for one of objects.

    Other values alone never make a model's answer a person's, since a script may have set them.
    """
    if not said.checksum.startswith("r"):
        return False
    (shape, _, before), (shape_now, _, after) = (
        checksum.partition(":") for checksum in (said.checksum.split()[place], now)
    )
    if shape != shape_now or said.origin in UNREVIEWED:
        return shape != shape_now
    numbers = {"0", *map(str, class_values)} if class_values else set()
    pairs = zip(before.split("/"), after.split("/"), strict=False)
    return any(old != new and new in numbers for old, new in pairs)


def outline_checksum(outlines: Sequence[tuple[str, Geometry]]) -> str:
    """Of named outlines: their number, their names in order of place, their centre and areas."""
    areas: dict[str, float] = defaultdict(float)
    for name, geometry in outlines:
        areas[name] += geometry.area
    placed = sorted((np.round(geometry.bounds).tolist(), name) for name, geometry in outlines)
    names = zlib.crc32("|".join(name for _, name in placed).encode())
    centres = [geometry.centroid.coords[0] for _, geometry in outlines]
    centre = np.mean(centres, axis=0) if centres else (0, 0)
    numbers = (*centre, *sorted(areas.values()))
    return " ".join([f"n{len(outlines)}", f"{names:08x}", *(f"{n:.3f}" for n in numbers)])


def outlines_differ(said: Provenance, now: str) -> bool:
    """Other programs round the coordinates of what they merely pass on.

    Other names alone never make a model's answer a person's, since a script may have set them.
    """
    try:
        (count, names, *before), (count_now, names_now, *after) = said.checksum.split(), now.split()
        a, b = np.array(before, float), np.array(after, float)
    except ValueError:
        return False
    if count != count_now or len(a) != len(b):
        return True
    if names != names_now and said.origin not in UNREVIEWED:
        return True
    same_place = np.allclose(a[:2], b[:2], rtol=0, atol=_PLACE_TOLERANCE_PIXELS)
    return not (same_place and np.allclose(a[2:], b[2:], rtol=_AREA_TOLERANCE, atol=0.1))


def verdict_cells(review: Review | None) -> dict[str, str]:
    """Under `VERDICT_COLUMNS`."""
    if review is None:
        return dict.fromkeys(VERDICT_COLUMNS, "")
    verdict = "approved" if review.is_approved else "sent back"
    return dict(zip(VERDICT_COLUMNS, (verdict, review.reviewer), strict=True))
