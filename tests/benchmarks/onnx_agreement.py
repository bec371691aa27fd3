"""How far exported models under onnxruntime agree with Dubito, with the guide's preprocessing.

python -m tests.benchmarks.onnx_agreement
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from dubito import Predictor
from dubito.editing.raster import resized
from dubito.learning.model_io.model_files import find_model, model_of
from dubito.prediction.onnx_export import write_onnx
from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from tests.benchmarks import data
from tests.benchmarks.harness import Measure, report
from tests.support.guide import run_onnx
from tests.support.training import learn

STEPS = 200
TRAINED = {
    "two classes, Ki-67": ("ihc-ki67", "ihc-nuclei", Settings()),
    "an ensemble of three, Ki-67": ("ihc-ki67", "ihc-nuclei", Settings(ensemble=3)),
    "the thesis's trunk, Ki-67": ("ihc-ki67", None, Settings(model_size="thesis")),
    "three classes, shrunk, chest": ("chest-anatomy", "radiograph", Settings()),
}


def agreement(name, file, paths, scratch, mpp=None):
    """Images are given a scale, since the graph does not estimate one from their nuclei."""
    mpp = mpp or file.working_mpp
    write_onnx(file, scratch / "model.onnx")
    session, predictor = (
        onnxruntime.InferenceSession(scratch / "model.onnx"),
        Predictor(file, "cpu"),
    )
    rows = []
    for path in paths:
        ours, theirs = (
            predictor.predict(path, mpp=mpp),
            run_onnx(session, data.pixels_of(path), mpp),
        )
        same = resized(theirs["mask"], ours.mask.shape) == ours.mask
        counts_agree = ours.object_count == theirs["objects"].max()
        gap = abs(ours.dhc - theirs["dhc"])
        rows.append((100 * same.mean(), 100 * (ours.mask > 0).mean(), 100 * counts_agree, gap))
    pixels, foreground, counts, gaps = np.array(rows).T.tolist()
    return [
        Measure(f"{name} ({len(paths)}): % of pixels", pixels, at_least=99.9),
        Measure("  % of pixels in the foreground", [np.mean(foreground)]),
        Measure("  % of images with the same count", [np.mean(counts)]),
        Measure("  largest difference in DHC", [max(gaps)]),
    ]


def main():
    starter, tiles, measures = find_model(Path("starter")), data.images_in("ihc-ki67")[1::2], []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        measures += agreement("starter, nuclei", starter, data.images_in("nuclei/test"), scratch)
        measures += agreement("starter, Ki-67", starter, tiles, scratch)
        measures += agreement("starter, Ki-67 taken as 0.35 µm", starter, tiles, scratch, 0.35)
        for number, (name, (dataset, preset, settings)) in enumerate(TRAINED.items()):
            parts, classes = data.split(dataset, seed=0, dev=False), data.CLASSES[dataset]
            preset = preset and preset_named(preset)
            with create_study(scratch / str(number), classes, settings, preset) as study:
                data.add_labelled(study, parts.train)
                learn(study, STEPS)
                measures += agreement(name, model_of(study), parts.held_out, scratch)
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
