"""Reads a tour's caption as an audience would, and holds each claim against the screen.

It shares no code with the captions. Claims are checked against the widgets whenever a frame is
painted, and against the study once a step has settled.
"""

import re

import numpy as np
from PySide6.QtCore import QEvent, QObject, QRect
from PySide6.QtWidgets import QLabel

from dubito.demo.xrays import radiographs
from dubito.images.tissue import find_tissue
from dubito.study.vocabulary import Split
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.pyramid import from_qt
from dubito_app.window.presentation.pictures import AnswerWall

N, F = r"([\d,]+)", r"(\d+\.\d+)"
LEAST_SHARE = 0.7
WAITS = r"(Waiting|Choosing|Sorting|Moving|Measuring|Comparing|Adding|Reading|Drawing|A newer) .*…"
NO_CLAIMS = (
    r"Press .*|Ask the audience .*|Correct \d .*|Click .*|Drop .*|Go back .*|Reset clears .*",
    r"Dubito reads only .*|The mouse wheel zooms\.|It shows a person where to look\.",
    r"A person begins at the top.*|A person’s count of a few .*|A scanner’s colours can .*",
    r"It says what the model learned from.*|Judge the change for yourself\.|A mistake is a Dice .*",
    r"The model was meant for other images.*|There is no gain to show\.|Chance would catch 28%\.",
    r"The tour passes over .*|If nobody knows, go on.*",
    r"It is too coarse .*|That could be chance\.",
)
ON_SCREEN, IN_STUDY = [], []


def claim(rules, pattern):
    return lambda check: rules.append((re.compile(pattern), check))


def number(text):
    return float(text.replace(",", ""))


class Critic(QObject):
    def __init__(self, window):
        super().__init__(window)
        self.window, self.faults, self.frames, self.claims = window, {}, 0, 0
        self.unread, self.shares = set(), []
        self.labels_before = self._train_labels()
        self._tissue = {}
        window.installEventFilter(self)

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.UpdateRequest and self.window.updatesEnabled():
            self.frames += self.is_touring
            self._note(self.disagreements(ON_SCREEN))
        return False

    @property
    def is_touring(self):
        return self.window.tour.bar is not None and not self.window.turns.isActive()

    @property
    def view(self):
        return self.window.workspace

    @property
    def study(self):
        return self.window.session.study

    @property
    def caption(self):
        return self.window.tour.bar.words.text()

    @property
    def title(self):
        return self.window.tour.bar.title.text()

    def seen(self, kind):
        return [w for w in self.view.findChildren(kind) if w.isVisible()]

    def words(self):
        """All that is in sight, but for the tour's own."""
        bar = self.window.tour.bar
        return "\n".join(w.text() for w in self.seen(QLabel) if not bar.isAncestorOf(w))

    def new_labels(self):
        return self._train_labels() - self.labels_before

    def disagreements(self, rules):
        if not self.is_touring:
            return []
        found = []
        for sentence in re.split(r"(?<=[.…:]) (?=[A-Z])", self.caption):
            for pattern, check in rules:
                if match := pattern.fullmatch(sentence):
                    self.claims += 1
                    found += [] if check(self, *match.groups()) else [sentence]
            known = *(p for p, _ in ON_SCREEN + IN_STUDY), WAITS, *NO_CLAIMS
            if not any(re.fullmatch(pattern, sentence) for pattern in known):
                self.unread.add(sentence)
        distrusted = "do not go by its confidence" in self.words()
        if distrusted and hasattr(self.view, "queues") and self.view.queues.review.isVisible():
            found += ["The queue shows under the warning."] * ("come " in self.title)
        return found

    def on_settled(self, rest):
        """The study may be a moment ahead of the window, so a disagreement must last."""
        for _ in range(10):
            if not (found := self.disagreements(IN_STUDY) + self._of_layout()):
                return
            rest(0.1)
        self._note(found)

    def _of_layout(self):
        found, words, canvases = [], self.window.tour.bar.words, self.seen(Canvas)
        if words.heightForWidth(words.width()) > words.height():
            found.append("The caption is cut off.")
        if not self.view.canvas.isVisible() or self.view.canvas.item is None:
            return found
        screen = self.window.width() * self.window.height()
        self.shares.append(sum(c.width() * c.height() for c in canvases) / screen)
        found += ["The image is too small."] * (self.shares[-1] < LEAST_SHARE)
        legend = self.view.canvas.legend
        if legend.isVisible() and not QRect(self.view.canvas.rect()).contains(legend.geometry()):
            found.append("The legend is out of sight.")
        if "in the queue has" in self.caption:
            table = self.view.queues.review.table
            row = table.visualRect(table.currentIndex()).center()
            found += ["Its row is out of sight."] * (not 0 < row.y() < table.viewport().height())
        return found + ["It stopped on glass."] * bool(self._tissue_in_view() < 0.25)

    def _tissue_in_view(self):
        item = self.view.canvas.item
        if item.image.grid is None:
            return 1
        if item.image.id not in self._tissue:
            source = self.study.images.get(item.image.file)
            self._tissue[item.image.id] = find_tissue(source, item.frame, 512)
        seen = from_qt(self.view.canvas.view.viewRect()).clipped(item.image.bounds)
        return self._tissue[item.image.id].share(seen)

    def _train_labels(self):
        labels = self.study.labels.in_force(Split.TRAIN)
        return {label.item_id for label in labels}

    def _note(self, sentences):
        for sentence in sentences:
            self.faults.setdefault(self.title, f"{sentence} [{self.caption}]")


def _stored(critic):
    return critic.study.items.get(critic.view.canvas.item.id)


def _is_drawn(style, canvas):
    return canvas.isVisible() and style.visible and not canvas._styles.hidden


@claim(ON_SCREEN, r"The green hatching is the heatmap.*from (.+) to (.+), on one scale .*")
def _(critic, low, high):
    canvas = critic.view.canvas
    if hasattr(critic.view, "editor"):
        is_drawn = _is_drawn(canvas._styles.heat, canvas) and canvas.overlay._maps
    else:
        is_covered = critic.view.image_area.marks.opacity() > 0.5
        is_drawn = critic.view.doubts.switch.isChecked() and not is_covered
    legend = canvas.legend.accessibleName().lower() * canvas.legend.isVisible()
    return is_drawn and f"from {low} to {high}" in legend


@claim(ON_SCREEN, r"It marks what the model takes for signs of “(.+)”\.")
def _(critic, name):
    return f"“{name}”" in critic.view.canvas.legend.accessibleName()


@claim(IN_STUDY, r"This simple model goes by edges.*")
def _(critic):
    return not critic.study.options.get().backbone


@claim(ON_SCREEN, r"The heatmap is hidden\.")
def _(critic):
    return "from" not in critic.view.canvas.legend.accessibleName()


@claim(ON_SCREEN, r"The (?:model’s )?outlines are hidden\.")
def _(critic):
    canvas = critic.view.canvas
    return critic.window.commands["hide"].isChecked() or not canvas._styles.prediction.visible


@claim(
    ON_SCREEN, rf"The model outlines {N} (?:nucle\w+|objects?) in (?:the framed field|this image)\."
)
def _(critic, count):
    canvas = critic.view.canvas
    drawn = canvas.overlay._predicted
    if drawn is None or not _is_drawn(canvas._styles.prediction, canvas):
        return False
    edges = np.concatenate([drawn[0], drawn[-1], drawn[:, 0], drawn[:, -1]])
    every, cut = (len(np.unique(ids[ids > 0])) for ids in (drawn, edges))
    return max(1, every - cut) <= number(count) <= every


@claim(IN_STUDY, r"It has had no teaching in this study\.")
def _(critic):
    return not critic.study.versions.learned_from(critic.study.versions.active().id)


@claim(ON_SCREEN, r"The model says “([^”]+)” \((\d+)%\)(?:, “.*)?\.")
def _(critic, name, percent):
    row = next(r for r in critic.view.findings.rows.values() if r.accessibleName() == name)
    shown = re.search(r"\d+", row.figures.text())
    is_chosen = row.chips["present"].isChecked() if row.chips else row.tag.text()
    return shown and abs(int(shown[0]) - int(percent)) <= 1 and is_chosen


@claim(
    ON_SCREEN, rf"(?:Number {N} of {N} in the queue|This item) has a confidence \(DHC\) of {F}.*"
)
def _(critic, place, count, dhc):
    table = critic.view.queues.review.table
    if place and (table.currentIndex().row() + 1, table.model().rowCount()) != (
        number(place),
        number(count),
    ):
        return False
    return f" {dhc}" in critic.words() and critic.view.queues.current is critic.view.queues.review


@claim(IN_STUDY, rf"Number {N} of {N} in the queue has a confidence \(DHC\) of {F}.*")
def _(critic, place, count, dhc):
    listed = critic.study.items.several(critic.view.queues.review.model.ids)
    scores = [k.dhc for k in listed if k.dhc is not None and not k.hides_model]
    lower = sum(score < float(dhc) - 0.002 for score in scores)
    is_stale = len({k.scored_by for k in listed}) > 1
    return abs(_stored(critic).dhc - float(dhc)) < 0.002 and (is_stale or lower < number(place))


@claim(ON_SCREEN, r"This image is unlike those that the model learned from.*")
def _(critic):
    titles = [canvas.title.accessibleName() for canvas in critic.seen(Canvas)]
    return "unfamiliar" in " ".join([critic.words(), *titles]).lower()


@claim(ON_SCREEN, r"The image is not added to the study\.")
def _(critic):
    (canvas,) = critic.seen(Canvas)
    return canvas.item.path not in [image.path for image in critic.study.catalogue.images()]


@claim(ON_SCREEN, rf"This is the card of version {N}, which is in use\.")
def _(critic, version):
    return f"Version {version} of" in critic.words() and critic.view.loop_bridge.active_id == int(
        version
    )


@claim(IN_STUDY, rf"This is the card of version {N}, which is in use\.")
def _(critic, version):
    named = set(re.findall(r"Version (\d+)", critic.words()))
    return named == {version} == {str(critic.study.versions.active().id)}


@claim(IN_STUDY, rf"Version {N} was measured on {N} test answers?\.")
def _(critic, version, count):
    labels = critic.study.checks.sample(Split.AUDIT).labels
    return (critic.study.versions.active().id, len(labels)) == (int(version), number(count))


@claim(IN_STUDY, r"Reviewing the least sure (\d+)% of the items would catch (\d+)% of .*")
def _(critic, reviewed, caught):
    """From the scores that the loop has stored, which the chart does not use."""
    study = critic.study
    if not study.settings.exclusive:
        return f"least sure {reviewed}%" in critic.words()
    labels = {k.item_id: k.class_ids[0] for k in study.checks.sample(Split.AUDIT).labels}
    chances = study.scores.probabilities(study.versions.active().id, list(labels))
    items = sorted(study.items.several(list(labels)), key=lambda item: item.dhc)
    wrong = np.array([study.classes[np.argmax(chances[k.id])].id != labels[k.id] for k in items])
    found = wrong[: round(len(items) * int(reviewed) / 100)].sum()
    return abs(found - wrong.sum() * int(caught) / 100) <= 1


@claim(IN_STUDY, rf"(?:Answers so far: |The model is learning from ){N}(?:\.| answers?\b.*)")
def _(critic, count):
    return len(critic.new_labels()) == number(count)


@claim(IN_STUDY, rf"It has learned from {N} more labels?\.")
def _(critic, count):
    shown = re.findall(r": version (\d+)", critic.words())
    before, after = (critic.study.versions.learned_from(int(k)) for k in shown)
    is_all = number(count) == len(critic.new_labels()) or "did worse" in critic.caption
    return len(after - before) == number(count) and is_all


@claim(IN_STUDY, r"A later version did worse .*")
def _(critic):
    return critic.study.versions.all()[-1].outcome == "rejected"


@claim(ON_SCREEN, r"It is still learning\.")
def _(critic):
    return critic.window.session.runner.working.activity in ("training", "checking")


@claim(IN_STUDY, r"Nobody has given an answer.*")
def _(critic):
    return not critic.new_labels()


@claim(
    IN_STUDY, rf"The audience has answered for {N} images?, and the physicians’ labels for {N}\."
)
def _(critic, audience, physicians):
    histories = map(critic.study.labels.history, critic.new_labels())
    theirs = [all(k.rater.startswith("Physicians") for k in history) for history in histories]
    return (theirs.count(False), theirs.count(True)) == (number(audience), number(physicians))


@claim(IN_STUDY, rf"The physicians (?:agree with the audience|have corrected {N} of .*)\.")
def _(critic, count):
    """Every label must now be the published one."""
    published, study = radiographs(), critic.study
    for label in study.labels.in_force(Split.TRAIN):
        is_normal = published[study.items.get(label.item_id).path.name].label == "normal"
        if is_normal != (label.class_ids == [1]):
            return False
    raters = [{k.rater for k in study.labels.history(k)} for k in critic.new_labels()]
    return sum(len(theirs) > 1 for theirs in raters) == number(count or "0")


@claim(IN_STUDY, r"This demo has been taught before.*")
def _(critic):
    return len(critic.labels_before) > 4 * (critic.study.settings.exclusive)


@claim(ON_SCREEN, r"Learning is paused.*")
def _(critic):
    return critic.window.commands["pause"].isChecked()


@claim(IN_STUDY, rf"What it learned from .* did worse .* version {N} stays in use\.")
def _(critic, version):
    versions = critic.study.versions
    return versions.all()[-1].outcome == "rejected" and versions.active().id == int(version)


@claim(ON_SCREEN, r"No test item has a label, so no gain is measured\.")
def _(critic):
    return len(critic.seen(Canvas)) == 2 and not critic.study.checks.sample(Split.AUDIT).labels


_RIGHT = rf"On {N} test items, the number right (\w+)(?: from)? {N}(?: (?:to|and is now) {N})?.*"


@claim(ON_SCREEN, _RIGHT)
def _(critic, count, verb, before, after):
    walls = sorted(critic.seen(AnswerWall), key=lambda wall: wall.x())
    right = [sum(is_right for _, is_right in wall.answers) for wall in walls]
    if right != [number(before), number(after or before)]:
        return False
    moves = {"rose": [1], "fell": [-1], "was": [1, -1], "is": [0]}[verb]
    return len(walls[0].answers) == number(count) and np.sign(right[1] - right[0]) in moves


@claim(IN_STUDY, _RIGHT)
def _(critic, count, verb, before, after):
    """Against what each version's own round measured."""
    versions = [
        critic.study.versions.get(int(k)) for k in re.findall(r": version (\d+)", critic.words())
    ]
    right = [round(v.figures.audit_mean * v.figures.audit_count) for v in versions]
    is_current = versions[-1] == critic.study.versions.active() or critic.caption.endswith("…")
    return is_current and right == [number(before), number(after or before)]


@claim(ON_SCREEN, rf"The count finds {N} of {N} nuclei positive, which is {F}%\.")
def _(critic, positive, count, percent):
    marked = critic.view.image_area._scored.nuclei()
    grades = marked["grade"][marked["is_inside"]]
    drawn = ((grades > 0) & (grades < 4)).sum(), (grades < 4).sum()
    is_near = abs(100 * drawn[0] / drawn[1] - float(percent)) < 0.06
    return is_near and drawn == (number(positive), number(count))


@claim(ON_SCREEN, rf"This slide’s result: {N} nuclei counted\.")
def _(critic, count):
    return critic.view.scores.number.text() == count


@claim(ON_SCREEN, rf"The count gives {F}% on the left and {F}% on the right\.")
def _(critic, *percents):
    canvases = sorted(critic.seen(Canvas), key=lambda canvas: canvas.x())
    titles = [canvas.title.accessibleName() for canvas in canvases]
    return len(titles) == 2 and all(f"{p}%" in t for p, t in zip(percents, titles, strict=True))


@claim(ON_SCREEN, r"Each \w+ that is counted is marked, in the colours of the legend.*")
def _(critic):
    return critic.view.canvas.legend.isVisible() and not critic.window.commands["hide"].isChecked()


@claim(ON_SCREEN, r"The model doubts the ringed nucleus\.")
def _(critic):
    at = critic.view.canvas._spot.pos()
    found = critic.view.image_area._scored.nucleus_at(at.x(), at.y())
    return critic.view.canvas.is_in_view(at) and found is not None and found["doubt"][0] > 0


@claim(IN_STUDY, rf"Corrections so far: {N}\.")
def _(critic, count):
    marked = critic.view.image_area._scored.nuclei()
    return np.count_nonzero(marked["told"]) == number(count)


@claim(IN_STUDY, r"Nobody has checked this score yet\.")
def _(critic):
    return not critic.study.audits.progress([critic.view.current.slide]).answered


@claim(ON_SCREEN, r"Only one slide is showing\.")
def _(critic):
    return len(critic.seen(Canvas)) == 1
