"""Calibration, disputed labels and unfamiliar images, on chest-xray and nuclei.

python -m tests.benchmarks.trust [--dev] [--seeds ...] [--parts ...] [--cache DIR]
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dubito.decisions.ood import OodDetector
from dubito.editing.findings import PRESENT
from dubito.evaluation.audit_results import of_images
from dubito.evaluation.label_errors import rank_labels
from dubito.exchange.imports.labels import import_labels
from dubito.exchange.imports.survey import survey_files
from dubito.images.appearance import appearance
from dubito.images.scaled import ScaledImage
from dubito.learning.model_io.readiness import model_in_use
from dubito.metrics.calibration import calibration, perfect_gap
from dubito.metrics.masks import overlap
from dubito.prediction.inputs import open_image
from dubito.steps import finish
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split
from tests.benchmarks import data, image_sets
from tests.benchmarks.harness import DATA
from tests.support.training import learn

FOREIGN = 200
TUNE_SHARE = 1 / 8
LEAST = {
    "flips in the top 10% of suspects": 0.78,
    "MRI flagged": 0.99,
    "fundus flagged": 0.99,
    "radiographs flagged among nuclei": 0.99,
    "adults flagged at 5% false alarms": 0.75,
}
MOST = {
    "ECE": 0.05,
    "familiar X-rays flagged": 0.03,
    "familiar nuclei flagged": 0.03,
}


def foreign(study, name):
    """The study's scores for images of another set, which are added to it unlabelled."""
    before = study.items.counts().items
    study.catalogue.add(data.images_in(name)[:: 900 // FOREIGN][:FOREIGN], split=Split.TRAIN)
    _, task, model = model_in_use(study)
    items = study.items.several(range(before + 1, study.items.counts().items + 1))
    return np.mean([finish(task.predict_first(model, [i]))[0].score.unfamiliar for i in items])


def calibrated(seed, options, cache):
    with image_sets.labelled_study("chest-xray", seed, options.dev, cache, TUNE_SHARE) as study:
        image_sets.learn(study)
        evidence = of_images(study)
        holds, names = evidence.sets_hold_truth, [c.name for c in study.classes]
        return {
            "ECE": calibration(*evidence.choices)["ece"],
            "ECE of a perfect model": perfect_gap(evidence.answers.confidence),
            "temperature": evidence.decider.config.temperature,
            "conformal sets that hold the truth": holds.mean(),
            **{f"  of {n}": holds[evidence.table[:, k] == 1].mean() for k, n in enumerate(names)},
            "classes in a set": np.mean([len(p.possible) for p in evidence.predictions]),
            "familiar X-rays flagged": np.mean([p.score.unfamiliar for p in evidence.predictions]),
            "MRI flagged": foreign(study, "brain-mri"),
            "fundus flagged": foreign(study, "fundus-dr"),
        }


def flipped(seed, options, cache):
    with image_sets.labelled_study("chest-xray", seed, options.dev, cache) as study:
        rng, labels = np.random.default_rng(seed), study.labels.in_force()
        flips = {
            labels[k].item_id: {int(labels[k].class_ids[0] + rng.integers(3)) % 4 + 1: PRESENT}
            for k in rng.permutation(len(labels))[: len(labels) // 20]
        }
        study.labels.withdraw_all(list(flips), "nobody")  # Or each would be a second opinion.
        how = "flipped", Origin.IMPORTED, SelectionReason.IMPORT
        study.labels.import_many(
            {k: LabelSubmission(findings, *how) for k, findings in flips.items()}
        )
        wrong = {item.revision_id for item in study.items.several(list(flips))}
        top = {suspicion.revision_id for suspicion in rank_labels(study)[: len(labels) // 10]}
    return {"flips in the top 10% of suspects": len(top & wrong) / len(wrong)}


def adults(seed, options, cache):
    rows = image_sets.rows_of("chest-xray")
    children = [row for row in rows if row["source"].startswith("kermany")]
    with image_sets.labelled_study("chest-xray", seed, options.dev, cache, rows=children) as study:
        image_sets.learn(study)
        theirs = [p.score.strangeness for p in of_images(study).predictions]
        before = study.items.counts().items
        study.catalogue.add(
            [DATA / "chest-xray/images" / r["file"] for r in rows if r not in children]
        )
        _, task, model = model_in_use(study)
        others = study.items.several(range(before + 1, study.items.counts().items + 1))
        found = np.array(
            [finish(task.predict_first(model, [i]))[0].score.strangeness for i in others]
        )
    return {
        "adults flagged at 5% false alarms": np.mean(found > np.quantile(theirs, 0.95)),
        "adults flagged as shipped": np.mean(found > 1),
    }


def nuclei(seed, options, cache):
    """With 200 labels and no starter. The flag does not depend on training, so there is little."""
    parts = data.nuclei(options.dev)
    with TemporaryDirectory() as scratch, Study.create(Path(scratch), ["Nucleus"]) as study:
        data.add_labelled(study, list(np.random.default_rng(seed).permutation(parts.train)[:200]))
        learn(study, steps=1)
        ood_detector = model_in_use(study)[-1].ood_detector

    def flagged(paths):
        return np.mean(ood_detector.score(_appearances(paths)) > 1)

    return {
        "familiar nuclei flagged": flagged(parts.held_out),
        "radiographs flagged among nuclei": flagged(
            [*data.images_in("chest-xray")[::8], *data.images_in("chest-anatomy")]
        ),
    }


def glass(seed, options, cache):
    """30 labels with no starter, of which one is bare glass."""
    rng, found = np.random.default_rng(seed), {}
    radiographs = _appearances(data.images_in("chest-xray")[::8])
    blank = _appearances([rng.normal(242, 1.5, (512, 512, 3)).astype(np.uint8)])
    for name in ("ihc-ki67", "nuinsseg", "nuclei/train"):
        points = _appearances(rng.permutation(data.images_in(name))[:100])
        detector = OodDetector.of(np.vstack([points[:29], blank]), np.arange(30))
        found[f"{name} with glass: radiographs flagged"] = np.mean(detector.score(radiographs) > 1)
        found[f"{name} with glass: its own flagged"] = np.mean(detector.score(points[29:]) > 1)
    return found


def _appearances(paths_or_pixels):
    images = (ScaledImage(open_image(each)) for each in paths_or_pixels)
    return np.array([appearance(image, image.bounds) for image in images])


def old_masks(seed, options, cache):
    """5% of the labels are as they were before the community corrected them."""
    paths, folder = data.nuclei(options.dev).train, DATA / "nuclei/masks-before-correction"
    stems, rng = {path.stem for path in paths}, np.random.default_rng(seed)
    old = list(rng.permutation(sorted(p for p in folder.iterdir() if p.stem in stems)))
    with (
        TemporaryDirectory() as scratch,
        Study.create(Path(scratch), ["Nucleus"], Settings(seed=seed)) as study,
    ):
        data.add_labelled(study, paths)
        right = {label.item_id: label.revision_id for label in study.labels.in_force()}
        # Another rater's would be second opinions, which replace nothing.
        import_labels(study, survey_files(study, old[: len(paths) // 20]), "data set")
        wrong = {
            k.revision_id: overlap(*map(study.labels.raster, (k.revision_id, right[k.item_id])))
            for k in study.labels.in_force()
            if k.revision_id != right[k.item_id]
        }
        top = {suspicion.revision_id for suspicion in rank_labels(study)[: len(paths) // 10]}
    dice, found = np.array([(o.mean_dice, k in top) for k, o in wrong.items()]).T
    return {
        "old masks in the top 10% of suspects": found.mean(),
        "their median Dice with the corrected": np.median(dice),
        "old masks with Dice below 0.9": (dice < 0.9).sum(),
        "of those, in the top 10%": found[dice < 0.9].sum(),
    }


if __name__ == "__main__":
    every = calibrated, flipped, adults, nuclei, glass, old_masks
    image_sets.run_parts(__doc__, every, LEAST, MOST)
