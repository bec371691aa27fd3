"""Audited intervals on real Ki-67 fields, answered from their marked cells.

    python -m tests.benchmarks.audited_scores [--half 1] [--draws 200] [--studies FOLDER]

Each set is one study with the `ihc-nuclei` preset, its defaults and no outlines. The specimens are
then audited again, with the tumour that is proposed from the outlines of the first four, and with
proposals that are made to miss a whole field. `--proposed` runs only that part. The draws are
those of `dubito audit --seed 0`, `--seed 1` and so on. `--half 1` keeps to the 1st, 3rd, 5th...
field of each set, on which the design was chosen, and 2 to the others. `--studies` keeps the
counted studies for another run.
"""

import argparse
import shutil
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from dubito.exchange.imports.marked_cells import read_marked_cells
from dubito.exchange.tables import write_table
from dubito.quantify.audit.estimator import audited_index
from dubito.quantify.audit.reference import MarkedSlide, answered_sample, index_of_marks
from dubito.quantify.audit.sampling import FIXED_LEVEL, LOOK_LEVEL, LOOKS
from dubito.scoring.field_detector import count_slides
from dubito.scoring.slide_loader import SlideLoader
from dubito.service.cases.auditing import surveys_of
from dubito.service.cases.reference_audits import marked_slides, seeds_for_table
from dubito.study.study import Study
from tests.benchmarks import data
from tests.benchmarks.harness import DATA, Measure, report, run_dubito
from tests.benchmarks.ki67_untaught import points_of_mask
from tests.benchmarks.tumour import give_masks, reference_of

SETS = "ki67-specimens", "ki67-shidc", "ihc-ki67/full"
SIZES = 5, 10, 15, 20, 30, 40, 60, 90, 140, 240
CUT_OFF = 20
OUTLINED = 4


@dataclass(frozen=True)
class Audited:
    name: str
    reference: float
    holds: dict[int, float]
    half_width: dict[int, float]
    cells: dict[int, float]
    tumour_cells: dict[int, float]
    """These four are means over the draws, by the number of frames."""
    holds_when_stopped: float
    wrongly_clear: float
    frames_when_stopped: float

    def needed(self, cells):
        """For the width of the binomial interval of 500 tumour cells."""
        unaided = 1.96 * np.sqrt(self.reference * (100 - self.reference) / 500)
        widths, seen = (
            np.array([each[size] for size in SIZES]) for each in (self.half_width, cells)
        )
        if widths[-1] > unaided:
            return seen[-1] * (widths[-1] / unaided) ** 2
        return np.interp(-unaided, -np.minimum.accumulate(widths), seen)


def audited(name, marked, seeds, draws):
    reference = index_of_marks(list(marked.values()))
    fixed, stopped = [], []
    for seed in range(draws):
        sample, tallies = answered_sample(marked, seeds(seed), SIZES[-1])
        found = [audited_index(sample, tallies[:size], FIXED_LEVEL, ()) for size in SIZES]
        fixed.append([(*a.estimate[1:], a.cells, a.tumour_cells) for a in found])
        looks = [audited_index(sample, tallies[:look], LOOK_LEVEL, ()) for look in sample.looks]
        last = next((a for a in looks if not a.estimate.crosses(CUT_OFF)), looks[-1])
        stopped.append((*last.estimate[1:], last.frames))
    low, high, seen, tumour = np.moveaxis(np.array(fixed), 2, 0)
    means = (low <= reference) & (reference <= high), (high - low) / 2, seen, tumour
    low, high, frames = np.transpose(stopped)
    return Audited(
        name,
        reference,
        *(dict(zip(SIZES, each.mean(0), strict=True)) for each in means),
        holds_when_stopped=np.mean((low <= reference) & (reference <= high)),
        wrongly_clear=np.mean(high < CUT_OFF if reference >= CUT_OFF else low >= CUT_OFF),
        frames_when_stopped=frames.mean(),
    )


def table_of(name, folder):
    if (DATA / name / "points.csv").exists():
        return DATA / name / "points.csv"
    rows = [
        (path.name, f"{x:.1f}", f"{y:.1f}", "positive" if is_positive else "negative")
        for path in data.images_in(name)
        for x, y, is_positive in points_of_mask(path)
    ]
    write_table(folder / "points.csv", ["file", "x", "y", "label"], rows)
    return folder / "points.csv"


def counted(name, studies):
    if not (folder := studies / name.split("/")[0]).exists():
        run_dubito("new", folder, "--preset", "ihc-nuclei")
        run_dubito("add", folder, *data.images_in(name))
    with Study(folder) as study:
        count_slides(study)
    return folder


def marked_in(name, folder, half, leave_out=()):
    with Study(folder) as study:
        slides = sorted(study.slides.all(), key=lambda slide: slide.name)[half]
        slides = [slide for slide in slides if slide.name not in leave_out]
        table = read_marked_cells(study, table_of(name, folder))
        marked = marked_slides(surveys_of(study, SlideLoader(study), slides), slides, table)
    return slides, marked


def audits_of(slides, marked, draws):
    """Of each field that has a mark, and of all as one pool."""
    seeds = partial(seeds_for_table, slides)
    has_marks = [slide for slide in slides if marked[slide.id].cells["is_tumour"].any()]
    fields = [audited(s.name, {s.id: marked[s.id]}, seeds, draws) for s in has_marks]
    return fields, audited("pool", marked, seeds, draws)


def with_proposed_tumour(name, folder, half, draws):
    whole = reference_of(name)
    outlined = sorted(whole)[:OUTLINED]
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "study"))
        give_masks(copy, outlined)
        run_dubito("regions", copy, "--propose")
        slides, marked = marked_in(name, copy, half, outlined)
    fields, pool = audits_of(slides, marked, draws)
    gaps = [abs(field.reference - whole[field.name]) for field in fields]
    return [
        *measures_of(f"{name}, with proposed tumour", fields, pool),
        Measure("  reference less the whole field's index, points", gaps),
        *with_a_missed_part(list(marked.values()), draws),
    ]


def with_a_missed_part(fields, draws):
    """The coldest and the hottest field are one tumour, of which only one field is proposed."""
    cold, *_, hot = sorted(fields, key=lambda field: index_of_marks([field]))
    measures = []
    for which, found, missed in (("hot", cold, hot), ("cold", hot, cold)):
        pair, stroma = [found, unproposed(missed)], [stroma_of(field) for field in fields]
        for where, parts in (("two fields", pair), ("among stroma", pair + 2 * stroma)):
            patches = np.concatenate([part.survey.patches for part in parts])
            share = np.average(~patches["is_unproposed"], weights=patches["tissue"])
            pool = audited(which, dict(enumerate(parts)), partial(seeds_of, len(parts)), draws)
            measures += [
                Measure(f"A missed {which} part, {where}: index", [pool.reference]),
                Measure("  the proposed part's index", [index_of_marks([found])]),
                Measure("  proposed, % of the tissue", [100 * share]),
                *(Measure(f"  {n} frames: holds, %", [100 * pool.holds[n]]) for n in LOOKS),
                Measure("  until clear: holds, %", [100 * pool.holds_when_stopped]),
                Measure("    clear on the wrong side, %", [100 * pool.wrongly_clear]),
            ]
    return measures


def seeds_of(parts, draw):
    return {k: draw * parts + k for k in range(parts)}


def unproposed(field):
    dots, patches = field.survey.dots.copy(), field.survey.patches.copy()
    dots["is_unproposed"] = patches["is_unproposed"] = True
    marks = field.cells[field.cells["is_tumour"]]
    return MarkedSlide(replace(field.survey, dots=dots, patches=patches), marks)


def stroma_of(field):
    """What its proposal leaves out, less the tumour cells there."""
    dots, patches = field.survey.dots, field.survey.patches
    dots = dots[dots["is_unproposed"] & ~field.cells["is_tumour"][: len(dots)]]
    survey = replace(field.survey, dots=dots, patches=patches[patches["is_unproposed"]])
    return MarkedSlide(survey, field.cells[:0])


def measures_of(name, fields, pool):
    graded = [field for field in fields if 0 < field.reference < 100]
    measures = [Measure(f"{name}: fields", [len(fields)])]
    for look in LOOKS:
        worst = min(fields, key=lambda field: field.holds[look])
        measures += [
            Measure(f"  {look} frames: holds, %", [100 * f.holds[look] for f in fields], 93),
            Measure("    fields under 93%", [sum(f.holds[look] < 0.93 for f in fields)]),
            Measure(f"    the index of the worst, {worst.name}", [worst.reference]),
            Measure("    cells looked at", [f.cells[look] for f in fields]),
            Measure("    half-width, points", [f.half_width[look] for f in fields]),
            Measure("    all fields as one pool: holds, %", [100 * pool.holds[look]], 93),
        ]
    return [
        *measures,
        Measure(
            f"  until clear of {CUT_OFF}%: holds, %",
            [100 * f.holds_when_stopped for f in fields],
            93,
        ),
        Measure("    clear on the wrong side, %", [100 * f.wrongly_clear for f in fields]),
        Measure("    frames", [f.frames_when_stopped for f in fields]),
        Measure(
            "  cells looked at, for the width of 500",
            [f.needed(f.cells) for f in graded],
            at_most=200,
        ),
        Measure("    tumour cells among them", [f.needed(f.tumour_cells) for f in graded]),
        Measure("    all fields as one pool", [pool.needed(pool.cells)]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", type=int, choices=(1, 2))
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--studies", type=Path)
    parser.add_argument("--proposed", action="store_true")
    options = parser.parse_args()
    half = slice(options.half - 1, None, 2) if options.half else slice(None)
    with tempfile.TemporaryDirectory() as scratch:
        names = SETS[:1] if options.proposed else SETS
        folders = {name: counted(name, options.studies or Path(scratch)) for name in names}
        missed = [
            report(measures_of(name, *audits_of(*marked_in(name, folder, half), options.draws)))
            for name, folder in folders.items()
            if not options.proposed
        ]
        proposed = with_proposed_tumour(SETS[0], folders[SETS[0]], half, options.draws)
        return max([*missed, report(proposed)])


if __name__ == "__main__":
    sys.exit(main())
