"""Steps that show items with the model's answers: the image, its heatmap, and the queue."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from dubito.demo.answers import has_been_taught
from dubito.demo.catalogue import DEMOS
from dubito.learning.events import Activity
from dubito.service import presenting
from dubito.study.records import Item, ItemScore
from dubito.study.vocabulary import Outcome, Status, View
from dubito_app.messages import counted
from dubito_app.viewer.heatmaps import ACTIVATION_MAPS
from dubito_app.window.labelling.segment.workspace import MaskWorkspace
from dubito_app.window.labelling.whole_image.workspace import WholeImageWorkspace
from dubito_app.window.presentation.layout import ANSWER, QUEUE
from dubito_app.window.presentation.pictures import answer_in_words
from dubito_app.window.presentation.steps.step import Step, Waits, objects_in_words, sentences

_CANDIDATES = 5
_LEAST_OUTLINED = 0.01
"""A field with less of it outlined is as good as empty."""
_TISSUE_FIELDS = 3
_ROWS_IN_SIGHT = 8
_MAKING_A_MODEL = Activity.STARTING, Activity.READING, Activity.TRAINING, Activity.CHECKING
_COARSE = "It is too coarse to outline a lesion, and need not be where a doctor looks."
_OF_EDGES = (
    "This simple model goes by edges, so it often marks the border or the body’s outline, and not "
    "disease."
)
_REHEARSED = "This demo has been taught before, so click Reset to begin afresh."
_UNFAMILIAR = (
    "This image is unlike those that the model learned from, so its confidence says little."
)


class ItemStep(Step[MaskWorkspace | WholeImageWorkspace]):
    @property
    def page(self) -> str | None:
        return QUEUE if isinstance(self.view, MaskWorkspace) else ANSWER

    @property
    def score(self) -> ItemScore | None:
        """Of the prediction on screen."""
        if isinstance(self.view, MaskWorkspace):
            shown = None if self.view.editor.is_blind else self.view.editor.shown
            return shown.prediction.score if shown else None
        prediction = self.view.editor.prediction
        return prediction.score if prediction else None

    def show_overlays(self, outlines: bool, heat: bool, labels: bool = False) -> None:
        """Where there is no model to show, labels take the place of its outlines."""
        if self.actions["hide"].isChecked():
            self.actions["hide"].trigger()
        if isinstance(self.view, WholeImageWorkspace):
            self.view.maps.visible.setChecked(heat)
            return
        panel, has_model = self.view.overlays, self.loop.active_id is not None
        panel.prediction.visible.setChecked(outlines)
        panel.heat.visible.setChecked(heat)
        panel.label.visible.setChecked(labels or (outlines and not has_model))

    def obstacle(self) -> str | None:
        """Why the model's answer is not to be seen."""
        editor, runner = self.view.editor, self.loop.runner
        if editor.item is None and self.view.queues.current.is_loading:
            return "Waiting for the queue…"
        if (trouble := self.image_trouble()) or editor.item is None:
            return trouble
        if editor.is_blind:
            return "This item is to be answered blind, so the model’s opinion is hidden."
        if editor.imported is not None:
            return "The answer on screen comes from an imported file."
        if self.score is not None:
            return None
        if runner.failure or any(p.path == editor.item.path for p in runner.unreadable):
            return "A problem keeps the model from answering."
        if self.loop.active_id is not None:
            return "Waiting for the model’s answer…"
        if self.view.counts.labelled and runner.working.activity in _MAKING_A_MODEL:
            return "Waiting for the first model, which is learning from the labels…"
        return "There is no model yet, so there is no prediction."

    def open_first_fit(self, candidates: Sequence[Item]) -> Waits[Item | None]:
        """The first that shows something and is familiar. Failing that, the best of them."""
        merits = {}
        for item in candidates:
            self.view.navigator.go_to(item.id)
            while (waiting := self.obstacle() or "").endswith("…"):
                yield waiting
            if self.view.editor.item is None or self.view.editor.item.id != item.id:
                return None  # The presenter has gone elsewhere.
            merits[item] = not self.image_trouble(), self._shows_something(), not self.is_unfamiliar
            if all(merits[item]):
                return item
        best = max(merits, key=merits.__getitem__, default=None)
        if best is not None:
            self.view.navigator.go_to(best.id)
        return best

    def open_showpiece(self) -> Waits[None]:
        while self.view.queues.current.is_loading:
            yield "Waiting for the queue…"  # Its head would open afterwards.
        if self.notes.showpiece_id is not None:
            self.view.navigator.go_to(self.notes.showpiece_id)
            return
        count = _CANDIDATES * (8 if (is_whole := isinstance(self.view, WholeImageWorkspace)) else 1)
        fullest = yield from self.computed(
            "Choosing an image", lambda _: presenting.fullest_items(self.session, count)
        )
        if is_whole:  # A label takes the place of the model's choice on screen.
            fullest.sort(key=lambda item: item.revision_id is not None)
        found = yield from self.open_first_fit(fullest[:_CANDIDATES])
        self.notes.showpiece_id = found.id if found else None

    def fit_of(self, item_ids: Sequence[int]) -> Waits[list[Item]]:
        work = partial(presenting.fit_to_show, self.session, item_ids, 8 * _CANDIDATES)
        found = yield from self.computed("Choosing an image", lambda _: work())
        return sorted(found, key=lambda k: (k.object_count == 0, k.unfamiliar, k.dhc is None))[
            :_CANDIDATES
        ]

    @property
    def is_unfamiliar(self) -> bool:
        return self.view.editor.is_unfamiliar and not self.view.editor.is_blind

    def answer_in_words(self) -> str:
        view, item = self.view, self.view.editor.item
        if isinstance(view, WholeImageWorkspace):
            found = view.editor.prediction
            return f"The model says {answer_in_words(self.session, found)}." if found else ""
        styles, shown = view.overlays.styles(), view.editor.shown
        if styles.hidden or not styles.prediction.visible or not (shown and item):
            return "The model’s outlines are hidden."
        where = "the framed field" if item.image.grid else "this image"
        if (count := shown.prediction.score.object_count) is None:
            return f"The model outlines {(shown.prediction.mask > 0).mean():.0%} of {where}."
        found_here = objects_in_words(count, self.session.settings.is_of_nuclei)
        return f"The model outlines {found_here} in {where}."

    def _shows_something(self) -> bool:
        shown = self.view.editor.shown if isinstance(self.view, MaskWorkspace) else None
        return shown is None or bool((shown.prediction.mask > 0).mean() >= _LEAST_OUTLINED)


class TheImage(ItemStep):
    title = "The image"
    _is_rehearsed = False

    def play(self) -> Waits[None]:
        demo = self.notes.demo if self.notes.taught_before is None else None
        self._is_rehearsed = demo is not None and has_been_taught(self.session, demo)
        self.show_overlays(outlines=True, heat=isinstance(self.view, MaskWorkspace))
        for waiting in self.open_showpiece():
            self.canvas.show_whole_image()  # A field opens close up, which later steps lead to.
            yield waiting
        self.canvas.show_whole_image()

    def words(self) -> str:
        counts, demo = self.view.counts, self.notes.demo
        if not counts.items:
            return "This study has no images yet."
        size = f"This study has {counted(counts.items, 'item')}, with {counts.labelled:,} labelled."
        about = sentences(DEMOS[demo].about if demo else size, _REHEARSED * self._is_rehearsed)
        if obstacle := self.obstacle():
            return sentences(about, obstacle)
        is_whole = isinstance(self.view, WholeImageWorkspace)
        said = self.answer_in_words() if is_whole or not self.canvas.legend.heatmap else None
        return sentences(about, said or self.heat_in_words())


class CloserToTissue(ItemStep):
    title = "Closer, to the tissue"

    def play(self) -> Waits[None]:
        start = self.canvas.pose, self.canvas.item
        self.show_overlays(outlines=False, heat=False)
        yield from self.open_showpiece()
        if item := self.canvas.item:
            margin = item.level0.height * (_TISSUE_FIELDS - 1) // 4
            self.canvas.show_place(item.level0.grown(margin).clipped(item.image.bounds))
            yield from self.glide(*start)

    def words(self) -> str:
        return self.image_trouble() or (
            "Dubito reads only the part that is on screen, so an image of any size opens at once. "
            "The mouse wheel zooms."
        )


class Outlines(ItemStep):
    title = "The outlines"

    def play(self) -> Waits[None]:
        start = self.canvas.pose, self.canvas.item
        self.show_overlays(outlines=True, heat=False)
        yield from self.open_showpiece()
        self.canvas.fit()
        yield from self.glide(*start)

    def words(self) -> str:
        active = self.loop.active
        is_untaught = active is not None and active.outcome in (Outcome.STARTER, Outcome.FROM_FILE)
        return self.obstacle() or sentences(
            self.answer_in_words(),
            "It has had no teaching in this study." * is_untaught,
            "Press {hide} to hide the outlines or bring them back.",
        )


class Heat(ItemStep):
    title = "The heatmap"

    def play(self) -> Waits[None]:
        self.show_overlays(outlines=False, heat=True)
        yield from self.open_showpiece()
        self.canvas.fit()

    def words(self) -> str:
        if obstacle := self.obstacle():
            return obstacle
        heatmap, view = self.canvas.legend.heatmap, self.view
        if isinstance(view, MaskWorkspace):
            meaning = "It shows a person where to look." * bool(heatmap)
        elif view.editor.prediction and view.editor.picked_id not in view.editor.prediction.maps:
            return view.maps.note.text()
        else:
            name = view.maps.subject.currentText()
            active = self.loop.active
            limit = _COARSE if active and active.config["sight"]["backbone"] else _OF_EDGES
            meaning = f"It marks what the model takes for signs of “{name}”. {limit}"
            meaning *= heatmap is not None and heatmap.key == ACTIVATION_MAPS[0].key
        return sentences(self.heat_in_words(), meaning)


class HeadOfQueue(ItemStep):
    title = "The least sure come first"
    from_the_end = False

    @property
    def page(self) -> str | None:
        """The queue goes by confidence, which says nothing of an unfamiliar image."""
        return ANSWER if self.is_unfamiliar else QUEUE

    def play(self) -> Waits[None]:
        review = self.view.queues.review
        self.show_overlays(outlines=True, heat=isinstance(self.view, MaskWorkspace))
        self.view.queues.show_view(View.ALL)
        while review.is_loading:
            yield "Sorting the queue…"
        ids = review.model.ids[:: -1 if self.from_the_end else 1]
        yield from self.open_first_fit((yield from self.fit_of(ids)))
        self.canvas.fit()
        height = None
        while True:
            if not (self._is_in_order() or review.is_loading):
                review.reload()
            if height != (height := review.table.height()):  # A long caption takes its room.
                review.table.scrollTo(review.table.currentIndex())
            yield None

    def words(self) -> str:
        review, item = self.view.queues.review, self.view.editor.item
        if self.view.queues.current is not review or review.filter().view is not View.ALL:
            return "Another list is showing. The Review queue puts the least sure items first."
        if not review.model.ids:
            return "No item is left to review, so the queue is empty."
        if (obstacle := self.obstacle()) or (score := self.score) is None or item is None:
            return obstacle or ""
        if self.is_unfamiliar:
            return _UNFAMILIAR
        if not self._is_in_order():
            return "Sorting the queue by the model’s new scores…"
        row, count = review.model.row_of(item.id), len(review.model.ids)
        place = "This item" if row is None else f"Number {row + 1:,} of {count:,} in the queue"
        is_whole = isinstance(self.view, WholeImageWorkspace)
        return sentences(
            f"{place} has a confidence (DHC) of {score.dhc:.3f}, out of 1.",
            self.answer_in_words() * is_whole,
            "A person begins at the top, with the least sure.",
            "The tour passes over fields that are mostly glass." * bool(row and item.image.grid),
        )

    def _is_in_order(self) -> bool:
        """Of the rows around the one in hand. Questions and blind items stand apart."""
        model, item = self.view.queues.review.model, self.view.editor.item
        row = model.row_of(item.id if item else None) or 0
        near = range(max(0, row - _ROWS_IN_SIGHT), min(len(model.ids), row + _ROWS_IN_SIGHT))
        listed = (k for k in map(model.item, near) if k and k.status is Status.OPEN)
        scores = [k.dhc for k in listed if k.dhc is not None and not k.hides_model]
        return all(above <= below for above, below in pairwise(scores))


class TailOfQueue(HeadOfQueue):
    title = "The surest come last"
    from_the_end = True
