"""Telling apart the images that share a file name."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import func, select

from dubito.study.database import Database
from dubito.study.records import StoredImage
from dubito.study.schema import images


class Namesakes:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: tuple[object, Mapping[int, int]] = None, {}

    def depths(self) -> Mapping[int, int]:
        """By image id: how many folders it takes to tell it from its namesakes, if it has any."""
        state = select(func.count(), func.max(images.c.id), func.total(func.length(images.c.path)))
        query = select(images.c.id, images.c.search_name, images.c.path)
        with self._database.reading(background=True) as connection:
            if (now := tuple(connection.execute(state).one())) == self._known[0]:
                return self._known[1]
            rows = connection.execute(query).all()
        by_name: dict[str, dict[int, list[str]]] = defaultdict(dict)
        for image_id, name, path in rows:
            by_name[name.rpartition("/")[2]][image_id] = path.split("/")
        depths: dict[int, int] = {}
        for paths in by_name.values():
            if len(paths) == 1:
                continue
            depth = 0
            while len({tuple(parts[-1 - depth :]) for parts in paths.values()}) < len(paths):
                depth += 1
            depths |= dict.fromkeys(paths, depth)
        self._known = now, depths
        return depths


def file_name(image: StoredImage, depths: Mapping[int, int]) -> str:
    """The bare name where no other image has it. Else its whole name, and more if need be."""
    if image.id not in depths:
        return image.path.name
    return image.name_with(max(image.folder_depth, depths[image.id]))
