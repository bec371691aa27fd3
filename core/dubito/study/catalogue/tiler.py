"""Which items an image has: at first, when a field is wanted later, and when its scale is given."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np
from sqlalchemy import Connection, delete, exists, insert, select, update

from dubito.errors import DubitoError, UnreadableFileError
from dubito.geometry import Rect
from dubito.images.info import ImageKind
from dubito.images.source import ImageSource
from dubito.steps import Progress, unwatched
from dubito.study.cases.detections import forget_image
from dubito.study.catalogue import fields
from dubito.study.catalogue.cameras import MeasureNuclei
from dubito.study.catalogue.scales import ScaleChooser, stated_scale
from dubito.study.db.database import Database
from dubito.study.db.schema import (
    attempt_items,
    drafts,
    frozen,
    images,
    items,
    looks,
    queries,
    revisions,
    scores,
    study,
)
from dubito.study.records import ImageScale, Problem, StoredImage
from dubito.study.settings import COARSEST_MICROSCOPY_MPP, Settings
from dubito.study.splits.splits import seeded_draw
from dubito.study.vocabulary import Status

Place = tuple[int, Rect]
"""A frame, and a level-0 rectangle in it."""
MPP_RANGE = 0.001, 100_000


class TilingPlan:
    """How an image is to be cut. Making one reads the image, and no database."""

    def __init__(
        self, source: ImageSource, scale: ImageScale, working_mpp: float | None, settings: Settings
    ) -> None:
        self.working_mpp = working_mpp or fields.first_working_mpp(source, scale.mpp)
        self.scale, self.downsample = scale, scale.downsample
        grid = fields.grid_for(source, self.downsample, settings)
        self.field_side = grid.side if grid else None
        self.places = fields.all_places(source, grid)


class Tiler:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings

    def working_mpp(self) -> float | None:
        with self._database.reading() as connection:
            return connection.scalar(select(study.c.working_mpp))

    def ensure_items(self, image: StoredImage, places: Sequence[Place]) -> None:
        """Make items of these fields of the image, where no tissue was found in them."""
        with self._database.writing(background=True) as connection:
            add_missing_items(connection, self._settings.seed, image, dict.fromkeys(places, 0.0))

    def set_scale(
        self, chosen: Sequence[StoredImage], mpp: float, progress: Progress = unwatched
    ) -> list[Problem]:
        """Calibrate images. Each is cut afresh, unless somebody has worked on it."""
        if not MPP_RANGE[0] <= mpp <= MPP_RANGE[1]:
            raise DubitoError(f"A pixel size lies between {MPP_RANGE[0]} and {MPP_RANGE[1]:,} µm.")
        self._forget_working_scale_set_by({image.id for image in chosen})
        problems = []
        for done, image in enumerate(chosen):
            if not progress(done, len(chosen)):
                break
            try:
                source = image.file.open()
                scale = stated_scale(source, mpp, self.working_mpp(), image.nuclear_diameter)
                self._rescale(image, source, scale)
            except UnreadableFileError as error:
                problems.append(Problem(image.path, str(error)))
        return problems

    def estimate_afresh(self, chosen: Sequence[StoredImage], measure: MeasureNuclei) -> None:
        """For those with no scale in force, once their nuclei are to be found another way."""
        chooser = ScaleChooser(self._settings, measure)
        for image in chosen:
            if image.mpp_x is None:
                with suppress(UnreadableFileError):
                    source = image.file.open()
                    self._rescale(image, source, chooser.choose(source, self.working_mpp()))

    def _forget_working_scale_set_by(self, image_ids: set[int]) -> None:
        """So that correcting a mistyped scale also corrects the working scale that it set."""
        calibrated = (images.c.mpp_x <= COARSEST_MICROSCOPY_MPP) & (
            images.c.kind != ImageKind.DICOM
        )
        with self._database.writing(background=True) as connection:
            if set(connection.scalars(select(images.c.id).where(calibrated))) <= image_ids:
                connection.execute(update(study).values(working_mpp=self._settings.working_mpp))

    def _rescale(self, image: StoredImage, source: ImageSource, scale: ImageScale) -> None:
        plan = TilingPlan(source, scale, self.working_mpp(), self._settings)
        theirs = select(items.c.id).where(items.c.image_id == image.id)
        values: dict[str, float | None] = {
            "mpp_x": scale.mpp,
            "mpp_y": scale.mpp and scale.mpp * source.info.pixel_aspect,
            "downsample": plan.downsample,
            "nuclear_diameter": scale.nuclear_diameter,
            "rejected_mpp": scale.rejected_mpp,
        }
        with self._database.writing(background=True) as connection:
            if plan.downsample != image.downsample:
                for table in (scores, attempt_items, frozen, looks):
                    connection.execute(delete(table).where(table.c.item_id.in_(theirs)))
                forget_image(connection, image.id)
            group_ids = nearest_groups(connection, image.id, plan.places)
            differs = plan.field_side != (image.grid.side if image.grid else None)
            if differs and clear_items(connection, [image.id]):
                seed, fingerprint = self._settings.seed, image.file.fingerprint
                insert_items(connection, seed, image.id, fingerprint, plan.places, group_ids)
                values["field_side"] = plan.field_side
            connection.execute(update(images).where(images.c.id == image.id).values(values))
            connection.execute(update(study).values(working_mpp=plan.working_mpp))


def add_missing_items(
    connection: Connection, seed: int, image: StoredImage, places: Mapping[Place, float]
) -> None:
    corners = select(items.c.frame, items.c.x, items.c.y).where(items.c.image_id == image.id)
    known = set(map(tuple, connection.execute(corners)))
    new = {p: tissue for p, tissue in places.items() if (p[0], p[1].x, p[1].y) not in known}
    if new:
        group_ids = nearest_groups(connection, image.id, new)
        insert_items(connection, seed, image.id, image.file.fingerprint, new, group_ids)


def insert_items(
    connection: Connection,
    seed: int,
    image_id: int,
    fingerprint: str,
    places: Mapping[Place, float],
    group_ids: Sequence[int],
) -> None:
    rows = [
        {
            "image_id": image_id,
            "frame": frame,
            **vars(rect),
            "tissue": places[frame, rect],
            "group_id": group_id,
            "shuffle": seeded_draw(seed, fingerprint, frame, rect.x, rect.y),
            "status": Status.OPEN,
        }
        for (frame, rect), group_id in zip(places, group_ids, strict=True)
    ]
    connection.execute(insert(items), rows)


def worked_on(connection: Connection, image_ids: Collection[int]) -> set[int]:
    """Those of the images that have an item with a label, unfinished work or a question."""
    drafted = exists().where(drafts.c.item_id == items.c.id, drafts.c.is_begun)
    labelled = exists().where(revisions.c.item_id == items.c.id)
    query = select(items.c.image_id).where(
        items.c.image_id.in_(image_ids), labelled | drafted | (items.c.status == Status.REFERRED)
    )
    return set(connection.scalars(query))


def clear_items(connection: Connection, image_ids: Collection[int]) -> set[int]:
    """Delete the items of each image that nobody has worked on. Returns those images."""
    cleared = set(image_ids) - worked_on(connection, image_ids)
    theirs = select(items.c.id).where(items.c.image_id.in_(cleared))
    for table in (scores, queries, drafts):
        connection.execute(delete(table).where(table.c.item_id.in_(theirs)))
    connection.execute(delete(items).where(items.c.image_id.in_(cleared)))
    return cleared


def nearest_groups(connection: Connection, image_id: int, places: Collection[Place]) -> list[int]:
    """For each place, the group of the image's nearest item, so that splits stay where they are."""
    query = select(items.c.group_id, items.c.x, items.c.y).where(items.c.image_id == image_id)
    known = np.array(list(map(tuple, connection.execute(query))))
    if len(set(known[:, 0])) == 1:
        return [int(known[0, 0])] * len(places)
    from scipy.spatial import KDTree

    _, nearest = KDTree(known[:, 1:]).query([(rect.x, rect.y) for _, rect in places])
    return known[nearest, 0].tolist()
