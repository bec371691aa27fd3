"""Makes the pictures of the demos in docs/images, from the real window.

    python -m tests.benchmarks.manual_pictures [--only loop stills] [--prepared FOLDER]

The strokes in the animation are the scripted ones below. The model learns from them as it runs.
"""

import argparse
import shutil
import tempfile
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageQt
from PySide6.QtCore import Qt

from dubito.demo.studies import prepare_demo
from dubito.service.presenting import has_unlearned_labels
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from dubito_app import user_folders
from tests.benchmarks.harness import DATA, open_window, rest, wait_for
from tests.support.annotator import Annotator
from tests.support.presenter import Presenter

IMAGES = Path(__file__).parents[2] / "docs" / "images"
STILLS = {
    "tour.jpg": ("ihc", "The outlines"),
    "before-after.jpg": ("xray", "Before and after"),
}
EPITHELIUM, BACKGROUND = Qt.Key.Key_1, Qt.Key.Key_0
FIRST_STROKES = (EPITHELIUM, [(70, 90), (80, 150)]), (BACKGROUND, [(18, 330), (22, 375)])
CORRECTIONS = (
    (BACKGROUND, [(105, 240), (170, 290), (235, 285), (280, 255), (335, 290)]),
    (BACKGROUND, [(485, 110), (485, 240), (425, 335), (405, 430)]),
    (EPITHELIUM, [(30, 215), (85, 285), (115, 355), (120, 470)]),
    (EPITHELIUM, [(280, 345), (345, 375), (350, 440), (310, 465)]),
)
WIDTH = 760


def picture_of(widget):
    return ImageQt.fromqpixmap(widget.grab()).convert("RGB")


def stills(window):
    for name, (key, title) in STILLS.items():
        window.open_study(prepare_demo(user_folders.demos(), key, afresh=True, samples=DATA))
        presenter = Presenter(window)
        presenter.begin()
        while presenter.settle() and title not in presenter.captions:
            presenter.hand.key(Qt.Key.Key_PageDown)
        picture_of(window).save(IMAGES / name, quality=85)
        presenter.end()
        window.close_study()


class Film:
    def __init__(self, window):
        self.view, self.hand = window.workspace, Annotator(window)
        self.frames, self.milliseconds = [], []

    def shoot(self, milliseconds, words=None):
        if words:
            self.view.canvas.entitle(words)
        self.view.canvas.forget_pointer()
        rest(0.15)
        picture = picture_of(self.view.canvas)
        height = picture.height * WIDTH // picture.width
        self.frames.append(picture.resize((WIDTH, height), Image.Resampling.LANCZOS))
        self.milliseconds.append(milliseconds)

    def paint(self, strokes, is_filmed):
        for key, points in strokes:
            self.hand.key(key)
            for start, end in pairwise(points):
                self.hand.stroke(start, end)
                if is_filmed:
                    self.shoot(170)

    def learn(self, rounds):
        view = self.view
        wanted = len(view.loop_bridge.versions) + rounds
        view.loop_bridge.runner.set_paused(False)
        self.hand.key(Qt.Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
        wait_for(lambda: len(view.loop_bridge.versions) >= wanted, limit=120)
        assert not has_unlearned_labels(view.session)
        view.loop_bridge.runner.set_paused(True)
        view.navigator.go_to(1)
        wait_for(lambda: view.editor.shown and view.editor.shown.version_id == wanted, limit=30)

    def save(self, path):
        """One palette for all frames, so that each stores only what has changed."""
        chosen = np.vstack([self.frames[k] for k in (0, -2, -1)])
        palette = Image.fromarray(chosen).quantize(128)
        first, *others = (
            k.quantize(palette=palette, dither=Image.Dither.NONE) for k in self.frames
        )
        first.save(path, save_all=True, append_images=others, duration=self.milliseconds, loop=0)


def loop(window, scratch):
    Image.fromarray(skimage.data.immunohistochemistry()).save(path := scratch / "colon.png")
    with Study.create(scratch / "study", ["Stained epithelium"]) as study:
        study.catalogue.add([path], split=Split.TRAIN)
    window.preferences.quick_fit = False
    window.open_study(scratch / "study")
    window.commands["present"].trigger()
    window.turns.finish()
    window.showNormal()
    window.resize(1280, 720)
    wait_for(lambda: window.workspace.editor.item and window.workspace.is_ready, limit=30)
    film = Film(window)
    film.view.pen.resize(14)
    film.view.overlays.heat.opacity.setValue(80)
    film.paint(FIRST_STROKES, is_filmed=False)
    film.learn(rounds=1)
    film.shoot(2600, ["1. Doubt", "Hatching marks where it is unsure."])
    film.shoot(500, ["2. Correct", "A few strokes answer it."])
    film.paint(CORRECTIONS, is_filmed=True)
    film.milliseconds[-1] = 1000
    film.learn(rounds=3)
    film.view.overlays.label.visible.setChecked(False)
    film.shoot(3200, ["3. Learn", "The new model’s outlines and doubt."])
    film.save(IMAGES / "loop.gif")
    window.commands["present"].trigger()
    window.close_study()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=("loop", "stills"), default=("loop", "stills"))
    parser.add_argument("--prepared", type=Path, help="a folder of demos that have been made")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, closing(open_window(Path(scratch))) as window:
        if asked.prepared:
            shutil.copytree(asked.prepared, user_folders.demos())
        if "stills" in asked.only:
            stills(window)
        if "loop" in asked.only:
            loop(window, Path(scratch))


if __name__ == "__main__":
    main()
