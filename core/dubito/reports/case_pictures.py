"""A report's pictures of a slide: all that was scored, and a part of it close up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.display import render
from dubito.quantify.nuclei import centroids
from dubito.quantify.protocol import ScoreKind
from dubito.quantify.rois import Region
from dubito.quantify.scored_slide import ScoredSlide
from dubito.reports import case_text, overlays
from dubito.reports.scale_bars import bar_length
from dubito.reports.sheets import INK, RULE
from dubito.study.cases.slides import Slide
from dubito.study.study import Study
from dubito.study.viewing.lines import LineAnnotation, LineKind

_PIXELS_PER_POINT = 2.2
_CLOSE_UP = 360, 270
_WIDEST_HOTSPOT = 900
"""These two are in working pixels."""
_LABEL = {"fc": "white", "ec": "none", "pad": 1}


@dataclass(frozen=True, kw_only=True)
class SlidePicture:
    slide: Slide
    level0: Rect
    rgb: np.ndarray
    mpp: float | None
    legend: dict[str, str]
    """The colours that it uses, by their meaning."""


def overview(
    study: Study, slide: Slide, scored: ScoredSlide, points: float, with_count: bool
) -> SlidePicture:
    """With its regions and hotspot, and no nuclei, which would hide the tissue.

    Without its count, it shows only what a person drew.
    """
    if not with_count:
        scored = replace(scored, regions=tuple(r for r in scored.regions if r.is_drawn))
    has_areas = with_count and scored.score.basis.kind is ScoreKind.AREAS
    colours = tuple(c.colour for c in study.classes) if has_areas else ()
    marking = overlays.Marking(nuclei=False, class_colours=colours)
    return _picture(study, slide, scored, slide.bounds, points, marking)


def close_up(study: Study, slide: Slide, scored: ScoredSlide, points: float) -> SlidePicture:
    """Of the hotspot, or else of the middle of the field that has the most counted cells."""
    step, circle = scored.score.basis.downsample, scored.score.circle
    size = np.multiply(_CLOSE_UP, step)
    if circle:
        size *= max(1, min(2.1 * circle.radius, _WIDEST_HOTSPOT * step) / size[1])
    bounds = slide.bounds
    size = np.minimum(size, (bounds.width, bounds.height))
    corner = np.subtract(circle[:2] if circle else _middle(scored, bounds), size / 2)
    corner = corner.clip((bounds.x, bounds.y), np.subtract((bounds.right, bounds.bottom), size))
    marking = overlays.Marking(doubts=False, class_colours=tuple(c.colour for c in study.classes))
    return _picture(study, slide, scored, Rect(*map(int, (*corner, *size))), points, marking)


def without_hotspot(scored: ScoredSlide) -> ScoredSlide:
    return replace(scored, score=replace(scored.score, circle=None))


def draw_picture(
    axes: Axes,
    picture: SlidePicture,
    lines: Sequence[tuple[int, LineAnnotation]] = (),
    framed: Rect | None = None,
) -> None:
    """With a scale bar. `lines` have the numbers under which the report lists them."""
    view = picture.level0
    axes.imshow(picture.rgb, extent=(view.x, view.right, view.bottom, view.y), interpolation="none")
    axes.set(xlim=(view.x, view.right), ylim=(view.bottom, view.y), anchor="NW")
    for box, colour in ((view, RULE), (framed, INK)):
        if box is not None:
            axes.add_patch(
                Rectangle((box.x, box.y), box.width, box.height, fill=False, ec=colour, lw=0.7)
            )
    if picture.slide.outline is not None:
        axes.plot(*shapely.get_coordinates(picture.slide.outline).T, color=INK, lw=0.5, ls=":")
    for number, line in lines:
        style = "-|>" if line.kind is LineKind.ARROW else "|-|,widthA=0.2,widthB=0.2"
        arrow = {"arrowstyle": style, "color": INK, "lw": 0.9, "shrinkA": 0, "shrinkB": 0}
        drawn = axes.annotate("", line.end, line.start, arrowprops=arrow, annotation_clip=False)
        if drawn.arrow_patch is not None:
            drawn.arrow_patch.set_clip_path(axes.patch)
        start = np.clip(line.start, (view.x, view.y), (view.right, view.bottom))
        axes.text(start[0], start[1], str(number), size=6, ha="right", va="bottom", bbox=_LABEL)
    length, words = bar_length(view.width / 4, 1, picture.mpp)
    x, y = view.x + 0.04 * view.width, view.bottom - 0.05 * view.height
    for colour, width in (("white", 3.5), (INK, 1.8)):
        axes.plot([x, x + length], [y, y], color=colour, lw=width, solid_capstyle="butt")
    axes.annotate(words, (x, y), (1, 4.5), textcoords="offset points", size=6, bbox=_LABEL)


def _meaning(region: Region) -> tuple[str, str]:
    if region.is_proposed:
        return region.name, overlays.PROPOSED
    return ("Outlined", overlays.INCLUDED) if region.includes else ("Left out", overlays.EXCLUDED)


def _middle(scored: ScoredSlide, bounds: Rect) -> np.ndarray:
    def counted(rows: np.ndarray) -> np.ndarray:
        return rows["is_inside"] & (rows["grade"] >= 0)

    field = max(scored.fields, key=lambda f: (counted(f.nuclei).sum(), bool(f.areas)), default=None)
    if field is None or not counted(field.nuclei).any():
        box = bounds if field is None else field.level0
        return np.array((box.x + box.width / 2, box.y + box.height / 2))
    xy = centroids(field.nuclei)[counted(field.nuclei)]
    return np.asarray(xy[np.hypot(*(xy - np.median(xy, axis=0)).T).argmin()])


def _picture(
    study: Study,
    slide: Slide,
    scored: ScoredSlide,
    level0: Rect,
    points: float,
    marking: overlays.Marking,
) -> SlidePicture:
    """`points` is the length of its longer side on paper."""
    score = scored.score
    if score.basis.fingerprint != slide.image.file.fingerprint:
        raise UnreadableFileError(case_text.CHANGED)
    downsample = max(level0.shape) / (points * _PIXELS_PER_POINT)
    region = level0.reduced(downsample)
    pixels = render(study.images.get(slide.image.file), slide.frame, region, downsample)
    rgb = overlays.laid_over(pixels, overlays.draw(scored, region, downsample, marking))
    legend = marking.legend(score) if marking.nuclei else {}
    if score.basis.kind is ScoreKind.AREAS:
        legend = dict(zip(score.basis.class_names, marking.class_colours, strict=False))
    legend |= dict(map(_meaning, scored.regions))
    legend |= {"Hotspot": overlays.HOTSPOT} if score.circle else {}
    return SlidePicture(slide=slide, level0=level0, rgb=rgb, mpp=score.basis.mpp, legend=legend)
