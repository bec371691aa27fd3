"""Model versions: their rows, their weight files, and which one is in use."""

import os
from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Row, func, insert, select, update

from dubito.editing.merges import Merges
from dubito.editing.raster import pack, unpack
from dubito.errors import DubitoError, StorageError
from dubito.study.database import Database
from dubito.study.records import Figures, Version
from dubito.study.schema import study, versions
from dubito.study.vocabulary import Outcome

_VERSION = select(*(column for column in versions.c if column.name != "learned_from"))


@dataclass(frozen=True)
class Standing:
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

    def standing(self) -> Standing:
        columns = (
            study.c.active_version_id,
            study.c.training_version_id,
            study.c.learned_revision_id,
            study.c.owed_seconds,
        )
        with self._database.reading() as connection:
            return Standing(*connection.execute(select(*columns)).one())

    def active(self) -> Version | None:
        active_id = self.standing().active_id
        return None if active_id is None else self.get(active_id)

    def get(self, version_id: int) -> Version:
        with self._database.reading() as connection:
            row = connection.execute(_VERSION.where(versions.c.id == version_id)).first()
        if row is None:
            raise DubitoError(f"This study has no model version {version_id}.")
        return _version(row, self._merges)

    def all(self) -> list[Version]:
        """Oldest first."""
        with self._database.reading() as connection:
            rows = connection.execute(_VERSION.order_by(versions.c.id)).all()
        return [_version(row, self._merges) for row in rows]

    def learned_from(self, version_id: int) -> set[int]:
        """Every revision that the version, or one that it went on from, trained on."""
        with self._database.reading() as connection:
            query = select(versions.c.learned_from).where(versions.c.id == version_id)
            return set(unpack(connection.execute(query).scalar_one()).tolist())

    def weights(self, version_id: int) -> bytes:
        try:
            return self._path(version_id).read_bytes()
        except OSError as error:
            raise DubitoError(
                f"The file of model version {version_id} cannot be read ({error.strerror})."
            ) from error

    def add(
        self,
        weights: bytes,
        recipe: dict[str, Any],
        outcome: Outcome,
        figures: Figures,
        learned_from: Collection[int],
        newest_revision_id: int,
    ) -> Version:
        """Store a round's model, and put it in use unless it was rejected."""
        with self._database.reading(background=True) as connection:
            version_id = (connection.scalar(select(func.max(versions.c.id))) or 0) + 1
        self._write(self._path(version_id), weights)
        standing = {"training_version_id": version_id, "learned_revision_id": newest_revision_id}
        if outcome is not Outcome.REJECTED:
            standing["active_version_id"] = version_id
        with self._database.writing(background=True) as connection:
            connection.execute(
                insert(versions).values(
                    id=version_id,
                    recipe=recipe,
                    outcome=outcome,
                    figures=asdict(figures),
                    learned_from=pack(np.array(sorted(learned_from), np.int64)),
                    created_at=datetime.now(UTC),
                )
            )
            connection.execute(update(study).values(standing))
        return self.get(version_id)

    def owe(self, seconds: float) -> None:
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

    def _path(self, version_id: int) -> Path:
        return self._folder / f"version-{version_id:05d}.safetensors"

    def _write(self, path: Path, content: bytes) -> None:
        """The file is whole under its name before any row speaks of it."""
        unfinished = self._folder / "unfinished.tmp"
        try:
            self._folder.mkdir(exist_ok=True)
            with unfinished.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(path)
        except OSError as error:
            raise StorageError(f"The new model could not be saved: {error.strerror}.") from error


def _version(row: Row[Any], merges: Merges) -> Version:
    return Version(
        row.id,
        row.recipe | {"class_ids": [merges.get(k, k) for k in row.recipe["class_ids"]]},
        Outcome(row.outcome),
        Figures(**row.figures),
        row.created_at.replace(tzinfo=UTC),
    )
