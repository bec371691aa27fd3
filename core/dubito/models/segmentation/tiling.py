"""Segmentation of any region of any image, tile by tile and without seams."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from dubito.geometry import Rect
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.head import Passes
from dubito.models.segmentation.lookahead import Lookahead, TrunkOutput
from dubito.models.segmentation.sampling import PixelDecision, Sampler, Segmentation, decide
from dubito.models.segmentation.tile_features import NetworkInput, TileInput, boundary_of
from dubito.quantify import objects
from dubito.quantify.parting import Parting
from dubito.steps import Steps
from dubito.uncertainty.novelty import PatchBank
from dubito.uncertainty.object_forecast import shipped_forecaster

_SURVEYED_PIXELS = 4_000
_BAND_PIXELS = 150_000
"""A processor runs the passes of this many pixels in one step."""


@dataclass(frozen=True)
class TileOutput:
    """What a network makes of one tile, with the means to ask each pass about any of its pixels."""

    mask: np.ndarray
    foreground: np.ndarray
    boundary: np.ndarray
    heads: list[Passes]
    features: list[Tensor]
    spread: Tensor | None

    def sampled(self, part: Rect, step: int) -> Segmentation:
        """Of every `step`-th pixel of a part each way, with its maps and its confidence."""
        lattice = np.s_[part.y : part.bottom : step, part.x : part.right : step]
        features = [theirs[lattice] for theirs in self.features]
        region = Rect.of_shape(features[0].shape)
        sampler = Sampler(self.heads, region, with_information=False)
        sampler.add(features, region, None if self.spread is None else self.spread[lattice])
        return sampler.result()

    @torch.inference_mode()
    def forecast(self, numbers: np.ndarray, where: np.ndarray) -> list[np.ndarray]:
        """As `ObjectForecaster.each`, of objects numbered from 1, and of what else is `where`."""
        rasters = numbers.astype(np.int64), self.foreground * where, self.boundary
        return [v.numpy() for v in shipped_forecaster().each(*map(torch.from_numpy, rasters))]

    @torch.inference_mode()
    def passes_at(self, where: np.ndarray, count: int) -> np.ndarray:
        """(count, outputs but background, pixels): so many passes, where `where` is true."""
        (passes, _, outputs), first = self.heads[0].shape, self.features[0]
        chosen = torch.arange(count, device=first.device) * len(self.heads) * passes // count
        places = torch.from_numpy(np.flatnonzero(where)).to(first.device)
        y = places // where.shape[1]
        x, found = places - y * where.shape[1], first.new_empty(count, outputs - 1, len(places))
        at_once = _SURVEYED_PIXELS if first.is_cpu else where.size
        for some in (slice(start, start + at_once) for start in range(0, len(places), at_once)):
            pairs = zip(self.heads, self.features, strict=True)
            each = torch.cat([head.probabilities(f[y[some], x[some]])[:, 1:] for head, f in pairs])
            found[..., some] = each.index_select(0, chosen)
        return found.cpu().numpy()


@dataclass(frozen=True)
class TiledSegmenter:
    network: BRUNet
    passes: int
    seed: int
    tile: int
    half: torch.dtype | None = None
    parting: Parting | None = None
    """None finds no objects."""
    with_information: bool = False
    temperature: float = 1
    patches: PatchBank | None = None
    """With none, the passes take no account of novelty."""
    lookahead: Lookahead = field(default_factory=Lookahead)

    def segment(self, picture: NetworkInput, image: Rect, region: Rect) -> Steps[Segmentation]:
        """Objects are found with a margin, so that every region agrees on those that it shares."""
        heads = self.heads()
        sampler = Sampler(heads, region, self.with_information)
        around = self.around(region, image)
        mask = np.empty(around.shape, np.int16)
        foreground, boundary = np.empty((2, *around.shape), np.float32)
        for tile in around.split(self.tile):
            seen = (yield from self._trunk_output(picture, tile)).part(tile)
            features, spread = seen.features, seen.spread
            if self.parting:
                boundary[tile.within(around).slices] = boundary_of(self.network, features)
            yield
            inside = tile.clipped(region)
            for part in (band for side in tile.without(inside) for band in self._bands(side)):
                some = [f[part.within(tile).slices] for f in features]
                place = part.within(around).slices
                mask[place], foreground[place] = decide(heads, some)
            for part in self._bands(inside):
                own, place = part.within(tile).slices, part.within(around).slices
                some, theirs = [f[own] for f in features], None if spread is None else spread[own]
                mask[place], foreground[place] = sampler.add(some, part, theirs)
                yield
        if not self.parting:
            return sampler.result()
        mask, ids = objects.found(mask, foreground, boundary, around, region, self.parting)
        yield
        # The sliver of a neighbouring field's object would pass for a doubtful one.
        is_own, inner = objects.centred_in(ids, region), region.within(around).slices
        labels = objects.numbered_from_1(mask * is_own, ids)
        rasters = labels, foreground[inner] * is_own, boundary[inner]
        with torch.inference_mode():
            forecast = shipped_forecaster()(*map(torch.from_numpy, rasters))
        result = replace(sampler.result(), mask=mask, objects=ids)
        return replace(result, object_count=int(labels.max()), object_forecast=forecast)

    def survey(self, picture: NetworkInput, tile: Rect) -> Steps[TileOutput]:
        heads = self.heads()
        whole = yield from self._trunk_output(picture, tile)
        if whole.decision is None:
            whole.decision = yield from self._decision(heads, whole)
        seen = whole.part(tile)
        assert seen.decision is not None
        boundary = boundary_of(self.network, seen.features)
        return TileOutput(*seen.decision, boundary, heads, seen.features, seen.spread)

    def around(self, region: Rect, image: Rect) -> Rect:
        """What `segment` looks at."""
        return region.grown(objects.MARGIN if self.parting else 0).clipped(image)

    def heads(self) -> list[Passes]:
        return [
            Passes(member.head, self.passes, self.seed, number, self.temperature)
            for number, member in enumerate(self.network.members)
        ]

    def _trunk_output(self, picture: NetworkInput, tile: Rect) -> Steps[TrunkOutput]:
        """Of the tile, and perhaps of more."""
        ahead = self.lookahead
        if ahead.kept is None or not ahead.holds(tile):
            ahead.kept = None  # Its memory is needed.
            window = ahead.window_for(tile, self.tile**2)
            seen = TileInput(self.network, picture, window)
            spread = seen.spread(self.patches) if self.patches else None
            features = yield from seen.features(self.half)
            if window == tile:
                return TrunkOutput(tile, features, spread)
            ahead.kept = TrunkOutput(window, features, spread)
        return ahead.kept

    def _decision(self, heads: list[Passes], seen: TrunkOutput) -> Steps[PixelDecision]:
        shape = seen.place.shape
        mask, foreground = np.empty(shape, np.int16), np.empty(shape, np.float32)
        for band in self._bands(seen.place):
            own = band.within(seen.place).slices
            mask[own], foreground[own] = decide(heads, seen.part(band).features)
            yield
        return PixelDecision(mask, foreground)

    def _bands(self, part: Rect) -> list[Rect]:
        on_cpu = self.network.device.type == "cpu"
        return part.bands(_BAND_PIXELS // len(self.network.members) if on_cpu else part.area)
