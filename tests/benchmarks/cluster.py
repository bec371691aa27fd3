"""`predict` on a local cluster, on very many images, through kills, and on a small slide.

    python -m tests.benchmarks.cluster [--quick] [PART...]

The parts are `workers`, `kills`, `scheduler`, `driver`, `slide` and `many`. All images are
generated. Each worker imports this file, so slow imports stand where they are used. Linux only.
"""

import argparse
import csv
import multiprocessing
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from time import perf_counter, process_time, sleep

import numpy as np
import psutil

import dubito
from tests.benchmarks.baseline import Checkout
from tests.benchmarks.measures import Measure, report

QUICK_IMAGES = 10_000
ATLAS, ATLAS_WORKERS = 10_000_000, 100
TISSUE = [(row, column) for row in (0, 2, 3, 5) for column in (0, 2 + row % 2, 5)]
"""Twelve fields, which are spread all over the small slide."""


def apart(function, *arguments, **options):
    """In a process of its own, so that this one stays small and each has its own peak of memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments, **options).result()


def timed_run(*arguments, **options):
    """All its seconds, those before and after the workers' part, and the driver's own costs."""
    began, marks = perf_counter(), []

    def note(done, total, title):
        if title == "Predicting" and (not marks or done > marks[-1][0]):
            marks.append((done, perf_counter(), process_time()))

    images = dubito.predict_files(*arguments, progress=note, **options).images
    (first, warm, used), (last, ended, used_in_all) = marks[1], marks[-1]
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {
        "images": images,
        "seconds": perf_counter() - began,
        "a second": (last - first) / (ended - warm),
        "alone": marks[0][1] - began + perf_counter() - ended,
        "meanwhile": used_in_all - used,
        "peak MB": int(peak[1]) / 1000,
    }


def write_sections(folder, count):
    from tests.support.ki67 import section
    from tests.support.synthetic import save

    for k in range(count):
        top, left = 37 * k % 512, 101 * k % 512
        save(folder / f"{k}.png", section("block").pixels[top : top + 512, left : left + 512])


def write_atlas(folder, count):
    """Folders of 1,000 pictures of 32 pixels."""
    import imagecodecs

    from tests.support.marked import marked, truth

    pictures = [
        imagecodecs.png_encode(marked(k, truth(k, True))[::3, ::3].copy()) for k in range(999)
    ]
    for k in range(count):
        (part := folder / f"{k // 1000:03d}").mkdir(parents=True, exist_ok=True)
        (part / f"{k:06d}.png").write_bytes(pictures[k % len(pictures)])


def write_classifier(folder):
    """The cheapest real model: three classes, from the hand-crafted features of one view."""
    from dubito.study.settings import TaskKind
    from tests.support.marked import label_truly, marked_study
    from tests.support.training import learn, save_model

    with marked_study(folder, TaskKind.CLASSIFY, 60) as study:
        study.options.set(replace(study.options.get(), augment=False, tiles=1))
        label_truly(study, range(1, 61))
        learn(study)
        return save_model(study, folder / "model")


def write_slides(folder):
    import cv2
    import imagecodecs

    from tests.support.clinical import write_repeating_slide
    from tests.support.ki67 import section

    pixels = np.full((6144, 6144, 3), 242, np.uint8)
    for k, (row, column) in enumerate(TISSUE):
        part = section("block").pixels[40 * k :, 40 * k :][:448, :448]
        pixels[1024 * row + 64 :, 1024 * column + 64 :][:896, :896] = cv2.resize(part, (896, 896))
    levels = {
        k: cv2.resize(pixels, None, fx=1 / k, fy=1 / k, interpolation=3) for k in (1, 4, 16, 32)
    }
    glass = imagecodecs.jpeg8_encode(np.full((256, 256, 3), 242, np.uint8), level=90)

    def tile(downsample, y, x):
        if not (part := levels[downsample][256 * y :, 256 * x :][:256, :256]).size:
            return glass
        room = [(0, 256 - side) for side in part.shape[:2]] + [(0, 0)]
        return imagecodecs.jpeg8_encode(np.pad(part, room, constant_values=242), level=90)

    write_repeating_slide(folder / "small.svs", 6144, 6144, 0.25, tile)
    write_repeating_slide(folder / "large.svs", 100_000, 80_000, 0.25, tile)


def rows_of(folder):
    with (folder / "predictions.csv").open() as file:
        return list(csv.DictReader(file))


def differing_files(first, second):
    each = [{p.relative_to(f): p for p in f.rglob("*") if p.is_file()} for f in (first, second)]
    shared = each[0].keys() & each[1].keys()
    differing = sum(each[0][name].read_bytes() != each[1][name].read_bytes() for name in shared)
    return differing + len(each[0].keys() ^ each[1].keys())


def workers(scratch, quick):
    apart(write_sections, images := scratch / "sections", 70 if quick else 200)
    options = {"mpp": 0.5, "cluster": "local"}
    one, two = (
        apart(timed_run, "starter", images, scratch / f"by {k}", workers=k, **options)
        for k in (1, 2)
    )
    return [
        Measure("One worker, images of 512 pixels a second", [one["a second"]]),
        Measure("One worker, seconds in all", [one["seconds"]]),
        Measure("Two workers over one, once started", [two["a second"] / one["a second"]], 1.8),
        Measure("Two workers over one, with starting", [one["seconds"] / two["seconds"]]),
        Measure("Files that differ", [differing_files(scratch / "by 1", scratch / "by 2")], 0, 0),
    ]


def kills(scratch, quick):
    """A worker is killed, then the driver, and then a worker of the run that continues."""
    apart(write_sections, images := scratch / "killed sections", count := 30 if quick else 50)
    today, words = Checkout.today(scratch), ["predict", "starter", images, "--mpp", "0.5", "--out"]
    today.dubito(*words, scratch / "undisturbed")
    out, orphans = scratch / "disturbed", []
    command = [
        sys.executable,
        "-m",
        "dubito_app",
        *words,
        out,
        "--cluster",
        "local",
        "--workers",
        "2",
    ]

    def workers_once(process, share):
        while len(list(out.glob(".*/*/staged/masks/*"))) < share * count:
            if process.poll() is not None:
                raise RuntimeError("The run ended before it could be killed.")
            sleep(0.02)
        return [
            c for c in psutil.Process(process.pid).children() if "spawn_main" in str(c.cmdline())
        ]

    with subprocess.Popen(command, env=today.environment()) as process:
        workers_once(process, 0.2)[0].kill()
        orphans = workers_once(process, 0.55)
        process.kill()
    sleep(1)
    orphans = [p for p in orphans if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    with subprocess.Popen(command, env=today.environment()) as process:
        sleep(1)
        workers_once(process, 0.75)[0].kill()
    names = [row["file"] for row in rows_of(out)]
    return [
        Measure("After three kills, rows lost", [count - len(set(names))], 0, 0),
        Measure("After three kills, rows repeated", [len(names) - len(set(names))], 0, 0),
        Measure(
            "Files unlike those of one process",
            [differing_files(out, scratch / "undisturbed")],
            0,
            0,
        ),
        Measure("Workers that outlived their driver", [len(orphans)], 0, 0),
    ]


def empty_shards(count):
    """The processor seconds that the driver and its scheduler spend on each."""
    from dubito.cluster import workers as sharing
    from dubito.cluster.choice import chosen_cluster
    from tests.support.cluster import NamingWork, all_answers

    sharing.MAX_SHARD_UNITS = 1
    with sharing.workers_for(NamingWork(), chosen_cluster("local", 2)) as team:
        all_answers(team, Path(), [f"warm{k}" for k in range(20)])
        began = process_time()
        all_answers(team, Path(), [f"plain{k}" for k in range(count)])
        return (process_time() - began) / count


def scheduler(scratch, quick):
    from dubito.cluster.workers import SHARD_SECONDS

    cost = apart(empty_shards, 200 if quick else 1000)
    return [
        Measure("Scheduler and driver, processor ms a shard", [1000 * cost]),
        Measure("Their share of a core with 100 workers", [ATLAS_WORKERS * cost / SHARD_SECONDS]),
    ]


def many(scratch, quick):
    model, count = (
        apart(write_classifier, scratch / "classifier"),
        QUICK_IMAGES if quick else 200_000,
    )
    apart(write_atlas, atlas := scratch / "atlas", count)
    tenth = sorted(atlas.iterdir())[: count // 10_000]
    few, all_ = (
        apart(timed_run, model, paths, scratch / name, cluster="local")
        for name, paths in (("few", tenth), ("all", atlas))
    )
    apart(timed_run, model, tenth[0], scratch / "alone")
    pairs = list(zip(rows_of(scratch / "alone"), rows_of(scratch / "all"), strict=False))
    gaps = [abs(float(a["dhc"]) - float(b["dhc"])) for a, b in pairs]
    relabelled = sum(a["label"] != b["label"] for a, b in pairs)
    return [
        *growth(few, all_, "a classifier"),
        Measure("Rows for each image", [len(rows_of(scratch / "all")) / count], 1, 1),
        Measure("Labels unlike those of one process", [relabelled], 0, 0),
        Measure("Most that a DHC differs, in millionths", [1e6 * max(gaps)]),
    ]


def growth(few, all_, model):
    more = all_["images"] - few["images"]
    alone, meanwhile = ((all_[name] - few[name]) / more for name in ("alone", "meanwhile"))
    return [
        Measure(f"{all_['images']:,} images with {model}, seconds", [all_["seconds"]]),
        Measure("Time over that of a tenth", [all_["seconds"] / few["seconds"]], at_most=10),
        Measure("Images a second over that of a tenth", [all_["a second"] / few["a second"]], 0.9),
        Measure("Driver's peak MB", [all_["peak MB"]]),
        Measure("That over a tenth's", [all_["peak MB"] / few["peak MB"]], at_most=1.1),
        Measure("Listing and the table, µs an image", [1e6 * alone]),
        Measure("Driver while workers work, µs an image", [1e6 * meanwhile]),
        Measure("10 million: minutes of listing and the table", [ATLAS * alone / 60]),
    ]


class CannedWork:
    """In place of the model: it opens no image, and gives each the same row of 17 columns."""

    name = "canned"

    def __init__(self, model, run):
        self._run = run

    @contextmanager
    def loaded(self):
        yield self._answer

    def _answer(self, pieces, beat):
        from dubito.exchange.batch.pieces import ABOUT, Done
        from dubito.exchange.batch.shard_files import ShardWriter

        header, answers = [f"column {k}" for k in range(17)], []
        with closing(ShardWriter(self._run)) as shard:
            for piece in pieces:
                row = piece.name.short, "red", *[0.123456] * 13, piece.name.whole, "a" * 32
                shard.line(ABOUT, [{"downsample": 1}, None])
                shard.table("predictions.csv", header, [row])
                answers.append(Done(shard.end_piece()))
            shard.finish()
        return answers


def canned_run(paths, out):
    from dubito.exchange.exports import predictions
    from tests.benchmarks import cluster

    predictions.PredictionWork = cluster.CannedWork
    return timed_run("starter", paths, out, table_only=True, cluster="local", workers=1)


def driver(scratch, quick):
    count = QUICK_IMAGES if quick else 200_000
    apart(write_atlas, atlas := scratch / "atlas", count)
    few = apart(canned_run, sorted(atlas.iterdir())[: count // 10_000], scratch / "few")
    return growth(few, apart(canned_run, atlas, scratch / "all"), "no model")


def slide(scratch, quick):
    apart(write_slides, scratch)
    today, runs = Checkout.today(scratch), {"small": [], "large": []}
    for seed in range(1 if quick else 2):
        for name, costs in runs.items():
            out = scratch / f"{name}{seed}"
            costs.append(today.dubito("predict", "starter", scratch / f"{name}.svs", "--out", out))
    pairs = list(zip(*runs.values(), strict=True))
    measures = [
        Measure("Large slide, fields", [len(rows_of(scratch / "large0"))], 12, 12),
        Measure("Small slide, seconds", [small.seconds for small, _ in pairs]),
        Measure("Small slide, peak GB", [small.peak_gb for small, _ in pairs]),
        Measure("Small over large, seconds", [a.seconds / b.seconds for a, b in pairs], at_most=1),
        Measure("Small over large, memory", [a.peak_gb / b.peak_gb for a, b in pairs], at_most=1),
    ]
    if quick:
        return measures
    release = Checkout.release(scratch)
    release.dubito("new", study := scratch / "released", "--preset", "nuclei")
    for name in runs:
        cost = release.dubito("predict", study, scratch / f"{name}.svs", "--out", scratch / name)
        measures.append(Measure(f"Release 0.1.0, {name} slide, seconds", [cost.seconds]))
        measures.append(Measure(f"Release 0.1.0, {name} slide, peak GB", [cost.peak_gb]))
    return measures


def main():
    parts = {part.__name__: part for part in (workers, kills, scheduler, driver, slide, many)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(parts))
    parser.add_argument("--quick", action="store_true")
    given, missed = parser.parse_args(), 0
    for name in given.parts:
        with tempfile.TemporaryDirectory() as scratch:
            missed |= report(parts[name](Path(scratch), given.quick))
    return missed


if __name__ == "__main__":
    sys.exit(main())
