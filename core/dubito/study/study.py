"""A study: one folder with a database and model files."""

import secrets
from collections.abc import Sequence
from contextlib import closing
from copy import copy
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Self

from sqlalchemy import insert, select
from sqlalchemy.exc import NoResultFound

from dubito.errors import DamagedStudyError, DubitoError, StorageError
from dubito.images.files import STUDY_MARKER
from dubito.images.identity import OpenImages
from dubito.images.scaled import ScaledImage
from dubito.saving import put_in_place
from dubito.study.caches.features import FeatureCache
from dubito.study.caches.maps import MapCache
from dubito.study.cases.audits import Audits
from dubito.study.cases.cores import Cores
from dubito.study.cases.corrections import Corrections
from dubito.study.cases.detections import Detections
from dubito.study.cases.protocols import Protocols
from dubito.study.cases.signed_results import Results
from dubito.study.cases.slides import Slides
from dubito.study.cases.survey_cache import SurveyCache
from dubito.study.cases.tumour import TumourStore
from dubito.study.catalogue.catalogue import Catalogue
from dubito.study.catalogue.failed_files import FailedFiles
from dubito.study.catalogue.items import Items
from dubito.study.catalogue.links import Links
from dubito.study.catalogue.sites import Sites
from dubito.study.catalogue.tiler import Tiler
from dubito.study.checkpoints.backbones import Backbones
from dubito.study.checkpoints.versions import Versions
from dubito.study.classes import Classes, first_roles
from dubito.study.db import schema
from dubito.study.db.backups import Backups, backups_in
from dubito.study.db.database import DAMAGED, Database
from dubito.study.db.locking import write_lock
from dubito.study.guidelines import StoredGuidelines
from dubito.study.labels.checks import Checks
from dubito.study.labels.drafts import Drafts
from dubito.study.labels.finding_drafts import FindingDrafts
from dubito.study.labels.label_issues import LabelIssues
from dubito.study.labels.labels import Labels
from dubito.study.labels.notes import Notes
from dubito.study.labels.reviews import Reviews
from dubito.study.labels.stored_drafts import StoredDrafts
from dubito.study.options import Options
from dubito.study.overview.item_columns import ItemColumns
from dubito.study.overview.item_standings import ItemStandings
from dubito.study.ranking.embeddings import Embeddings
from dubito.study.ranking.guarantee_attempts import GuaranteeAttempts
from dubito.study.ranking.item_scores import ItemScores
from dubito.study.ranking.queues import Queues
from dubito.study.records import Item, StoredImage, StudyClass
from dubito.study.settings import Settings, checked_class_names, class_colour
from dubito.study.stored_options import StoredOptions
from dubito.study.team.activity import ActivityLog
from dubito.study.team.leases import Leases
from dubito.study.team.members import Members
from dubito.study.team.messages import Messages
from dubito.study.team.sharing import StoredSharing
from dubito.study.team.workload import Workload
from dubito.study.viewing.lines import LineAnnotations
from dubito.study.viewing.placements import Placements

_LAST_FORMAT_OF_OLD_READERS = 2


class Study:
    """An open study. Each attribute looks after one part of it, and threads may share them."""

    def __init__(self, folder: Path, writable: bool = True) -> None:
        """Open a study. Only one process at a time may have it writable.

        A writer updates a study of an older format. A reader leaves its files as they are.
        """
        self.folder = folder.resolve()
        require_study(folder)
        self.database = Database(self.folder / STUDY_MARKER, writable)
        self._lock = write_lock(self.folder) if writable else None
        self.backups = Backups(self.database, self.folder)
        try:
            self._update_format()
            with self.database.reading() as connection:
                row = connection.execute(select(schema.study)).one()
            self.settings = Settings(**row.settings)
            self.class_list = Classes(self.database, self.settings)
        except DubitoError:
            self.close()
            raise
        except (NoResultFound, TypeError, ValueError) as error:
            self.close()
            raise DamagedStudyError(DAMAGED) from error
        merges = self.class_list.merges
        self.images = OpenImages()
        self.catalogue = Catalogue(self.database, self.folder, self.settings, row.secret)
        self.failed_files = FailedFiles(self.database)
        self.sites = Sites(self.database)
        self.tiler = Tiler(self.database, self.settings)
        self.links = Links(self.database, self.folder, self.catalogue)
        self.items = Items(self.database, self.folder, self.settings, self.class_list)
        self.labels = Labels(self.database, merges)
        self.checks = Checks(self.database, self.labels, self.items)
        self.notes = Notes(self.database)
        self.lines = LineAnnotations(self.database)
        self.guidelines = StoredGuidelines(self.database)
        self.placements = Placements(self.database)
        self.stored_drafts = StoredDrafts(self.database, self.labels, merges)
        self.reviews = Reviews(self.database)
        self.members = Members(self.database)
        self.leases = Leases(self.database)
        self.messages = Messages(self.database)
        self.activity = ActivityLog(self.database)
        self.sharing = StoredSharing(self.database)
        self.workload = Workload(self.database)
        self.options = StoredOptions(self.database)
        self.backbones = Backbones(self.folder / "models")
        self.features = FeatureCache(self.folder / "cache")
        self.versions = Versions(self.database, self.folder / "models", merges)
        self.scores = ItemScores(self.database)
        self.guarantee_attempts = GuaranteeAttempts(self.database)
        self.label_issues = LabelIssues(self.database)
        self.embeddings = Embeddings(self.database)
        self.maps = MapCache(self.folder / "cache")
        self.queues = Queues(self.database)
        self.item_columns = ItemColumns(self.database)
        self.item_standings = ItemStandings(self.database)
        self.protocols = Protocols(self.database)
        self.slides = Slides(self.database, self.folder, self.protocols)
        self.cores = Cores(self.database, self.slides, self.tiler)
        self.detections = Detections(self.database, self.protocols)
        self.tumour = TumourStore(self.database)
        self.corrections = Corrections(self.database)
        self.audits = Audits(self.database)
        self.surveys = SurveyCache(self.folder / "cache")
        self.results = Results(self.database)

    def _update_format(self) -> None:
        if (found := self.database.stored_format()) == int(schema.FORMAT):
            return
        from dubito.study.db.rereading import reread_images  # It loads pydicom.

        if self.writable:
            self.backups.make()
        reread = partial(reread_images, folder=self.folder)
        self.database.migrate(reread if found <= _LAST_FORMAT_OF_OLD_READERS else None)

    @classmethod
    def create(
        cls,
        folder: Path,
        class_names: Sequence[str],
        settings: Settings | None = None,
        options: Options | None = None,
    ) -> Self:
        settings = settings or Settings()
        names = checked_class_names(class_names, settings.task)
        if is_study(folder):
            raise DubitoError(f"There is already a study in “{folder}”.")
        unfinished = folder / f"{STUDY_MARKER}.new"
        database = Database(unfinished, writable=True)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            unfinished.unlink(missing_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot make a study in “{folder}”: {error.strerror}.") from error
        database.migrate()
        with database.writing() as connection:
            connection.execute(
                insert(schema.study).values(
                    settings=asdict(settings),
                    options=asdict(options or Options()),
                    working_mpp=settings.working_mpp,
                    secret=secrets.token_bytes(32),
                    learned_revision_id=0,
                    owed_seconds=0,
                )
            )
            connection.execute(
                insert(schema.classes),
                [
                    {"name": names[k], "colour": class_colour(k), "role": role}
                    for k, role in enumerate(first_roles(names, settings))
                ],
            )
        database.close()
        put_in_place(unfinished, folder / STUDY_MARKER)
        return cls(folder)

    def for_member(self, member_id: int) -> Self:
        """The same open study, with that member's drafts. It needs no closing."""
        theirs = copy(self)
        theirs.items = self.items.for_member(member_id)
        theirs.stored_drafts = self.stored_drafts.for_member(member_id)
        return theirs

    @property
    def drafts(self) -> Drafts:
        return Drafts(self.stored_drafts)

    @property
    def finding_drafts(self) -> FindingDrafts:
        return FindingDrafts(self.stored_drafts)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def classes(self) -> list[StudyClass]:
        return self.class_list.current

    @property
    def writable(self) -> bool:
        return self.database.writable

    @property
    def nuclear_channel(self) -> str | None:
        """As `SegmenterConfig` has it, of the version in use or else of the first to come."""
        if (version := self.versions.active()) is None:
            return self.options.get().nuclear_channel
        return version.config.get("nuclear_channel")

    def is_synthetic(self, image: StoredImage) -> bool:
        return image.id <= self.settings.synthetic_images

    def image_of(self, item: Item) -> ScaledImage:
        return ScaledImage(self.images.get(item.image.file), item.frame, item.image.downsample)

    def close(self) -> None:
        self.database.close()
        if self._lock is not None:
            self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """A block that ends well leaves a backup."""
        if failure is None and self.writable:
            self.backups.make_on_leaving()
        self.close()


def is_study(folder: Path) -> bool:
    return (folder / STUDY_MARKER).is_file()


def is_of_older_format(folder: Path) -> bool:
    """Opening such a study first copies and updates its database."""
    require_study(folder)
    with closing(Database(folder / STUDY_MARKER, writable=False)) as database:
        return database.stored_format() < int(schema.FORMAT)


def require_study(folder: Path) -> None:
    if not is_study(folder) and backups_in(folder):
        raise DamagedStudyError("The study’s database is missing. Restore a backup.")
    if not is_study(folder):
        raise DubitoError(f"There is no Dubito study in “{folder}”.")
