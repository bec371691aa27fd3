"""Objects as outlines: QuPath GeoJSON and COCO."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import shapely
from shapely import Geometry, affinity

from dubito.exchange.annotations.notes import image_note, shape_note
from dubito.exchange.exports.lines import line_features
from dubito.exchange.exports.naming import Naming
from dubito.exchange.exports.tiles import ExportTile, Writer
from dubito.exchange.imports.found_outlines import interior
from dubito.exchange.provenance import Record, outline_checksum
from dubito.outlines import trace, trace_objects, without_holes
from dubito.quantify.objects import number_objects
from dubito.scoring.cell_measurer import CellMeasurer
from dubito.study.records import StoredImage, StudyClass
from dubito.study.study import Study


@dataclass(frozen=True)
class TracedObject:
    geometry: Geometry
    frame: int
    class_id: int
    object_id: int
    known_id: int
    """The same, if it holds across the image, and else 0."""
    at_border: bool
    sources: tuple[int, ...]
    """The places, among its image's tiles, of those that it lies in."""


@dataclass(frozen=True)
class _Traced:
    """The labels of one image."""

    objects: list[TracedObject]
    tiles: list[ExportTile]
    records: list[Record]

    def note_on(self, found: TracedObject) -> dict[str, str]:
        return shape_note([self.records[k] for k in found.sources])


def _traced(tiles: Iterable[ExportTile], classes: Sequence[StudyClass]) -> _Traced:
    objects: list[TracedObject] = []
    light, gaps = [], []
    for number, tile in enumerate(tiles):
        objects += objects_of(tile, number)
        gap = None if tile.provenance.complete else trace(tile.class_ids < 0)
        gaps.append(gap and affinity.affine_transform(gap, _placement(tile)))
        light.append(tile.written_as(""))
    names = {study_class.id: study_class.name for study_class in classes}
    objects, written = joined_objects(objects), []
    tree = shapely.STRtree([found.geometry for found in objects])
    for tile in light:
        near = (objects[k] for k in tree.query(interior(tile.level0), "intersects"))
        here = [(names[o.class_id], o.geometry) for o in near if o.frame == tile.frame]
        written.append(tile.written_as(outline_checksum(here)))
    records = [replace(p.record, unlabelled=gap) for p, gap in zip(written, gaps, strict=True)]
    return _Traced(objects, written, records)


def _placement(tile: ExportTile) -> list[float]:
    rect, (height, width) = tile.level0, tile.class_ids.shape
    return [rect.width / width, 0, 0, rect.height / height, rect.x, rect.y]


def objects_of(tile: ExportTile, number: int) -> Iterator[TracedObject]:
    (height, width), placement = tile.class_ids.shape, _placement(tile)
    ids = number_objects(tile.class_ids, tile.objects)
    known = set() if tile.objects is None else set(ids[(ids > 0) & (ids == tile.objects)].tolist())
    for class_id in np.unique(tile.class_ids[tile.class_ids > 0]).tolist():
        for object_id, outline in trace_objects(ids * (tile.class_ids == class_id)):
            left, top, right, bottom = outline.bounds
            yield TracedObject(
                affinity.affine_transform(outline, placement),
                tile.frame,
                class_id,
                object_id,
                object_id if object_id in known else 0,
                left == 0 or top == 0 or right == width or bottom == height,
                (number,),
            )


def joined_objects(objects: list[TracedObject]) -> list[TracedObject]:
    """Put together the parts of each object that a field's border had cut."""
    cut = [found for found in objects if found.at_border]
    if not cut:
        return objects
    outlines = np.array([found.geometry for found in cut], object)
    pairs = shapely.STRtree(outlines).query(outlines, "dwithin", distance=1e-6)
    kinds = np.array([(found.frame, found.class_id, found.known_id) for found in cut])
    pairs = pairs[:, (kinds[pairs[0]] == kinds[pairs[1]]).all(1)]
    links = scipy.sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(cut), len(cut)))
    parts: dict[int, list[TracedObject]] = {}
    _, owners = scipy.sparse.csgraph.connected_components(links, directed=False)
    for found, whole in zip(cut, owners, strict=True):
        parts.setdefault(whole, []).append(found)
    wholes = [
        replace(
            group[0],
            geometry=shapely.simplify(
                shapely.union_all([part.geometry for part in group], grid_size=1 / 64), 0
            ),
            sources=tuple(part.sources[0] for part in group),
        )
        for group in parts.values()
    ]
    return [*(found for found in objects if not found.at_border), *wholes]


def _dump(path: Path, document: object) -> None:
    path.write_text(json.dumps(document, separators=(",", ":")), encoding="ascii")


class GeoJsonWriter(Writer):
    def __init__(self, folder: Path, study: Study, naming: Naming) -> None:
        super().__init__(folder, study.classes)
        self._images, self._lines, self._naming = study.images, study.lines, naming

    def names(self, stem: str) -> list[str]:
        return [f"{stem}.geojson"]

    def write(
        self, image: StoredImage, stem: str, tiles: Iterable[ExportTile]
    ) -> Iterator[tuple[ExportTile, str]]:
        traced, name = _traced(tiles, self.classes), f"{stem}.geojson"
        classes = {study_class.id: study_class for study_class in self.classes}
        features = [
            _feature(found, image, classes[found.class_id], traced.note_on(found))
            for found in traced.objects
        ]
        if measurer := CellMeasurer.of_stored(self._images, image):
            for frame in {found.frame for found in traced.objects}:
                own = [k for k, found in enumerate(traced.objects) if found.frame == frame]
                measured = measurer.in_outlines(frame, [traced.objects[k].geometry for k in own])
                for k, means in zip(own, measured.means_by_cell(), strict=True):
                    features[k]["properties"]["measurements"] = means
        features += line_features(self._lines.on(image.id), image, self._naming)
        collection = {"type": "FeatureCollection", "features": features}
        _dump(self.folder / name, collection | image_note(traced.records))
        return ((tile, name) for tile in traced.tiles)


def _feature(
    found: TracedObject, image: StoredImage, study_class: StudyClass, note: dict[str, str]
) -> dict[str, Any]:
    # QuPath counts from the corner of the scanned area.
    moved = affinity.translate(found.geometry, -image.origin[0], -image.origin[1])
    z, t = image.planes.depth_and_time(found.frame, image.frames)
    plane = {"plane": {"c": -1, "z": z, "t": t}} if found.frame else {}
    return {
        "type": "Feature",
        "geometry": {**shapely.geometry.mapping(moved), **plane},
        "properties": {
            "objectType": "annotation",
            "classification": {
                "name": study_class.name,
                "color": list(bytes.fromhex(study_class.colour[1:])),
            },
            "metadata": note,
        },
    }


class CocoWriter(Writer):
    FILE = "coco.json"

    def __init__(self, folder: Path, classes: Sequence[StudyClass], naming: Naming) -> None:
        super().__init__(folder, classes)
        self._naming = naming
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    def names(self, stem: str) -> list[str]:
        return [self.FILE]

    def write(
        self, image: StoredImage, stem: str, tiles: Iterable[ExportTile]
    ) -> Iterator[tuple[ExportTile, str]]:
        traced, image_ids = _traced(tiles, self.classes), {}
        for frame, of_frame in groupby(traced.records, lambda record: record.frame):
            records = list(of_frame)
            area = sum(record.level0.area for record in records if record.provenance.complete)
            image_ids[frame] = len(self._images) + 1
            self._images.append(
                {
                    "id": image_ids[frame],
                    "file_name": self._naming.of(image).short,
                    "width": image.bounds.width,
                    "height": image.bounds.height,
                    "frame": frame + 1,
                    "wholly_labelled": area == image.bounds.area,
                    **image_note(records),
                }
            )
        for found in traced.objects:
            left, top, right, bottom = found.geometry.bounds
            parts = without_holes(found.geometry)
            self._annotations.append(
                {
                    "id": len(self._annotations) + 1,
                    "image_id": image_ids[found.frame],
                    "category_id": found.class_id,
                    "segmentation": [
                        np.ravel(part.exterior.coords[:-1]).tolist() for part in parts
                    ],
                    "area": found.geometry.area,
                    "bbox": [left, top, right - left, bottom - top],
                    "iscrowd": 0,
                    "attributes": traced.note_on(found),
                }
            )
        return ((tile, self.FILE) for tile in traced.tiles)

    def finish(self) -> None:
        document = {
            "info": {"description": "Exported from Dubito. For research and teaching."},
            "images": self._images,
            "annotations": self._annotations,
            "categories": [{"id": c.id, "name": c.name} for c in self.classes],
        }
        _dump(self.folder / self.FILE, document)
