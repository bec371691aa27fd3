"""Telling apart the images that share a file name."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from sqlalchemy import func, select

from dubito.study.db.database import Database
from dubito.study.db.schema import images
from dubito.study.records import StoredImage
from dubito.text import folded

K = TypeVar("K", bound=Hashable)


class Namesakes:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: tuple[object, Mapping[int, int]] = None, {}

    def depths(self) -> Mapping[int, int]:
        """By image id: how many folders it takes to tell it from its namesakes, if it has any."""
        state = select(func.count(), func.max(images.c.id), func.total(func.length(images.c.path)))
        query = select(images.c.id, images.c.path)
        with self._database.reading(background=True) as connection:
            if (now := tuple(connection.execute(state).one())) == self._known[0]:
                return self._known[1]
        rows = self._database.rows_by(query, images.c.id)
        each = distinct_depths({row.id: row.path.split("/") for row in rows})
        depths = {image_id: depth for image_id, depth in each.items() if depth}
        self._known = now, depths
        return depths


def distinct_depths(paths: Mapping[K, Sequence[str]]) -> dict[K, int]:
    """How many folders it takes to tell each path from all others, in any letter case.

    No folder would so part paths that differ only in letter case, so their spelling must do.
    """
    depths: dict[K, int] = {}
    waiting, depth = list(paths), 0
    while waiting:
        alike = defaultdict[str, list[K]](list)
        for key in waiting:
            alike[folded("/".join(paths[key][-1 - depth :]))].append(key)
        for keys in alike.values():
            are_apart = len(keys) == 1 or _differ_in_case([paths[key] for key in keys], depth)
            depths |= {key: depth for key in keys if are_apart or depth + 1 >= len(paths[key])}
        waiting, depth = [key for key in waiting if key not in depths], depth + 1
    return depths


def _differ_in_case(paths: Sequence[Sequence[str]], depth: int) -> bool:
    """In nothing else, and within so many folders of their ends."""
    first = folded("/".join(paths[0]))
    if any(folded("/".join(path)) != first for path in paths):
        return False
    return len({tuple(path[-1 - depth :]) for path in paths}) == len(paths)


def file_name(image: StoredImage, depths: Mapping[int, int]) -> str:
    """The bare name where no other image has it. Else its whole name, and more if need be."""
    if image.id not in depths:
        return image.path.name
    return image.name_with(max(image.folder_depth, depths[image.id]))
