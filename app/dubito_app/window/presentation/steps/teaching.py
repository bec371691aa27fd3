"""Steps in which a demo's model is taught, and an earlier version is set beside the one in use."""

from functools import partial
from itertools import islice

from dubito.demo.answers import answer_truly, can_answer, overrule
from dubito.demo.catalogue import XRAY_DEMO
from dubito.evaluation.version_comparison import Comparison
from dubito.learning.events import Activity
from dubito.learning.task import NO_LABELS
from dubito.reports import comparison_text
from dubito.service import evaluation, presenting, queues
from dubito.study.vocabulary import Outcome, Split
from dubito_app.messages import counted
from dubito_app.window.labelling.segment.workspace import MaskWorkspace
from dubito_app.window.presentation.comparison import comparison_view
from dubito_app.window.presentation.layout import ANSWER, LEARNING
from dubito_app.window.presentation.steps.items import ItemStep
from dubito_app.window.presentation.steps.step import Waits, sentences

ANSWERS = 3
_COMPARED = 2
_AT_ONCE = 10


class TeachingStep(ItemStep):
    _counted: tuple[object, int] = None, 0

    def note_beginning(self) -> None:
        if self.notes.taught_before is None:
            self.notes.taught_before = presenting.taught_items(self.session)
        self.notes.earlier_id = self.notes.earlier_id or self.loop.active_id

    @property
    def answers(self) -> int:
        """Those that teach, since teaching began."""
        if self._counted[0] != self.view.counts:
            self._counted = self.view.counts, len(self.answered_ids())
        return self._counted[1]

    def answered_ids(self) -> set[int]:
        return presenting.taught_items(self.session) - (self.notes.taught_before or set())


class Teaching(TeachingStep):
    title = "Teach it"
    takes_answers = True

    @property
    def page(self) -> str | None:
        return LEARNING if isinstance(self.view, MaskWorkspace) else ANSWER

    def play(self) -> Waits[None]:
        self.note_beginning()
        is_mask, queue = isinstance(self.view, MaskWorkspace), self.view.queues.label
        self.show_overlays(outlines=True, heat=is_mask, labels=True)
        self.view.queues.setCurrentWidget(queue)
        while queue.is_loading:
            yield "Waiting for the queue…"
        self.layout.show_page(self.page or ANSWER)
        if not self.view.editor.touched:
            yield from self.open_first_fit((yield from self.fit_of(queue.model.ids)))
        self.canvas.fit()
        if is_mask:
            self.actions["brush"].trigger()

    def words(self) -> str:
        item, so_far = self.view.editor.item, f"Answers so far: {self.answers:,}."
        if item is not None and item.split is not Split.TRAIN:
            return f"{so_far} This item only tests the model. Press {{skip}} to skip it."
        if obstacle := self.obstacle():
            return sentences(so_far, obstacle)
        if isinstance(self.view, MaskWorkspace):
            how = (
                f"Correct {ANSWERS} fields. Press {{delete}} to delete wrong outlines, {{brush}} "
                "to paint missing ones, and Enter to accept."
            )
        elif self.session.settings.exclusive:
            how = f"Ask the audience about {ANSWERS} images, and press the key of each answer."
        else:
            how = f"Correct the findings of {ANSWERS} images with their keys, and press Enter."
        way_out = "If nobody knows, go on, and the physicians’ labels answer."
        return sentences(how, so_far, way_out * (self.notes.demo == XRAY_DEMO))


class PhysiciansAnswer(TeachingStep):
    """Only the X-ray demo comes with labels. They check and complete the audience's answers."""

    title = "The physicians check"
    total, queue = ANSWERS, staticmethod(queues.label_queue)

    def play(self) -> Waits[None]:
        self.note_beginning()
        self.show_overlays(outlines=False, heat=False)
        if overruled := overrule(self.session, self.answered_ids()):
            self.notes.overruled |= overruled
            self.view.labelled_elsewhere()
            self.view.navigator.go_to(max(overruled))
        while self.view.queues.current.is_loading:
            yield "Waiting for the queue…"
        self.loop.loop.suspend(True)
        listed = self.queue(self.session, queues.Filter())[: 2 * self.total]
        waiting = (k for k in queues.items(self.session, listed) if can_answer(self.session, k))
        while chosen := list(islice(waiting, min(_AT_ONCE, max(0, self.total - self.answers)))):
            for item in chosen:
                answer_truly(self.session, item)
                self.notes.filled_in.add(item.id)
            self.view.labelled_elsewhere()
            self.view.navigator.go_to(chosen[-1].id)
            yield f"{self.words()} Adding the next…"
        self.loop.loop.suspend(False)

    def words(self) -> str:
        given, overruled = len(self.notes.filled_in), len(self.notes.overruled)
        check = "The physicians agree with the audience."
        if overruled:
            check = f"The physicians have corrected {overruled:,} of the audience’s answers."
        return sentences(
            f"The audience has answered for {counted(self.answers - given, 'image')}, and the "
            f"physicians’ labels for {given:,}.",
            check * (self.answers > given),
        )


class MoreAnswers(PhysiciansAnswer):
    title = "A few minutes’ more answers"
    total, queue = 30, staticmethod(queues.review_queue)


class BeforeAndAfter(TeachingStep):
    """Of a study as it is: its first version that is kept, and the one in use."""

    title = "Before and after"
    _shown: Comparison | None = None

    @property
    def page(self) -> str | None:
        return LEARNING

    def play(self) -> Waits[None]:
        while True:
            yield from self.compare()
            while self._shown and self._shown.versions[1].id >= (self.loop.active_id or 0):
                yield None

    def compare(self) -> Waits[None]:
        """A comparison that is on screen stays until the next is ready."""
        waiting = None if self._shown else "Comparing the versions"
        fullest = partial(presenting.fullest_items, self.session, ANSWERS + _COMPARED)
        self.loop.loop.suspend(True)
        self._shown = yield from self.computed(
            waiting,
            lambda progress: evaluation.compare_versions(
                self.session,
                self.notes.earlier_id,
                sorted(fullest(), key=lambda item: item.revision_id is not None)[:_COMPARED],
                progress,
            ),
        )
        self.loop.loop.suspend(False)
        self.show_exhibit(comparison_view(self.session, self._shown))

    def words(self) -> str:
        if self._shown is None:
            return "Comparing the versions…"
        is_outdated = self._shown.versions[1].id != self.loop.active_id
        return sentences(
            comparison_text.verdict(self._shown, self.session.settings),
            "A newer version is being compared…" * is_outdated,
        )


class WhatItLearned(BeforeAndAfter):
    """It follows the learning, and compares each new version with the one before the teaching."""

    _is_behind = True
    """Whether there is an answer that no finished round has seen."""

    def play(self) -> Waits[None]:
        self.note_beginning()
        known = None
        while True:
            self.notes.earlier_id = self.notes.earlier_id or self.loop.active_id
            if known != (known := (len(self.loop.versions), self.view.counts)):
                self._is_behind = presenting.has_unlearned_labels(self.session)
                self._is_behind |= len(self.loop.runner.versions()) > len(self.loop.versions)
            shown_id = self._shown.versions[1].id if self._shown else self.notes.earlier_id
            if self.answers and not self._is_behind and shown_id != self.loop.active_id:
                yield from self.compare()
            yield None

    def words(self) -> str:
        if not self.answers:
            return (
                "Nobody has given an answer, so there is nothing to compare. Go back to give one."
            )
        given = counted(self.answers, "answer")
        if self._shown is not None:
            before, after = self._shown.taught
            is_learning = self.loop.runner.working.activity is Activity.TRAINING
            is_rejected = self.loop.versions[-1].outcome is Outcome.REJECTED
            return sentences(
                f"It has learned from {counted(after - before, 'more label')}.",
                "It is still learning." * is_learning,
                super().words(),
                "A later version did worse when it was checked, and is not used." * is_rejected,
            )
        if self._is_behind:
            return self._held_up() or f"The model is learning from {given}{self._share}…"
        if self.loop.versions[-1].outcome is Outcome.REJECTED and (
            self.loop.active_id == self.notes.earlier_id
        ):
            return (
                f"What it learned from {given} did worse on the items that check it, so version "
                f"{self.loop.active_id} stays in use. There is no gain to show."
            )
        if self.loop.active_id == self.notes.earlier_id:
            return "There is no newer version, so there is nothing to compare yet."
        return "Comparing the versions…"

    def _held_up(self) -> str | None:
        runner = self.loop.runner
        if runner.is_paused:
            return "Learning is paused, so there is no new version. Press {pause} to go on."
        if runner.failure is not None:
            return "Learning has stopped on a problem, so there is no new version."
        # The loop goes on saying that it has no label until its first round begins.
        if runner.working.activity is Activity.WAITING and runner.working.detail != NO_LABELS:
            return f"There is no new version. {runner.working.detail}"
        return None

    @property
    def _share(self) -> str:
        working = self.loop.runner.working
        is_known = working.activity is Activity.TRAINING and working.done
        return f" ({working.done:.0%} of this round)" if is_known else ""


class WhatMoreTaught(WhatItLearned):
    title = "Before and after, again"
