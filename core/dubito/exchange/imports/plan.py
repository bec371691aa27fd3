"""What surveyed files will become, given what a person has said so far."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import shapely

from dubito.editing.raster import BACKGROUND
from dubito.errors import UnreadableFileError
from dubito.exchange.annotations.shapes import Shape
from dubito.exchange.imports import class_mapping
from dubito.exchange.imports.attribution import Source
from dubito.exchange.imports.found_masks import FoundMask, labels_from, with_colours_for_names
from dubito.exchange.imports.found_outlines import (
    Drawing,
    FoundOutlines,
    class_names,
    interior,
    labelling_shapes,
)
from dubito.exchange.imports.orientation import WHICH_WAY_UP
from dubito.exchange.imports.survey import ImportSurvey
from dubito.exchange.masks.meaning import FEW_CODES, MaskSummary, Meaning, meanings
from dubito.exchange.options import ImportChoices
from dubito.geometry import Rect
from dubito.study.records import Item, StoredImage
from dubito.study.study import Study

_FINEST_FIELD_PIXELS = 2048**2
"""Outlines are stored at the image's own resolution, unless a field would be larger than this."""
_KEYS_LISTED = 6

MaskGroup = Sequence[tuple[FoundMask, Meaning]]
"""All the masks of one place."""
OutlineGroup = Sequence[tuple[FoundOutlines, Sequence[Shape]]]
"""All the files of one image, each with the shapes that label it."""


@dataclass(frozen=True)
class Raster:
    item: Item
    class_ids: np.ndarray
    objects: np.ndarray | None
    sources: Sequence[Source]
    only_classes: frozenset[int] | None = None
    """If its files each hold one class: those classes."""


@dataclass(frozen=True)
class Term:
    """A class name, a value or a colour of the files, with what it was worked out to be."""

    key: str
    """As `ImportChoices.mapping` spells it. `*` stands for a mask's many object numbers."""
    target: int | None
    outlines: int
    masks: int
    share: float
    """Of those masks' pixels."""
    first_file: str = ""


class ImportPlan:
    def __init__(self, study: Study, survey: ImportSurvey, choices: ImportChoices) -> None:
        self._study = study
        by_image = defaultdict(list)
        for found in survey.outlines:
            by_image[found.image.id].append((found, labelling_shapes(found)))
        self.outline_groups: list[OutlineGroup] = list(by_image.values())
        self.outline_names = class_names(
            shape for group in self.outline_groups for _, shapes in group for shape in shapes
        )
        masks = with_colours_for_names(survey.masks) if len(study.classes) > 1 else survey.masks
        summaries = [mask.summary for mask in masks]
        names = {*self.outline_names, *(n for s in summaries for n in s.names.values())}
        self._targets = class_mapping.resolved(sorted(names), choices.mapping, study.classes)
        each = meanings(summaries, study.class_list, choices.mapping, self._targets)
        self._masks = list(zip(masks, each, strict=True))
        self._apply(choices)
        self.open_keys = [term.key for term in self.terms() if term.target is None]
        """What the files leave to a person, before any correction."""

    def revised(self, choices: ImportChoices) -> "ImportPlan":
        """Quickly, for choices with the same `mapping`."""
        plan = copy(self)
        plan._apply(choices)
        return plan

    def _apply(self, choices: ImportChoices) -> None:
        self.choices, corrections = choices, choices.corrections
        self.targets = self._targets | {
            name: target
            for (name, before), target in corrections.items()
            if name in self.outline_names and self._targets.get(name) == before
        }
        by_place = defaultdict(list)
        for mask, meaning in self._masks:
            if corrections:
                keys = term_keys(mask.summary, meaning)
                meaning = {c: corrections.get((keys[c], t), t) for c, t in meaning.items()}
            by_place[mask.image.id, mask.frames, mask.area].append((mask, meaning))
        self.mask_groups: list[MaskGroup] = list(by_place.values())

    def terms(self) -> list[Term]:
        """Those that need a person come first, and then the commonest."""
        outlines = {(name, self._targets.get(name)): n for name, n in self.outline_names.items()}
        masks: Counter[tuple[str, int | None]] = Counter()
        shares: dict[tuple[str, int | None], float] = defaultdict(float)
        files: dict[tuple[str, int | None], str] = defaultdict(str)
        for mask, meaning in self._masks:
            keys = term_keys(mask.summary, meaning)
            masks.update({(keys[code], target) for code, target in meaning.items()})
            for code, target in meaning.items():
                shares[keys[code], target] += mask.summary.area[code]
                files.setdefault((keys[code], target), mask.path.name)
        terms = [
            Term(
                *pair,
                outlines.get(pair, 0),
                masks[pair],
                shares[pair] / max(1, masks[pair]),
                files[pair],
            )
            for pair in outlines.keys() | masks.keys()
        ]
        return sorted(terms, key=lambda t: (t.target is not None, -t.masks - t.outlines, t.key))

    def guesses(self) -> dict[str, int]:
        """The names that were taken for a class of another name, with nobody's say."""
        names = (
            self.targets.keys() - class_mapping.stated(self.targets, self.choices.mapping).keys()
        )
        evident = class_mapping.evident(names, self._study.classes)
        is_told = class_mapping.ANY in self.choices.mapping or self.choices.corrections
        return {} if is_told else {name: self.targets[name] for name in names - evident.keys()}

    def needs_orientation(self) -> bool:
        ways = [mask.drawn_on for mask, _ in self._masks]
        ways += [found.drawn_on for group in self.outline_groups for found, _ in group]
        return None in ways

    def unmapped_names(self) -> list[str]:
        return sorted(self.outline_names.keys() - self.targets.keys())

    def from_masks(self, group: MaskGroup) -> Iterator[Raster]:
        class_ids, objects = labels_from([self._settled(*pair) for pair in group], self.choices)
        first = group[0][0]
        image, frames, area = first.image, first.frames, first.area
        sources = [pair for mask, _ in group for pair in mask.sources]

        only = None
        if all(mask.is_of_one_class for mask, _ in group):
            only = frozenset(t for _, meaning in group for t in meaning.values() if t)

        def part(frame: int, rect: Rect) -> tuple[int | slice, ...]:
            within = () if class_ids.shape[1:] != area.shape else rect.within(area).slices
            return frames.index(frame), *within

        def sources_of(rect: Rect) -> list[Source]:
            return [source for record, source in sources if record.level0.clipped(rect).area]

        if image.grid is not None:
            places = [(frame, field) for frame in frames for field in image.grid.fields(area)]
            least = 0 if sources else 1
            wanted = [place for place in places if class_ids[part(*place)].max() >= least]
            self._study.tiler.ensure_items(image, wanted)
        for item in self._study.items.of_image(image.id):
            if item.frame in frames and item.level0.clipped(area).area:
                place = part(item.frame, item.level0)
                own = None if objects is None else objects[place]
                yield Raster(item, class_ids[place], own, sources_of(item.level0), only)

    def from_outlines(self, group: OutlineGroup) -> Iterator[Raster]:
        if self.choices.drawn_on is None and any(found.drawn_on is None for found, _ in group):
            raise UnreadableFileError(WHICH_WAY_UP)
        image, drawing = group[0][0].image, Drawing(group, self.targets, self.choices)
        self._ensure_fields(image, drawing)
        for item in self._study.items.of_image(image.id):
            frame, rect = item.frame, item.level0
            if frame in drawing.frames and (
                item.revision_id or drawing.says_something(frame, rect)
            ):
                is_small = image.grid is None or rect.area <= _FINEST_FIELD_PIXELS
                rasters = drawing.rasters(frame, rect, (rect if is_small else item.working).shape)
                yield Raster(item, *rasters, drawing.sources(frame, rect))

    def _settled(self, mask: FoundMask, meaning: Meaning) -> tuple[FoundMask, Mapping[int, int]]:
        if open_codes := [code for code, target in meaning.items() if target is None]:
            raise UnreadableFileError(self._question(mask, open_codes))
        if mask.drawn_on is None and self.choices.drawn_on is None:
            raise UnreadableFileError(WHICH_WAY_UP)
        return mask, {code: target for code, target in meaning.items() if target is not None}

    def _question(self, mask: FoundMask, codes: list[int]) -> str:
        summary = mask.summary
        codes = sorted(codes, key=lambda code: -summary.area[code])
        listed = ", ".join(
            f"“{summary.key(code)}” ({summary.area[code]:.0%} of it)"
            for code in codes[:_KEYS_LISTED]
        )
        more = f" and {len(codes) - _KEYS_LISTED:,} more" if len(codes) > _KEYS_LISTED else ""
        example = f"{summary.key(codes[-1])}={self._study.classes[0].name}"
        return (
            f"It is not clear what is meant by {listed}{more}. Give each a class, background or "
            f'skip, as in --map "{example}".'
        )

    def _ensure_fields(self, image: StoredImage, drawing: Drawing) -> None:
        """What somebody has outlined is worth a field, even where no tissue was found."""
        if image.grid is None or not (marked := list(drawing.marked())):
            return
        fields = image.grid.fields(image.bounds)
        tree = shapely.STRtree([interior(field) for field in fields])
        pairs = tree.query(np.array([geometry for _, geometry in marked], object), "intersects")
        places = {(marked[shape][0], fields[field]) for shape, field in pairs.T}
        self._study.tiler.ensure_items(image, sorted(places, key=lambda p: (p[0], p[1].y, p[1].x)))


def term_keys(summary: MaskSummary, meaning: Meaning) -> dict[int, str]:
    """A mask that numbers its objects has too many values to list."""
    commonest = max(summary.area, key=summary.area.__getitem__, default=None)
    is_numbered = len(meaning) > FEW_CODES and not summary.names
    return {
        code: class_mapping.ANY
        if is_numbered and code != commonest and (target is None or target > BACKGROUND)
        else summary.key(code)
        for code, target in meaning.items()
    }
