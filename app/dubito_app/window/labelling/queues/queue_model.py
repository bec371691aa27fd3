"""A queue as a Qt model. It holds only ids, and reads the rows that are looked at."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from dubito.service import queues
from dubito.service.session import Session
from dubito.study.records import Item
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE

Index = QModelIndex | QPersistentModelIndex
PAGE = 20
_MAX_KEPT = 2000


class QueueModel(QAbstractListModel):
    def __init__(self, parent: QObject, session: Session) -> None:
        super().__init__(parent)
        self.session = session
        self.ids: list[int] = []
        self.namesake_depths: Mapping[int, int] = {}
        self._items: dict[int, Item] = {}

    def set_ids(self, ids: list[int]) -> None:
        if ids == self.ids:
            self.forget(None)
            return
        self.beginResetModel()
        self.ids, self._items = ids, {}
        self.endResetModel()

    def forget(self, item_ids: Collection[int] | None) -> None:
        """Read these again, or all, when they are next looked at."""
        item_ids = list(self._items) if item_ids is None else item_ids
        if [self._items.pop(item_id) for item_id in item_ids if item_id in self._items]:
            self.dataChanged.emit(self.index(0), self.index(len(self.ids) - 1))

    def item(self, row: int) -> Item | None:
        """None for an item that has gone since the list was made."""
        if self.ids[row] not in self._items:
            if len(self._items) > _MAX_KEPT:
                self._items.clear()
            page = [item_id for item_id in self.ids[row : row + PAGE] if item_id not in self._items]
            self._items.update({item.id: item for item in queues.items(self.session, page)})
        return self._items.get(self.ids[row])

    def row_of(self, item_id: int | None) -> int | None:
        return self.ids.index(item_id) if item_id in self.ids else None

    def after(self, item_id: int | None, wrap: bool) -> Iterator[Item]:
        """The items below this one, or from the top if it is not listed."""
        row = self.row_of(item_id)
        below = range(0 if row is None else row + 1, len(self.ids))
        return filter(None, map(self.item, chain(below, range(row or 0) if wrap else ())))

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.ids)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        named = role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole)
        if (named or role == Qt.ItemDataRole.ToolTipRole) and (item := self.item(index.row())):
            where = PRIVACY_MODE.name(item) if named or PRIVACY_MODE.is_on else item.path
            return str(where) if named else theme.tooltip(f"{where}\nSplit: {item.split}")
        return None
