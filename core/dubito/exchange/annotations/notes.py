"""Provenance in GeoJSON and COCO: once for the image, and again on each outline.

Other programs drop the first when they save the file again, and many keep the second.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import shapely

from dubito.exchange.provenance import NOTE, Provenance, Record, is_provenance
from dubito.geometry import Rect
from dubito.outlines import repaired
from dubito.study.vocabulary import Origin

_JOINED = "origin", "rater", "model_version", "time"


def image_note(records: Sequence[Record]) -> dict[str, Any]:
    rows = [
        record.as_dict()
        | {"unlabelled": record.unlabelled and shapely.to_wkt(record.unlabelled, 4)}
        for record in records
    ]
    return {NOTE: {"records": rows}}


def records_in(entry: Any) -> list[Record]:
    rows = entry[NOTE]["records"] if isinstance(entry, Mapping) and NOTE in entry else []
    return [
        Record.parsed(row, repaired(shapely.from_wkt(text)) if text else None)
        for row in rows
        for text in [row.get("unlabelled")]
    ]


def shape_note(records: Sequence[Record]) -> dict[str, str]:
    """Text only, as QuPath wants it. An outline that crosses fields names all its sources."""
    sources = [record.provenance for record in records]
    note = {
        name: ", ".join(dict.fromkeys(str(v) for s in sources if (v := getattr(s, name))))
        for name in _JOINED
    }
    note["disputed"] = "1" if any(source.disputed for source in sources) else ""
    if len(set(sources)) == 1:
        place = records[0].frame + 1, *vars(records[0].level0).values()
        note["field"] = " ".join(map(str, place))
        note["checksum"], note["study"] = sources[0].checksum, sources[0].study
    return {name: words for name, words in note.items() if words}


class ShapeNotes:
    """Reads the notes on one image's outlines, most of which are alike."""

    def __init__(self) -> None:
        self._read: dict[str, Provenance | None] = {}
        self._records: dict[tuple[int, ...], Record] = {}

    def read(self, note: Any) -> Provenance | None:
        if not note or not isinstance(note, Mapping):
            return None
        if (key := repr(note)) not in self._read:
            self._read[key] = self._parsed(note)
        return self._read[key]

    def records(self) -> list[Record]:
        """They do not say where the background is, so none is complete."""
        return list(self._records.values())

    def _parsed(self, note: Mapping[str, Any]) -> Provenance | None:
        if not is_provenance(note):
            # The nuclei of a scored case say only whether its result is signed.
            return Provenance(Origin.PREDICTED) if note.keys() == {"result"} else None
        provenance = Provenance.parsed(note)
        if "field" in note:
            frame, *level0 = place = tuple(map(int, note["field"].split()))
            record = Record(frame - 1, Rect(*level0), replace(provenance, complete=False))
            self._records.setdefault(place, record)
        return provenance
