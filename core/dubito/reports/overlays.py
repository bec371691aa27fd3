"""A case's nuclei, areas and regions, drawn for any part of it at any reduction."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from dubito.foreground import FOREGROUND
from dubito.geometry import Rect
from dubito.outlines import polygons_of
from dubito.quantify.fields import GradedField
from dubito.quantify.grading import DOUBTFUL_FROM, GRADES
from dubito.quantify.nuclei import centroids, outlines
from dubito.quantify.rois import Region
from dubito.quantify.scored_slide import ScoredSlide, ScoreProvenance, SlideScore
from dubito.reports.her2_text import PATTERNS

NEGATIVE, POSITIVE, IGNORED = "#00d9a3", "#f01840", "#6b7583"
BY_GRADE = NEGATIVE, "#ffd400", "#ff7ac8", POSITIVE
BY_PATTERN = "#0b7a5c", "#ffd400", "#c23bff", "#7dffff"
"""They differ in lightness, or from yellow to blue. The last is seen on dark brown."""
DOUBT, INCLUDED, EXCLUDED, HOTSPOT = "#9933ff", "#0072e6", "#2b2f36", "#ff8a00"
PROPOSED = "#d400c8"

_OUTLINES_UP_TO = 4.5
"""Working pixels for each drawn one. Beyond that a nucleus is a dot."""
_INSIDE_MEMBRANE = 0.85
"""A cell is drawn this much of its size, so that its membrane and its neighbour's outline show."""
_SHIFT = 4
"""OpenCV takes coordinates in sixteenths."""
_FAR = 1 << 22
_DASH = 5


@dataclass(frozen=True)
class Marking:
    by_grade: bool = False
    doubts: bool = True
    nuclei: bool = True
    width: int = 1
    """Of lines, in drawn pixels."""
    class_colours: tuple[str, ...] = ()

    def legend(self, score: SlideScore | None) -> dict[str, str]:
        if score is not None and score.basis.has_patterns:
            return dict(zip(PATTERNS, BY_PATTERN, strict=True)) | {"Does not count": IGNORED}
        grades = zip(GRADES, BY_GRADE, strict=True)
        named = dict(grades) if self.by_grade else {"Negative": NEGATIVE, "Positive": POSITIVE}
        if score is not None and score.basis.stains is None and not score.whole.positive:
            named = {"Nucleus": NEGATIVE}
        return named | {"Does not count": IGNORED} | ({"Doubtful": DOUBT} if self.doubts else {})


def draw(scored: ScoredSlide, region: Rect, downsample: float, marking: Marking) -> np.ndarray:
    """Premultiplied RGBA for a region, whose pixels each span `downsample` level-0 pixels."""
    picture = _Picture(region, downsample)
    level0 = region.grown(4).enlarged(downsample).grown(1)
    fields = [scored.fields[k] for k in scored.near(level0)]
    _draw_fields(picture, fields, marking.class_colours)
    if marking.nuclei:
        _draw_nuclei(picture, scored.nuclei(level0), scored.score.basis, marking)
    is_overview = downsample / scored.score.basis.downsample > _OUTLINES_UP_TO
    for drawn in scored.regions:
        _draw_region(picture, drawn, level0, marking.width + 1, is_overview)
    if circle := scored.score.circle:
        turn = np.linspace(0, 2 * np.pi, 240)[:, None]
        ring = circle[:2] + circle.radius * np.hstack([np.cos(turn), np.sin(turn)])
        picture.line([ring], HOTSPOT, marking.width + 2)
    return picture.rgba


def laid_over(rgb: np.ndarray, rgba: np.ndarray) -> np.ndarray:
    return (rgb * (1 - rgba[..., 3:] / 255) + rgba[..., :3]).clip(0, 255).astype(np.uint8)


class _Picture:
    def __init__(self, region: Rect, downsample: float) -> None:
        self.region, self.downsample = region, downsample
        self.rgba = np.zeros((*region.shape, 4), np.uint8)

    def place(self, level0: np.ndarray) -> np.ndarray:
        return level0 / self.downsample - (self.region.x, self.region.y)

    def line(self, rings: Sequence[np.ndarray] | np.ndarray, colour: str, width: int) -> None:
        if len(rings):
            ink = _ink(colour, 1)
            cv2.polylines(self.rgba, self._fixed(rings), True, ink, width, cv2.LINE_AA, _SHIFT)

    def fill(self, rings: Sequence[np.ndarray], colour: str, opacity: float) -> None:
        cv2.fillPoly(self.rgba, self._fixed(rings), _ink(colour, opacity), cv2.LINE_8, _SHIFT)

    def _fixed(self, rings: Sequence[np.ndarray] | np.ndarray) -> list[np.ndarray]:
        def fixed(points: np.ndarray) -> np.ndarray:
            return ((self.place(points) - 0.5).clip(-_FAR, _FAR) * 2**_SHIFT).astype(np.int32)

        return list(fixed(rings)) if isinstance(rings, np.ndarray) else list(map(fixed, rings))


def _ink(colour: str, opacity: float) -> list[float]:
    return [opacity * value for value in (*bytes.fromhex(colour[1:]), 255)]


def _draw_fields(picture: _Picture, fields: Sequence[GradedField], colours: Sequence[str]) -> None:
    """The areas of classes, and stripes on what is still to be counted."""
    inks = np.array([[0] * 4, *(_ink(colour, 0.4) for colour in colours)], np.uint8)
    for field in fields:
        FOREGROUND.give_way()
        whole = field.level0.reduced(picture.downsample)
        if (
            not (field.is_waiting or field.areas)
            or not (part := whole.clipped(picture.region)).area
        ):
            continue
        target, (y, x) = picture.rgba[part.within(picture.region).slices], np.ogrid[part.slices]
        if field.areas is None:
            target[(x + y) % 8 < 2] = _ink(EXCLUDED, 0.5)
        else:
            rows, columns = field.areas.shape
            y, x = (y - whole.y) * rows // whole.height, (x - whole.x) * columns // whole.width
            target[:] = inks.take(field.areas.at(y, x), axis=0, mode="clip")


def _draw_region(
    picture: _Picture, region: Region, level0: Rect, width: int, is_overview: bool
) -> None:
    """A proposed one has a broken line. It is tinted only from too far off to judge a stain."""
    # Lines that the cut makes lie outside the picture.
    part = shapely.clip_by_rect(region.geometry, level0.x, level0.y, level0.right, level0.bottom)
    points, owners = shapely.get_coordinates(
        shapely.get_rings(polygons_of(part)), return_index=True
    )
    if not len(points):
        return
    rings = np.split(points, np.flatnonzero(np.diff(owners)) + 1)
    if not region.includes:
        picture.fill(rings, EXCLUDED, 0.45)
    if not region.is_proposed:
        picture.line(rings, INCLUDED if region.includes else EXCLUDED, width)
        return
    tint, line = (_Picture(picture.region, picture.downsample) for _ in range(2))
    if is_overview:
        tint.fill(rings, PROPOSED, 0.1)
    line.line(rings, "#ffffff", width + 2)  # Without it, the line is lost in eosin.
    line.line(rings, PROPOSED, width)
    y, x = np.ogrid[picture.region.slices]
    line.rgba[(x // _DASH + y // _DASH) % 3 == 0] = 0
    for layer in (tint, line):
        np.copyto(picture.rgba, layer.rgba, where=layer.rgba[..., 3:] > picture.rgba[..., 3:])


def _draw_nuclei(
    picture: _Picture, rows: np.ndarray, basis: ScoreProvenance, marking: Marking
) -> None:
    reduction = picture.downsample / basis.downsample
    centres, (height, width) = picture.place(centroids(rows)), picture.region.shape
    colours = [*(BY_GRADE if marking.by_grade else (NEGATIVE, *[POSITIVE] * 3)), IGNORED]
    if basis.has_patterns:
        colours = [*BY_PATTERN, IGNORED]
    if reduction > _OUTLINES_UP_TO:
        x, y = np.floor(centres).astype(int).T
        shown = rows["is_inside"] & (rows["grade"] >= 0)
        is_near = reduction < 3 * _OUTLINES_UP_TO
        # From far off the dots cover everything, and the tissue must show through them.
        inks = np.array([_ink(c, 0.75 if is_near else 0.3) for c in colours], np.uint8)[
            rows["grade"]
        ]
        for down, across in np.ndindex((2, 2) if is_near else (1, 1)):
            within = (
                shown & (x >= -across) & (x < width - across) & (y >= -down) & (y < height - down)
            )
            picture.rgba[y[within] + down, x[within] + across] = inks[within]
        return
    margin = (2 * rows["reach"] / picture.downsample + 8)[:, None]
    rows = rows[
        rows["is_inside"] & ((centres > -margin) & (centres - margin < (width, height))).all(1)
    ]
    is_enlarged = reduction < 0.75  # A pyramid's level may be only just finer than the model's.
    line_width, corners = (marking.width if reduction < 2 else 1) + is_enlarged, outlines(rows)
    middles = centroids(rows)[:, None]
    if basis.has_patterns:
        corners = middles + _INSIDE_MEMBRANE * (corners - middles)
    for grade, colour in zip((0, 1, 2, 3, -1), colours, strict=True):
        picture.line(corners[rows["grade"] == grade], colour, line_width if grade >= 0 else 1)
    picture.line((middles + 0.15 * (corners - middles))[rows["told"] > 0], "#ffffff", line_width)
    if marking.doubts and reduction < _OUTLINES_UP_TO / 2:
        outwards = corners - middles
        outwards /= np.linalg.norm(outwards, axis=2, keepdims=True) + 1e-6
        halo = corners + outwards * (2 + line_width) * picture.downsample
        picture.line(halo[rows["doubt"] >= DOUBTFUL_FROM], DOUBT, marking.width)
