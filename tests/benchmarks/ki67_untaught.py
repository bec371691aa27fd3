"""Real Ki-67 fields, scored with no labels and the shipped defaults, through the commands.

    python -m tests.benchmarks.ki67_untaught [fields] [scanners] [specimens] [shidc] [--half 1]

Each set is one study: `new --preset ihc-nuclei`, `add`, and `export --format scores`. Single
nuclei, and whether a case is unfamiliar, are then read from that study. `--half 1` keeps to the
1st, 3rd, 5th... image of the two sets of points, for comparing approaches, and 2 to the others.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from dubito.quantify.audit.reference import matched
from dubito.quantify.nuclei import centroids
from dubito.quantify.objects import main_classes, number_objects
from dubito.scoring.slide_loader import SlideLoader
from dubito.study.study import Study
from tests.benchmarks import data
from tests.benchmarks.harness import DATA, Measure, report, run_dubito

MIN_POINTS = 30
"""A field with fewer has no index worth comparing."""


@dataclass(frozen=True)
class Scored:
    path: Path
    index: float
    is_not_dab: bool
    is_unfamiliar: bool
    nuclei: np.ndarray


def scored(paths):
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "study"), Path(scratch, "out")
        run_dubito("new", folder, "--preset", "ihc-nuclei")
        run_dubito("add", folder, *paths)
        run_dubito("export", folder, "--format", "scores", "--file-names", "--out", out)
        rows = {row["file"]: row for row in data.table_in(out / "scores.csv")}
        with Study(folder, writable=False) as study:
            cases = {c.image.path: SlideLoader(study).scored_slide(c) for c in study.slides.all()}
    return [
        Scored(
            path,
            index=float(rows[path.name]["positive_percent"] or "nan"),
            is_not_dab="DAB" in rows[path.name]["notes"],
            is_unfamiliar=case.score.unfamiliar > 0.5,
            nuclei=case.nuclei(),
        )
        for path, case in cases.items()
    ]


def agreement(fields, radius):
    """`fields` hold nuclei, and the reference's points as x, y and 1 for positive.

    Grading's part of the index's error is what the right grade for each matched nucleus would
    mend. The rest comes from nuclei that only one side has.
    """
    errors, by_grading, right, found = [], [], [], []
    for nuclei, points in fields:
        ours, theirs = matched(centroids(nuclei), points[:, :2], radius).T
        said, truth = nuclei["grade"] > 0, points[:, 2] > 0
        errors.append(100 * (said.mean() - truth.mean()))
        by_grading.append(100 * (said[ours].sum() - truth[theirs].sum()) / len(said))
        right += (said[ours] == truth[theirs]).tolist()
        found.append([truth[theirs].sum(), truth.sum(), (~truth[theirs]).sum(), (~truth).sum()])
    positives, all_positives, negatives, all_negatives = np.sum(found, axis=0)
    return [
        Measure("  matched nuclei with the right grade, %", [100 * np.mean(right)]),
        Measure("  positives found, %", [100 * positives / all_positives]),
        Measure("  negatives found, %", [100 * negatives / all_negatives]),
        Measure("  index: absolute error", np.abs(errors)),
        Measure("    signed, from grading", by_grading),
        Measure("    signed, from detection", np.subtract(errors, by_grading)),
    ]


def warnings(name, cases):
    of = f"of {len(cases)}"
    return [
        Measure(f"{name}: not DAB, {of}", [sum(c.is_not_dab for c in cases)], at_most=0),
        Measure(
            f"  unfamiliar, {of}", [sum(c.is_unfamiliar for c in cases)], at_most=len(cases) // 10
        ),
    ]


def points_of_mask(path):
    classes = data.objects_of(path).astype(np.int16)
    objects = number_objects(classes)
    y, x = np.nonzero(objects)
    owners = objects[y, x] - 1
    centres = [np.bincount(owners, axis) / np.bincount(owners) for axis in (x, y)]
    return np.column_stack([*centres, main_classes(objects, classes)[1] == 2])


def fields(half):
    cases = scored(data.images_in("ihc-ki67/full"))
    points = [points_of_mask(case.path) for case in cases]
    errors = [c.index - 100 * p[:, 2].mean() for c, p in zip(cases, points, strict=True)]
    return [
        *warnings("ihc-ki67", cases),
        *(Measure(f"  error on {c.path.stem}", [e]) for c, e in zip(cases, errors, strict=True)),
        Measure("  mean absolute error", np.abs(errors), at_most=2.5),
        *agreement([(c.nuclei, p) for c, p in zip(cases, points, strict=True)], radius=30),
    ]


def scanners(half):
    cases = scored(sorted(DATA.glob("demo/OS-2-*")))
    return [
        *warnings("Two scanners", cases),
        *(Measure(f"  index of {case.path.name}", [case.index]) for case in cases),
        Measure("  difference", [abs(cases[0].index - cases[1].index)], at_most=1.5),
    ]


def with_points(name, half, radius):
    """Where the set has `regions`, only the nuclei inside them count."""
    cases, compared = scored(data.images_in(name)[half]), []
    marks = [
        row for row in data.table_in(DATA / name / "points.csv") if "lymph" not in row["label"]
    ]
    for case in cases:
        own = [row for row in marks if row["file"] == case.path.name]
        points = np.array([(r["x"], r["y"], int(r["label"] == "positive")) for r in own], float)
        nuclei, regions = case.nuclei, DATA / name / "regions" / f"{case.path.stem}.png"
        if regions.exists():
            x, y = centroids(nuclei).astype(int).T
            nuclei = nuclei[np.asarray(Image.open(regions))[y, x] > 0]
        if len(points) >= MIN_POINTS:
            compared.append((nuclei, points))
    return warnings(name, cases) + agreement(compared, radius)


def specimens(half):
    return with_points("ki67-specimens", half, radius=8)


def shidc(half):
    return with_points("ki67-shidc", half, radius=20)


def main():
    parts = {part.__name__: part for part in (fields, scanners, specimens, shidc)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--half", type=int, choices=(1, 2))
    options = parser.parse_args()
    half = slice(options.half - 1, None, 2) if options.half else slice(None)
    return max([report(parts[name](half)) for name in options.parts or parts])


if __name__ == "__main__":
    sys.exit(main())
