"""The labels and predictions around the item in hand, in an image that has many fields."""

from collections.abc import Collection, Sequence

import numpy as np

from dubito.cache import ByteCache
from dubito.scoring.graded_prediction import classes_by_stain, grading_stamp
from dubito.service.session import Session
from dubito.service.team.visibility import second_readings, seen_items
from dubito.service.use_case import use_case
from dubito.study.caches.field_rows import FieldRows, field_rows
from dubito.study.caches.mosaic import Coverage, Mosaic
from dubito.study.records import Item

__all__ = ["Coverage", "Mosaic", "drop_outdated_grades", "mosaic_around"]

_KEPT_BYTES = 64_000_000
"""On a laptop, where each field's planes take a request."""


def mosaic_around(session: Session, item: Item) -> Mosaic | None:
    """The labels and predictions of its frame's fields. None if the frame is one item."""
    grid = item.image.grid
    return Mosaic(SessionFields(session, item.image.id, item.frame), grid) if grid else None


@use_case()
def drop_outdated_grades(session: Session, image_id: int, frame: int) -> None:
    """From the maps of a frame's fields, if the scoring view would now grade them otherwise."""
    study = session.study
    if study.writable and classes_by_stain(study):
        bounds = study.catalogue.image(image_id).bounds
        stamp = grading_stamp(study, study.slides.touching(image_id, frame, bounds))
        ids = (each.id for each in study.items.of_image(image_id) if each.frame == frame)
        study.maps.keep_only_if(stamp, f"{image_id}-{frame}", ids)


@use_case()
def fields_of(session: Session, image_id: int, frame: int, item_ids: list[int] | None) -> FieldRows:
    return field_rows(session.study.database, image_id, frame, item_ids, second_readings(session))


@use_case()
def field_label(session: Session, item_id: int, revision_id: int) -> np.ndarray | None:
    if session.member and [i.revision_id for i in seen_items(session, [item_id])] != [revision_id]:
        return None
    return session.study.labels.raster(revision_id)


@use_case()
def field_maps(session: Session, item_id: int, version_id: int) -> np.ndarray | None:
    if session.member and all(item.hides_model for item in seen_items(session, [item_id])):
        return None
    return session.study.maps.get(item_id, version_id)


@use_case()
def have_maps(session: Session, item_ids: list[int], version_id: int) -> list[bool]:
    return [session.study.maps.has(item_id, version_id) for item_id in item_ids]


class SessionFields:
    """The `FieldStore` of one frame."""

    def __init__(self, session: Session, image_id: int, frame: int) -> None:
        self._session, self._place = session, (image_id, frame)
        self._kept: ByteCache[tuple[int, str, int], np.ndarray] = ByteCache(_KEPT_BYTES)

    def rows(self, item_ids: Collection[int] | None) -> FieldRows:
        self._kept.keep_only(lambda key: item_ids is not None and key[0] not in item_ids)
        ids = None if item_ids is None else list(item_ids)
        return fields_of(self._session, *self._place, ids)

    def label(self, item_id: int, revision_id: int) -> np.ndarray | None:
        key = item_id, "label", revision_id
        found = self._kept.get(key)
        return self._keep(key, field_label(self._session, *key[::2])) if found is None else found

    def maps(self, item_id: int, version_id: int) -> np.ndarray | None:
        key = item_id, "maps", version_id
        found = self._kept.get(key)
        return self._keep(key, field_maps(self._session, *key[::2])) if found is None else found

    def have_maps(self, item_ids: Sequence[int], version_id: int) -> list[bool]:
        return have_maps(self._session, list(item_ids), version_id)

    def _keep(self, key: tuple[int, str, int], planes: np.ndarray | None) -> np.ndarray | None:
        if planes is not None and self._session.is_remote:
            self._kept.put(key, planes, planes.nbytes)
        return planes
