"""Keeping a study's images found: those that have moved, and those that have changed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import delete, select, update

from dubito.errors import UnreadableFileError
from dubito.images.files import find_files, open_image
from dubito.images.identity import CHANGED, ImageFile
from dubito.steps import Progress, unwatched
from dubito.study.cases.audits import forget_audits
from dubito.study.cases.detections import forget_image
from dubito.study.catalogue import removal
from dubito.study.catalogue.catalogue import Catalogue
from dubito.study.catalogue.image_rows import (
    depth_after_move,
    file_columns,
    require_unchanged,
    shared_ending,
)
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import (
    attempt_items,
    frozen,
    images,
    items,
    looks,
    scores,
    signatures,
)
from dubito.study.records import Problem, StoredImage


@dataclass(frozen=True)
class BrokenLinks:
    missing: list[StoredImage]
    changed: list[StoredImage]

    def __bool__(self) -> bool:
        return bool(self.missing or self.changed)

    def problems(self) -> list[Problem]:
        return [
            *(Problem(image.path, "The file is not there.") for image in self.missing),
            *(Problem(image.path, CHANGED) for image in self.changed),
        ]


class Links:
    def __init__(self, database: Database, folder: Path, catalogue: Catalogue) -> None:
        self._database = database
        self._folder = folder
        self._catalogue = catalogue

    def broken(self) -> BrokenLinks:
        found = BrokenLinks([], [])
        for image in self._catalogue.each_image():
            try:
                require_unchanged(image)
            except UnreadableFileError:
                (found.changed if image.path.exists() else found.missing).append(image)
        return found

    def relink(self, paths: Sequence[Path], progress: Progress = unwatched) -> int:
        """Look under `paths` for the content of each broken image, whatever its name is now."""
        broken = self.broken()
        sought: dict[int, list[StoredImage]] = defaultdict(list)
        for image in (*broken.missing, *broken.changed):
            sought[image.file.size_bytes].append(image)
        taken = {image.path for image in self._catalogue.images()}
        candidates = {
            file.resolve(): len(file.relative_to(top).parts[:-1])
            for top in (paths if sought else ())
            for file in find_files([top])
        }
        found: dict[int, dict[str, Any]] = {}
        for done, (path, depth) in enumerate(candidates.items()):
            if not progress(done, len(candidates)):
                break
            try:
                if path in taken or path.stat().st_size not in sought:
                    continue
                file = ImageFile.at(path)
            except (OSError, UnreadableFileError):
                continue
            same = [i for i in sought[file.size_bytes] if i.file.fingerprint == file.fingerprint]
            if same:
                image = max(same, key=lambda copy: shared_ending(copy, path))
                sought[file.size_bytes].remove(image)
                kept_depth = depth_after_move(image, path, depth)
                found[image.id] = file_columns(file, self._folder, kept_depth)
                taken.add(path)
        for chunk in in_chunks(list(found.items())):
            with self._database.writing(background=True) as connection:
                for image_id, values in chunk:
                    connection.execute(update(images).where(images.c.id == image_id).values(values))
        return len(found)

    def remove(self, chosen: Sequence[StoredImage]) -> list[Problem]:
        """Take images out of the study, but none that has been worked on. The files stay."""
        return removal.remove(self._database, chosen)

    def accept_changes(self) -> list[Problem]:
        """Take changed files as they are now. Their labels are kept, and their scores are not."""
        problems = []
        for image in self.broken().changed:
            try:
                self._accept(image)
            except UnreadableFileError as error:
                problems.append(Problem(image.path, str(error)))
        return problems

    def _accept(self, image: StoredImage) -> None:
        info = open_image(image.path).info
        if (info.bounds, info.frames) != (image.bounds, image.frames):
            raise UnreadableFileError(
                "It now has another size, so its labels cannot fit. Put the earlier file back, "
                "or remove the image from the study."
            )
        values = file_columns(ImageFile.at(image.path), self._folder, image.folder_depth)
        values |= {"channels": info.channels, "caption": None}
        with self._database.writing(background=True) as connection:
            connection.execute(update(images).where(images.c.id == image.id).values(values))
            connection.execute(delete(signatures).where(signatures.c.image_id == image.id))
            theirs = select(items.c.id).where(items.c.image_id == image.id)
            for table in (scores, attempt_items, frozen, looks):
                connection.execute(delete(table).where(table.c.item_id.in_(theirs)))
            forget_image(connection, image.id)
            forget_audits(connection, image.id)
