"""The thesis's claims about masks, on retinal vessels. It has no targets.

python -m tests.benchmarks.paper_masks [--dev] [--seeds ...] [--parts ...]
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.simulation.replay import SimulationSchedule, play
from dubito.metrics.findings import auroc
from dubito.metrics.masks import overlap
from dubito.models.segmentation import brunet
from dubito.study.settings import Strategy
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from tests.benchmarks import data, image_sets
from tests.support.synthetic import save
from tests.support.training import learn

NAME, SIDE, STEPS = "retina-vessels", 240, 800


def patches(paths, folder):
    """Those that show a vessel, as files in `images` and `masks`."""
    for path in paths:
        pixels, mask = data.pixels_of(path), data.classes_of(path).astype(np.uint8)
        for y, x in np.ndindex(4, 4):
            part = np.s_[y * SIDE : (y + 1) * SIDE, x * SIDE : (x + 1) * SIDE]
            if mask[part].mean() > 0.01:
                save(folder / "masks" / f"{path.stem}-{y}{x}.png", mask[part])
                yield save(folder / "images" / f"{path.stem}-{y}{x}.png", pixels[part])


def study_of(folder, seed, dev):
    parts, study = data.split(NAME, seed, dev), Study.create(folder / "study", data.CLASSES[NAME])
    held_out = list(patches(parts.held_out, folder))
    data.add_labelled(study, list(patches(parts.train[:-2], folder)))
    data.add_labelled(study, list(patches(parts.train[-2:], folder)), Split.TUNE)
    data.add_labelled(study, held_out, Split.AUDIT)
    return study, held_out


def measured(model, paths, passes):
    model = replace(model, config=replace(model.config, passes=passes, temperature=1))
    found = [(data.predicted(model, path), data.classes_of(path)) for path in paths]
    wrong = np.ravel([(p.mask != truth)[::4, ::4] for p, truth in found])
    maps = {
        n: np.ravel([p.maps[n][::4, ::4] for p, _ in found]).astype(float) for n in found[0][0].maps
    }
    return {
        "Dice": np.mean([overlap(p.mask, truth).mean_dice for p, truth in found]),
        "1,000 × aleatoric": 1000 * maps["aleatoric"].mean(),
        "1,000 × epistemic": 1000 * maps["epistemic"].mean(),
        "error AUROC of epistemic": auroc(wrong, maps["epistemic"]),
    }


def sampling(seed, options, _):
    """A network is trained for each drop rate."""
    found = {}
    for rate in (0.1, 0.3, 0.5):
        with TemporaryDirectory() as scratch, patch.object(brunet, "DROP_RATES", (rate,)):
            study, held_out = study_of(Path(scratch), seed, options.dev)
            with study:
                study.settings = replace(study.settings, seed=seed)
                learn(study, STEPS)
                model = model_in_use(study)[-1]
            for passes in (2, 5, 10, 25, 50) if rate == 0.3 else (10,):
                figures = measured(model, held_out, passes)
                found |= {f"rate {rate}, T {passes}: {k}": v for k, v in figures.items()}
    return found


def queries(seed, options, _):
    found = {}
    with TemporaryDirectory() as scratch:
        study, _ = study_of(Path(scratch), seed, options.dev)
        study.close()
        for strategy in (Strategy.DISTANCE, Strategy.RANDOM):
            run = play(study.folder, strategy, seed, SimulationSchedule(labels=24, every=4))
            points = zip(run.labels[1::2], run.quality()[1::2], strict=True)
            found |= {f"{strategy}: Dice at {labels} labels": dice for labels, dice in points}
    return found


if __name__ == "__main__":
    image_sets.run_parts(__doc__, (sampling, queries), seeds=range(3))
