"""All of a segmentation, from pixels to objects, as one module that can be traced for any size."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.decisions.recalibration import LEAST_SHARE
from dubito.learning.tasks.segment.model import SegmentModel
from dubito.models.segmentation.preprocessing import MAX_DEVIATIONS, MAX_SHRINK, SPREADS_IN_A_UNIT
from dubito.models.segmentation.sampling import maps_of
from dubito.models.segmentation.tile_features import stride_of
from dubito.prediction.onnx_objects import Foreground
from dubito.uncertainty.dhc import MaskConfidence, mask_confidence
from dubito.uncertainty.novelty import CELL
from dubito.uncertainty.object_forecast import shipped_forecaster
from dubito.uncertainty.passes import PassSummary

_RASTER = {0: "rows", 1: "columns"}
INPUTS = {"image": _RASTER | {2: "channels"}, "normalisation": {}}
OUTPUTS = {
    **dict.fromkeys(("mask", "objects", "uncertainty", "aleatoric", "epistemic"), _RASTER),
    "probabilities": _RASTER,
    "dhc": {},
    "expected_quality": {},
}
"""Each with its axes that vary."""


class SegmentationGraph(nn.Module):
    """It follows `picture_of` and `TiledSegmenter.segment`, for an image that is one tile."""

    def __init__(self, model: SegmentModel) -> None:
        super().__init__()
        self.network, self._config = model.network, model.config
        self._heads, self._patches = model.segmenter().heads(), model.patches
        self.forecaster = shipped_forecaster()

    def forward(self, image: Tensor, normalisation: Tensor) -> tuple[Tensor, ...]:
        config, (rows, columns) = self._config, image.shape[:2]
        features, spread = self._features(image, normalisation)
        drawn = [h.one_by_one(f, spread) for h, f in zip(self._heads, features, strict=True)]
        plain, wide = (PassSummary(torch.cat(passes)) for passes in zip(*drawn, strict=True))
        likeliest, of_objects = plain.mean.argmax(0), None
        foreground = Foreground(likeliest.view(rows, columns))
        if config.preparation.separate:
            pairs = zip(self.network.members, features, strict=True)
            boundary = torch.stack([m.boundary(f).sigmoid() for m, f in pairs]).mean(0)
            outputs = 1 - plain.mean[0].view(rows, columns), boundary.view(rows, columns)
            parting = config.preparation.parting
            classes, labels = foreground.parted(*outputs, parting, len(config.class_ids))
            objects = foreground.raster(foreground.numbered(labels))
            of_objects = self.forecaster(objects, *outputs)
        else:
            classes = foreground.classes
            labels = foreground.parts(classes, with_corners=True)
            objects = foreground.raster(foreground.numbered(labels))
        confidence = _confidence(plain.mean, likeliest, wide.passes)
        odds = confidence.forecast(of_objects).logit(LEAST_SHARE) + config.forecast_shift
        return (
            foreground.raster(torch.tensor(config.class_ids)[classes]).int(),
            objects.int(),
            *(values.view(rows, columns) for values in maps_of(plain, wide)),
            plain.mean.T.reshape(rows, columns, len(config.class_ids)),
            # Else these have the shape (1,).
            confidence.dhc(of_objects).sum(),
            odds.sigmoid().sum(),
        )

    def _features(self, image: Tensor, normalisation: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each member's, as (pixels, features), and each pixel's spread from its novelty."""
        preprocessing, (rows, columns) = self._config.preparation, image.shape[:2]
        shrink = torch.tensor(preprocessing.shrink)
        if preprocessing.whole_side is not None:
            longest = torch.stack([_tensor(rows), _tensor(columns)]).max()
            shrink = (longest / preprocessing.whole_side).round().clamp(1, MAX_SHRINK).long()
        pixels = self._normalised(self._shrunk(image, shrink), normalisation)

        def by_pixel(planes: Tensor) -> Tensor:
            if preprocessing.shrink > 1 or preprocessing.whole_side is not None:
                size = [side * shrink for side in planes.shape[2:]]
                planes = functional.interpolate(planes, size, mode="bilinear")  # type: ignore[arg-type]
            return planes[0, :, :rows, :columns].flatten(1).T

        features = [by_pixel(m.trunk(pixels.permute(2, 0, 1)[None])) for m in self.network.members]
        if not self._patches:
            return features, torch.zeros(())
        cells = self._patches.spread(pixels)[None, None]
        spread = functional.interpolate(cells, scale_factor=CELL, mode="bilinear")
        return features, by_pixel(spread)[:, 0]

    def _shrunk(self, image: Tensor, shrink: Tensor) -> Tensor:
        """The mean of each block, with the last ones repeated up to the trunk's stride."""
        stride, pixels, sides = stride_of(self.network), image, []
        for axis in (0, 1):
            length = _tensor(image.shape[axis])
            blocks = (length / shrink).round().clamp_min(1).long()
            sides.append((blocks + (shrink > 1).long() + stride - 1) // stride * stride)
            starts = torch.minimum(torch.arange(sides[-1]), blocks - 1) * shrink  # type: ignore[call-overload]
            within = torch.arange(shrink)  # type: ignore[call-overload]
            places = torch.minimum(starts[:, None] + within, length - 1)
            pixels = pixels.index_select(axis, places.flatten())
        means = pixels.reshape([sides[0], shrink, sides[1], shrink, -1]).mean((1, 3))  # type: ignore[list-item]
        # Whole numbers stay whole, and OpenCV rounds halves up only when it halves an image.
        rounded = torch.where(shrink == 2, (means + 0.5).floor(), means.round())
        return torch.where((image - image.round()).abs().max() == 0, rounded, means)

    def _normalised(self, pixels: Tensor, normalisation: Tensor) -> Tensor:
        scaled = (pixels - normalisation[0]) / (SPREADS_IN_A_UNIT * normalisation[1])
        # Grey fills the first three channels. Those that the image lacks take a plane of zeros.
        given, wanted = _tensor(pixels.shape[2]), torch.arange(self._config.architecture.channels)
        sources = torch.minimum(wanted, given) * ~((given == 1) & (wanted < 3))
        padded = functional.pad(scaled.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS), (0, 1))
        # ONNX has no assertion, but an index out of range stops a run that has too many channels.
        return padded.index_select(2, sources + (given + 1) * (given > len(wanted)))


def _tensor(side: int | Tensor) -> Tensor:
    """While a module is traced, the sides of a shape are tensors already."""
    return side if isinstance(side, Tensor) else torch.tensor(side)


def _confidence(mean: Tensor, likeliest: Tensor, passes: Tensor) -> MaskConfidence:
    chosen = (torch.arange(len(mean))[:, None] == likeliest).float()
    votes = (passes >= passes.amax(1, keepdim=True)).float()
    sums = chosen, mean, mean * chosen, mean[:1] * chosen, votes, votes * chosen
    return mask_confidence(*(values.sum(-1) for values in sums))
