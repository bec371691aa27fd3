"""Regions to score and to leave out, from other tools' annotation files."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from dubito.errors import DubitoError
from dubito.exchange.annotations.shapes import UNCLASSIFIED, Shape, ShapeKind
from dubito.exchange.imports.orientation import WHICH_WAY_UP
from dubito.exchange.imports.survey import ImportSurvey
from dubito.exchange.options import DrawnOn
from dubito.quantify.rois import Region
from dubito.study.cases.slides import with_regions
from dubito.study.records import Problem
from dubito.study.study import Study
from dubito.text import folded

_EXCLUDING = re.compile(r"^(ignor|exclu|n[eé]cro|(tissue )?fold|art[ei]fact)")
_INCLUDING = re.compile(r"(tumou?r|tumeur|region\*?|roi|include|invasive( \w+)?|carcinoma)")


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
    return Counter(s.name for found in survey.outlines for s in found.shapes if _is_region(s))


def usual_use(name: str) -> RegionUse | None:
    """None for a name that could mean either."""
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
    report.problems += [Problem(mask.path, "A mask cannot be a region.") for mask in survey.masks]
    by_image = defaultdict(list)
    for found in survey.outlines:
        if found.drawn_on or drawn_on:
            by_image[found.image.id].append(found)
        else:
            report.problems.append(Problem(found.path, WHICH_WAY_UP))
    for slide in study.slides.all():
        files = by_image[slide.image.id]
        shapes = [shape for found in files for shape in found.placed(found.shapes, drawn_on)]
        shapes = [shape for shape in shapes if shape.frame == slide.frame and _is_region(shape)]
        shapes = [shape for shape in shapes if uses[shape.name] is not RegionUse.SKIP]
        if slide.outline is not None:
            shapes = [shape for shape in shapes if shape.geometry.intersects(slide.outline)]
        known = study.slides.regions(slide.id)
        outlines = {region.geometry.normalize().wkb for region in known}
        new = [
            Region(0, _name(shape), uses[shape.name] is RegionUse.INCLUDE, shape.geometry)
            for shape in shapes
            if shape.geometry.normalize().wkb not in outlines
        ]
        report.known += len(shapes) - len(new)
        try:
            if new:
                study.slides.set_regions(slide.id, with_regions(known, new))
                report.regions += len(new)
                report.cases += 1
        except DubitoError as error:
            report.problems.append(Problem(files[0].path, str(error)))
    return report


def _is_region(shape: Shape) -> bool:
    return shape.geometry.area > 0 and shape.kind is ShapeKind.OUTLINE


def _name(shape: Shape) -> str:
    return (shape.title or shape.class_name or "Region")[:100]
