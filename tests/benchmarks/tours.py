"""Whether each caption of a demo's tour agrees with the screen, on a busy core.

    taskset -c 0 python -m tests.benchmarks.tours [--tours ihc xray] [--runs 20] [--load 1]

Each run begins with a fresh copy of the demo. Run k has the seed k, so `--first` can split the runs
into pieces. A third of the presenters wait for every step, and the others hurry. Every fourth
corrects three fields, and in the X-ray and Ki-67 tours most answer something. Every fifth gets
the first X-ray wrong.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from time import monotonic, process_time

from dubito.demo.catalogue import DEMOS, XRAY_DEMO
from dubito.demo.studies import demo_folder, prepare_demo
from dubito_app import user_folders
from tests.benchmarks.harness import DATA, Measure, open_window, report
from tests.support.presenter import Presenter

TOURS = "ihc", XRAY_DEMO, "ki67", "slide"
HURRY = 0, 0.3, 0.7
PATIENCE = 300


@contextmanager
def load(processes, niceness):
    """They share the cores of this one."""
    spin = f"import os\nos.nice({niceness})\nwhile True: pass"
    spinning = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(processes)]
    try:
        yield
    finally:
        for process in spinning:
            process.kill()
            process.wait()


def one_run(window, key, seed, pictures):
    folder = prepare_demo(user_folders.demos(), key, afresh=True)
    window.preferences.forget_place(folder.resolve())
    window.open_study(folder)
    answers = (3, 0, 1, 2)[seed % 4] if key in (XRAY_DEMO, "ki67") else 3 * (seed % 4 == 0)
    guest = "OS-1-detail.ome.tif" if key == XRAY_DEMO else "chest/cxr_0000.jpg"
    presenter = Presenter(window, DATA / "demo" / guest, seed, HURRY[seed % 3], answers, PATIENCE)
    presenter.mistakes = seed % 5 == 4
    if pictures:
        name = f"{key}-{seed}-{{}}.png".format
        presenter.on_settled = lambda: window.grab().save(str(pictures / name(window.tour.place)))
    try:
        presenter.present()
    except TimeoutError as error:
        presenter.critic.faults["It hung"] = str(error)
    presenter.end()
    window.leave_study(back_up=False)
    window.closer.wait()
    return presenter


def measures_of(window, key, seeds, pictures):
    runs, seconds = [], []
    for seed in seeds:
        began, wall = process_time(), monotonic()
        runs.append(presenter := one_run(window, key, seed, pictures))
        seconds.append(process_time() - began)
        print(
            f"{key} {seed}: {monotonic() - wall:.0f} s, {seconds[-1]:.1f} s of the core", flush=True
        )
        for title, words in presenter.captions.items() if pictures else ():
            print(f"  {title} ({presenter.waits[title]:.1f} s): {words}")
        for title, fault in presenter.critic.faults.items():
            print(f"  DISAGREES in {title}: {fault}")
    critics = [run.critic for run in runs]
    unread = {s for critic in critics for s in critic.unread if s not in DEMOS[key].about}
    for sentence in sorted(unread):
        print(f"  Not checked: {sentence}")
    return [
        Measure(
            f"{key}: steps that disagree, in {len(runs)} runs",
            [sum(len(c.faults) for c in critics)],
            at_most=0,
        ),
        Measure(f"{key}: sentences that no rule checks", [len(unread)], at_most=0),
        Measure(f"{key}: frames checked in a run", [c.frames for c in critics]),
        Measure(f"{key}: claims checked in a run", [c.claims for c in critics]),
        Measure(
            f"{key}: least share of the screen",
            [min(s for c in critics for s in c.shares or [1])],
            0.7,
        ),
        Measure(f"{key}: longest wait for a step (s)", [max(run.waits.values()) for run in runs]),
        Measure(f"{key}: seconds of the core for a run", seconds),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tours", nargs="+", choices=TOURS, default=TOURS)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first run")
    parser.add_argument("--load", type=int, default=1, help="how many busy processes run beside it")
    parser.add_argument("--nice", type=int, default=10, help="theirs; Dubito learns at 10")
    parser.add_argument("--prepared", type=Path, help="a folder of demos that have been made")
    parser.add_argument("--pictures", type=Path, help="a folder for a picture of each step")
    parser.add_argument("--quick", action="store_true", help="one run of each, with no load")
    asked = parser.parse_args()
    seeds = range(asked.first, asked.first + (1 if asked.quick else asked.runs))
    with tempfile.TemporaryDirectory() as scratch, closing(open_window(Path(scratch))) as window:
        if asked.prepared:
            shutil.copytree(asked.prepared, user_folders.demos())
        for key in asked.tours:
            if not demo_folder(user_folders.demos(), key).exists():
                prepare_demo(user_folders.demos(), key, samples=DATA)
        with load(0 if asked.quick else asked.load, asked.nice):
            each = [measures_of(window, key, seeds, asked.pictures) for key in asked.tours]
    return report([measure for measures in each for measure in measures])


if __name__ == "__main__":
    sys.exit(main())
