"""A pool as mixed as a laboratory's: nuinsseg and nuclei together, with a folder for each kind."""

import shutil
from collections import defaultdict

import numpy as np

from dubito.exchange.imports.add_images import add_images
from dubito.exchange.imports.labels import import_labels
from dubito.exchange.imports.survey import survey_files
from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from dubito.study.vocabulary import Split
from tests.benchmarks import data
from tests.benchmarks.harness import DATA

AUDITED_OF_A_KIND = 5
TUNE = 30


def kind_of_nuclei(path):
    pixels = data.pixels_of(path)[..., :3]
    if np.ptp(pixels, axis=2).mean() > 2:
        return "stained"
    return "brightfield" if np.median(pixels) > 100 else "fluorescence"


def kinds(dev):
    """The images of the pool and of the audit, by kind. Each slide of nuinsseg is one organ.

    Every third slide is held out. For development, those are left out, and others are held out.
    """
    slides, pool, audit = defaultdict(list), defaultdict(list), defaultdict(list)
    for row in data.table_in(DATA / "nuinsseg" / "groups.csv"):
        slides[row["slide"]].append(DATA / "nuinsseg" / "images" / row["file"])
    names = sorted(slides)
    for _ in range(1 + dev):
        held_out, names = names[1::3], [name for k, name in enumerate(names) if k % 3 != 1]
    pool |= {name: slides[name] for name in names}
    audit |= {name: slides[name] for name in held_out}
    parts = data.nuclei(dev)
    for by_kind, paths in ((pool, parts.train), (audit, parts.held_out)):
        for path in paths:
            by_kind[kind_of_nuclei(path)].append(path)
    rng = np.random.default_rng(0)
    return pool, {k: list(rng.permutation(paths)[:AUDITED_OF_A_KIND]) for k, paths in audit.items()}


def make_study(folder, dev):
    """With the preset for nuclei and no starter. The study lies in `folder / "study"`."""
    pool, audit = ([(k, p) for k, paths in part.items() for p in paths] for part in kinds(dev))
    pool = [pool[k] for k in np.random.default_rng(0).permutation(len(pool))]
    preset = preset_named("nuclei")
    with create_study(folder / "study", [], Settings(), preset, with_starter=False) as study:
        for split, part in zip(Split, (pool[TUNE:], pool[:TUNE], audit), strict=True):
            for kind, path in part:
                for file in (path, data.mask_path(path)):
                    place = folder / split / kind / file.parent.name
                    place.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file, place)
            add_images(study, sorted(folder.glob(f"{split}/*/images")), split=split)
            masks = sorted(folder.glob(f"{split}/*/masks"))
            report = import_labels(study, survey_files(study, masks), "data set")
            assert not report.problems, report.problems[0]
