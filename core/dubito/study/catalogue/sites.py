"""The site, such as a hospital or a laboratory, that a table gives for each image."""

from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, select, update

from dubito.study.db.database import Database
from dubito.study.db.schema import images, items


class Sites:
    def __init__(self, database: Database) -> None:
        self._database = database

    def store(self, by_image: Mapping[int, str]) -> None:
        """Other images keep the site that they have."""
        if not by_image:
            return
        change = update(images).where(images.c.id == bindparam("image"))
        with self._database.writing(background=True) as connection:
            connection.execute(change, [{"image": k, "site": site} for k, site in by_image.items()])

    def by_image(self) -> dict[int, str]:
        query = select(images.c.id, images.c.site).where(images.c.site.is_not(None))
        with self._database.reading(background=True) as connection:
            return {row.id: row.site for row in connection.execute(query.order_by(images.c.id))}

    def of_items(self, item_ids: Sequence[int]) -> list[str]:
        """Blank for an item that has none."""
        query = select(items.c.id, images.c.site).join_from(items, images)
        found = {row.id: row.site for row in self._database.rows_in(query, items.c.id, item_ids)}
        return [found.get(item_id) or "" for item_id in item_ids]
