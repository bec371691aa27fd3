"""A study's labelling guidelines: words and example pictures, for the study and for each class."""

import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image
from sqlalchemy import Connection, delete, func, insert, select, update

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.study.blindness import IS_ANSWERED, OPEN_RANDOM_CHECK, SPOT_CHECK
from dubito.study.catalogue.burned_in import BurnedInStatus
from dubito.study.db.database import Database
from dubito.study.db.schema import classes, examples, guidelines, images, items

WHOLE_STUDY = 0
"""In place of a class's id."""
MAX_GUIDELINE, MAX_CAPTION, MAX_EXAMPLES, MAX_PICTURE_SIDE = 10_000, 200, 100, 800
NO_ROOM = f"A study has at most {MAX_EXAMPLES} examples. Remove some first."
_JPEG_QUALITY = 90


@dataclass(frozen=True)
class ExampleSource:
    """The part of one of the study's images that an example shows."""

    image_id: int
    frame: int
    level0: Rect


@dataclass(frozen=True, kw_only=True)
class GuidelineExample:
    id: int
    class_id: int
    caption: str
    source: ExampleSource | None
    is_public: bool
    may_show_name: bool
    """Whether its image may have a name in its pixels, and nobody has looked."""


@dataclass(frozen=True, kw_only=True)
class NewExample:
    class_id: int
    rgb: np.ndarray
    caption: str = ""
    source: ExampleSource | None = None
    fingerprint: str = ""
    """Of a picture file, which may be one of the study's images."""


@dataclass(frozen=True, kw_only=True)
class Guidelines:
    texts: dict[int, str] = field(default_factory=dict)
    """By class id. A class that was merged keeps its own, so that the merge can be undone."""
    examples: tuple[GuidelineExample, ...] = ()
    is_public: bool = False
    """Whether their writer has said that the words name nobody."""
    withheld: int = 0
    """How many more examples there are, which would give away a blind answer that waits."""


@dataclass(frozen=True, kw_only=True)
class GuidelineChanges:
    is_public: bool
    """It holds for all the words, and for the examples in `captions` and `added`. False holds
    for the withheld examples too."""
    texts: Mapping[int, str] = field(default_factory=dict)
    captions: Mapping[int, str] = field(default_factory=dict)
    removed: Sequence[int] = ()
    """These two go by the examples' ids."""
    added: Sequence[NewExample] = ()


class StoredGuidelines:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, blind_ids: Collection[int] = ()) -> Guidelines:
        """Without the examples that show a waiting check, or one of the items `blind_ids`."""
        listed = [column for column in examples.c if column is not examples.c.picture]
        query = select(*listed, images.c.caption.label("text_in_image")).outerjoin(images)
        with self._database.reading(background=True) as connection:
            texts = connection.execute(select(guidelines)).all()
            rows = connection.execute(query.order_by(examples.c.id)).all()
            telling = _telling(connection, blind_ids) if rows else set()
        harmless = BurnedInStatus.NONE, BurnedInStatus.CLEARED
        shown = (
            GuidelineExample(
                id=row.id,
                class_id=row.class_id,
                caption=row.caption,
                source=_source_of(row),
                is_public=row.is_public,
                may_show_name=row.image_id is not None and row.text_in_image not in harmless,
            )
            for row in rows
            if row.id not in telling
        )
        return Guidelines(
            texts={row.class_id: row.text for row in texts},
            examples=tuple(shown),
            is_public=all(row.is_public for row in texts),
            withheld=len(telling),
        )

    def picture(self, example_id: int, blind_ids: Collection[int] = ()) -> bytes | None:
        """As JPEG. None if it has gone, or `read` leaves it out."""
        with self._database.reading(background=True) as connection:
            if _telling(connection, blind_ids, example_id):
                return None
            return connection.scalar(select(examples.c.picture).where(examples.c.id == example_id))

    def has_private_parts(self) -> bool:
        with self._database.reading(background=True) as connection:
            private = (select(t.c.class_id).where(~t.c.is_public) for t in (guidelines, examples))
            return any(connection.scalar(query.limit(1)) is not None for query in private)

    def change(self, changes: GuidelineChanges) -> None:
        """All of them or none."""
        texts = {k: _plain(text, MAX_GUIDELINE, "guideline") for k, text in changes.texts.items()}
        _require_room(len(changes.added))
        pictures = [_as_jpeg(example.rgb) for example in changes.added]
        public = {"is_public": changes.is_public}
        with self._database.writing() as connection:
            named = {*texts, *(example.class_id for example in changes.added)}
            if named - {WHOLE_STUDY, *connection.scalars(select(classes.c.id))}:
                raise DubitoError("That is no class of this study.")
            connection.execute(delete(guidelines).where(guidelines.c.class_id.in_(texts)))
            for class_id, text in texts.items():
                if text:
                    values = {"class_id": class_id, "text": text}
                    connection.execute(insert(guidelines).values(values | public))
            connection.execute(update(guidelines).values(public))
            if not changes.is_public:
                connection.execute(update(examples).values(public))
            stored = set(connection.scalars(select(examples.c.id)))
            removed = stored.intersection(changes.removed)
            _require_room(len(stored) - len(removed) + len(pictures))
            connection.execute(delete(examples).where(examples.c.id.in_(removed)))
            for example_id in stored.intersection(changes.captions):
                own = update(examples).where(examples.c.id == example_id)
                connection.execute(own.values(_caption(changes.captions[example_id]) | public))
            for example, picture in zip(changes.added, pictures, strict=True):
                row = _caption(example.caption) | public | _source_columns(connection, example)
                connection.execute(
                    insert(examples).values(class_id=example.class_id, picture=picture, **row)
                )


def picture_of(jpeg: bytes) -> np.ndarray | None:
    """An example's uint8 RGB. None if it is damaged."""
    try:
        with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as picture:
            is_small = max(picture.size) <= MAX_PICTURE_SIDE
            return np.array(picture.convert("RGB")) if is_small else None
    except (OSError, Image.DecompressionBombError):
        return None


def _telling(connection: Connection, blind_ids: Collection[int], only_id: int = 0) -> set[int]:
    """The examples that overlap an item which waits, or that come from a copy of its picture."""
    own, other, cut = images.alias("shown"), images.alias("other"), examples.c
    first_id = func.coalesce(own.c.copy_of, own.c.id)
    overlaps = (
        (items.c.frame == cut.frame)
        & (items.c.x < cut.x + cut.width)
        & (items.c.y < cut.y + cut.height)
        & (cut.x < items.c.x + items.c.width)
        & (cut.y < items.c.y + items.c.height)
    )
    waits = OPEN_RANDOM_CHECK | (SPOT_CHECK & ~IS_ANSWERED)
    query = (
        select(cut.id, items.c.id.label("item_id"), waits.label("waits"))
        .join_from(examples, own, own.c.id == cut.image_id)
        .join(other, (other.c.id == first_id) | (other.c.copy_of == first_id))
        .join(items, (items.c.image_id == other.c.id) & ((other.c.id != own.c.id) | overlaps))
    )
    query = query.where(cut.id == only_id) if only_id else query
    blind = set(blind_ids)
    rows = connection.execute(query if blind else query.where(waits))
    return {row.id for row in rows if row.waits or row.item_id in blind}


def _source_of(row: Any) -> ExampleSource | None:
    level0 = Rect(row.x, row.y, row.width, row.height)
    return ExampleSource(row.image_id, row.frame, level0) if row.image_id else None


def _source_columns(connection: Connection, example: NewExample) -> dict[str, int]:
    source = example.source
    is_its = images.c.fingerprint == example.fingerprint
    is_its = images.c.id == source.image_id if source else is_its
    image = connection.execute(select(images).where(is_its).order_by(images.c.id)).first()
    if image is None:
        if source is not None:
            raise DubitoError("The image of that example is no longer in the study.")
        return {}
    bounds = Rect(0, 0, image.width, image.height)
    level0, frame = (source.level0.clipped(bounds), source.frame) if source else (bounds, 0)
    if not (level0.area and 0 <= frame < image.frames):
        raise DubitoError("That example shows no part of its image.")
    return {"image_id": image.id, "frame": frame, **vars(level0)}


def _as_jpeg(rgb: np.ndarray) -> bytes:
    """It is made from the pixels alone, so nothing else of a file comes with it."""
    is_rgb = rgb.dtype == np.uint8 and rgb.ndim == 3 and rgb.shape[2] == 3 and rgb.size
    if not is_rgb or max(rgb.shape) > MAX_PICTURE_SIDE:
        raise DubitoError(f"An example is a picture of at most {MAX_PICTURE_SIDE} pixels a side.")
    content = io.BytesIO()
    Image.fromarray(rgb).save(content, "JPEG", quality=_JPEG_QUALITY, subsampling=0)
    return content.getvalue()


def _require_room(count: int) -> None:
    if count > MAX_EXAMPLES:
        raise DubitoError(NO_ROOM)


def _caption(text: str) -> dict[str, str]:
    return {"caption": " ".join(_plain(text, MAX_CAPTION, "caption").split())}


def _plain(text: str, limit: int, what: str) -> str:
    if len(text) > limit:
        raise DubitoError(f"A {what} has at most {limit:,} characters, and one has {len(text):,}.")
    return text.encode(errors="replace").decode().strip()
