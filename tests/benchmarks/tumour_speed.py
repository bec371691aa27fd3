"""From a stroke of the tissue brush to its regions on screen, in the real window.

    python -m tests.benchmarks.tumour_speed [--across 24] [--strokes 6]

The slides are generated, and so are their counts: a field of 1,024 pixels each way, and a slide
`--across` times as wide and as high, at 0.5 µm. Processor time is that of all the threads, and
means something on a busy machine too.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import shapely
from PySide6.QtCore import QEvent, QPointF, Qt

from dubito.geometry import Rect
from dubito.scoring.slide_loader import SlideLoader
from tests.benchmarks.harness import Measure, open_window, peak_memory_gb, report, rest, wait_for
from tests.support.annotator import LEFT, NONE, Annotator
from tests.support.ki67 import ki67_study, write_repeated
from tests.support.tumour import count_as

SPACING = 512


def made_up_study(folder, across):
    """With a nest of tumour in the middle of every square of `SPACING` pixels."""
    folder.mkdir()
    steps = np.arange(SPACING / 2, 1024 * across, SPACING)
    centres = shapely.points(np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2))
    shapely.prepare(nests := shapely.multipolygons(shapely.buffer(centres, 170, quad_segs=4)))
    with ki67_study(folder, []) as study:
        study.catalogue.add([write_repeated(folder / "slide.svs", across)])
        count_as(study, 1, nests)
        return study.folder, SlideLoader(study).scorer(study.slides.get(1)).scored_slide.score


def clocks():
    return np.array([perf_counter(), process_time()])


def paint(view, hand, number):
    """Through the middle of a nest, or between two, and the next time somewhere else."""
    hand.key(Qt.Key.Key_O if number % 2 else Qt.Key.Key_B)
    x, y = SPACING * (0.3 + number // 2 % 2), SPACING * (0.5 + number % 2 / 2) + 10 * number
    points = [view.canvas.to_widget(QPointF(x + step, y)) for step in range(0, 200, 20)]
    hand.mouse(QEvent.Type.MouseButtonPress, points[0], LEFT, LEFT)
    for point in points[1:]:
        hand.mouse(QEvent.Type.MouseMove, point, NONE, LEFT)
    began = clocks()
    hand.mouse(QEvent.Type.MouseButtonRelease, points[-1], LEFT, NONE)
    return began


def timed(window, folder, across, strokes):
    folder, score = made_up_study(folder, across)
    window.open_study(folder)
    view, hand, shown, scored = window.workspace, Annotator(window), [], []
    wait_for(lambda: view.is_ready)
    view.canvas.show_place(Rect(0, 0, 1024, 1024))
    for number in range(strokes + 1):
        wait_for(lambda: view.controller.is_settled and view.canvas.is_sharp)
        rest(3)
        before, began = view.brush.shown(view.current.scored), paint(view, hand, number)
        wait_for(lambda before=before: view.brush.shown(view.current.scored) is not before)
        view.canvas.viewport().repaint()
        wait_for(lambda: not view.image_area.marks.pictures._pending)
        shown.append(clocks() - began)
        wait_for(lambda: view.current.slide.strokes == view.controller.editor.strokes)
        scored.append(clocks() - began)
    assert view.current.scored.score.basis.tumour_from
    # After the first stroke there is only one kind, and so nothing to show.
    shown, scored = np.transpose(shown[1:]), np.transpose(scored[1:])
    return [
        Measure(f"{score.whole.nuclei:,} nuclei: regions in view, s", shown[0], at_most=1),
        Measure("  processor time, s", shown[1], at_most=1),
        Measure("  the whole slide's regions and score, s", scored[0]),
        Measure("  processor time, s", scored[1]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--across", type=int, default=24)
    parser.add_argument("--strokes", type=int, default=6)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        window = open_window(scratch := Path(name))
        measures = timed(window, scratch / "field", 1, options.strokes)
        measures += timed(window, scratch / "slide", options.across, options.strokes)
        window.close()
    return report([*measures, Measure("Peak memory, GB", [peak_memory_gb()])])


if __name__ == "__main__":
    sys.exit(main())
