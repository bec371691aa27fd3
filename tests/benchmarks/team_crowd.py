"""Twenty annotators on one study of nuclei, whose model trains meanwhile. A part of `team_day`.

They first rush through most items, and then work on at a human pace.
"""

import shutil
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, islice
from threading import Event
from time import monotonic, sleep

import numpy as np
from PIL import Image

from dubito.editing.raster import resized
from dubito.learning.events import Predicted
from dubito.service import queues
from dubito.service.create import create_study
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.labelling.navigation import item_to_open
from dubito.service.news import Refused
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome, SelectionReason, Split, Status
from dubito.team.remote_session import RemoteSession
from tests.benchmarks import data
from tests.benchmarks.measures import Measure
from tests.benchmarks.team_server import serving
from tests.support.synthetic import save
from tests.support.team import opened, until

ANNOTATORS, SIDE, TWICE_SHARE, AHEAD = 20, 128, 0.1, 2
RUSHED_SECONDS, CALM_SECONDS = 1.0, 15.0
"""The least that an annotator spends on an item."""
_LONGEST_RUSH_SECONDS = 400
_FULL, _QUICK = (2000, 90), (300, 0)
"""The items of the rush, and the seconds of calm work."""


@dataclass(frozen=True)
class Answer:
    name: str
    item_id: int
    is_second: bool
    painted: int
    at: float


class SimulatedAnnotator:
    """It asks for all that a window would, and paints each item's true nuclei in two gestures."""

    def __init__(self, laptop, masks):
        self.laptop, self.name, self._masks = laptop, laptop.member.name, masks
        self._editor = MaskEditor(laptop)
        self.answers, self.refusals, self.first_seen = [], [], {}
        laptop.runner.listen(self._hear)

    def work(self, goes_on, seconds, rest):
        """`rest` waits so many seconds, unless the work is over sooner."""
        while goes_on():
            began = monotonic()
            if item := self._open_next():
                self._paint(item)
                rest(max(0, began + seconds - monotonic()))
                self._submit(item)
            else:
                rest(0.2)

    def _hear(self, news):
        if isinstance(news, Predicted):
            self.first_seen.setdefault(news.version_id, monotonic())
        elif isinstance(news, Refused):
            self.refusals.append(news.reason)

    def _open_next(self):
        laptop = self.laptop
        listed = queues.items(laptop, queues.label_queue(laptop, queues.Filter()))
        waiting = (item for item in listed if item.status is Status.OPEN and not item.is_unsent)
        if not (ids := [item.id for item in waiting][: 1 + AHEAD]):
            return None
        laptop.runner.loop.predict_items(ids)
        item = opened(self._editor, ids[0]).item
        laptop.images.get(item.image.file).read(item.frame, item.level0)
        for item_id in ids[1:]:
            item_to_open(laptop, item_id, self.name, False)
        return item

    def _paint(self, item):
        draft = self._editor.draft
        mask = Image.open(self._masks / item.path.name)
        objects = resized(np.asarray(mask), draft.bounds.shape)
        for region, class_id in ((objects > 0, 1), (objects == 0, 0)):
            draft.paint(draft.bounds, region, class_id, objects)
            self._editor.end_gesture()

    def _submit(self, item):
        strokes = self._editor.draft.strokes
        box = item.crop.in_raster(item.level0, strokes.shape) if item.crop else None
        painted = int((strokes[box.slices if box else ...] > 0).sum())
        assert self._editor.submit(self.name, accept=False, is_empty=not painted)
        self.answers.append(
            Answer(self.name, item.id, item.is_second_opinion, painted, monotonic())
        )


def make_study(folder, items):
    """Of squares that are cut from the real fields, and hold nuclei.

    It has no starter model, which has learned from these fields.
    """

    def squares():
        for path in data.images_in("nuclei/train"):
            pixels, mask = np.asarray(Image.open(path)), data.objects_of(path).astype(np.uint16)
            for y, x in islice(np.ndindex(*np.floor_divide(mask.shape, SIDE)), 25):
                part = np.s_[y * SIDE : (y + 1) * SIDE, x * SIDE : (x + 1) * SIDE]
                if mask[part].any():
                    yield f"{path.stem}-{y}-{x}.png", pixels[part], mask[part]

    paths = []
    for name, pixels, mask in islice(squares(), items):
        paths.append(save(folder / "images" / name, pixels))
        save(folder / "masks" / name, mask)
    preset = preset_named("nuclei")
    with create_study(folder / "study", [], Settings(), preset, with_starter=False) as study:
        study.catalogue.add(paths)
        study.sharing.change(twice_share=TWICE_SHARE)


def play(scratch, is_quick):
    items, calm_seconds = _QUICK if is_quick else _FULL
    if not (inputs := scratch / f"squares-{items}").exists():
        make_study(inputs, items * 3 // 2 + 250)
    shutil.rmtree(day := scratch / "crowd", ignore_errors=True)
    folder = shutil.copytree(inputs / "study", day / "study")
    names = [f"Annotator {number + 1}" for number in range(ANNOTATORS)]
    with serving(folder, names) as invitations:
        laptops = (RemoteSession.join(each, day / "laptops") for each in invitations)
        crowd = [SimulatedAnnotator(laptop, inputs / "masks") for laptop in laptops]
        until(lambda: crowd[0].laptop.runner.device_name, 120)
        began = monotonic()
        _rush(crowd, items)
        rush_end, made_in_rush = monotonic(), _version_count(crowd)
        calm_from = _work_calmly(crowd, calm_seconds)
        ended = monotonic()
        for annotator in crowd:
            annotator.laptop.wait_until_sent(30)
            annotator.laptop.close()
    answers = [answer for annotator in crowd for answer in annotator.answers]
    rushed = [answer for answer in answers if answer.at < rush_end]
    with Study(folder, writable=False) as study:
        lost, twice, seconds = _lost_and_twice(study, answers)
        versions = study.versions.all()
        waits = _waits(study, crowd)
    taken = [np.isfinite(wait) for answer, wait in waits if answer.at < rush_end]
    # The later ones have had less than a minute, and so could count only if they were quick.
    early = ((a, wait) for a, wait in waits if calm_from <= a.at < ended - 60)
    calm = [min(wait, ended - answer.at) for answer, wait in early] or [np.nan]
    return [
        Measure("Items answered by 20 annotators", [len({a.item_id for a in answers})], items),
        Measure("  answers lost or refused", [lost + sum(len(a.refusals) for a in crowd)], 0, 0),
        Measure("  items given twice, unless meant", [twice], at_most=0),
        Measure("  share read twice, as meant", [seconds], 0.7 * TWICE_SHARE, TWICE_SHARE),
        Measure("  answers a second in the rush", [len(rushed) / (rush_end - began)]),
        Measure("  model versions made", [len(versions)], at_least=1),
        Measure("  of them during the rush", [made_in_rush], at_least=0 if is_quick else 1),
        Measure("  of them taken into use", [sum(_is_used(v) for v in versions)], at_least=1),
        Measure("  seconds of training", [sum(v.figures.train_seconds for v in versions)]),
        Measure("  share of the rush's train labels learned from", [np.mean(taken)]),
        Measure("Answer to another's prediction, human pace (s)", calm),
        Measure("  the slowest", [max(calm)], at_most=60),
    ][: -2 if is_quick else None]


def _rush(crowd, items):
    deadline = monotonic() + _LONGEST_RUSH_SECONDS

    def goes_on():
        answered = {answer.item_id for annotator in crowd for answer in annotator.answers[:]}
        return len(answered) < items and monotonic() < deadline

    _together(crowd, goes_on, RUSHED_SECONDS, sleep)


def _work_calmly(crowd, seconds):
    """For so long from the time that it returns, when a round has taken the last of the rush."""
    is_over, before, deadline = Event(), _version_count(crowd), monotonic() + 90
    with ThreadPoolExecutor(1) as thread:
        how = crowd, lambda: not is_over.is_set(), CALM_SECONDS, is_over.wait
        working = thread.submit(_together, *how)
        while _version_count(crowd) < before + 2 and monotonic() < deadline:
            sleep(0.1)
        settled = monotonic()
        sleep(seconds)
        is_over.set()
        working.result()
    return settled


def _version_count(crowd):
    return len(crowd[0].laptop.runner.versions())


def _together(crowd, goes_on, seconds, rest):
    """They begin one after another, so that their answers are spread evenly."""

    def work(number, annotator):
        annotator.work(_once(), seconds * number / len(crowd), rest)
        annotator.work(goes_on, seconds, rest)

    with ThreadPoolExecutor(len(crowd)) as threads:
        list(threads.map(work, count(), crowd))


def _once():
    turns = count()
    return lambda: next(turns) == 0


def _lost_and_twice(study, answers):
    """Also the share of first labels that were read again. Each answer's mask is compared."""
    stored = study.labels.revisions(range(1, study.labels.newest_id() + 1)).values()
    kept = Counter((r.rater, r.item_id, int((study.labels.raster(r.id) > 0).sum())) for r in stored)
    given = Counter((answer.name, answer.item_id, answer.painted) for answer in answers)
    readers = defaultdict(list)
    for item_id in {answer.item_id for answer in answers}:
        for revision in study.labels.history(item_id):
            readers[item_id, revision.choice is SelectionReason.SECOND_OPINION] += [revision.rater]
    firsts = {k: names for (k, is_second), names in readers.items() if not is_second}
    seconds = {k: names for (k, is_second), names in readers.items() if is_second}
    twice = sum(len(names) - 1 for names in readers.values()) + (kept - given).total()
    twice += sum(names == firsts.get(k) for k, names in seconds.items())
    return (given - kept).total(), twice, len(seconds) / len(firsts)


def _is_used(version):
    return version.outcome is not Outcome.REJECTED


def _waits(study, crowd):
    """From each train label until another laptop has a prediction that has learned from it.

    It is infinite if none has followed.
    """
    first_with = {}
    for version in reversed(list(filter(_is_used, study.versions.all()))):
        first_with |= dict.fromkeys(study.versions.learned_from(version.id), version.id)
    teaching, waits = {k.item_id: k.revision_id for k in study.labels.in_force(Split.TRAIN)}, []
    for annotator in crowd:
        seen = [pair for other in crowd if other != annotator for pair in other.first_seen.items()]
        for answer in (a for a in annotator.answers if a.item_id in teaching and not a.is_second):
            least = first_with.get(teaching[answer.item_id], np.inf)
            came = min((at for version_id, at in seen if version_id >= least), default=np.inf)
            waits.append((answer, came - answer.at))
    return waits
