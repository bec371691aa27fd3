"""The benchmarks' images and splits. A development split never touches the test images."""

import csv
from dataclasses import dataclass

import numpy as np
from PIL import Image

from dubito.exchange.imports.labels import import_labels
from dubito.exchange.imports.survey import survey_files
from dubito.images.files import open_image
from dubito.images.scaled import ScaledImage
from dubito.steps import finish
from dubito.study.vocabulary import Split
from tests.benchmarks.measures import DATA

CLASSES = {
    "nuclei": ["Nucleus"],
    "ihc-ki67": ["Negative", "Positive"],
    "retina-vessels": ["Vessel"],
    "chest-anatomy": ["Right lung", "Left lung", "Cardiomediastinum"],
}
DEV_NUCLEI = 100


@dataclass(frozen=True)
class Parts:
    train: list
    held_out: list


def table_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def images_in(folder):
    return sorted((DATA / folder / "images").iterdir())


def nuclei(dev):
    pool = images_in("nuclei/train")
    if dev:
        return Parts(pool[:-DEV_NUCLEI], pool[-DEV_NUCLEI:])
    return Parts(pool, images_in("nuclei/test"))


def split(name, seed, dev):
    """The seed draws the few labelled images, where there are more to draw from."""
    rng = np.random.default_rng(seed)
    if name == "nuclei":
        whole = nuclei(dev)
        return Parts(list(rng.permutation(whole.train)[:20]), whole.held_out)
    paths = images_in(name)
    if name == "ihc-ki67":
        drawn = list(rng.permutation(paths[::2]))
        return Parts(drawn[:6], drawn[6:] if dev else paths[1::2])
    with (DATA / name / "patients.csv").open() as table:
        patient = {row["file"]: row["patient"] for row in csv.DictReader(table)}
    paths.sort(key=lambda path: patient[path.name])
    dev_from, test_from = (16, 20) if name == "retina-vessels" else (19, 25)
    parts = (
        Parts(paths[:dev_from], paths[dev_from:test_from])
        if dev
        else Parts(paths[:test_from], paths[test_from:])
    )
    assert not {patient[p.name] for p in parts.train} & {patient[p.name] for p in parts.held_out}
    return parts


def mask_path(path):
    return next((path.parents[1] / "masks").glob(f"{path.stem}.*"))


def objects_of(path):
    return np.asarray(Image.open(mask_path(path))).astype(np.int32)


def classes_of(path):
    values = objects_of(path)
    several = len(CLASSES.get(path.parents[1].name, ())) > 1
    return (values if several else values > 0).astype(np.int16)


def pixels_of(path):
    source = open_image(path)
    return source.read(0, source.info.bounds)


def add_labelled(study, paths, split=Split.TRAIN):
    study.catalogue.add(paths, split=split)
    report = import_labels(study, survey_files(study, list(map(mask_path, paths))), "data set")
    assert not report.problems, report.problems


def predicted(model, path):
    image = ScaledImage(open_image(path))
    return finish(model.predict(image, image.bounds))
