"""From no labels to a model: 20 queries answered through the window, and 5 minutes of training.

python -m tests.benchmarks.main_job          on nuclei/test
python -m tests.benchmarks.main_job --dev    on 100 images held out of nuclei/train
"""

import argparse
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication
from scipy.stats import spearmanr

from dubito.images.files import open_image
from dubito.images.scaled import ScaledImage
from dubito.learning.events import Activity
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.schedule import RoundSchedule
from dubito.steps import finish
from dubito.study.settings import Settings
from dubito.study.study import Study
from dubito_app.window.training.loop_bridge import TORCH_THREAD
from tests.benchmarks.harness import (
    DATA,
    Measure,
    in_own_process,
    open_window,
    pan_times,
    peak_memory_gb,
    report,
    rest,
    wait_for,
)
from tests.support.annotator import Annotator
from tests.support.synthetic import dice, truth_of

QUERIES = 20
TRAINING_SECONDS = 300
SECONDS_PER_QUERY = 15
FRAMES_PER_QUERY = 90
BUSY = (Activity.TRAINING, Activity.CHECKING, Activity.RECALIBRATING, Activity.SCORING)


class Sitting:
    def __init__(self, window):
        self.hand, self.workspace = Annotator(window), window.workspace
        self.idle_frames, self.busy_frames, self.enters = [], [], []

    def answer_query(self):
        began, workspace = perf_counter(), self.workspace
        wait_for(lambda: workspace.editor.item and workspace.is_ready)
        if workspace.editor.shown and workspace.loop_bridge.runner.working.activity in BUSY:
            began += self._time_frames()
        item = workspace.editor.item
        self.hand.correct(truth_of(item), after_stroke=lambda: rest(0.005))
        rest(max(0.6, began + SECONDS_PER_QUERY - perf_counter()))
        while workspace.editor.item.id == item.id:
            # If nothing needed painting, a new version may have changed the prediction since.
            shown = workspace.editor.draft.corrected()
            if not (item.crop or np.array_equal(shown, truth_of(item))):
                self.hand.correct(truth_of(item))
            pressed = perf_counter()
            self.hand.enter()
            while not workspace.canvas.pyramid.drawn:
                QApplication.processEvents()
        self.enters.append(1000 * (perf_counter() - pressed))

    def _time_frames(self):
        """The same drag on the same item, paused and then not. Returns the time spent paused."""
        loop_bridge, began = self.workspace.loop_bridge, perf_counter()
        self.toggle_pause()
        wait_for(lambda: loop_bridge.runner.working.activity is Activity.PAUSED)
        self.idle_frames += pan_times(self.hand, FRAMES_PER_QUERY)
        self.workspace.canvas.fit()
        self.toggle_pause()
        paused = perf_counter() - began
        wait_for(lambda: loop_bridge.runner.working.activity is not Activity.PAUSED)
        self.busy_frames += pan_times(self.hand, FRAMES_PER_QUERY)
        self.workspace.canvas.fit()
        return paused

    def toggle_pause(self):
        self.hand.key(Qt.Key.Key_P, Qt.KeyboardModifier.ControlModifier)

    def trained_seconds(self):
        return sum(version.figures.train_seconds for version in self.workspace.loop_bridge.versions)


def held_out_results(folder, paths):
    with Study(folder, writable=False) as study:
        model = model_in_use(study)[-1]
        for path in paths:
            source = open_image(path)
            prediction = finish(model.predict(ScaledImage(source), source.info.bounds))
            truth = Image.open(path.parents[1] / "masks" / path.name)
            yield dice(prediction.mask, truth), prediction.score.dhc


def play(seed, dev, screenshot):
    pool = sorted((DATA / "nuclei/train/images").iterdir())
    pool, held_out = (
        (pool[:-100], pool[-100:])
        if dev
        else (pool, sorted((DATA / "nuclei/test/images").iterdir()))
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "Nuclei")
        Study.create(folder, ["Nucleus"], Settings(seed=seed)).close()
        window = open_window(Path(scratch))
        window.open_study(folder)
        window.workspace.file_actions.add(pool)
        wait_for(lambda: not window.workspace.file_actions.busy and window.isActiveWindow())
        sitting = Sitting(window)
        for _ in range(QUERIES):
            sitting.answer_query()
        # Stop at the last round that fits within the five minutes.
        wait_for(
            lambda: sitting.trained_seconds() + RoundSchedule().longest_round > TRAINING_SECONDS
        )
        trained = sitting.trained_seconds()
        if screenshot:
            rest(8)
            window.grab().save(screenshot)
        closing = perf_counter()
        window.close()
        TORCH_THREAD.submit(int).result()
        closed, memory = perf_counter() - closing, peak_memory_gb()
        dices, dhcs = zip(*held_out_results(folder, held_out), strict=True)
    idle, busy = (np.percentile(times, 99) for times in (sitting.idle_frames, sitting.busy_frames))
    return {
        "Mean Dice": np.mean(dices),
        "Spearman correlation of DHC with Dice": spearmanr(dhcs, dices).statistic,
        "99th-percentile frame, training over idle": busy / idle,
        "Enter to the next item, slowest of 20 (ms)": max(sitting.enters),
        "Peak memory (GB)": memory,
        "Closing the window until the thread stops (s)": closed,
        "Training (s)": trained,
        "Enter to the next item, median (ms)": np.median(sitting.enters),
        "99th-percentile frame, idle (ms)": idle,
        "99th-percentile frame, training (ms)": busy,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--screenshot", help="save a picture of the window at the end")
    options = parser.parse_args()
    runs = []
    for seed in options.seeds:
        runs.append(in_own_process(play, seed, options.dev, options.screenshot))
        print(f"seed {seed}:", ", ".join(f"{value:.3f}" for value in runs[-1].values()), flush=True)
    targets = [
        {"at_least": 0.88},
        {"at_least": 0.5},
        *({"at_most": most} for most in (2, 100, 2, 2, 300)),
    ]
    targets += [{}] * (len(runs[0]) - len(targets))
    return report(
        Measure(name, [run[name] for run in runs], **target)
        for name, target in zip(runs[0], targets, strict=True)
    )


if __name__ == "__main__":
    sys.exit(main())
