"""Proposed tumour on real Ki-67 fields, with the shipped defaults.

    python -m tests.benchmarks.tumour [masks] [hand] [strokes] [others] [--choices 12] [--keep DIR]

Each set is counted once. For each choice of fields to teach with, a copy of that study is given
their outlines, and then `regions --propose` and `export --format scores` are run. The indices of
the other fields are compared with the set's reference. The outlines never measure anything.

The model was chosen on the 1st, 3rd, 5th... field of `ki67-specimens`. The rest are the test half.
`--keep` keeps the counted studies for the next run.
"""

import argparse
import contextlib
import io
import json
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import shapely
import typer

from dubito.outlines import trace
from dubito.scoring.slide_loader import SlideLoader
from dubito.service.cases.editing import SlideEditor
from dubito.service.cases.worklist import all_slides
from dubito.service.session import Session
from dubito_app.cli.main import app
from tests.benchmarks import data
from tests.benchmarks.harness import DATA, Measure, report
from tests.benchmarks.ki67_untaught import MIN_POINTS, points_of_mask

SPECIMENS = DATA / "ki67-specimens"
STROKES = 3
"""Of each kind on each field. One is 160 pixels long and 32 wide."""


def dubito(*words):
    with contextlib.redirect_stdout(io.StringIO()):
        typer.main.get_command(app).main(list(map(str, words)), standalone_mode=False)


def indices(folder):
    dubito("export", folder, "--format", "scores", "--file-names", "--out", folder / "out")
    rows = data.table_in(folder / "out" / "scores.csv")
    shutil.rmtree(folder / "out")
    # A field with no tumour found has no index, and is wrong by all of the reference.
    return {row["file"]: float(row["positive_percent"] or 0) for row in rows}


def counted(scratch, name):
    if not (folder := scratch / name.replace("/", "-")).exists():
        dubito("new", folder, "--preset", "ihc-nuclei")
        dubito("add", folder, *data.images_in(name))
    return folder, indices(folder)


def points_of(name):
    """The marked tumour cells of each field."""
    points = defaultdict(list)
    for row in data.table_in(DATA / name / "points.csv"):
        if "lymph" not in row["label"]:
            points[row["file"]].append((float(row["x"]), float(row["y"])))
    return points


def cells_within(folder, points):
    """For each field with a proposal, the percentage of its marked cells that this holds."""
    with Session.open(folder) as session:
        loader = SlideLoader(session.study)
        return [
            100 * shapely.intersects_xy(region.geometry, points[slide.name]).mean()
            for slide in all_slides(session)
            if len(points[slide.name]) and not slide.strokes.is_painted
            for region in loader.scored_slide(slide).regions
            if region.is_proposed
        ]


def taught(folder, teach, names, points):
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(
            folder, Path(scratch, "study"), ignore=shutil.ignore_patterns("backups")
        )
        teach(copy, names)
        dubito("regions", copy, "--propose")
        return indices(copy), np.mean(cells_within(copy, points))


def choices(names, size, count):
    """The first ones, and then random ones by the seeds 1, 2, 3..."""
    drawn = (np.random.default_rng(k).choice(names, size, replace=False) for k in range(1, count))
    return [names[:size], *(chosen.tolist() for chosen in drawn)]


def error(found, reference, names):
    return np.mean([abs(found[name] - reference[name]) for name in names])


def reference_of(name):
    rows = data.table_in(DATA / name / "labels.csv")
    return {
        row["file"]: 100 * int(row["positive"]) / total
        for row in rows
        if (total := int(row["positive"]) + int(row["negative"])) >= MIN_POINTS
    }


def mask_path(name):
    return SPECIMENS / "regions" / f"{Path(name).stem}.png"


def mask_of(name):
    return cv2.imread(str(mask_path(name)), cv2.IMREAD_GRAYSCALE) > 0


def give_masks(folder, names):
    dubito("regions", folder, *map(mask_path, names))


def give_outlines(folder, shapes):
    for name, shape in shapes.items():
        tumour = {"objectType": "annotation", "classification": {"name": "Tumor"}}
        features = [
            {"type": "Feature", "geometry": part.__geo_interface__, "properties": tumour}
            for part in shapely.get_parts(shape)
        ]
        path = folder.with_name(f"{Path(name).stem}.geojson")
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        dubito("regions", folder, path)


def give_hand_outlines(folder, names):
    """Smooth and generous, without the smallest islands and holes."""

    def by_hand(mask):
        smooth = cv2.GaussianBlur(mask[::4, ::4].astype(np.float32), (0, 0), 7) > 0.3
        return shapely.transform(trace(smooth).simplify(1.5), lambda xy: 4 * xy)

    give_outlines(folder, {name: by_hand(mask_of(name)) for name in names})


def give_strokes(folder, names):
    """A simulated reader paints straight strokes through random nuclei, and stays in the tissue."""
    with Session.open(folder) as session:
        editor = SlideEditor(session, "simulated", on_change=lambda _: None)
        for slide in (slide for slide in all_slides(session) if slide.name in names):
            editor.current.select(slide.id)
            editor.current.reload()
            rng = np.random.default_rng([slide.id, *"".join(names).encode()])
            tumour, nuclei = trace(mask_of(slide.name)).simplify(1), editor.current.scored.nuclei()
            xy = np.column_stack([nuclei["x"], nuclei["y"]])
            is_tumour = shapely.intersects_xy(tumour, xy)
            for kind, cut in ((True, shapely.intersection), (False, shapely.difference)):
                for centre in rng.choice(xy[is_tumour == kind], STROKES):
                    turn = rng.uniform(0, np.pi)
                    half = 64 * np.array([np.cos(turn), np.sin(turn)])
                    stroke = shapely.LineString([centre - half, centre + half]).buffer(16)
                    editor.paint(cut(stroke, tumour), kind)


def on_specimens(options, title, teach, target=np.inf, size=4):
    (folder, plain), reference = counted(options.keep, SPECIMENS.name), reference_of(SPECIMENS.name)
    names, points, errors = sorted(reference), points_of(SPECIMENS.name), []
    for chosen in choices(names, size, options.choices):
        found, within = taught(folder, teach, chosen, points)
        rest = [name for name in names if name not in chosen]
        unseen = [name for name in rest if name in names[1::2]]
        errors.append(
            [error(found, reference, group) for group in (rest, unseen, chosen)]
            + [error(plain, reference, group) for group in (rest, unseen)]
            + [within]
        )
    proposed, test_half, own, before, test_before, within = np.transpose(errors)
    return [
        Measure(f"{title}: error of the others", proposed, at_most=target),
        Measure("  with no outline", before),
        Measure("  choices within 2.5 points, %", [100 * np.mean(proposed <= 2.5)]),
        Measure("  marked cells inside the proposals, %", within),
        Measure("  of the test half alone", test_half),
        Measure("    with no outline", test_before),
        Measure("  of the fields that taught", own),
    ]


def masks(options):
    return on_specimens(options, "Masks of 4", give_masks, target=2.5)


def hand(options):
    return on_specimens(options, "Smooth outlines of 4", give_hand_outlines)


def strokes(options):
    return [
        *on_specimens(options, "Six strokes on each of 4", give_strokes),
        *on_specimens(options, "Six strokes on 1", give_strokes, size=1),
    ]


def around_points(options, name, points, reference, size, radius):
    """Nearly all of these fields is tumour, so a proposal has little to gain."""

    def teach(folder, names):
        shapes = {n: shapely.MultiPoint(points[n]).buffer(radius, 4) for n in names}
        give_outlines(folder, shapes)

    (folder, plain), errors = counted(options.keep, name), []
    for chosen in choices(sorted(reference), size, options.choices):
        found, within = taught(folder, teach, chosen, points)
        rest = reference.keys() - set(chosen)
        errors.append([error(found, reference, rest), error(plain, reference, rest), within])
    proposed, before, within = np.transpose(errors)
    return [
        Measure(f"{name}: error of the others", proposed),
        Measure("  with no outline", before),
        Measure("  marked cells inside the proposals, %", within),
    ]


def others(options):
    marked = points_of("ki67-shidc")
    cells = {path.name: points_of_mask(path) for path in data.images_in("ihc-ki67/full")}
    places = {name: own[:, :2] for name, own in cells.items()}
    reference = {name: 100 * own[:, 2].mean() for name, own in cells.items()}
    return [
        *around_points(options, "ki67-shidc", marked, reference_of("ki67-shidc"), 4, radius=45),
        *around_points(options, "ihc-ki67/full", places, reference, 2, radius=70),
    ]


def main():
    parts = {part.__name__: part for part in (masks, hand, strokes, others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--choices", type=int, default=12)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.keep = options.keep or Path(scratch)
        return max([report(parts[name](options)) for name in options.parts or parts])


if __name__ == "__main__":
    sys.exit(main())
