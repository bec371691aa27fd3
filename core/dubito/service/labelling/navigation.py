"""Finding the item to open, as its rater may see it."""

from dubito.geometry import Rect
from dubito.scoring.graded_prediction import classes_by_stain, grading_stamp
from dubito.service.session import Session
from dubito.study.caches.mosaic import Coverage, Mosaic
from dubito.study.records import Check, Item, StoredImage
from dubito.study.vocabulary import Origin, SelectionReason

_NEAREST = 9

__all__ = [
    "Coverage",
    "Mosaic",
    "drop_outdated_grades",
    "is_open_check",
    "item_at",
    "item_for_rater",
    "item_near",
    "make_item",
    "middle_item",
    "mosaic_around",
    "slices",
]


def item_for_rater(
    session: Session,
    item_id: int,
    rater: str,
    as_second_opinion: bool = False,
    check: Check | None = None,
) -> Item | None:
    """None if it has gone. A second opinion that the rater has begun always goes on as one.

    One that they have given opens with their own answer and still hides the others, until the item
    is settled. `check` is one that they have just drawn, and go back to.
    """
    item = next(iter(session.study.items.several([item_id])), None)
    if item is None:
        return None
    if check is not None:
        return session.study.checks.reopened(item, check)
    is_begun = item.second_rater == rater
    if not (is_begun or (as_second_opinion and item.revision_id)):
        return item
    history = session.study.labels.history(item.id)
    own = [
        r for r in history if r.rater == rater and r.origin not in (Origin.MODEL, Origin.PREDICTED)
    ]
    given_id = next((r.id for r in own if r.is_opinion and r.id != item.revision_id), None)
    is_settled = any(
        r.id == item.revision_id and r.choice is SelectionReason.SETTLED for r in history
    )
    if is_begun or (not is_settled and (given_id or not own)):
        return item.for_second_opinion(rater, given_id)
    return item


def middle_item(session: Session, image_id: int) -> Item:
    ids = session.study.items.ids_of_image(image_id)
    return session.study.items.get(ids[len(ids) // 2])


def mosaic_around(session: Session, item: Item) -> Mosaic | None:
    """The labels and predictions of its frame's fields. None if the frame is one item."""
    grid = item.image.grid
    return Mosaic(session.study, item.image.id, item.frame, grid) if grid else None


def drop_outdated_grades(session: Session, item: Item) -> None:
    """From the maps of its frame's fields, if the scoring view would now grade them otherwise."""
    study, image = session.study, item.image
    if study.writable and image.grid and classes_by_stain(study):
        stamp = grading_stamp(study, study.slides.touching(image.id, item.frame, image.bounds))
        ids = (each.id for each in study.items.of_image(image.id) if each.frame == item.frame)
        study.maps.keep_only_if(stamp, f"{image.id}-{item.frame}", ids)


def item_near(session: Session, image_id: int, frame: int, xy: tuple[float, float]) -> Item | None:
    """The one at a level-0 point, or the nearest, that is no check waiting for a blind answer."""
    for item_id in session.study.items.nearest(image_id, frame, xy, _NEAREST):
        if not is_open_check(item := session.study.items.get(item_id)):
            return item
    return None


def is_open_check(item: Item) -> bool:
    shown = item.as_check()
    return shown.is_blind and shown.revision_id is None


def slices(session: Session, item: Item) -> list[int]:
    """The items of a scan that is stored one slice to a file, in order; else none."""
    return session.study.items.slices(item)


def item_at(session: Session, image_id: int, frame: int, level0: Rect) -> Item | None:
    return session.study.items.at(image_id, frame, level0)


def make_item(session: Session, image: StoredImage, frame: int, level0: Rect) -> None:
    """Of a field or a frame that was passed over when its image was cut."""
    session.study.tiler.ensure_items(image, [(frame, level0)])
    session.items_changed()
