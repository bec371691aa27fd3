"""Generated studies of any size, for timing the window.

The model works through a few images or fields, and the rest are copies of those with their results.
"""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sqlalchemy import func, insert, select

from dubito.scoring.field_detector import count_slides
from dubito.scoring.worklist import worklist
from dubito.service.create import create_study
from dubito.study.db import schema
from dubito.study.presets import preset_named
from dubito.study.settings import Settings, TaskKind
from dubito.study.vocabulary import Split
from tests.support.ki67 import SECTIONS, ki67_study, section, write_repeated
from tests.support.marked import label_truly, marked_study, write_backbone
from tests.support.synthetic import save
from tests.support.training import learn

BLOCK = 1024


def copy_images(study, image_ids, count):
    """Add `count` copies of these images of one item each, in turn. Their files are hard links."""
    with study.database.writing() as connection:

        def rows(table, column):
            found = connection.execute(select(table).where(column.in_(image_ids))).mappings()
            return {row[column.name]: dict(row) for row in found}

        # An image of one item has the same id as its item and its slide, if it is added first.
        images, items, cases = (
            rows(t, t.c.id) for t in (schema.images, schema.items, schema.cases)
        )
        results = {t: rows(t, t.c.item_id) for t in (schema.scores, schema.looks, schema.counts)}
        first = 1 + max(
            connection.scalar(select(func.max(table.c.id)))
            for table in (schema.items, schema.groups)
        )
        tables = schema.groups, schema.images, schema.items, schema.cases, *results
        new, rng = {table: [] for table in tables}, np.random.default_rng(0)
        for k in range(first, first + count):
            source = image_ids[k % len(image_ids)]
            old = study.folder / images[source]["path"]
            os.link(old, path := old.with_stem(f"copy{k}"))
            named = {"path": str(Path(images[source]["path"]).with_name(path.name))}
            split = rng.choice(list(Split), p=[0.7, 0.1, 0.2])
            own = {"id": k, "image_id": k}
            new[schema.groups].append({"id": k, "key": path.name, "is_patient": 1, "split": split})
            new[schema.images].append(images[source] | named | {"id": k, "search_name": path.name})
            new[schema.items].append(items[source] | own | {"group_id": k, "shuffle": rng.random()})
            if source in cases:
                new[schema.cases].append(cases[source] | own | {"patient": f"P{k}"})
            for table, by_item in results.items():
                if source in by_item:
                    new[table].append(by_item[source] | {"item_id": k, "id": k, "case_id": k})
        for table, values in new.items():
            if values:
                connection.execute(insert(table), values)


def make_outlining(folder, side):
    """Three square images of nuclei, each of which is one item, and the starter model."""
    pixels = np.tile(section("block").pixels, (2, 2, 1))[:side, :side]
    with create_study(folder / "study", ["Nucleus"], Settings(), preset_named("nuclei")) as study:
        paths = [save(folder / f"{k}.png", np.rot90(pixels, k)) for k in range(3)]
        study.catalogue.add(paths, split=Split.TRAIN)


def make_sorting(folder, count):
    """So many whole images with a model and its scores. 110 are labelled."""
    backbone = write_backbone(folder / "backbone")
    with marked_study(folder, TaskKind.CLASSIFY, 220, backbone, held_out=20) as study:
        label_truly(study, [*range(1, 71), *range(181, 221)])
        learn(study)
        copy_images(study, range(71, 181), count - 220)


def make_scoring(folder, count, across):
    """So many counted slides. Slide 4 has `across` blocks of 1,100 nuclei each way."""
    with ki67_study(folder, list(SECTIONS)) as study:
        for slide in study.slides.all():
            study.slides.assign(slide.id, f"P{slide.id}", "Ki-67")
        study.catalogue.add([write_repeated(folder / "large.svs", across)])
        study.slides.assign(4, "P4", "Ki-67")
        _count_repeating(study, 4)
        worklist(study)
        copy_images(study, [1, 2, 3], count - 4)


def _count_repeating(study, slide_id):
    """Count until each field of a block has been met once, and copy those to the other blocks."""

    def counted():
        fields = study.detections.fields(study.slides.get(slide_id))
        return {place(field): field for field in fields if field.found}

    def place(field):
        return field.level0.x % BLOCK, field.level0.y % BLOCK

    is_small_left = lambda: len(study.detections.stamps()) < len(SECTIONS) + 1  # noqa: E731
    count_slides(study, lambda *_: len(counted()) < 4 or is_small_left())
    known, slide = counted(), study.slides.get(slide_id)
    store = partial(study.detections.store, slide)
    for item in study.items.several(list(study.detections.uncounted(slide))):
        source = known[place(item)]
        nuclei = source.found.nuclei.copy()
        nuclei["x"] += item.level0.x - source.level0.x
        nuclei["y"] += item.level0.y - source.level0.y
        store(item, slide.version_id, replace(source.found, nuclei=nuclei))
