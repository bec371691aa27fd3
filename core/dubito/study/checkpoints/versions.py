"""Model versions: their rows, their weight files, and which one is in use."""

import hashlib
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from math import exp
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Row, func, insert, select, update

from dubito.editing.merges import Merges
from dubito.editing.raster import pack, unpack
from dubito.errors import DubitoError, StorageError
from dubito.saving import put_in_place
from dubito.study.db.backups import backups_in
from dubito.study.db.database import Database
from dubito.study.db.schema import cases, drafts, results, scores, study, trials, versions
from dubito.study.records import RoundMetrics, Version
from dubito.study.vocabulary import Outcome

MAX_OLD, MAX_OLD_BYTES = 20, 200_000_000
"""Of the files of versions that nothing cites, the latest are kept within both."""

_FILE = re.compile(r"version-(\d+)\.safetensors")
_VERSION = select(*(column for column in versions.c if column.name != "learned_from"))


@dataclass(frozen=True)
class TrainingState:
    active_id: int | None
    """The version that predicts."""
    training_id: int | None
    """The version that training goes on from, which may be a rejected one."""
    learned_revision_id: int
    """Revisions after this one are new to the loop."""
    owed_seconds: float
    """Training that is still due, and goes on when the study is next opened."""


class Versions:
    def __init__(self, database: Database, folder: Path, merges: Merges) -> None:
        self._merges = merges
        self._database = database
        self._folder = folder

    def first(self) -> Version:
        with self._database.reading() as connection:
            return _version(
                connection.execute(_VERSION.order_by(versions.c.id).limit(1)).one(), self._merges
            )

    def standing(self) -> TrainingState:
        columns = (
            study.c.active_version_id,
            study.c.training_version_id,
            study.c.learned_revision_id,
            study.c.owed_seconds,
        )
        with self._database.reading() as connection:
            return TrainingState(*connection.execute(select(*columns)).one())

    def active(self) -> Version | None:
        active_id = self.standing().active_id
        return None if active_id is None else self.get(active_id)

    def get(self, version_id: int) -> Version:
        with self._database.reading() as connection:
            row = connection.execute(_VERSION.where(versions.c.id == version_id)).first()
        if row is None:
            raise DubitoError(f"This study has no model version {version_id}.")
        return _version(row, self._merges)

    def all(self, first_id: int = 0) -> list[Version]:
        """Oldest first."""
        with self._database.reading() as connection:
            query = _VERSION.where(versions.c.id >= first_id).order_by(versions.c.id)
            rows = connection.execute(query).all()
        return [_version(row, self._merges) for row in rows]

    def newest_id(self) -> int:
        with self._database.reading() as connection:
            return connection.scalar(select(func.max(versions.c.id))) or 0

    def learned_from(self, version_id: int) -> set[int]:
        """Every revision that the version, or one that it went on from, trained on."""
        with self._database.reading() as connection:
            query = select(versions.c.learned_from).where(versions.c.id == version_id)
            return set(unpack(connection.execute(query).scalar_one()).tolist())

    def is_kept(self, version_id: int) -> bool:
        return self._path(version_id).exists()

    def weights(self, version_id: int) -> bytes:
        with self._database.reading() as connection:
            checksum = connection.scalar(
                select(versions.c.checksum).where(versions.c.id == version_id)
            )
        try:
            content = self._path(version_id).read_bytes()
        except OSError as error:
            raise DubitoError(
                f"The file of model version {version_id} cannot be read ({error.strerror})."
            ) from error
        if checksum not in (None, hashlib.sha256(content).hexdigest()):
            raise DubitoError(f"The file of model version {version_id} is damaged.")
        return content

    def add(
        self,
        weights: bytes,
        config: dict[str, Any],
        outcome: Outcome,
        figures: RoundMetrics,
        learned_from: Collection[int],
        newest_revision_id: int,
    ) -> Version:
        """Store a round's model, and put it in use unless it was rejected."""
        with self._database.reading(background=True) as connection:
            version_id = (connection.scalar(select(func.max(versions.c.id))) or 0) + 1
        while self.is_kept(version_id):  # After a restore, the file is a later backup's.
            version_id += 1
        self._write(self._path(version_id), weights)
        standing = {"training_version_id": version_id, "learned_revision_id": newest_revision_id}
        if outcome is not Outcome.REJECTED:
            standing["active_version_id"] = version_id
        with self._database.writing(background=True) as connection:
            connection.execute(
                insert(versions).values(
                    id=version_id,
                    recipe=config,
                    outcome=outcome,
                    figures=asdict(figures),
                    learned_from=pack(np.array(sorted(learned_from), np.int64)),
                    checksum=hashlib.sha256(weights).hexdigest(),
                    created_at=datetime.now(UTC),
                )
            )
            connection.execute(update(study).values(standing))
        self._prune()
        return self.get(version_id)

    def set_figures(self, version_id: int, figures: RoundMetrics) -> None:
        with self._database.writing(background=True) as connection:
            connection.execute(
                update(versions).where(versions.c.id == version_id).values(figures=asdict(figures))
            )

    def shift_forecast(self, version_id: int, shift: float) -> None:
        """Set what is added to the logit of its forecasts, those that it has made included."""
        is_it = versions.c.id == version_id
        with self._database.writing(background=True) as connection:
            config = connection.execute(select(versions.c.recipe).where(is_it)).scalar_one()
            quality, odds = scores.c.expected_quality, exp(shift - config.get("forecast_shift", 0))
            shifted = config | {"forecast_shift": shift}
            connection.execute(update(versions).where(is_it).values(recipe=shifted))
            connection.execute(
                update(scores)
                .where(scores.c.version_id == version_id)
                .values(expected_quality=quality * odds / (1 - quality + quality * odds))
            )

    def set_pending_seconds(self, seconds: float) -> None:
        with self._database.writing(background=True) as connection:
            connection.execute(update(study).values(owed_seconds=max(0, seconds)))

    def roll_back(self, version_id: int, newest_revision_id: int) -> None:
        """Predict with this version, and train on from it when the next label comes."""
        with self._database.writing() as connection:
            connection.execute(
                update(study).values(
                    active_version_id=version_id,
                    training_version_id=version_id,
                    learned_revision_id=newest_revision_id,
                    owed_seconds=0,
                )
            )

    def _prune(self) -> None:
        """Delete the files of old versions that nothing cites. Their rows stay."""
        citing = (
            *(table.c.version_id for table in (trials, results, cases, drafts)),
            *(study.c.active_version_id, study.c.training_version_id),
            func.min(versions.c.id),
        )
        with self._database.reading(background=True) as connection:
            cited = {k for column in citing for k in connection.scalars(select(column).distinct())}
        try:
            cited = cited.union(*(b.cited_versions() for b in backups_in(self._folder.parent)))
        except StorageError:
            return  # That backup might need any of them.
        files = {
            int(name[1]): path
            for path in self._folder.iterdir()
            if (name := _FILE.fullmatch(path.name))
        }
        room = MAX_OLD_BYTES
        for number, version_id in enumerate(sorted(files.keys() - cited, reverse=True)):
            with suppress(OSError):
                room -= files[version_id].stat().st_size
                if number >= MAX_OLD or room < 0:
                    files[version_id].unlink()

    def _path(self, version_id: int) -> Path:
        return self._folder / f"version-{version_id:05d}.safetensors"

    def _write(self, path: Path, content: bytes) -> None:
        """The file is whole under its name before any row speaks of it."""
        unfinished = self._folder / "unfinished.tmp"
        try:
            self._folder.mkdir(exist_ok=True)
            unfinished.write_bytes(content)
            put_in_place(unfinished, path)
        except OSError as error:
            with suppress(OSError):
                unfinished.unlink()
            raise StorageError(f"The new model could not be saved: {error.strerror}.") from error


def _version(row: Row[Any], merges: Merges) -> Version:
    return Version(
        row.id,
        row.recipe | {"class_ids": [merges.get(k, k) for k in row.recipe["class_ids"]]},
        Outcome(row.outcome),
        _figures(row.figures, row.recipe),
        row.created_at.replace(tzinfo=UTC),
    )


def _figures(stored: dict[str, Any], config: dict[str, Any]) -> RoundMetrics:
    """Those of release 0.1.0 are known by their lack of `audit_unusable`."""
    is_parted = config.get("preparation", {}).get("separate") and len(config["class_ids"]) > 2
    if is_parted and stored.get("audit_count") and "audit_unusable" not in stored:
        return RoundMetrics(**stored, audit_before_objects=True)
    return RoundMetrics(**stored)
