"""Small generated images that carry marks, and studies that label them as wholes."""

import json

import numpy as np

from dubito.editing.findings import with_present
from dubito.learning.tasks.whole_image.backbones import find_backbone
from dubito.service.create import create_study
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings, TaskKind
from dubito.study.vocabulary import Origin, SelectionReason, Split
from tests.support.synthetic import save

NAMES = "red", "green", "blue"


def marked(seed, present, side=96):
    """Grey noise with a square of each colour that is present, in a row of its own."""
    rng = np.random.default_rng(seed)
    pixels = rng.normal(110, 12, (side, side, 1)).repeat(3, 2)
    for class_id in present:
        top, left = side * (class_id - 1) // 3 + 4, rng.integers(side - 24)
        pixels[top : top + 24, left : left + 24] = 30 + 220 * (np.arange(3) == class_id - 1)
    return pixels.clip(0, 255).astype(np.uint8)


def truth(number, exclusive):
    """The class ids of the image with this number, counted from 1 as item ids are."""
    return (number % 3 + 1,) if exclusive else tuple(k + 1 for k in range(3) if number >> k & 1)


def write_marked(folder, count, exclusive):
    return [
        save(folder / "images" / f"m{k:03d}.png", marked(k, truth(k, exclusive)))
        for k in range(1, count + 1)
    ]


def marked_study(folder, task, count=36, backbone=None, names=NAMES, held_out=6, **settings):
    """The last items are `held_out` tune, then as many audit. Nothing is labelled."""
    files = find_backbone(str(backbone)) if backbone else None
    study = create_study(folder / "study", names, Settings(task, **settings), backbone=files)
    paths = write_marked(folder, count, task == TaskKind.CLASSIFY)
    parts = paths[: -2 * held_out], paths[-2 * held_out : -held_out], paths[-held_out:]
    for split, part in zip(Split, parts, strict=True):
        study.catalogue.add(part, split=split)
    return study


def label_truly(study, item_ids):
    exclusive = study.settings.exclusive
    answers = {
        k: LabelSubmission(
            with_present(truth(k, exclusive), [1, 2, 3], exclusive),
            "test",
            Origin.IMPORTED,
            SelectionReason.IMPORT,
        )
        for k in item_ids
    }
    study.labels.import_many(answers)


def write_backbone(folder, kind="resnet", **changes):
    """A very small network with random weights, as transformers saves one."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {
        "resnet": {
            "embedding_size": 8,
            "hidden_sizes": [8, 8, 8, 32],
            "depths": [1] * 4,
            "layer_type": "basic",
        },
        "convnext": {"hidden_sizes": [8, 8, 8, 16], "depths": [1] * 4},
        "dinov2": {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2},
    }
    config = transformers.AutoConfig.for_model(kind, **sizes[kind] | changes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    levels = {"image_mean": [0.45] * 3, "image_std": [0.25] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(levels))
    return folder
