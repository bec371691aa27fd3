"""HER2 proposals, and the refusal of stains that lie elsewhere, through the commands.

    python -m tests.benchmarks.her2 [proposals] [refusals] [--half development|test]

Nothing is taught or outlined. The halves go by patient: every second one, in the order of their
names, or for the cores in that of their scores and names.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from dubito.quantify.stain_site import Refusal
from dubito.reports.her2_text import COLUMNS, SCORES
from dubito.reports.refusal_text import WHY
from tests.benchmarks import data
from tests.benchmarks.harness import DATA, Measure, report, run_dubito

SETS = "ihc-her2", "her2-fields"
NUCLEAR = "ki67-specimens", "ki67-shidc", "ihc-ki67/full"
HALVES = {"development": slice(0, None, 2), "test": slice(1, None, 2), None: slice(None)}
RESAMPLINGS = 2000


def scored(paths, marker):
    """A row for each image, in their order. With no patient, none is pooled."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "study"), Path(scratch, "out")
        run_dubito("new", folder, "--preset", "ihc-nuclei")
        run_dubito("add", folder, *paths, "--marker", marker)
        run_dubito("export", folder, "--format", "scores", "--file-names", "--out", out)
        rows = {row["file"]: row for row in data.table_in(out / "scores.csv")}
    return [rows[path.name] for path in paths]


def labelled(name, half):
    """Each image's path, patient and given score."""
    rows = data.table_in(DATA / name / "labels.csv")
    for row in rows:
        row.setdefault("patient", f"{row['label']} {row['file']}")
    chosen = sorted({row["patient"] for row in rows})[HALVES[half]]
    return [
        (DATA / name / "images" / row["file"], row["patient"], SCORES.index(row["label"]))
        for row in rows
        if row["patient"] in chosen
    ]


def agreement(name, cases):
    """`cases` hold patient, given score and proposal. The interval resamples patients."""
    patients, given, proposed = map(np.array, zip(*cases, strict=True))
    groups = [np.flatnonzero(patients == patient) for patient in np.unique(patients)]
    rng, draws = np.random.default_rng(0), []
    for drawn in rng.integers(len(groups), size=(RESAMPLINGS, len(groups))):
        rows = np.concatenate([groups[k] for k in drawn])
        if np.ptp(given[rows]):
            is_varied = np.ptp(proposed[rows]) > 0
            draws.append(spearmanr(given[rows], proposed[rows]).statistic if is_varied else 0)
    low, high = np.percentile(draws, [2.5, 97.5])
    rho = spearmanr(given, proposed).statistic
    return [
        Measure(f"{name}: Spearman (95%: {low:.2f} to {high:.2f})", [rho], at_least=0.8),
        Measure(f"  the same score, of {len(given)}", [np.sum(given == proposed)]),
        Measure("  higher than given", [np.sum(proposed > given)]),
        Measure("  two or more apart", [np.sum(abs(given - proposed) > 1)]),
    ]


def proposals(half):
    """An image with no proposal counts as 0."""
    cases = {}
    for name in SETS:
        paths, patients, given = zip(*labelled(name, half), strict=True)
        rows = scored(paths, "HER2")
        for row, score in zip(rows, given, strict=True):
            print(row["file"], SCORES[score], row["nuclei"], *(row[c] for c in COLUMNS[1:]))
        proposed = [SCORES.index(row["her2_proposal"] or "0") for row in rows]
        cases[name] = list(zip(patients, given, proposed, strict=True))
    cases["Both"] = [case for own in cases.values() for case in own]
    if half is None:
        later = {patient for name in SETS for _, patient, _ in labelled(name, "test")}
        cases["Test half"] = [case for case in cases["Both"] if case[0] in later]
    return [measure for name, own in cases.items() for measure in agreement(name, own)]


def refusals(half):
    sets = {name: data.images_in(name) for name in (*SETS, "ihc-epcam", *NUCLEAR)}
    sets["two scanners"], measures = sorted(DATA.glob("demo/OS-2-*")), []
    for name, paths in sets.items():
        rows = scored(paths, "Ki-67")
        refused = sum(WHY[Refusal.NOT_NUCLEAR] in row["notes"] for row in rows)
        if name in (*SETS, "ihc-epcam"):
            rest = [float(row["positive_percent"]) for row in rows if row["positive_percent"]]
            print(name, *(f"{row['file']}={row['positive_percent']}" for row in rows))
            measures += [
                Measure(f"{name} as Ki-67: refused, of {len(rows)}", [refused]),
                Measure(f"  index of the {len(rest)} that were graded", rest or [0]),
            ]
        else:
            measures.append(Measure(f"{name}: refused, of {len(rows)}", [refused], at_most=0))
            refused = sum(WHY[Refusal.NUCLEAR] in row["notes"] for row in scored(paths, "HER2"))
            measures.append(Measure("  refused as HER2", [refused]))
    return measures


def main():
    parts = {part.__name__: part for part in (proposals, refusals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--half", choices=("development", "test"))
    options = parser.parse_args()
    return max([report(parts[name](options.half)) for name in options.parts or parts])


if __name__ == "__main__":
    sys.exit(main())
