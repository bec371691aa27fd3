"""Write one pass of the starter as ONNX, with which nuclei are measured without loading torch.

    python -m installer.export_starter_pass

Run it whenever the starter changes. A test compares the two.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.learning.tasks.segment.model import SegmentModel
from dubito.learning.tasks.segment.patch_nuclei import STARTER_PASS
from dubito.learning.tasks.segment.starter import starter_on_processor
from dubito.models.segmentation.head import pass_generator


class _FirstPass(nn.Module):
    """Pixels (1, 3, rows, columns) to two planes: the chance of a nucleus, and the boundary."""

    def __init__(self, model: SegmentModel) -> None:
        super().__init__()
        (member,), config = model.network.members, model.config
        head, generator = member.head, pass_generator(config.seed, 0, 0)
        self.trunk = member.trunk
        self._hidden = head.hidden.drawn(generator), head.hidden.bias.clone()
        output = head.output.drawn(generator), head.output.bias
        self._lead = tuple(values.diff(dim=0) / config.temperature for values in output)
        self._boundary = member.boundary.weight.clone(), member.boundary.bias.clone()

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.trunk(pixels)
        lead = _at_each_pixel(_at_each_pixel(features, *self._hidden).relu(), *self._lead)
        return torch.cat([lead, _at_each_pixel(features, *self._boundary)], 1).sigmoid()


def _at_each_pixel(planes: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.conv2d(planes, weight[..., None, None], bias)


def main() -> None:
    with torch.no_grad():
        torch.onnx.export(
            _FirstPass(starter_on_processor()).eval(),
            (torch.zeros(1, 3, 128, 128),),
            str(Path(__file__).parents[1] / "resources" / STARTER_PASS),
            input_names=["pixels"],
            output_names=["chances"],
            dynamic_axes={name: {2: "rows", 3: "columns"} for name in ("pixels", "chances")},
            opset_version=13,
            dynamo=False,
        )


if __name__ == "__main__":
    main()
