"""The images of a study, and adding to them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from time import monotonic

from sqlalchemy import func, select

from dubito.errors import UnreadableFileError
from dubito.steps import Progress, unwatched
from dubito.study.catalogue.additions import FILES_PER_TRANSACTION, Addition, AddReport, AddRequest
from dubito.study.catalogue.burned_in import BurnedInChecks
from dubito.study.catalogue.cameras import MeasureNuclei
from dubito.study.catalogue.image_rows import require_unchanged, stored_image
from dubito.study.catalogue.pseudonyms import image_pseudonyms, keyed_digest
from dubito.study.catalogue.scales import ScaleChooser
from dubito.study.db.database import Database
from dubito.study.db.schema import groups, images, items
from dubito.study.records import StoredImage
from dubito.study.settings import Settings
from dubito.study.splits.splits import FIRST_TRAIN_GROUPS
from dubito.study.vocabulary import Split
from dubito.text import folded

__all__ = ["AddReport", "Catalogue"]

_SECONDS_PER_TRANSACTION = 2


class Catalogue:
    def __init__(self, database: Database, folder: Path, settings: Settings, secret: bytes) -> None:
        self._database = database
        self._folder = folder
        self._settings = settings
        self._secret = secret
        self.study_id = keyed_digest(secret, "study")[:32]
        """Tells this study's exports from any other's, and says nothing else about it."""
        self.captions = BurnedInChecks(database, folder)
        self.is_learning = False
        """Whether a model in this process may have seen labels that no version lists yet."""

    def add(
        self,
        files: Sequence[Path],
        patients: Mapping[Path, str] | None = None,
        split: Split | None = None,
        progress: Progress = unwatched,
        folder_depths: Mapping[Path, int] | None = None,
        new_patients: bool = False,
        measure_nuclei: MeasureNuclei | None = None,
    ) -> AddReport:
        """Add the readable files, and list the others. A moved image is relinked, not added.

        `patients` is keyed by resolved path, and may name images that are already in the study.
        `folder_depths` says, by the same keys, how far each lies below the folder that was added.
        `new_patients` is a person's word that none was in the pack that this study came from.
        Without `measure_nuclei`, each image is taken at the scale that it states, or as it is.
        """
        stored = {image.path: image for image in self.images()}
        paths, done = list(dict.fromkeys(file.resolve() for file in files)), 0
        request = AddRequest(
            patients=patients or {},
            folder_depths=folder_depths or {},
            split=split,
            new_patients=new_patients,
            few_images=len(stored.keys() | paths) <= FIRST_TRAIN_GROUPS,
            scales=ScaleChooser(self._settings, measure_nuclei, stored.values()),
            is_learning=lambda: self.is_learning,
            goes_on=lambda: progress(done, len(paths)),
        )
        addition = Addition(self._database, self._folder, self._settings, request)
        addition.set_patients(stored)
        report, stored_at = addition.report, monotonic()
        for done, path in enumerate(paths):
            if not progress(done, len(paths)):
                break
            try:
                if path not in stored:
                    addition.read(path)
                else:
                    require_unchanged(stored[path])
                    report.already_there += 1
            except UnreadableFileError as error:
                report.refuse(path, error)
            if (
                len(addition.waiting) >= FILES_PER_TRANSACTION
                or monotonic() - stored_at > _SECONDS_PER_TRANSACTION
            ):
                addition.store()
                stored_at = monotonic()
        addition.store()
        with self._database.reading(background=True) as connection:
            held_out = select(items.c.id).join(groups).where(groups.c.split == Split.AUDIT).limit(1)
            report.none_held_out = connection.scalar(held_out) is None
        return report

    def images(self) -> list[StoredImage]:
        return list(self.each_image())

    def image(self, image_id: int) -> StoredImage:
        with self._database.reading() as connection:
            row = connection.execute(select(images).where(images.c.id == image_id)).first()
        if row is None:
            raise UnreadableFileError("It is no longer in the study.")
        return stored_image(row, self._folder)

    def newest_id(self) -> int:
        """Of the image that was added last, or 0."""
        with self._database.reading() as connection:
            return connection.scalar(select(func.max(images.c.id))) or 0

    def each_image(self) -> Iterator[StoredImage]:
        """By id. They are read in parts, so that no gesture waits."""
        rows = self._database.rows_by(select(images).order_by(images.c.id), images.c.id, 500)
        return (stored_image(row, self._folder) for row in rows)

    def pseudonyms(self) -> dict[int, str]:
        """By image id: a name that never changes, is unique here, and can be part of a file's."""
        with self._database.reading(background=True) as connection:
            ids = connection.scalars(select(images.c.id)).all()
        names = image_pseudonyms(self._secret, max(ids, default=0))
        return {image_id: names[image_id] for image_id in ids}

    def patient_pseudonym(self, patient: str) -> str:
        """It follows from the name alone, so it never passes to another patient."""
        return f"case-{keyed_digest(self._secret, 'patient', folded(patient))[:12]}"

    def most_channels(self) -> int:
        with self._database.reading(background=True) as connection:
            return connection.scalar(select(func.max(images.c.channels))) or 0
