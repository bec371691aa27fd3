"""Regions to score and to leave out, from other tools' annotation files and from masks."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from itertools import chain

import shapely

from dubito.errors import DubitoError
from dubito.exchange.annotations.shapes import UNCLASSIFIED, Shape, ShapeKind
from dubito.exchange.imports.found_masks import FoundMask
from dubito.exchange.imports.found_outlines import FoundOutlines
from dubito.exchange.imports.orientation import WHICH_WAY_UP
from dubito.exchange.imports.region_masks import codes_by_name, mask_outlines
from dubito.exchange.imports.survey import ImportSurvey
from dubito.exchange.options import DrawnOn
from dubito.quantify.rois import PROPOSED, Region
from dubito.study.cases.slides import with_regions
from dubito.study.records import Problem
from dubito.study.study import Study
from dubito.text import folded

_EXCLUDING = re.compile(r"^(ignor|exclu|n[eé]cro|(tissue )?fold|art[ei]fact)")
_INCLUDING = re.compile(r"(tumou?r|tumeur|region\*?|roi|include|invasive( \w+)?|carcinoma)")
_MAX_SEPARATE = 20
"""More untitled outlines of one class, in one file, are the islands of one region."""


class RegionUse(StrEnum):
    INCLUDE = "include"
    EXCLUDE = "exclude"
    SKIP = "skip"


@dataclass
class RegionReport:
    regions: int = 0
    cases: int = 0
    known: int = 0
    problems: list[Problem] = field(default_factory=list)


def region_names(survey: ImportSurvey) -> Counter[str]:
    drawn = (_class_of(s) for found in survey.outlines for s in found.shapes if _is_region(s))
    return Counter(chain(drawn, *map(codes_by_name, survey.masks)))


def usual_use(name: str) -> RegionUse | None:
    """None for a name that could mean either. Dubito's own proposal is no person's outline."""
    if name == PROPOSED:
        return RegionUse.SKIP
    if _EXCLUDING.search(folded(name)):
        return RegionUse.EXCLUDE
    return RegionUse.INCLUDE if name == UNCLASSIFIED or _INCLUDING.fullmatch(folded(name)) else None


def import_regions(
    study: Study,
    survey: ImportSurvey,
    chosen: Mapping[str, RegionUse],
    drawn_on: DrawnOn | None = None,
) -> RegionReport:
    """They join a case's own regions. One that it has already is not added twice."""
    named = {folded(name): use for name, use in chosen.items()}
    uses = {name: named.get(folded(name)) or usual_use(name) for name in region_names(survey)}
    if unknown := [f"“{name}”" for name, use in uses.items() if use is None]:
        raise DubitoError(f"Say whether to include, exclude or skip {', '.join(unknown[:10])}.")
    report = RegionReport(problems=[*survey.problems])
    report.problems += [
        Problem(m.path, "It marks nothing.") for m in survey.masks if not codes_by_name(m)
    ]
    by_image: dict[int, list[FoundOutlines | FoundMask]] = defaultdict(list)
    for found in chain[FoundOutlines | FoundMask](survey.outlines, survey.masks):
        if found.drawn_on or drawn_on:
            by_image[found.image.id].append(found)
        else:
            report.problems.append(Problem(found.path, WHICH_WAY_UP))
    read = lru_cache(1)(
        lambda image_id, frame: [
            region
            for found in by_image[image_id]
            for region in _regions(found, frame, uses, drawn_on)
        ]
    )
    for slide in sorted(study.slides.all(), key=lambda slide: (slide.image.id, slide.frame)):
        files, wanted = by_image[slide.image.id], read(slide.image.id, slide.frame)
        if slide.outline is not None:
            wanted = [region for region in wanted if region.geometry.intersects(slide.outline)]
        known = study.slides.regions(slide.id)
        outlines = {region.geometry.normalize().wkb for region in known}
        new = [region for region in wanted if region.geometry.normalize().wkb not in outlines]
        report.known += len(wanted) - len(new)
        try:
            if new:
                study.slides.set_regions(slide.id, with_regions(known, new))
                report.regions += len(new)
                report.cases += 1
        except DubitoError as error:
            report.problems.append(Problem(files[0].path, str(error)))
    return report


def _regions(
    found: FoundOutlines | FoundMask,
    frame: int,
    uses: Mapping[str, RegionUse | None],
    drawn_on: DrawnOn | None,
) -> list[Region]:
    if isinstance(found, FoundMask):
        marked = mask_outlines(found, frame, drawn_on).items()
        named = [(name, "Region" if name == UNCLASSIFIED else name, s) for name, s in marked]
    else:
        shapes = found.placed(found.shapes, drawn_on)
        shapes = _merged([shape for shape in shapes if shape.frame == frame and _is_region(shape)])
        named = [(_class_of(shape), _name(shape), shape.geometry) for shape in shapes]
    return [
        Region(0, title[:100], uses[name] is RegionUse.INCLUDE, geometry)
        for name, title, geometry in named
        if uses[name] is not RegionUse.SKIP
    ]


def _merged(shapes: list[Shape]) -> list[Shape]:
    untitled = defaultdict(list)
    for shape in shapes:
        if not shape.title:
            untitled[shape.name].append(shape)
    many = {name: own for name, own in untitled.items() if len(own) > _MAX_SEPARATE}
    return [shape for shape in shapes if shape.title or shape.name not in many] + [
        replace(own[0], geometry=shapely.union_all([shape.geometry for shape in own]))
        for own in many.values()
    ]


def _class_of(shape: Shape) -> str:
    return PROPOSED if shape.title == PROPOSED else shape.name


def _is_region(shape: Shape) -> bool:
    return shape.geometry.area > 0 and shape.kind is ShapeKind.OUTLINE


def _name(shape: Shape) -> str:
    return shape.title or shape.class_name or "Region"
