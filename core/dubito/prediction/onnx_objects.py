"""`quantify.objects.found` and `number_objects`, in operations that ONNX has.

Parting objects changes a mask: specks go, and each object takes one class. So an exported model
must do it too. Here the pixels of the foreground are nodes of a graph, numbered from 1, and node 0
stands for all of the background. Two steps repeat until nothing changes, which tracing cannot
record, so they are written as ONNX functions.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dubito.quantify.objects import MARGIN
from dubito.quantify.parting import Parting

OPSET = 18
DOMAIN = "dubito"
_UNREACHED = 2.0
"""Above any value of a boundary."""
_STEP = 1e-6
"""What a flood must rise with each pixel, so that level ground goes to the nearer core."""
_HEADER = f'<domain: "{DOMAIN}", opset_import: ["": {OPSET}]>'
FUNCTIONS = (
    # Each node takes the highest label among its links, and then the label of that node.
    _HEADER
    + """
    Spread (start, links) => (end) {
        yes = Constant <value = bool {1}> ()
        end = Loop ("", yes, start) <body = spread (int64 turn, bool going, int64[K] labels)
                => (bool changed, int64[K] next) {
            first = Constant <value_ints = [0]> ()
            linked = Gather (labels, links)
            highest = ReduceMax <keepdims = 0> (linked, first)
            next = Gather (highest, highest)
            rise = Sub (next, labels)
            most = ReduceMax <keepdims = 0> (rise)
            changed = Cast <to = 9> (most)
        }>
    }""",
    # Each node takes the label of the link that is flooded first, and is flooded after it.
    _HEADER
    + """
    Flood (start, start_levels, links, heights, steps, ceiling) => (end) {
        yes = Constant <value = bool {1}> ()
        end, end_levels = Loop ("", yes, start, start_levels) <body = flood (
                int64 turn, bool going, int64[K] labels, float[K] levels
                ) => (bool changed, int64[K] next, float[K] next_levels) {
            first = Constant <value_ints = [0]> ()
            linked = Gather (levels, links)
            lowest = ArgMin <axis = 0> (linked)
            row = GatherElements (links, lowest)
            sources = Squeeze (row, first)
            next = Gather (labels, sources)
            reached = Gather (levels, sources)
            risen = Add (reached, steps)
            over = Max (risen, heights)
            next_levels = Min (over, ceiling)
            same_label = Equal (next, labels)
            same_level = Equal (next_levels, levels)
            same = And (same_label, same_level)
            flags = Cast <to = 6> (same)
            least = ReduceMin <keepdims = 0> (flags)
            settled = Cast <to = 9> (least)
            changed = Not (settled)
        }>
    }""",
)


class _Call(torch.autograd.Function):
    """One of the `FUNCTIONS`. Tracing needs only a result of the right type."""

    @staticmethod
    def forward(context: Any, name: str, start: Tensor, *others: Tensor) -> Tensor:
        return start.clone()

    @staticmethod
    def symbolic(graph: Any, name: str, start: Any, *others: Any) -> Any:
        return graph.op(f"{DOMAIN}::{name}", start, *others).setType(start.type())


class Foreground:
    """Of a mask (rows, columns) of output indices."""

    def __init__(self, mask: Tensor) -> None:
        self._inside = mask > 0
        self._node_at = self._inside.flatten().long().cumsum(0).view_as(mask) * self._inside
        self._places = functional.pad(self._inside.nonzero(), (0, 0, 1, 0))
        self.nodes = torch.arange(self._places.shape[0])
        framed = functional.pad(self._node_at, (1, 1, 1, 1))
        # The node itself, the four at its sides, and the four at its corners.
        down = torch.tensor([1, 0, 2, 1, 1, 0, 0, 2, 2])[:, None]
        across = torch.tensor([1, 1, 1, 0, 2, 0, 2, 0, 2])[:, None]
        around = framed[self._places[:, 0] + down, self._places[:, 1] + across]
        self._links = around * (self.nodes > 0)
        self.classes = self.values_of(mask) * (self.nodes > 0)

    def values_of(self, raster: Tensor) -> Tensor:
        return raster[self._places[:, 0], self._places[:, 1]]

    def raster(self, values: Tensor) -> Tensor:
        return values[self._node_at]

    def numbered(self, labels: Tensor) -> Tensor:
        """From 1 upwards."""
        is_used = (self._sizes(labels) > 0) & (self.nodes > 0)
        return is_used.long().cumsum(0)[labels]

    def parts(self, kinds: Tensor, with_corners: bool, min_size: float = 1) -> Tensor:
        """Labels for connected nodes of one kind. Kind 0, and any smaller part, gets 0."""
        links = self._links if with_corners else self._links[:5]
        links = links * ((kinds[links] == kinds) & (kinds > 0))
        labels: Tensor = _Call.apply("Spread", links[0], links)
        return labels * (self._sizes(labels)[labels] >= min_size)

    def parted(
        self, probability: Tensor, boundary: Tensor, parting: Parting, outputs: int
    ) -> tuple[Tensor, Tensor]:
        """Each node's class and label, once the cores have grown until they meet."""
        heights, is_node = self.values_of(boundary), self.nodes > 0
        is_core = (heights < parting.core_below) & is_node
        cores = self.parts(is_core.long(), False, parting.smallest_core)
        is_open = (cores == 0) & is_node
        ceiling = torch.tensor(_UNREACHED)
        labels = _Call.apply(
            "Flood",
            cores,
            torch.where(cores > 0, heights, ceiling),
            torch.where(is_open, self._links[1:5], self.nodes),
            heights,
            is_open.float() * _STEP,
            ceiling,
        )
        labels = labels + self.parts(((labels == 0) & is_node).long(), True, parting.smallest)
        is_small = self._is_small(labels)
        if parting.discounts_doubt:
            each = 2 * self.values_of(probability) - 1
            worth = torch.zeros_like(each).scatter_add(0, labels, each)[labels]
            labels = labels * ~(is_small & (worth < parting.smallest))
        votes = heights.new_zeros(self.nodes.shape[0] * outputs).scatter_add(
            0, labels * outputs + self.classes, (1.01 - heights) ** 2
        )
        voted = votes.view(-1, outputs).argmax(1)[labels]
        return torch.where(is_small, voted, self.classes) * (labels > 0), labels

    def _sizes(self, labels: Tensor) -> Tensor:
        return torch.zeros_like(labels).scatter_add(0, labels, torch.ones_like(labels))

    def _is_small(self, labels: Tensor) -> Tensor:
        extents = []
        for places in (self._places[:, 0], self._places[:, 1]):
            last = torch.zeros_like(labels).scatter_reduce(0, labels, places, "amax")
            extents.append(last - last.scatter_reduce(0, labels, places, "amin") + 1)
        return (torch.maximum(*extents) < MARGIN)[labels]
