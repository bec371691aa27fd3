"""Every command as a fresh process, at a usual size and at ten times it, beside release 0.1.0.

python -m tests.benchmarks.commands [COMMAND ...] [--quick] [--keep FOLDER]

Each process has one core, and today's code and the release run at the same time if there are two.
A command's work is its time less its imports, and may grow no faster than the job. Linux only.
`--quick` leaves out the release, and `--keep` keeps the studies for the next run.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from tests.benchmarks.baseline import Checkout
from tests.benchmarks.command_inputs import write_inputs
from tests.benchmarks.measures import Measure, report

TIMES = 10
MAX_GROWTH = 1.2 * TIMES
LEAST_WORK = 0.2
"""Seconds. Less cannot be told from the noise of starting."""
_IMPORT = re.compile(r"^import time: +(\d+) .*\n", re.MULTILINE)


@dataclass(frozen=True)
class Job:
    words: str
    """`{in}` stands for the folder of inputs. It runs in a copy of what the job `after` left."""
    after: str | None = None
    grows: bool = True
    is_released: bool = True
    """Whether the release has the command, and takes these inputs."""


_XRAYS = "--task classify --classes normal,bacterial,viral,covid --backbone none"
JOBS = {
    "--help": Job("--help", grows=False),
    "doctor": Job("doctor", grows=False),
    "device": Job("device", grows=False, is_released=False),
    "inspect": Job("inspect {in}/fields/P000_Ki67.jpg", grows=False),
    "demo": Job("demo --reset --screenshot out.png", grows=False),
    "new nuclei": Job("new study --task segment --preset nuclei", grows=False),
    "add nuclei": Job("add study {in}/nuclei", "new nuclei"),
    "import masks": Job("import study {in}/drawn", "add nuclei"),
    "learn nuclei": Job("learn study --seconds 1", "import masks"),
    "evaluate nuclei": Job("evaluate study", "learn nuclei"),
    "report nuclei": Job("report study --out out.pdf", "learn nuclei", is_released=False),
    "predict nuclei": Job("predict study {in}/nuclei --out out", "learn nuclei"),
    "export masks": Job("export study --out out", "import masks"),
    "export geojson": Job("export study --out out --format geojson", "import masks"),
    "export coco": Job("export study --out out --format coco", "import masks"),
    "export csv": Job("export study --out out --format csv", "import masks"),
    "save-model": Job("save-model study --out out.dubito-model", "learn nuclei", grows=False),
    "channel": Job("channel study", "add nuclei", is_released=False),
    "scale": Job("scale study 0.5", "add nuclei"),
    "pack": Job("pack study --out out.dubito", "import masks"),
    "unpack": Job("unpack out.dubito --out unpacked", "pack"),
    "new X-rays": Job(f"new study {_XRAYS}", grows=False),
    "network": Job("network study --no-augment", "new X-rays", grows=False),
    "add X-rays": Job("add study {in}/xrays --patients {in}/patients.csv", "network"),
    "import table": Job("import study {in}/labels.csv --rater A", "add X-rays"),
    "import second rater": Job("import study {in}/second.csv --rater B", "import table"),
    "agreement": Job("agreement study", "import second rater"),
    "learn X-rays": Job("learn study", "import table"),
    "queue": Job("queue study", "learn X-rays"),
    "evaluate X-rays": Job("evaluate study", "learn X-rays"),
    "report X-rays": Job("report study --out out.html", "learn X-rays", is_released=False),
    "suspects": Job("suspects study", "learn X-rays"),
    "guarantee": Job("guarantee study --forecast", "learn X-rays", is_released=False),
    "export table": Job("export study --out out --predictions", "learn X-rays"),
    "simulate": Job("simulate study --labels 20 --seeds 1 --out out", "learn X-rays", grows=False),
    "classes": Job("classes study --rename viral=virus", "learn X-rays"),
    "costs": Job("costs study --miss viral=5", "learn X-rays"),
    "open": Job("open study --screenshot out.png", "learn X-rays"),
    "relink": Job("relink study {in}/xrays", "add X-rays"),
    "remove": Job("remove study {in}/xrays", "add X-rays"),
    "restore": Job("restore study 1", "learn X-rays"),
    "new Ki-67": Job("new study --task segment --preset ihc-nuclei", grows=False),
    "add Ki-67": Job("add study {in}/fields", "new Ki-67"),
    "patients": Job("patients study --pattern auto", "add Ki-67", is_released=False),
    "cases": Job("cases study", "add Ki-67"),
    "cases again": Job("cases study --cut-off 15", "cases"),
    "protocol": Job("protocol study --enough 200", "cases", is_released=False),
    "export scores": Job("export study --out out --format scores", "cases"),
    "export reports": Job("export study --out out --format reports", "cases"),
    "export nuclei": Job("export study --out out --format nuclei", "cases"),
    "regions": Job("regions study {in}/regions", "cases", is_released=False),
    "regions proposed": Job("regions study --propose", "regions", is_released=False),
    "audit": Job("audit study --reference {in}/points.csv", "cases", is_released=False),
    "add arrays": Job("add study {in}/arrays", "new Ki-67"),
    "cores": Job("cores study", "add arrays", is_released=False),
}


@dataclass(frozen=True)
class Timing:
    seconds: float
    work: float


@dataclass(frozen=True)
class Runner:
    checkout: Checkout
    inputs: Path
    core: int

    def place(self, name, times):
        return self.checkout.scratch / str(times if JOBS[name].grows else 1) / name

    def run(self, name, times):
        job, place = JOBS[name], self.place(name, times)
        if job.after and not self.place(job.after, times).exists():
            self.run(job.after, times)
        unfinished = place.with_name("unfinished")
        for folder in (place, unfinished):
            shutil.rmtree(folder, ignore_errors=True)
        if job.after:
            shutil.copytree(self.place(job.after, times), unfinished)
        unfinished.mkdir(parents=True, exist_ok=True)
        words = [word.replace("{in}", str(self.inputs / str(times))) for word in job.words.split()]
        timing = self._timed(words, unfinished)
        unfinished.rename(place)
        print(
            f"{self.checkout.scratch.name}, {name}, × {times}: {timing.seconds:.2f} s",
            file=sys.stderr,
        )
        return timing

    def _timed(self, words, folder):
        command = [sys.executable, "-X", "importtime", "-m", "dubito_app", *words]
        began = perf_counter()
        done = subprocess.run(
            ["taskset", "--cpu-list", str(self.core), *command],
            env=self.checkout.environment() | {"OMP_NUM_THREADS": "1"},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = perf_counter() - began
        if done.returncode:
            raise RuntimeError(f"dubito {' '.join(words)}: {_IMPORT.sub('', done.stderr)}")
        return Timing(seconds, seconds - sum(map(int, _IMPORT.findall(done.stderr))) / 1e6)

    def at_each_size(self, name):
        """Empty if it fails, so that the others are still timed."""
        try:
            return [self.run(name, times) for times in ((1, TIMES) if JOBS[name].grows else (1,))]
        except RuntimeError as error:
            print(error, file=sys.stderr)
            return []


def runners(scratch, kept, is_quick):
    inputs, cores = kept / "inputs", sorted(os.sched_getaffinity(0))
    for times in (1, TIMES):
        if not (inputs / str(times)).exists():
            write_inputs(inputs / str(times), times)
    checkouts = [Checkout.today(kept)]
    subprocess.run([sys.executable, "-m", "compileall", "-q", "core", "app"], check=True)
    if not is_quick:
        checkouts.append(Checkout(Checkout.release(scratch).folder, kept / "release"))
        shutil.rmtree(kept / "release" / "packages", ignore_errors=True)
    return [Runner(each, inputs, cores[k % len(cores)]) for k, each in enumerate(checkouts)]


def measured(names, today, release=None):
    print(f"{'Seconds':<22}{'usual':>8}{'ten times':>10}{'release':>10}{'ten times':>10}")
    growths, ratios = [], []
    with ThreadPoolExecutor(len({runner.core for runner in (today, release) if runner})) as pool:
        released = [name for name in names if release and JOBS[name].is_released]
        theirs = pool.submit(lambda: {name: release.at_each_size(name) for name in released})
        ours = pool.submit(lambda: {name: today.at_each_size(name) for name in names})
    for name, own in ours.result().items():
        old = theirs.result().get(name, [])
        cells = [f"{t[k].seconds:.2f}" if k < len(t) else "" for t in (own, old) for k in (0, 1)]
        print(f"{name:<20}{''.join(cell.rjust(10) for cell in cells)}".rstrip())
        if len(own) > 1:
            growth = own[1].work / max(own[0].work, LEAST_WORK)
            growths.append(Measure(f"Growth of the work of {name}", [growth], at_most=MAX_GROWTH))
        ratios += [own[-1].seconds / old[-1].seconds] if own and old else []
    failed = sum(not own for own in ours.result().values())
    compared = [Measure("Time over the release's, at the larger size", ratios)] if ratios else []
    return [*growths, *compared, Measure("Commands that failed", [failed], at_most=0)]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("commands", nargs="*", help="Such as export, or “export nuclei”.")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--keep", type=Path)
    asked = parser.parse_args()
    names = [n for n in JOBS if not asked.commands or {n, n.split()[0]} & set(asked.commands)]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        each = runners(scratch, (asked.keep or scratch / "kept").resolve(), asked.quick)
        return report(measured(names, *each))


if __name__ == "__main__":
    sys.exit(main())
