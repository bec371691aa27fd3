"""Whether a mask's DHC, forecast quality and epistemic map say what they claim.

    python -m tests.benchmarks.mask_doubt [forecast] [organs] [--dev] [--seeds 0 1 2]

`forecast` runs the starter through `dubito predict`. `organs` trains with no starter on eight
slides of NuInsSeg, looks at three of other organs, and then learns ten labels of each. `--dev`
keeps to the development images of `starter`, and to other seeds.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import tifffile
from scipy.stats import bootstrap, spearmanr

from dubito.learning.model_io.readiness import model_in_use
from tests.benchmarks import data, more_labels, starter
from tests.benchmarks.harness import DATA, Measure, report, run_dubito
from tests.support.matching import object_f1
from tests.support.training import learn

SETS = "nuclei/test", "cpm15", "ihc-epcam"
KNOWN_SLIDES, LABELS_OF_EACH, LEFT_OUT, NEW_LABELS, LOOKED_AT = 8, 5, 3, 10, 6
STEPS = 1000


def forecasts(name, dev):
    """Each image's DHC, expected quality and object F1."""
    paths = {path.name: path for part in starter.halves(name, dev).values() for path in part}
    with tempfile.TemporaryDirectory() as scratch:
        study, out = Path(scratch, "study"), Path(scratch, "out")
        run_dubito("new", study, "--preset", "nuclei")
        run_dubito("predict", study, *paths.values(), "--out", out)
        rows = []
        for row in data.table_in(out / "predictions.csv"):
            path = paths[row["file"]]
            found = tifffile.imread(out / "objects" / f"{path.stem}.tif")
            f1 = object_f1(found, data.objects_of(path))
            rows.append((float(row["dhc"]), float(row["expected_quality"]), f1))
    return np.array(rows)


def forecast_measures(dev):
    tables = {name: forecasts(name, dev) for name in SETS}
    tables["All together"] = np.vstack([*tables.values()])
    for name, (dhc, expected, f1) in ((name, table.T) for name, table in tables.items()):
        rho = bootstrap(
            (dhc, f1), lambda a, b: spearmanr(a, b).statistic, paired=True, n_resamples=500, rng=0
        )
        least = 0.6 if name in SETS else 0.85
        yield Measure(f"{name} ({len(f1)}): DHC with F1", [spearmanr(dhc, f1).statistic], least)
        yield Measure("  its standard error", [rho.standard_error])
        yield Measure("  DHC", list(dhc))
        yield Measure("  error of the expected quality", list(abs(expected - f1)), at_most=0.1)
        yield Measure("  its bias", [np.mean(expected - f1)])


def slides(seed):
    """Rows of the known slides and of those left out. No organ is on both sides."""
    rng, by_slide = np.random.default_rng(seed), defaultdict(list)
    for row in rng.permutation(data.table_in(DATA / "nuinsseg/groups.csv")):
        by_slide[row["slide"]].append(row)
    by_organ = {rows[0]["organ"]: rows for rows in by_slide.values()}
    ordered = [by_organ[organ] for organ in rng.permutation(sorted(by_organ))]
    left_out = [rows for rows in ordered if len(rows) >= NEW_LABELS + LOOKED_AT][:LEFT_OUT]
    known = [rows for rows in ordered if rows not in left_out and len(rows) > LABELS_OF_EACH + 2]
    return known[:KNOWN_SLIDES], left_out


def organs(seed, folder):
    """For each organ left out: its map over the known ones', and what is left after its labels."""
    known, left_out = slides(seed)

    def files(rows):
        return [more_labels.copied("nuinsseg", row, folder) for row in rows]

    def maps(paths):
        model = model_in_use(study)[-1]
        return [data.predicted(model, path).maps for path in paths]

    def level(found):
        return np.mean([each["epistemic"].mean(dtype=float) for each in found])

    with more_labels.new_study("nuinsseg", "scratch", folder, seed) as study:
        data.add_labelled(study, files(row for rows in known for row in rows[:LABELS_OF_EACH]))
        learn(study, STEPS)
        usual = maps(files(row for rows in known for row in rows[LABELS_OF_EACH:][:3]))
        looked_at = [files(rows[NEW_LABELS:][:LOOKED_AT]) for rows in left_out]
        before = [maps(paths) for paths in looked_at]
        data.add_labelled(study, files(row for rows in left_out for row in rows[:NEW_LABELS]))
        learn(study, STEPS // 2)
        after = np.array([level(maps(paths)) for paths in looked_at])
    every = [*usual, *(each for found in before for each in found)]
    pixels = ([each[name][::8, ::8] for each in every] for name in ("aleatoric", "epistemic"))
    alike = spearmanr(*map(np.ravel, pixels)).statistic
    before = np.array([*map(level, before)])
    names = [rows[0]["slide"] for rows in left_out]
    print(f"Seed {seed}: known {level(usual):.4f};", names, before.round(4), after.round(4))
    return before / level(usual), after / before, [alike]


def organ_measures(seeds):
    runs = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            runs.append(organs(seed, Path(scratch)))
    ratios, left, alike = (np.concatenate(each) for each in zip(*runs, strict=True))
    yield Measure("Epistemic map: organ left out over known", list(ratios), 2)
    yield Measure("  median", [np.median(ratios)], 2)
    yield Measure("  share of organs at twice or more", [np.mean(ratios >= 2)])
    yield Measure("  left after ten labels", list(left), at_most=2 / 3)
    yield Measure("  share of organs a third lower or more", [np.mean(left <= 2 / 3)])
    yield Measure("  Spearman with the aleatoric map", list(alike))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["forecast", "organs"])
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    measures = [*forecast_measures(options.dev)] if "forecast" in options.parts else []
    if "organs" in options.parts:
        measures += organ_measures([seed + 100 * options.dev for seed in options.seeds])
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
