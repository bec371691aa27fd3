"""Keeping a study's images found: those that have moved, and those that have changed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import delete, select, update

from dubito.errors import UnreadableFileError
from dubito.images.files import find_files, open_image
from dubito.images.identity import CHANGED, ImageFile
from dubito.steps import Progress, unwatched
from dubito.study.cases import WORKED_ON
from dubito.study.catalogue import Catalogue
from dubito.study.counts import forget_image
from dubito.study.database import Database, in_chunks
from dubito.study.image_rows import file_columns, require_unchanged
from dubito.study.layout import clear_items
from dubito.study.records import Problem, StoredImage
from dubito.study.schema import cases, frozen, images, items, looks, scores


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
        for image in self._catalogue.images():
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
        candidates = [file.resolve() for file in find_files(paths)] if sought else []
        found: dict[int, ImageFile] = {}
        for done, path in enumerate(candidates):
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
                image = min(same, key=lambda copy: copy.path.name != path.name)
                sought[file.size_bytes].remove(image)
                found[image.id] = file
                taken.add(path)
        for chunk in in_chunks(list(found.items())):
            with self._database.writing(background=True) as connection:
                for image_id, file in chunk:
                    moved = update(images).where(images.c.id == image_id)
                    connection.execute(moved.values(file_columns(file, self._folder)))
        return len(found)

    def remove(self, chosen: Sequence[StoredImage]) -> list[Problem]:
        """Take images out of the study, but none that has been worked on. The files stay."""
        problems = []
        for chunk in in_chunks(chosen, 50):
            with self._database.writing(background=True) as connection:
                for image in chunk:
                    scored = select(cases.c.id).where(cases.c.image_id == image.id, WORKED_ON)
                    if not connection.scalar(scored) and clear_items(connection, image.id):
                        connection.execute(delete(images).where(images.c.id == image.id))
                    else:
                        problems.append(
                            Problem(image.path, "Somebody has worked on it, so it stays.")
                        )
        return problems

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
        values = {**file_columns(ImageFile.at(image.path), self._folder), "channels": info.channels}
        with self._database.writing(background=True) as connection:
            connection.execute(update(images).where(images.c.id == image.id).values(values))
            theirs = select(items.c.id).where(items.c.image_id == image.id)
            for table in (scores, frozen, looks):
                connection.execute(delete(table).where(table.c.item_id.in_(theirs)))
            forget_image(connection, image.id)
