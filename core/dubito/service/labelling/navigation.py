"""Finding the item to open, as its rater may see it."""

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.service.labelling.answers import stored_work
from dubito.service.session import Session
from dubito.service.team.visibility import as_seen, seen_items
from dubito.service.use_case import Access, use_case
from dubito.service.viewing.lines import lines_on
from dubito.service.viewing.placements import angle_of
from dubito.study.labels.stored_drafts import DraftKey
from dubito.study.records import Check, Item
from dubito.study.vocabulary import Origin, SelectionReason

_NEAREST = 9


@use_case(access=Access.OF_ITEM)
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
    return (
        item and as_seen(session, [_for_rater(session, item, rater, as_second_opinion, check)])[0]
    )


def item_to_open(
    session: Session, item_id: int, rater: str, as_second_opinion: bool, check: Check | None = None
) -> Item | None:
    """As `item_for_rater`. A laptop then has all that opening it takes, and waits no more."""
    item = item_for_rater(session, item_id, rater, as_second_opinion, check)
    if item is not None and session.is_remote:
        stored_work(session, DraftKey.of(item))
        lines_on(session, item)
        angle_of(session, item.image)
        slices(session, item)
    return item


def _for_rater(
    session: Session, item: Item, rater: str, as_second_opinion: bool, check: Check | None
) -> Item:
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


@use_case()
def middle_item(session: Session, image_id: int) -> Item:
    if not (ids := session.study.items.ids_of_image(image_id)):
        raise DubitoError("That image is no longer in the study.")
    return seen_items(session, [ids[len(ids) // 2]])[0]


@use_case()
def item_near(session: Session, image_id: int, frame: int, xy: tuple[float, float]) -> Item | None:
    """The one at a level-0 point, or the nearest, that is no check waiting for a blind answer."""
    nearest = seen_items(session, session.study.items.nearest(image_id, frame, xy, _NEAREST))
    return next((item for item in nearest if not is_open_check(item)), None)


def is_open_check(item: Item) -> bool:
    shown = item.as_check()
    return shown.is_blind and shown.revision_id is None


def slices(session: Session, item: Item) -> list[int]:
    """The items of a scan that is stored one slice to a file, in order; else none."""
    return slices_with(session, item.id) if item.image.stack else []


@use_case(access=Access.KEPT)
def slices_with(session: Session, item_id: int) -> list[int]:
    items = session.study.items
    return [k for item in items.several([item_id]) for k in items.slices(item)]


@use_case()
def item_at(session: Session, image_id: int, frame: int, level0: Rect) -> Item | None:
    item = session.study.items.at(image_id, frame, level0)
    return item and as_seen(session, [item])[0]


@use_case(access=Access.CHANGE, deed="made an item of a field that was passed over")
def make_item(session: Session, image_id: int, frame: int, level0: Rect) -> None:
    """Of a field or a frame that was passed over when its image was cut."""
    image = session.study.catalogue.image(image_id)
    fields = image.grid.fields(Rect(level0.x, level0.y, 1, 1)) if image.grid else [image.bounds]
    if not 0 <= frame < image.frames or level0 not in fields:
        raise DubitoError("That is no field of the image.")
    session.study.tiler.ensure_items(image, [(frame, level0)])
    session.items_changed()
