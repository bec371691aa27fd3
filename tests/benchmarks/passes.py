"""What uncertainty costs: 25 passes against one, beside Baal, and speed beside the forest.

python -m tests.benchmarks.passes

Baal's rows need `pip install baal`, which Dubito does not depend on.
"""

import sys
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import nn

from dubito.images.files import open_image
from dubito.images.scaled import ScaledImage
from dubito.learning.model_io.readiness import model_in_use
from dubito.models.segmentation.brunet import BRUNet
from dubito.service.create import create_study
from dubito.steps import finish
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from tests.benchmarks import scribbles
from tests.benchmarks.forest import Forest, features
from tests.benchmarks.measures import Measure, report, timed
from tests.support.synthetic import save

PASSES = 25


def scoring(model, image, passes):
    """As the queues are scored: from the file's pixels to the mask, the maps and DHC."""
    model = replace(model, config=replace(model.config, passes=passes))
    return lambda: finish(model.predict(image, image.bounds))


def with_baal(member, pixels, passes, cached):
    """The same trunk, under a head of the same shape whose weights Baal drops. No maps are made."""
    from baal.bayesian.caching_utils import MCCachingModule
    from baal.bayesian.weight_drop import MCDropoutConnectModule

    (width, inputs), classes = member.head.hidden.weight.shape, len(member.head.output.bias)
    head = nn.Sequential(nn.Conv2d(inputs, width, 1), nn.ReLU(), nn.Conv2d(width, classes, 1))
    head = MCDropoutConnectModule(head, layers=["Conv2d"], weight_dropout=0.3)

    @torch.inference_mode()
    def run():
        # Its cache wraps each convolution; around the head's it would repeat one pass.
        trunk = MCCachingModule(member.trunk, inplace=False) if cached else member.trunk
        network = nn.Sequential(trunk, head).eval()
        return torch.stack([network(pixels).softmax(1) for _ in range(passes)]).mean(0)

    return run


def pass_costs(model, image, most):
    size = model.config.architecture.size
    one, many = timed(scoring(model, image, 1), scoring(model, image, PASSES))
    measures = [
        Measure(f"{size}: one pass (s)", list(one)),
        Measure(f"{size}: {PASSES} passes (s)", list(many)),
        Measure(f"{size}: {PASSES} passes over one", list(many / one), at_most=most),
    ]
    if find_spec("baal") is None:
        print("Baal is not installed, so its rows are left out.")
        return measures
    pixels = torch.from_numpy(model.picture(image).read(image.bounds))[None].permute(0, 3, 1, 2)
    member = model.network.members[0]
    works = [with_baal(member, pixels, *how) for how in ((1, 0), (PASSES, 0), (PASSES, 1))]
    one, plain, cached = timed(*works, repeats=3 if size == "compact" else 1)
    return [
        *measures,
        Measure(f"{size}: Baal, one pass (s)", list(one)),
        Measure(f"{size}: Baal, {PASSES} passes, cache off (s)", list(plain)),
        Measure(f"{size}: Baal, {PASSES} passes, cache on (s)", list(cached)),
    ]


def main():
    pixels, truth = scribbles.fields("ihc-ki67", dev=True)[0]
    with (
        tempfile.TemporaryDirectory() as scratch,
        create_study(Path(scratch, "study"), [], Settings(), preset_named("nuclei")) as study,
    ):
        image = ScaledImage(open_image(save(Path(scratch, "field.png"), pixels)))
        compact = model_in_use(study)[-1]
        architecture = replace(compact.config.architecture, size="thesis")
        thesis = replace(
            compact,
            network=BRUNet(architecture, 0).placed(compact.network.device),
            config=replace(compact.config, architecture=architecture),
        )
        forest = Forest([(features(pixels), truth)], 4, seed=0)
        ours, theirs = timed(
            lambda: finish(compact.predict(image, image.bounds)),
            lambda: forest.predict(features(pixels)),
        )
        measures = [
            *pass_costs(compact, image, most=2),
            *pass_costs(thesis, image, most=1.3),
            Measure("Megapixels a second, with maps and objects", list(truth.size / ours / 1e6)),
            Measure("The forest's, with neither", list(truth.size / theirs / 1e6)),
            Measure("Over the forest's", list(theirs / ours), at_least=2),
        ]
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
