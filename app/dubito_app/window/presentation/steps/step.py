"""What a step of a tour is, and what all steps need."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from math import exp, log
from typing import Generic, TypeVar

from PySide6.QtWidgets import QWidget

from dubito.steps import Progress
from dubito.study.records import Item
from dubito_app.viewer.view_box import Pose
from dubito_app.window.actions.actions import Actions
from dubito_app.window.presentation.layout import PresenterLayout
from dubito_app.window.study_view import StudyView
from dubito_app.workers import Pool, close_pools

T = TypeVar("T")
V = TypeVar("V", bound=StudyView)
Waits = Generator[str | None, None, T]
"""It yields what it waits for, or None while the step's own words hold."""
_GLIDE_FRAMES = 10


@dataclass
class TourNotes:
    """What the steps of one tour tell each other."""

    demo: str | None
    showpiece_id: int | None = None
    """The item on which the model's answer is shown first."""
    earlier_id: int | None = None
    taught_before: set[int] | None = None
    """These two are the version in use and the items with a label, when teaching began."""
    filled_in: set[int] = field(default_factory=set)
    overruled: set[int] = field(default_factory=set)
    """The items for which the demo's own labels gave the answer, and replaced the audience's."""


class Step(Generic[V]):
    """`play` arranges the screen, and `words` describes it, afresh for every frame.

    Words that end in an ellipsis say what is being waited for.
    """

    title: str
    takes_answers = False

    def __init__(self, view: V, layout: PresenterLayout, actions: Actions, notes: TourNotes):
        self.view, self.layout, self.actions, self.notes = view, layout, actions, notes
        self.session, self.canvas, self.loop = view.session, view.canvas, view.loop_bridge
        self._pool = Pool(view, threads=1)
        self._is_over = False

    @property
    def page(self) -> str | None:
        """Of the presenter's column. It is turned to whenever this changes."""
        return None

    @property
    def picture(self) -> QWidget:
        return self.layout.exhibit or self.view.image_area

    def play(self) -> Waits[None]:
        yield None

    def words(self) -> str:
        raise NotImplementedError

    def end(self) -> None:
        self._is_over = True
        self.loop.loop.suspend(False)
        self._pool.close()
        self._pool.deleteLater()
        self.show_exhibit(None)

    def show_exhibit(self, exhibit: QWidget | None) -> None:
        if (earlier := self.layout.exhibit) is not None:
            close_pools(earlier)
        self.layout.show_exhibit(exhibit)

    def computed(self, waiting: str | None, work: Callable[[Progress], T]) -> Waits[T]:
        """In the background. The work is told to stop when the step ends."""
        shown = [""]

        def report(done: int, total: int) -> bool:
            shown[0] = f" ({done:,} of {total:,})"
            return not self._is_over

        future = self._pool.run(lambda: work(report), lambda _: None)
        while not future.done():
            yield waiting and f"{waiting}{shown[0]}…"
        return future.result()

    def glide(self, start: Pose, start_item: Item | None) -> Waits[None]:
        """To the view that has just been set, from one of the same image."""
        item, end = self.canvas.item, self.canvas.pose
        if not (item and start_item and item.image.id == start_item.image.id) or start == end:
            return
        for frame in range(1, _GLIDE_FRAMES + 1):
            share = frame / _GLIDE_FRAMES
            zoom = exp(log(start.zoom) + share * log(end.zoom / start.zoom))
            left = (1 - share) * min(1, start.zoom / zoom)  # So the goal stays in view.
            centre = end.centre + (start.centre - end.centre) * left
            self.canvas.take_pose(Pose(centre, zoom, end.angle))
            yield "Moving the view…"

    def image_trouble(self) -> str | None:
        """Why no image is to be seen."""
        if (item := self.canvas.item) is None:
            return "No image is open."
        if item.image.file in self.canvas.pictures.failures:
            return "This image cannot be shown."
        return None if self.canvas.pyramid.drawn else "Waiting for the image…"

    def heat_in_words(self) -> str:
        if (heatmap := self.canvas.legend.heatmap) is None:
            return "The heatmap is hidden. Press {heatmap} to show it."
        return (
            f"The green hatching is the heatmap, from {heatmap.low.lower()} to "
            f"{heatmap.high.lower()}, on one scale for every image."
        )


def sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


def objects_in_words(count: int, are_nuclei: bool) -> str:
    one, many = ("nucleus", "nuclei") if are_nuclei else ("object", "objects")
    return f"{count:,} {one if count == 1 else many}"
