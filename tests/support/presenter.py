"""A simulated presenter, who steps through a tour with a clicker and is sometimes hurried."""

from time import monotonic

import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer
from scipy import ndimage

from dubito.demo.answers import physicians_label
from tests.support.annotator import Annotator, drop
from tests.support.tour_critic import Critic

Key = Qt.Key


def rest(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


class Presenter:
    def __init__(self, window, guest=None, seed=0, hurry=0.0, answers=0, patience=60):
        """`hurry` is the chance of leaving a step before it is ready."""
        self.window, self.tour, self.hand = window, window.tour, Annotator(window)
        self.guest, self.hurry, self.answers, self.patience = guest, hurry, answers, patience
        self.critic, self.rng = Critic(window), np.random.default_rng(seed)
        self.captions, self.waits, self.mistakes = {}, {}, 0
        self.on_settled = lambda: None

    def wait_until(self, condition):
        deadline = monotonic() + self.patience
        while not condition():
            if monotonic() > deadline:
                raise TimeoutError(self.tour.bar.words.text() if self.tour.bar else "No tour.")
            rest(self._tick / 2)

    @property
    def _tick(self):
        return self.tour._ticks.interval() / 1000

    def begin(self):
        self.window.commands["tour"].trigger()
        self.wait_until(lambda: self.critic.is_touring)
        self.window.showNormal()
        self.window.resize(1280, 720)

    def settle(self):
        began = monotonic()
        self.wait_until(lambda: not self.tour.is_waiting)
        rest(1.25 * self._tick)
        self.wait_until(lambda: not self.tour.is_waiting)
        title = self.tour.plan[self.tour.place].title
        self.waits[title] = max(self.waits.get(title, 0), monotonic() - began)
        self.critic.on_settled(rest)
        self.captions[title] = self.critic.caption
        self.on_settled()
        return self.critic.caption

    def go_to(self, title):
        while self.tour.plan[self.tour.place].title != title:
            self.hand.key(Key.Key_PageDown)

    def present(self):
        """From the first step to the last."""
        self.begin()
        while True:
            must_answer = self.answers and self.tour.plan[self.tour.place].title == "Teach it"
            if self.rng.random() < self.hurry and not must_answer:
                self._fumble()
            else:
                self.settle()
                self._take_part()
            if self.tour.place == len(self.tour.plan) - 1:
                break
            self.hand.key(Key.Key_PageDown)
        self.settle()

    def end(self):
        self.tour.bar.end.click()
        self.window.turns.finish()
        self.window.removeEventFilter(self.critic)

    def answer(self):
        """An X-ray rightly, after any `mistakes`. A field by deleting its smallest outline."""
        view = self.window.workspace
        item = view.editor.item
        if given := physicians_label(view.session, item):
            self.hand.key(Key.Key_0 + (3 - given.id if self.mistakes > 0 else given.id))
            self.mistakes -= 1
        else:
            objects = view.editor.proposals.objects
            ids, areas = np.unique(objects[objects > 0], return_counts=True)
            self.hand.key(Key.Key_X)
            for smallest in ids[areas.argsort()][:1]:
                y, x = ndimage.center_of_mass(objects == smallest)
                self.hand.stroke((x, y))
            rest(0.4)  # A prediction that has only just appeared cannot be accepted.
            self.hand.key(Key.Key_Return)
        self.wait_until(lambda: view.editor.item != item or self.hand.key(Key.Key_Return))

    def _fumble(self):
        rest(self.rng.choice([0, 0.03, 0.2]))
        keys = self.rng.choice([0, 0, 1, 2])
        if keys == 1 and self.tour.place:
            self.hand.key(Key.Key_PageUp)
            self.hand.key(Key.Key_PageDown)
        elif keys == 2:
            self.hand.key(Key.Key_H)
        rest(self.rng.choice([0, 0.1]))

    def _take_part(self):
        title = self.tour.plan[self.tour.place].title
        if title == "An image from the audience" and self.guest:
            drop(self.window, self.guest)
            self.settle()
        for _ in range(self.answers if title in ("Teach it", "Correct it") else 0):
            self.answer() if title == "Teach it" else self.hand.key(Key.Key_2)
            self.settle()
